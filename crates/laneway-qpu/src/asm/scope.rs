//! What the source's own names stand for.
//!
//! Scope is dynamic: a macro sees its caller's locals. So each name needs only its innermost
//! binding at hand, and leaving a scope restores what the scope had hidden.

use std::ops::Range;
use std::rc::Rc;

use super::syntax::{Symbol, Unit};
use super::value::Value;
use crate::source_map::Span;

/// A macro or a function.
pub(super) struct Routine {
    pub(super) unit: Rc<Unit>,
    pub(super) span: Span,
    pub(super) parameters: Vec<Symbol>,
    pub(super) body: Body,
}

pub(super) enum Body {
    Lines(Range<u32>),
    /// The tokens of a one-line function.
    Expression(Range<u32>),
}

#[derive(Clone)]
pub(super) enum Meaning {
    Value(Value),
    Function(Rc<Routine>),
    /// Its definition had an error, so its uses need none.
    Broken,
}

#[derive(Clone)]
pub(super) struct Binding {
    pub(super) meaning: Meaning,
    /// Where `.const` made it final.
    pub(super) made_constant: Option<Span>,
}

impl From<Value> for Binding {
    fn from(value: Value) -> Self {
        Self {
            meaning: Meaning::Value(value),
            made_constant: None,
        }
    }
}

#[derive(Clone, Default)]
struct Entry {
    global: Option<Binding>,
    local: Option<Binding>,
    /// The scope that `local` belongs to, counted from 1.
    depth: usize,
    macro_: Option<Rc<Routine>>,
}

#[derive(Default)]
pub(super) struct Scopes {
    entries: Vec<Entry>,
    hidden: Vec<(Symbol, Option<Binding>, usize)>,
    /// For each open scope, how long `hidden` was when it opened.
    marks: Vec<usize>,
}

impl Scopes {
    fn entry(&mut self, name: Symbol) -> &mut Entry {
        if name.index() >= self.entries.len() {
            self.entries.resize(name.index() + 1, Entry::default());
        }
        &mut self.entries[name.index()]
    }

    pub(super) fn get(&self, name: Symbol) -> Option<&Meaning> {
        let entry = self.entries.get(name.index())?;
        entry
            .local
            .as_ref()
            .or(entry.global.as_ref())
            .map(|binding| &binding.meaning)
    }

    /// The binding of `name` in the innermost scope, or the global one.
    pub(super) fn binding(&mut self, name: Symbol, local: bool) -> &mut Option<Binding> {
        let depth = self.marks.len();
        if !local {
            return &mut self.entry(name).global;
        }
        let entry = self.entry(name);
        if entry.depth != depth {
            let outer = (
                name,
                entry.local.take(),
                std::mem::replace(&mut entry.depth, depth),
            );
            self.hidden.push(outer);
        }
        &mut self.entry(name).local
    }

    pub(super) fn get_macro(&self, name: Symbol) -> Option<&Rc<Routine>> {
        self.entries.get(name.index())?.macro_.as_ref()
    }

    pub(super) fn set_macro(&mut self, name: Symbol, routine: Routine) {
        self.entry(name).macro_ = Some(Rc::new(routine));
    }

    pub(super) fn open(&mut self) {
        self.marks.push(self.hidden.len());
    }

    pub(super) fn close(&mut self) {
        let mark = self.marks.pop().unwrap_or_default();
        for (name, binding, depth) in self.hidden.drain(mark..) {
            let entry = &mut self.entries[name.index()];
            (entry.local, entry.depth) = (binding, depth);
        }
    }
}
