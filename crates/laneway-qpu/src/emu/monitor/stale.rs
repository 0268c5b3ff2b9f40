//! Caches that keep every line until the host clears them: the worst that a board's can do.

use rustc_hash::FxHashMap;

use crate::emu::QPUS;
use crate::emu::memory::{Memory, PHYSICAL};

const LINE: u32 = 64;
const QPUS_PER_SLICE: usize = 4;

type Lines = FxHashMap<u32, [u8; LINE as usize]>;

/// Which of its slice's caches a QPU reads through.
#[derive(Clone, Copy)]
pub(crate) enum Path {
    Code,
    /// Uniforms and lookups.
    Data,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StaleCaches {
    l2: Lines,
    slices: [[Lines; 2]; QPUS / QPUS_PER_SLICE],
}

impl StaleCaches {
    /// `N` aligned bytes, as they were when their line was first read.
    #[cold]
    pub fn read<const N: usize>(
        &mut self,
        memory: &Memory,
        qpu: u8,
        path: Path,
        address: u32,
    ) -> Option<[u8; N]> {
        memory.holds(address, N).then_some(())?;
        let start = address & PHYSICAL & !(LINE - 1);
        let fill = || {
            let mut line = [0; LINE as usize];
            memory.read(start, &mut line[..memory.room(start).min(LINE) as usize]);
            line
        };
        let near = &mut self.slices[usize::from(qpu) / QPUS_PER_SLICE][path as usize];
        let line =
            (near.entry(start)).or_insert_with(|| *self.l2.entry(start).or_insert_with(fill));
        line[(address % LINE) as usize..].first_chunk().copied()
    }

    /// Empties the L2 if `l2`, and the caches whose bits are set in `slices`, as SLCACTL has them.
    pub fn clear(&mut self, l2: bool, slices: u32) {
        if l2 {
            self.l2.clear();
        }
        for (number, caches) in self.slices.iter_mut().enumerate() {
            for (cache, bits) in caches.iter_mut().zip([0x1, 0x0101_0100]) {
                if slices >> number & bits == bits {
                    cache.clear();
                }
            }
        }
    }
}
