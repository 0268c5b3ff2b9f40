//! What `print`, `watch` and a breakpoint's test can name, and the sums that make an address.

use super::inferior::Inferior;
use super::timeline::Tick;
use super::{CommandError, Notation, Result};
use crate::emu::Emulator;
use crate::emu::machine::{NOBODY, vpm};
use crate::emu::memory::PHYSICAL;
use crate::emu::monitor::probes;
use crate::isa::{Cond, LANES};
use crate::program::DataReg;

/// Some words of the machine, and how to show them.
#[derive(Debug)]
pub(super) struct Subject {
    pub name: String,
    pub source: Source,
    /// The one lane that is wanted.
    lane: Option<usize>,
    pub notation: Notation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Register(DataReg),
    /// Z, N and C, each with a bit for each lane.
    Flags,
    Pc,
    NextUniform,
    LaneNumber,
    QpuNumber,
    VpmRow(usize),
    Semaphores,
    /// The QPU that holds it, or -1.
    Mutex,
    Memory {
        address: u32,
        words: usize,
    },
    Number(u32),
}

impl Subject {
    pub fn read(&self, emulator: &Emulator, number: usize) -> Vec<u32> {
        let (qpu, shared) = (&emulator.machine.qpus[number], &emulator.machine.shared);
        let memory = |address, count| {
            let mut words = vec![0; count];
            // Outside every buffer, a QPU reads zeros too.
            let _ = emulator.read_at(address, &mut words);
            words
        };
        let flag = |cond| emulator.qpu(number).lanes_where(cond).into();
        let words = match self.source {
            Source::Register(register) => probes::lanes(qpu, register).into(),
            Source::Flags => [Cond::ZeroSet, Cond::NegativeSet, Cond::CarrySet]
                .map(flag)
                .into(),
            Source::Pc => vec![qpu.pc],
            Source::NextUniform => memory(qpu.uniform_address, 1),
            Source::LaneNumber => (0..LANES as u32).collect(),
            Source::QpuNumber => vec![number as u32],
            Source::VpmRow(row) => emulator.vpm_row(row).into(),
            Source::Semaphores => shared.semaphores.map(u32::from).into(),
            Source::Mutex if shared.mutex_holder == NOBODY => vec![u32::MAX],
            Source::Mutex => vec![shared.mutex_holder.into()],
            Source::Memory { address, words } => memory(address, words),
            Source::Number(number) => vec![number],
        };
        self.lane.map(|lane| vec![words[lane]]).unwrap_or(words)
    }

    pub fn is_constant(&self) -> bool {
        matches!(
            self.source,
            Source::Number(_) | Source::LaneNumber | Source::QpuNumber
        )
    }

    pub fn is_shared(&self) -> bool {
        matches!(
            self.source,
            Source::VpmRow(_) | Source::Semaphores | Source::Mutex | Source::Memory { .. }
        )
    }

    pub fn may_change_in(&self, tick: &Tick, owner: usize) -> bool {
        match self.source {
            Source::Memory { address, words } => {
                let start = address & PHYSICAL;
                start < tick.stored.end && tick.stored.start < start + 4 * words as u32
            }
            _ => self.is_shared() || tick.qpu == owner,
        }
    }

    /// `words` after a heading, on as many lines as they need.
    pub fn describe(&self, heading: &str, words: &[u32], columns: usize) -> String {
        if self.source == Source::Flags {
            return format!("{heading} {}", flags(words));
        }
        let cells: Vec<_> = words.iter().map(|&word| self.notation.show(word)).collect();
        let line = format!("{heading} {}", cells.join(" "));
        if cells.len() == 1 || (cells.len() <= LANES && line.len() <= columns) {
            return line;
        }
        let rows = fold(&cells, columns, |index| format!("  [{index}]"));
        format!("{heading}\n{rows}")
    }

    /// Of a buffer, only the 16 words from the first that changed.
    pub fn describe_change(&self, old: &[u32], new: &[u32], columns: usize) -> String {
        let (mut shown, mut from) = (0..new.len(), String::new());
        if new.len() > LANES {
            let first = old.iter().zip(new).position(|(a, b)| a != b).unwrap_or(0);
            (shown, from) = (
                first..new.len().min(first + LANES),
                format!(" from [{first}]"),
            );
        }
        let old = self.describe(&format!("  old{from} ="), &old[shown.clone()], columns);
        let new = self.describe(&format!("  new{from} ="), &new[shown], columns);
        format!("{old}\n{new}")
    }
}

/// Such as `Z 1000 0000 0000 0000`, with lane 0 first.
fn flags(masks: &[u32]) -> String {
    let flag = |(letter, &mask): (char, &u32)| {
        let lanes = (mask as u16).reverse_bits();
        let quads = [12, 8, 4, 0].map(|shift| format!("{:04b}", lanes >> shift & 15));
        format!("{letter} {}", quads.join(" "))
    };
    Vec::from_iter("ZNC".chars().zip(masks).map(flag)).join("  ")
}

pub(super) fn subject(
    inferior: &Inferior,
    text: &str,
    notation: Option<Notation>,
) -> Result<Subject> {
    let text = text.trim();
    let mut subject = match named(inferior, text)? {
        Some(subject) => subject,
        None => {
            let source = match text.strip_prefix('*') {
                Some(sum) => word_at(inferior, address(inferior, sum)?)?,
                None => Source::Number(address(inferior, text)?),
            };
            let is_address =
                matches!(source, Source::Number(n) if inferior.emulator().memory.holds(n, 1));
            Subject {
                name: text.to_owned(),
                source,
                lane: None,
                notation: if is_address {
                    Notation::Hex
                } else {
                    Notation::Int
                },
            }
        }
    };
    subject.notation = notation.unwrap_or(subject.notation);
    Ok(subject)
}

fn word_at(inferior: &Inferior, address: u32) -> Result<Source> {
    if !inferior.emulator().memory.holds(address, 4) {
        refuse!("no buffer holds {address:#010x}");
    }
    Ok(Source::Memory { address, words: 1 })
}

/// A name with any indices, or `None` if `text` is something else.
fn named(inferior: &Inferior, text: &str) -> Result<Option<Subject>> {
    if text.contains(['+', '-', '*']) {
        return Ok(None);
    }
    let mut parts = text.split('[');
    let name = parts
        .next()
        .unwrap_or_default()
        .trim()
        .trim_start_matches('$');
    let mut index = |count: usize| -> Result<Option<usize>> {
        let Some(part) = parts.next() else {
            return Ok(None);
        };
        match part
            .strip_suffix(']')
            .and_then(|digits| integer(digits.trim()))
        {
            Some(index) if (index as usize) < count => Ok(Some(index as usize)),
            _ if count == 0 => refuse!("`{text}` has an index too many"),
            _ => refuse!(
                "the index in `{text}` must be a number from 0 to {}",
                count - 1
            ),
        }
    };
    let mut aliases = inferior.program.register_names.iter();
    let alias = aliases
        .find(|(alias, _)| **alias == *name)
        .map(|&(_, register)| register);
    let buffer = inferior.buffers.iter().find(|buffer| buffer.name == name);

    let mut notation = Notation::Int;
    let (source, lanes) = match (name, alias.or_else(|| DataReg::named(name)), buffer) {
        (_, Some(register), _) => (Source::Register(register), LANES),
        (.., Some(buffer)) => {
            notation = buffer.notation;
            let words = buffer.size as usize / 4;
            let (first, words) = index(words)?.map_or((0, words), |index| (index, 1));
            let address = buffer.address + 4 * first as u32;
            (Source::Memory { address, words }, 0)
        }
        ("flags", ..) => (Source::Flags, 0),
        ("pc", ..) => {
            notation = Notation::Hex;
            (Source::Pc, 0)
        }
        ("unif", ..) => (Source::NextUniform, 0),
        ("elem_num", ..) => (Source::LaneNumber, LANES),
        ("qpu_num", ..) => (Source::QpuNumber, 0),
        ("sem", ..) => (Source::Semaphores, 16),
        ("mutex", ..) => (Source::Mutex, 0),
        ("vpm", ..) => match index(vpm::ROWS)? {
            Some(row) => (Source::VpmRow(row), LANES),
            None => refuse!("name a row, as in `vpm[0]`, or try `info vpm`"),
        },
        _ => return Ok(None),
    };
    let lane = index(lanes)?;
    index(0)?;
    let name = match alias {
        Some(register) => format!("{text} ({register})"),
        None => text.to_owned(),
    };
    Ok(Some(Subject {
        name,
        source,
        lane,
        notation,
    }))
}

/// A sum of products. A buffer or a label gives its address, and a register its lane 0.
pub(super) fn address(inferior: &Inferior, text: &str) -> Result<u32> {
    let text = text.trim().replace('-', "+-");
    let mut terms = text.strip_prefix('+').unwrap_or(&text).split('+');
    terms.try_fold(0u32, |sum, term| {
        let (sign, term) = term
            .strip_prefix('-')
            .map_or((1, term), |rest| (u32::MAX, rest));
        let product = term.split('*').try_fold(sign, |product: u32, text| {
            factor(inferior, text.trim()).map(|factor| product.wrapping_mul(factor))
        })?;
        Ok(sum.wrapping_add(product))
    })
}

fn factor(inferior: &Inferior, text: &str) -> Result<u32> {
    let name = text.trim_start_matches('&');
    let buffer = inferior.buffers.iter().find(|buffer| buffer.name == name);
    let label = || Some(inferior.code + inferior.label(name)?);
    if let Some(number) = integer(text).or(buffer.map(|b| b.address)).or_else(label) {
        return Ok(number);
    }
    match named(inferior, name)? {
        Some(Subject {
            source: Source::Memory { address, .. },
            ..
        }) if name != text => Ok(address),
        Some(subject) => Ok(subject.read(inferior.emulator(), inferior.focus)[0]),
        None if text.is_empty() => refuse!("a value is missing"),
        None => refuse!("`{text}` is not a register, a buffer, a label or a 32-bit integer"),
    }
}

fn integer(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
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
