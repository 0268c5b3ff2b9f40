//! The prompt: line editing, history, completion and Ctrl-C.

use std::cell::RefCell;

use anyhow::Result;
use laneway_qpu::emu::Debugger;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, CompletionType, Config, Context, Editor};
use signal_hook::consts::SIGINT;

use super::Session;
use crate::output;

struct Completion<'a>(&'a RefCell<&'a mut Session>);

impl Completer for Completion<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.borrow().debugger.completions(&line[..at]))
    }
}

impl rustyline::Helper for Completion<'_> {}
impl rustyline::highlight::Highlighter for Completion<'_> {}
impl rustyline::validate::Validator for Completion<'_> {}
impl rustyline::hint::Hinter for Completion<'_> {
    type Hint = String;
}

pub(super) fn converse(session: &mut Session) -> Result<()> {
    signal_hook::flag::register(SIGINT, session.debugger.interrupt_flag())?;
    let session = RefCell::new(session);
    let behavior = if output::is_stdout_reserved() {
        Behavior::PreferTerm
    } else {
        Behavior::Stdio
    };
    let config = Config::builder()
        .behavior(behavior)
        .auto_add_history(true)
        .completion_type(CompletionType::List);
    let mut editor = Editor::<_, DefaultHistory>::with_config(config.build())?;
    editor.set_helper(Some(Completion(&session)));

    let mut repetition = String::new();
    loop {
        let typed = match editor.readline("(qpu) ") {
            Ok(typed) if typed.trim().is_empty() => repetition,
            Ok(typed) => typed,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let mut session = session.borrow_mut();
        if let Some((columns, _)) = editor.dimensions() {
            session.debugger.set_columns(columns.into());
        }
        // A paste may hold several lines.
        for line in typed.lines() {
            if session.execute(line, None)?.is_break() {
                return Ok(());
            }
        }
        let last = typed.lines().last().and_then(Debugger::command_to_repeat);
        repetition = last.unwrap_or_default().to_owned();
    }
}
