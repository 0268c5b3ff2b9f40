//! The words made so far, the labels among them, and the references still to be filled in.
//!
//! A branch to a later label is patched at the end, so most sources take one pass. Only a label
//! used as a number is assumed to lie where the previous pass put it, and if that proves wrong
//! the interpreter makes another pass.

use rustc_hash::FxHashMap;

use super::error::{Error, Result};
use super::limits;
use super::syntax::{Symbol, Symbols};
use super::value::LabelId;
use crate::Label;
use crate::isa::{Branch, INSTRUCTION_BYTES, Instruction, NOP};
use crate::program::Probe;
use crate::source_map::{Origin, Provenance, Span};

struct LabelState {
    name: Symbol,
    definition: Option<(u32, Span)>,
    previous_address: u32,
    assumed: bool,
    first_use: Option<Origin>,
    exported: bool,
}

/// A word that needs the address of `label`, plus `offset`.
pub(super) struct Fixup {
    pub(super) label: LabelId,
    pub(super) offset: i32,
    pub(super) kind: FixupKind,
}

pub(super) enum FixupKind {
    Branch { relative: bool },
    Copy,
}

/// What `.back` has lifted off the end.
struct Lifted {
    span: Span,
    from: usize,
    words: Vec<u64>,
    provenance: Vec<Provenance>,
    labels: Vec<LabelId>,
    probes: Vec<Probe>,
    fixups: Vec<(usize, Fixup)>,
}

#[derive(Default)]
pub(super) struct Image {
    pub(super) words: Vec<u64>,
    pub(super) provenance: Vec<Provenance>,
    /// Bytes that data has left free in the last word.
    spare_bytes: u32,
    labels: Vec<LabelState>,
    /// By name and by how many labels of that name come before.
    ids: FxHashMap<(Symbol, u32), LabelId>,
    numbered_so_far: FxHashMap<Symbol, u32>,
    /// In the order of their addresses.
    defined: Vec<LabelId>,
    fixups: Vec<(usize, Fixup)>,
    probes: Vec<Probe>,
    lifted: Option<Lifted>,
}

impl Image {
    /// An empty image that remembers where the labels were.
    pub(super) fn for_next_pass(self) -> Self {
        let mut labels = self.labels;
        for label in &mut labels {
            label.previous_address = label.definition.take().map_or(0, |(address, _)| address);
            (label.assumed, label.first_use, label.exported) = (false, None, false);
        }
        Self {
            labels,
            ids: self.ids,
            ..Self::default()
        }
    }

    pub(super) fn address(&self) -> u32 {
        self.words.len() as u32 * INSTRUCTION_BYTES - self.spare_bytes
    }

    pub(super) fn next_word_address(&self) -> u32 {
        self.words.len() as u32 * INSTRUCTION_BYTES
    }

    pub(super) fn add_probe(&mut self, probe: Probe) -> Result<()> {
        if self.probes.len() == limits::PROBES {
            let message = format!("more than {} `.print`s and `.expect`s", limits::PROBES);
            return Err(Error::new(probe.origin.span, message).fatal());
        }
        self.probes.push(probe);
        Ok(())
    }

    /// The end of the program counts as a label.
    pub(super) fn take_probes(&mut self) -> Vec<Probe> {
        self.put_label_after_probes();
        std::mem::take(&mut self.probes)
    }

    fn put_label_after_probes(&mut self) {
        let here = self.next_word_address();
        let latest = self.probes.iter_mut().rev();
        for probe in latest.take_while(|probe| probe.address == here && !probe.before_label) {
            probe.before_label = true;
        }
    }

    /// Adds a whole word. Labels that stood before padding go with it.
    pub(super) fn push(&mut self, word: u64, provenance: Provenance) -> Result<()> {
        self.finish_word();
        if self.words.len() == limits::WORDS {
            let message = format!("the program is longer than {} words", limits::WORDS);
            return Err(Error::new(provenance.origin.span, message).fatal());
        }
        self.words.push(word);
        self.provenance.push(provenance);
        Ok(())
    }

    pub(super) fn finish_word(&mut self) {
        if self.spare_bytes == 0 {
            return;
        }
        let end = self.address();
        for id in self.defined.iter().rev() {
            match &mut self.labels[id.0 as usize].definition {
                Some((address, _)) if *address == end => *address += self.spare_bytes,
                _ => break,
            }
        }
        self.spare_bytes = 0;
    }

    pub(super) fn push_bytes(&mut self, bytes: &[u8], provenance: Provenance) -> Result<()> {
        for &byte in bytes {
            if self.spare_bytes == 0 {
                self.push(0, provenance)?;
                self.spare_bytes = INSTRUCTION_BYTES;
            }
            let last = self.words.len() - 1;
            self.words[last] |= u64::from(byte) << (8 * (INSTRUCTION_BYTES - self.spare_bytes));
            self.spare_bytes -= 1;
        }
        Ok(())
    }

    /// Pads with zeros to the end of a word, and with `nop` from there.
    pub(super) fn align(&mut self, bytes: u32, provenance: Provenance) -> Result<()> {
        while !self.address().is_multiple_of(bytes) {
            if self.spare_bytes > 0 {
                self.spare_bytes -= 1;
            } else {
                self.push(NOP, provenance)?;
            }
        }
        Ok(())
    }

    /// Leaves the last word to be completed at the end.
    pub(super) fn fix_last(&mut self, fixup: Fixup) {
        self.fixups.push((self.words.len() - 1, fixup));
    }

    fn id(&mut self, name: Symbol, occurrence: u32) -> LabelId {
        *self.ids.entry((name, occurrence)).or_insert_with(|| {
            self.labels.push(LabelState {
                name,
                definition: None,
                previous_address: 0,
                assumed: false,
                first_use: None,
                exported: false,
            });
            LabelId(self.labels.len() as u32 - 1)
        })
    }

    fn label(&mut self, id: LabelId) -> &mut LabelState {
        &mut self.labels[id.0 as usize]
    }

    pub(super) fn knows_label(&self, name: Symbol) -> bool {
        self.ids.contains_key(&(name, 0))
    }

    /// Puts a label here. The `Err` is where it was defined before.
    pub(super) fn define(
        &mut self,
        name: Symbol,
        numbered: bool,
        span: Span,
    ) -> std::result::Result<LabelId, Span> {
        let mut occurrence = 0;
        if numbered {
            let so_far = self.numbered_so_far.entry(name).or_default();
            occurrence = std::mem::replace(so_far, *so_far + 1);
        }
        let (id, address) = (self.id(name, occurrence), self.address());
        if let Some((_, earlier)) = self.label(id).definition {
            return Err(earlier);
        }
        self.label(id).definition = Some((address, span));
        self.defined.push(id);
        self.put_label_after_probes();
        Ok(id)
    }

    /// The label that a reference means, and whether it is the first reference ahead of it.
    pub(super) fn refer(
        &mut self,
        name: Symbol,
        numbered: bool,
        forward: bool,
    ) -> Option<(LabelId, bool)> {
        let so_far = self.numbered_so_far.get(&name).copied().unwrap_or(0);
        let occurrence = if numbered && !forward {
            so_far.checked_sub(1)?
        } else {
            so_far
        };
        let id = self.id(name, occurrence);
        let label = self.label(id);
        Some((id, label.definition.is_none() && label.first_use.is_none()))
    }

    pub(super) fn note_first_use(&mut self, id: LabelId, origin: Origin) {
        self.label(id).first_use = Some(origin);
    }

    pub(super) fn export(&mut self, id: LabelId) {
        self.label(id).exported = true;
    }

    pub(super) fn assume_address(&mut self, id: LabelId) -> u32 {
        let label = self.label(id);
        label.assumed = true;
        label.previous_address
    }

    /// The definition of a label that does not lie where it was assumed to.
    pub(super) fn misplaced_label(&self) -> Option<Span> {
        self.labels
            .iter()
            .filter(|label| label.assumed)
            .find_map(|label| {
                let (address, span) = label.definition?;
                (address != label.previous_address).then_some(span)
            })
    }

    /// Lifts the last `count` words off, with the labels among and after them.
    pub(super) fn begin_back(&mut self, count: usize, span: Span) -> Result<()> {
        if let Some(outer) = &self.lifted {
            return Err(Error::new(span, "`.back` does not nest").related(outer.span, "still open"));
        }
        self.finish_word();
        let Some(from) = self.words.len().checked_sub(count) else {
            return Err(Error::new(
                span,
                format!("only {} words come before this", self.words.len()),
            ));
        };
        let stays = |id: &LabelId| {
            let definition = self.labels[id.0 as usize].definition;
            definition.is_some_and(|(address, _)| address <= from as u32 * INSTRUCTION_BYTES)
        };
        let probes =
            (self.probes).partition_point(|probe| probe.address <= from as u32 * INSTRUCTION_BYTES);
        self.lifted = Some(Lifted {
            probes: self.probes.split_off(probes),
            span,
            from,
            words: self.words.split_off(from),
            provenance: self.provenance.split_off(from),
            labels: self.defined.split_off(self.defined.partition_point(stays)),
            fixups: self
                .fixups
                .split_off(self.fixups.partition_point(|(word, _)| *word < from)),
        });
        Ok(())
    }

    pub(super) fn end_back(&mut self, span: Span) -> Result<()> {
        let lifted = self
            .lifted
            .take()
            .ok_or_else(|| Error::new(span, "`.endb` has no `.back`"))?;
        self.finish_word();
        let inserted = self.words.len() - lifted.from;
        for (word, provenance) in lifted.words.into_iter().zip(lifted.provenance) {
            self.push(word, provenance)?;
        }
        self.fixups.extend(
            lifted
                .fixups
                .into_iter()
                .map(|(word, fixup)| (word + inserted, fixup)),
        );
        for mut probe in lifted.probes {
            probe.address += inserted as u32 * INSTRUCTION_BYTES;
            self.add_probe(probe)?;
        }
        for id in lifted.labels {
            if let Some((address, _)) = &mut self.label(id).definition {
                *address += inserted as u32 * INSTRUCTION_BYTES;
            }
            self.defined.push(id);
        }
        Ok(())
    }

    /// Fills in every reference, and returns what is wrong.
    pub(super) fn link(&mut self, symbols: &Symbols) -> Vec<Error> {
        let at = |origin: Origin, message: String| {
            let mut error = Error::new(origin.span, message);
            error.0.expansion = Some(origin.expansion);
            error
        };
        if let Some(lifted) = &self.lifted {
            return vec![Error::new(lifted.span, "this `.back` has no `.endb`")];
        }
        let undefined = self
            .labels
            .iter()
            .filter(|label| label.definition.is_none());
        let mut errors: Vec<Error> = (undefined
            .filter_map(|label| Some((label.name, label.first_use?))))
        .map(|(name, origin)| match symbols.name(name) {
            name if is_numbered(name) => at(origin, format!("no label `:{name}` follows")),
            name => at(origin, format!("the label `{name}` is never defined")),
        })
        .collect();

        // Copies come last, to copy finished words.
        let mut fixups = std::mem::take(&mut self.fixups);
        fixups.sort_by_key(|(_, fixup)| matches!(fixup.kind, FixupKind::Copy));
        let copies: Vec<usize> = (fixups.iter())
            .filter_map(|(word, fixup)| matches!(fixup.kind, FixupKind::Copy).then_some(*word))
            .collect();
        for (word, fixup) in fixups {
            let Some((address, _)) = self.label(fixup.label).definition else {
                continue;
            };
            let target = address.wrapping_add_signed(fixup.offset);
            let patched = match fixup.kind {
                _ if !target.is_multiple_of(INSTRUCTION_BYTES) => {
                    Err("this address is inside a word")
                }
                FixupKind::Branch { relative } => {
                    let base = if relative {
                        Branch::link(word as u32 * INSTRUCTION_BYTES)
                    } else {
                        0
                    };
                    Ok(self.words[word] | u64::from(target.wrapping_sub(base)))
                }
                FixupKind::Copy => {
                    self.copy_of((target / INSTRUCTION_BYTES) as usize, word, &copies)
                }
            };
            match patched {
                Ok(patched) => self.words[word] = patched,
                Err(message) => errors.push(at(self.provenance[word].origin, message.into())),
            }
        }
        errors
    }

    fn copy_of(
        &self,
        source: usize,
        copy: usize,
        copies: &[usize],
    ) -> std::result::Result<u64, &'static str> {
        let &word = self
            .words
            .get(source)
            .ok_or("`.clone` reaches past the end of the program")?;
        if source >= copy && copies.binary_search(&source).is_ok() {
            return Err("`.clone` cannot copy a word that is itself yet to be copied");
        }
        match Instruction::decode(word) {
            Ok(Instruction::Branch(Branch { relative: true, .. })) => {
                Err("`.clone` cannot copy a relative branch, whose target would move")
            }
            _ => Ok(word),
        }
    }

    pub(super) fn named_labels(&self, symbols: &Symbols) -> Vec<Label> {
        let named = self.defined.iter().filter_map(|id| {
            let label = &self.labels[id.0 as usize];
            let (name, (address, _)) = (symbols.name(label.name), label.definition?);
            (!is_numbered(name)).then(|| Label {
                name: name.to_string(),
                address,
                exported: label.exported,
            })
        });
        named.collect()
    }
}

/// Such a label may be defined many times.
pub(super) fn is_numbered(label: &str) -> bool {
    label.starts_with(|first: char| first.is_ascii_digit())
}
