//! `print`, `display` and `x`.

use std::io::Write;

use super::args::Args;
use super::inferior::Inferior;
use super::listing::show_instruction;
use super::subject::{address, fold, subject};
use super::{CommandError, Notation, Result};
use crate::isa::{INSTRUCTION_BYTES, LANES};

/// `print` shows no more of a buffer, and `x` no more at once.
const MOST_PRINTED: usize = 256;
const MOST_EXAMINED: u32 = 1 << 16;

#[derive(Clone, Copy, Debug)]
struct Examination {
    address: u32,
    count: u32,
    /// The bytes in an element; instructions are the only ones of their size.
    size: u32,
    notation: Notation,
}

#[derive(Debug)]
pub(super) struct Printer {
    pub columns: usize,
    /// The `print` commands to repeat at each stop.
    displays: Vec<(Option<Notation>, String)>,
    /// Where a bare `x` goes on.
    next_examined: Option<Examination>,
}

impl Printer {
    pub fn new() -> Self {
        Self {
            columns: usize::MAX,
            displays: Vec::new(),
            next_examined: None,
        }
    }

    pub fn show_displays(&self, inferior: &Inferior, out: &mut dyn Write) -> Result {
        (self.displays.iter())
            .try_for_each(|(notation, text)| self.show(inferior, text, *notation, out))
    }

    pub fn print(&self, inferior: &Inferior, args: Args<'_>, out: &mut dyn Write) -> Result {
        self.show(inferior, args.text, args.notation()?, out)
    }

    pub fn display(&mut self, inferior: &Inferior, args: Args<'_>, out: &mut dyn Write) -> Result {
        self.print(inferior, args, out)?;
        self.displays.push((args.notation()?, args.text.to_owned()));
        Ok(())
    }

    pub fn undisplay(&mut self) -> Result {
        self.displays.clear();
        Ok(())
    }

    pub fn show(
        &self,
        inferior: &Inferior,
        text: &str,
        notation: Option<Notation>,
        out: &mut dyn Write,
    ) -> Result {
        let subject = subject(inferior, text, notation)?;
        let words = subject.read(inferior.emulator(), inferior.focus);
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

    pub fn examine(&mut self, inferior: &Inferior, args: Args<'_>, out: &mut dyn Write) -> Result {
        let wanted = self.examination(inferior, args)?;
        let Examination {
            address,
            size,
            notation,
            ..
        } = wanted;
        let memory = &inferior.emulator().memory;
        let count = wanted.count.min(memory.room(address) / size);
        if count == 0 {
            refuse!("no buffer holds {address:#010x}");
        }
        if size == INSTRUCTION_BYTES {
            (0..count)
                .try_for_each(|index| show_instruction(inferior, address + index * size, out))?;
        } else {
            let mut bytes = vec![0; (count * size) as usize];
            memory.read(address, &mut bytes);
            let cells: Vec<_> = bytes
                .chunks(size as usize)
                .map(|bytes| cell(bytes, notation))
                .collect();
            let heading =
                |index| format!("{}:", inferior.name_address(address + index as u32 * size));
            say!(out, "{}", fold(&cells, self.columns, heading));
        }
        self.next_examined = Some(Examination {
            address: address + count * size,
            ..wanted
        });
        Ok(())
    }

    fn examination(
        &self,
        inferior: &Inferior,
        Args { format, text }: Args<'_>,
    ) -> Result<Examination> {
        let mut wanted = match (text, self.next_examined) {
            ("", Some(next)) => next,
            ("", None) => refuse!("usage: x[/NFU] ADDRESS"),
            _ => {
                let address = address(inferior, text)?;
                let buffer = inferior.buffer_at(address);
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
