//! Instructions that have been decoded, and the words they came from.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::emu::Problem;
use crate::emu::machine::op::Op;
use crate::emu::memory::{Extent, Memory, PHYSICAL};
use crate::isa::INSTRUCTION_BYTES;

/// Places in the table that saves hashing.
const RECENT: usize = 1 << 12;

/// Where a translated block starts.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "nothing is translated")
)]
pub(super) struct Start {
    pub offset: u32,
    /// The file registers that its first instruction reads.
    pub reads: [u8; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub op: Op,
    pc: u32,
    /// For a QPU that has nothing pending, and for one that has.
    ways: [Way; 2],
}

impl Entry {
    /// The way in for a QPU that has `due` pending. The first that asks claims it.
    #[inline(always)]
    pub fn way(&mut self, due: u32) -> Option<&mut Way> {
        let way = &mut self.ways[usize::from(due != 0)];
        if way.heat == 0 {
            way.due = due;
        }
        (way.due == due).then_some(way)
    }
}

/// A way into translated code.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Way {
    due: u32,
    /// How often the instruction has been interpreted where this way could have been taken.
    pub heat: u32,
    /// Whether it has been translated without segments, since one gave up here.
    pub is_stepwise: bool,
    pub start: Option<Start>,
}

#[derive(Clone, Debug)]
pub(super) struct Decoded {
    entries: Vec<Entry>,
    by_address: FxHashMap<u32, u32>,
    recent: Box<[u32; RECENT]>,
    /// Each entry's address and word.
    words: Vec<(u32, u64)>,
    /// The physical addresses of all entries, in runs that are sorted and apart.
    spans: Vec<Range<u32>>,
}

impl Default for Decoded {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            by_address: FxHashMap::default(),
            recent: Box::new([0; RECENT]),
            words: Vec::new(),
            spans: Vec::new(),
        }
    }
}

impl Decoded {
    /// Past this many entries the cache should be started again.
    const LIMIT: usize = 1 << 20;

    #[inline(always)]
    pub fn fetch(&mut self, memory: &Memory, pc: u32) -> Result<&mut Entry, Problem> {
        let slot = (pc / INSTRUCTION_BYTES) as usize % RECENT;
        let mut index = self.recent[slot] as usize;
        if self.entries.get(index).is_none_or(|entry| entry.pc != pc) {
            self.recent[slot] = self.find_or_decode(memory, pc)?;
            index = self.recent[slot] as usize;
        }
        Ok(&mut self.entries[index])
    }

    #[cold]
    fn find_or_decode(&mut self, memory: &Memory, pc: u32) -> Result<u32, Problem> {
        if let Some(&index) = self.by_address.get(&pc) {
            return Ok(index);
        }
        let word = u64::from_le_bytes(memory.get(pc).ok_or(Problem::StrayFetch)?);
        let (op, index) = (Op::decode(word)?, self.entries.len() as u32);
        self.entries.push(Entry {
            op,
            pc,
            ways: Default::default(),
        });
        self.by_address.insert(pc, index);
        self.words.push((pc, word));

        let (start, end) = (pc & PHYSICAL, (pc & PHYSICAL) + INSTRUCTION_BYTES);
        let at = self.spans.partition_point(|span| span.end < start);
        match self.spans.get_mut(at) {
            Some(span) if span.start <= end => *span = span.start.min(start)..span.end.max(end),
            _ => self.spans.insert(at, start..end),
        }
        Ok(index)
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= Self::LIMIT
    }

    /// The physical addresses between which all decoded instructions lie.
    #[inline]
    pub fn hull(&self) -> Extent {
        let ends = self.spans.first().zip(self.spans.last());
        ends.map_or([0; 2], |(first, last)| [first.start, last.end])
    }

    /// Whether any of these physical addresses holds a decoded instruction.
    #[inline]
    pub fn overlaps(&self, addresses: &Range<u32>) -> bool {
        let [start, end] = self.hull();
        if addresses.end <= start || end <= addresses.start {
            return false;
        }
        let next = (self.spans).partition_point(|span| span.end <= addresses.start);
        (self.spans.get(next)).is_some_and(|span| span.start < addresses.end)
    }

    /// Whether memory still holds every word that was decoded.
    pub fn is_current(&self, memory: &Memory) -> bool {
        (self.words.iter()).all(|&(pc, word)| memory.get(pc) == Some(word.to_le_bytes()))
    }
}
