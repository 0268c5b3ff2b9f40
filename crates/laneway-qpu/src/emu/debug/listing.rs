//! Places in the program: reading them, naming them, and showing the code around them.

use std::io::Write;
use std::path::Path;

use super::args::Args;
use super::{CommandError, Debugger, Result};
use crate::emu::Progress;
use crate::isa::INSTRUCTION_BYTES;
use crate::text::printable;
use crate::{Expansion, Location, SourceFile, dis};

/// Lines or instructions in a listing.
const WINDOW: u32 = 10;

/// A line of one of the program's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Line {
    file: usize,
    number: u32,
}

impl Debugger {
    /// The offsets that `text` stands for, in order; at least one. A macro's line has many.
    pub(super) fn place(&self, text: &str) -> Result<Vec<u32>> {
        let offset = if text.is_empty() {
            self.offset(self.qpu().pc)
        } else if let Some(address) = text.strip_prefix('*') {
            let number = self.address(address)?;
            number.min(self.offset(number))
        } else if let Some(offset) = self.label(text) {
            offset
        } else {
            return self.code_from(self.line(text)?);
        };
        if !offset.is_multiple_of(INSTRUCTION_BYTES)
            || offset as usize >= size_of_val(self.program.words())
        {
            refuse!("no instruction of the program starts at offset {offset:#x}");
        }
        Ok(vec![offset])
    }

    pub(super) fn label(&self, text: &str) -> Option<u32> {
        self.program
            .label(text.strip_prefix("r:").unwrap_or(text).trim_matches(':'))
    }

    /// `FILE:LINE`, or a line of the main file.
    fn line(&self, text: &str) -> Result<Line> {
        let (name, number) = text.rsplit_once(':').unwrap_or(("", text));
        let Ok(number @ 1..) = number.parse() else {
            refuse!("`{text}` is not a label, a line, FILE:LINE or *OFFSET");
        };
        let mut paths = self.program.map.files.iter().map(|file| file.path());
        let is_it = |path: &Path| path.ends_with(name) || Path::new(name).ends_with(path);
        let exact = paths.clone().position(|path| path == Path::new(name));
        match exact.or_else(|| paths.position(is_it)) {
            Some(file) => Ok(Line { file, number }),
            None if name.is_empty() => {
                refuse!("this program has no source; name a place as *OFFSET")
            }
            None => refuse!("`{name}` is not one of the program's sources"),
        }
    }

    /// Each first instruction of the first line, from `line` on, that makes any.
    fn code_from(&self, line: Line) -> Result<Vec<u32>> {
        let file = self.file(line);
        let mut starts = Vec::new();
        let mut open_before: Vec<*const Expansion> = Vec::new();
        for (index, (offset, _)) in self.program.addressed_words().enumerate() {
            let location = self.program.location(offset);
            let Some(location) = location.filter(|_| !self.program.is_data(index)) else {
                continue;
            };
            let begun =
                (location.expansions()).filter(|&(it, _)| !open_before.contains(&(it as _)));
            let sites = begun.map(|(_, site)| site).chain([location]);
            let here = sites.filter(|site| std::ptr::eq(site.file(), file));
            starts.extend(
                here.map(|site| (site.line(), offset))
                    .filter(|&(n, _)| n >= line.number),
            );
            open_before = location.expansions().map(|(it, _)| it as _).collect();
        }
        let Some(&(first, _)) = starts.iter().min() else {
            refuse!(
                "{} has no instruction from line {} on",
                file.path().display(),
                line.number
            );
        };
        starts.retain(|&(number, _)| number == first);
        Ok(starts.into_iter().map(|(_, offset)| offset).collect())
    }

    fn file(&self, line: Line) -> &SourceFile {
        &self.program.map.files[line.file]
    }

    fn line_of(&self, offset: u32) -> Option<Line> {
        let location = self.program.location(offset)?;
        let mut files = self.program.sources();
        Some(Line {
            file: files.position(|file| std::ptr::eq(file, location.file()))?,
            number: location.line(),
        })
    }

    pub(super) fn name_place(&self, offset: u32) -> String {
        let place = match self.program.location(offset) {
            Some(location) => location.to_string(),
            None => format!("offset {offset:#x}"),
        };
        match self
            .program
            .labels()
            .iter()
            .find(|label| label.address == offset)
        {
            Some(label) => format!("{place} <{}>", label.name),
            None => place,
        }
    }

    pub(super) fn instructions(&self, qpu: usize) -> u64 {
        self.timeline.now.executed(qpu) - self.timeline.start().executed(qpu)
    }

    /// Where a QPU is, and what it waits for.
    pub(super) fn standing(&self, qpu: usize) -> String {
        let running = self.emulator().deadlock();
        let Some(site) = running.sites().iter().find(|site| site.qpu == qpu) else {
            return format!("QPU {qpu} has ended");
        };
        let wait = site.waiting.map(|wait| format!(" waits on {wait}"));
        format!("QPU {qpu} at {}{}", site.place, wait.unwrap_or_default())
    }

    pub(super) fn show_position(&self, out: &mut dyn Write) -> Result {
        let clock = match &self.emulator().monitor.timing {
            Some(timing) if self.is_running(self.focus) => Some(timing.clock_of(self.focus)),
            _ => self.emulator().clock(),
        };
        let clock = clock.map_or_else(String::new, |clock| format!(" (clock {clock})"));
        if self.emulator().progress() == Progress::Idle {
            let total: u64 = (0..self.qpus).map(|qpu| self.instructions(qpu)).sum();
            say!(
                out,
                "The program has ended, after {total} instructions{clock}."
            );
            return Ok(());
        }
        say!(out, "{}{clock}", self.standing(self.focus));
        for (_, what) in self.pending() {
            say!(out, "  in {what}");
        }
        if !self.is_running(self.focus) {
            return Ok(());
        }
        let pc = self.qpu().pc;
        let location = self.program.location(self.offset(pc));
        if let Some(location) = location {
            say!(
                out,
                "{:<5} {}",
                location.line(),
                printable(location.text().trim_end())
            );
        }
        // A macro's line does not show its arguments.
        let is_expanded =
            |at: Location<'_>| at.expansions().any(|(it, _)| *it != Expansion::Include);
        if location.is_none_or(is_expanded) {
            self.show_instruction(pc, out)?;
        }
        Ok(())
    }

    pub(super) fn show_instruction(&self, address: u32, out: &mut dyn Write) -> Result {
        let Some(word) = self.emulator().memory.get(address).map(u64::from_le_bytes) else {
            return Ok(());
        };
        let is_next = address == self.qpu().pc && self.is_running(self.focus);
        let inside = |&offset: &u32| (offset as usize) < size_of_val(self.program.words());
        let shown = Some(self.offset(address)).filter(inside).unwrap_or(address);
        say!(
            out,
            "{} {shown:#06x}  {}",
            marker(is_next),
            dis::instruction(word, shown)
        );
        Ok(())
    }

    pub(super) fn frame(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        self.show_position(out)
    }

    pub(super) fn backtrace(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        self.show_position(out)?;
        let location = self.program.location(self.offset(self.qpu().pc));
        let location = location.filter(|_| self.is_running(self.focus));
        for (expansion, site) in location.iter().flat_map(Location::expansions) {
            say!(
                out,
                "  {site}: {expansion}: {}",
                printable(site.text().trim())
            );
        }
        Ok(())
    }

    pub(super) fn list(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        if self.program.location(0).is_none() {
            return self.disassemble(args, out);
        }
        let around = |line: Line| Line {
            number: line.number.saturating_sub(WINDOW / 2).max(1),
            ..line
        };
        let first = match (self.next_listing, self.line(args.text)) {
            (Some(next), _) if args.text.is_empty() => next,
            (_, Ok(line)) => around(line),
            _ => {
                let line = self.line_of(self.centre(args.text)?);
                around(line.unwrap_or(Line { file: 0, number: 1 }))
            }
        };
        let file = self.file(first);
        if file.line(first.number).is_none() {
            say!(
                out,
                "{} ends before line {}.",
                file.path().display(),
                first.number
            );
            return Ok(());
        }
        let current = self.line_of(self.offset(self.qpu().pc));
        let current = current.filter(|_| self.is_running(self.focus));
        for number in first.number..first.number + WINDOW {
            let Some(text) = file.line(number).map(printable) else {
                break;
            };
            let mark = marker(current == Some(Line { number, ..first }));
            say!(out, "{}", format!("{mark} {number:<5} {text}").trim_end());
        }
        self.next_listing = Some(Line {
            number: first.number + WINDOW,
            ..first
        });
        Ok(())
    }

    pub(super) fn disassemble(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let first = (self.centre(args.text)? / INSTRUCTION_BYTES).saturating_sub(WINDOW / 2);
        let words = self.program.addressed_words().skip(first as usize);
        for (offset, _) in words.take(WINDOW as usize) {
            for label in self
                .program
                .labels()
                .iter()
                .filter(|label| label.address == offset)
            {
                say!(out, ":{}", label.name);
            }
            self.show_instruction(self.code + offset, out)?;
        }
        Ok(())
    }

    /// The offset to list around. A QPU that has ended stands past the last instruction.
    fn centre(&self, text: &str) -> Result<u32> {
        let last = (size_of_val(self.program.words()) as u32).saturating_sub(INSTRUCTION_BYTES);
        match text {
            "" => Ok(self.offset(self.qpu().pc).min(last)),
            _ => Ok(self.place(text)?[0]),
        }
    }
}

fn marker(is_next: bool) -> &'static str {
    if is_next { "=>" } else { "  " }
}
