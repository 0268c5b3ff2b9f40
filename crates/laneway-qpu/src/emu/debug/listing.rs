//! Showing where a QPU is, and the code around a place.

use std::io::Write;

use super::Result;
use super::args::Args;
use super::inferior::Inferior;
use super::place::{Line, centre, file, line, line_of};
use crate::emu::Progress;
use crate::isa::INSTRUCTION_BYTES;
use crate::text::printable;
use crate::{Expansion, Location, dis};

/// Lines or instructions in a listing.
const WINDOW: u32 = 10;

#[derive(Debug, Default)]
pub(super) struct Lister {
    /// Where a bare `list` goes on.
    next: Option<Line>,
}

impl Lister {
    /// Has the next bare `list` show where the QPU is.
    pub fn restart(&mut self) {
        self.next = None;
    }

    pub fn list(&mut self, inferior: &Inferior, args: Args<'_>, out: &mut dyn Write) -> Result {
        if inferior.program.location(0).is_none() {
            return disassemble(inferior, args, out);
        }
        let around = |line: Line| Line {
            number: line.number.saturating_sub(WINDOW / 2).max(1),
            ..line
        };
        let first = match (self.next, line(inferior, args.text)) {
            (Some(next), _) if args.text.is_empty() => next,
            (_, Ok(line)) => around(line),
            _ => {
                let line = line_of(inferior, centre(inferior, args.text)?);
                around(line.unwrap_or(Line { file: 0, number: 1 }))
            }
        };
        let file = file(inferior, first);
        if file.line(first.number).is_none() {
            say!(
                out,
                "{} ends before line {}.",
                file.path().display(),
                first.number
            );
            return Ok(());
        }
        let current = line_of(inferior, inferior.offset(inferior.qpu().pc));
        let current = current.filter(|_| inferior.is_running(inferior.focus));
        for number in first.number..first.number + WINDOW {
            let Some(text) = file.line(number).map(printable) else {
                break;
            };
            let mark = marker(current == Some(Line { number, ..first }));
            say!(out, "{}", format!("{mark} {number:<5} {text}").trim_end());
        }
        self.next = Some(Line {
            number: first.number + WINDOW,
            ..first
        });
        Ok(())
    }
}

pub(super) fn show_position(inferior: &Inferior, out: &mut dyn Write) -> Result {
    let clock = match &inferior.emulator().monitor.timing {
        Some(timing) if inferior.is_running(inferior.focus) => {
            Some(timing.clock_of(inferior.focus))
        }
        _ => inferior.emulator().clock(),
    };
    let clock = clock.map_or_else(String::new, |clock| format!(" (clock {clock})"));
    if inferior.emulator().progress() == Progress::Idle {
        let total: u64 = (0..inferior.qpus)
            .map(|qpu| inferior.instructions(qpu))
            .sum();
        say!(
            out,
            "The program has ended, after {total} instructions{clock}."
        );
        return Ok(());
    }
    say!(out, "{}{clock}", inferior.standing(inferior.focus));
    for (_, what) in inferior.pending() {
        say!(out, "  in {what}");
    }
    if !inferior.is_running(inferior.focus) {
        return Ok(());
    }
    let pc = inferior.qpu().pc;
    let location = inferior.program.location(inferior.offset(pc));
    if let Some(location) = location {
        say!(
            out,
            "{:<5} {}",
            location.line(),
            printable(location.text().trim_end())
        );
    }
    // A macro's line does not show its arguments.
    let is_expanded = |at: Location<'_>| at.expansions().any(|(it, _)| *it != Expansion::Include);
    if location.is_none_or(is_expanded) {
        show_instruction(inferior, pc, out)?;
    }
    Ok(())
}

pub(super) fn show_instruction(inferior: &Inferior, address: u32, out: &mut dyn Write) -> Result {
    let Some(word) = inferior
        .emulator()
        .memory
        .get(address)
        .map(u64::from_le_bytes)
    else {
        return Ok(());
    };
    let is_next = address == inferior.qpu().pc && inferior.is_running(inferior.focus);
    let inside = |&offset: &u32| (offset as usize) < size_of_val(inferior.program.words());
    let shown = Some(inferior.offset(address))
        .filter(inside)
        .unwrap_or(address);
    say!(
        out,
        "{} {shown:#06x}  {}",
        marker(is_next),
        dis::instruction(word, shown)
    );
    Ok(())
}

pub(super) fn backtrace(inferior: &Inferior, out: &mut dyn Write) -> Result {
    show_position(inferior, out)?;
    let location = inferior
        .program
        .location(inferior.offset(inferior.qpu().pc));
    let location = location.filter(|_| inferior.is_running(inferior.focus));
    for (expansion, site) in location.iter().flat_map(Location::expansions) {
        say!(
            out,
            "  {site}: {expansion}: {}",
            printable(site.text().trim())
        );
    }
    Ok(())
}

pub(super) fn disassemble(inferior: &Inferior, args: Args<'_>, out: &mut dyn Write) -> Result {
    let first = (centre(inferior, args.text)? / INSTRUCTION_BYTES).saturating_sub(WINDOW / 2);
    let words = inferior.program.addressed_words().skip(first as usize);
    for (offset, _) in words.take(WINDOW as usize) {
        for label in inferior
            .program
            .labels()
            .iter()
            .filter(|label| label.address == offset)
        {
            say!(out, ":{}", label.name);
        }
        show_instruction(inferior, inferior.code + offset, out)?;
    }
    Ok(())
}

fn marker(is_next: bool) -> &'static str {
    if is_next { "=>" } else { "  " }
}
