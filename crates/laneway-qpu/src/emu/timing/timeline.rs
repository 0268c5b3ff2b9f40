//! When each program and each transfer ran, for a trace.

use std::collections::HashMap;
use std::ops::Range;

use crate::emu::QPUS;

/// When each QPU and each DMA engine was busy.
#[derive(Clone, Debug, Default)]
pub(super) struct Timeline {
    pub qpus: [Intervals; QPUS],
    pub engines: [Intervals; 2],
    /// The programs' names, numbered as they first came.
    pub names: HashMap<String, u32>,
}

impl Timeline {
    pub fn name(&mut self, name: String) -> u32 {
        let next = self.names.len() as u32;
        *self.names.entry(name).or_insert(next)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Intervals {
    pub kept: Vec<Interval>,
    pub dropped: u64,
}

impl Intervals {
    const LIMIT: usize = 1 << 20;

    pub fn push(&mut self, span: Interval) {
        if self.kept.len() < Self::LIMIT {
            self.kept.push(span);
        } else {
            self.dropped += 1;
        }
    }
}

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "trace"), expect(dead_code))]
pub(super) struct Interval {
    pub clocks: Range<u64>,
    /// The number of a program's name, or the QPU that a transfer is for.
    pub what: u32,
}

impl Interval {
    pub fn new(clocks: Range<u64>, what: u32) -> Self {
        Self { clocks, what }
    }
}
