//! `print`, `display` and `x`.

use std::io::Write;

use super::args::Args;
use super::{CommandError, Debugger, NamedBuffer, Notation, Result};
use crate::emu::memory::PHYSICAL;
use crate::isa::{INSTRUCTION_BYTES, LANES};

/// `print` shows no more of a buffer, and `x` no more at once.
const MOST_PRINTED: usize = 256;
const MOST_EXAMINED: u32 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Examination {
    address: u32,
    count: u32,
    /// The bytes in an element; instructions are the only ones of their size.
    size: u32,
    notation: Notation,
}

impl Debugger {
    pub(super) fn print(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        self.show(args.text, args.notation()?, out)
    }

    pub(super) fn display(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        self.print(args, out)?;
        self.displays.push((args.notation()?, args.text.to_owned()));
        Ok(())
    }

    pub(super) fn undisplay(&mut self, _: Args<'_>, _: &mut dyn Write) -> Result {
        self.displays.clear();
        Ok(())
    }

    pub(super) fn show(
        &self,
        text: &str,
        notation: Option<Notation>,
        out: &mut dyn Write,
    ) -> Result {
        let subject = self.subject(text, notation)?;
        let words = subject.read(self.emulator(), self.focus);
        let (shown, rest) = words.split_at(words.len().min(MOST_PRINTED));
        say!(
            out,
            "{}",
            subject.describe(&format!("{} =", subject.name), shown, self.columns)
        );
        if !rest.is_empty() {
            say!(
                out,
                "  and {} more; see `x {text}+{}`",
                rest.len(),
                4 * MOST_PRINTED
            );
        }
        Ok(())
    }

    pub(super) fn examine(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let wanted = self.examination(args)?;
        let Examination {
            address,
            size,
            notation,
            ..
        } = wanted;
        let memory = &self.emulator().memory;
        let count = wanted.count.min(memory.room(address) / size);
        if count == 0 {
            refuse!("no buffer holds {address:#010x}");
        }
        if size == INSTRUCTION_BYTES {
            (0..count).try_for_each(|index| self.show_instruction(address + index * size, out))?;
        } else {
            let mut bytes = vec![0; (count * size) as usize];
            memory.read(address, &mut bytes);
            let cells: Vec<_> = bytes
                .chunks(size as usize)
                .map(|bytes| cell(bytes, notation))
                .collect();
            let heading = |index| format!("{}:", self.name_address(address + index as u32 * size));
            say!(out, "{}", fold(&cells, self.columns, heading));
        }
        self.next_examined = Some(Examination {
            address: address + count * size,
            ..wanted
        });
        Ok(())
    }

    fn examination(&self, Args { format, text }: Args<'_>) -> Result<Examination> {
        let mut wanted = match (text, self.next_examined) {
            ("", Some(next)) => next,
            ("", None) => refuse!("usage: x[/NFU] ADDRESS"),
            _ => {
                let address = self.address(text)?;
                let buffer = self.buffer_at(address);
                Examination {
                    address,
                    count: LANES as u32,
                    size: 4,
                    notation: buffer.map_or(Notation::Hex, |(buffer, _)| buffer.notation),
                }
            }
        };
        let letters = format.trim_start_matches(|c: char| c.is_ascii_digit());
        match &format[..format.len() - letters.len()] {
            "" => {}
            digits => match digits.parse() {
                Ok(count @ 1..=MOST_EXAMINED) => wanted.count = count,
                _ => refuse!("`x` shows 1 to {MOST_EXAMINED} elements"),
            },
        }
        for letter in letters.chars() {
            match letter {
                'd' => wanted.notation = Notation::Int,
                'u' => wanted.notation = Notation::Unsigned,
                'x' => wanted.notation = Notation::Hex,
                'f' => (wanted.notation, wanted.size) = (Notation::Float, 4),
                'b' => wanted.size = 1,
                'h' => wanted.size = 2,
                'w' => wanted.size = 4,
                'i' => wanted.size = INSTRUCTION_BYTES,
                _ => refuse!("`{letter}` is not a format (d, u, f, x, i) or a size (b, h, w)"),
            }
        }
        Ok(wanted)
    }

    fn buffer_at(&self, address: u32) -> Option<(&NamedBuffer, u32)> {
        let offset = |buffer: &NamedBuffer| address.wrapping_sub(buffer.address) & PHYSICAL;
        let buffer = self
            .buffers
            .iter()
            .find(|buffer| offset(buffer) < buffer.size)?;
        Some((buffer, offset(buffer)))
    }

    fn name_address(&self, address: u32) -> String {
        match self.buffer_at(address) {
            Some((buffer, 0)) => format!("{address:#010x} <{}>", buffer.name),
            Some((buffer, offset)) => format!("{address:#010x} <{}+{offset}>", buffer.name),
            None => format!("{address:#010x}"),
        }
    }
}

/// One, two or four little-endian bytes. Only a whole word can be a float.
fn cell(bytes: &[u8], notation: Notation) -> String {
    let word = bytes
        .iter()
        .rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let spare_bits = 32 - 8 * bytes.len();
    match notation {
        Notation::Int => ((word << spare_bits) as i32 >> spare_bits).to_string(),
        Notation::Unsigned => word.to_string(),
        _ if spare_bits == 0 => notation.show(word),
        _ => format!("{word:#0width$x}", width = 2 + 2 * bytes.len()),
    }
}

/// Aligned rows of 16, 8 or 4 cells, each after the heading for its first cell's index.
pub(super) fn fold(cells: &[String], columns: usize, heading: impl Fn(usize) -> String) -> String {
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    let margin = |length: usize| heading(cells.len().saturating_sub(1) / length * length).len();
    let fits = |&length: &usize| margin(length) + length * (width + 1) <= columns;
    let length = [LANES, 8].into_iter().find(fits).unwrap_or(4);
    let margin = margin(length);
    let rows = cells.chunks(length).enumerate().map(|(row, cells)| {
        let start = format!("{:<margin$}", heading(row * length));
        (cells.iter()).fold(start, |line, cell| format!("{line} {cell:>width$}"))
    });
    Vec::from_iter(rows).join("\n")
}
