//! V3D's sixteen performance counters, which the timing model feeds.

use crate::board::v3d;
use crate::emu::Emulator;

#[derive(Clone, Copy, Debug, Default)]
struct Counter {
    source: u32,
    value: u32,
    /// While it counts, what its source had counted when `value` was right.
    since: Option<u64>,
}

impl Counter {
    fn read(&self, emulator: &Emulator) -> u32 {
        let more = self.since.map_or(0, |since| {
            emulator
                .performance_count(self.source)
                .saturating_sub(since)
        });
        self.value.wrapping_add(more as u32)
    }
}

#[derive(Debug, Default)]
pub(super) struct Counters {
    counters: [Counter; v3d::COUNTERS as usize],
    enabled: u32,
}

impl Counters {
    /// Whether `offset` is one of their registers.
    pub fn owns(offset: u32) -> bool {
        (v3d::PCTRC..v3d::pctr(v3d::COUNTERS)).contains(&offset)
    }

    pub fn are_on(&self) -> bool {
        self.enabled & v3d::PCTRE_ON != 0
    }

    /// The counter at `offset`, and whether that is its source register.
    fn locate(offset: u32) -> Option<(usize, bool)> {
        let into = offset.checked_sub(v3d::pctr(0))?;
        Some((into as usize / 8, into % 8 >= 4))
    }

    pub fn read(&self, emulator: &Emulator, offset: u32) -> u32 {
        match Self::locate(offset) {
            Some((number, true)) => self.counters[number].source,
            Some((number, false)) => self.counters[number].read(emulator),
            None if offset == v3d::PCTRE => self.enabled,
            None => 0,
        }
    }

    pub fn write(&mut self, emulator: &Emulator, offset: u32, value: u32) {
        if offset == v3d::PCTRE {
            self.enabled = value;
        }
        for (number, counter) in self.counters.iter_mut().enumerate() {
            counter.value = counter.read(emulator);
            match Self::locate(offset) {
                Some(found) if found == (number, true) => counter.source = value & 31,
                Some(found) if found == (number, false) => counter.value = value,
                None if offset == v3d::PCTRC && value >> number & 1 != 0 => counter.value = 0,
                _ => {}
            }
            let counts = self.enabled & v3d::PCTRE_ON != 0 && self.enabled >> number & 1 != 0;
            counter.since = counts.then(|| emulator.performance_count(counter.source));
        }
    }
}
