//! What instructions and caches have cost.

use std::iter::Sum;
use std::ops::AddAssign;

use super::SLOT;

/// What an instruction can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stall {
    /// Its own word, which the instruction cache did not hold.
    Code,
    /// A uniform that the uniform cache did not hold.
    Uniform,
    /// The result of a lookup.
    Tmu,
    /// A read from the VPM, or room to write to it.
    Vpm,
    /// The end of its QPU's DMA load.
    DmaLoad,
    /// The end of its QPU's DMA store.
    DmaStore,
    /// The slice's SFU.
    Sfu,
    /// A semaphore.
    Semaphore,
    /// The mutex.
    Mutex,
}

impl Stall {
    /// Every cause.
    pub const ALL: &[Self] = &[
        Self::Code,
        Self::Uniform,
        Self::Tmu,
        Self::Vpm,
        Self::DmaLoad,
        Self::DmaStore,
        Self::Sfu,
        Self::Semaphore,
        Self::Mutex,
    ];

    /// Its name in listings and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Uniform => "uniform",
            Self::Tmu => "tmu",
            Self::Vpm => "vpm",
            Self::DmaLoad => "dma_load",
            Self::DmaStore => "dma_store",
            Self::Sfu => "sfu",
            Self::Semaphore => "semaphore",
            Self::Mutex => "mutex",
        }
    }
}

/// What some instructions have cost, summed over the QPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// How often they ran.
    pub executions: u64,
    /// How often they used the add ALU.
    pub add: u64,
    /// How often they used the mul ALU.
    pub mul: u64,
    pub(super) stalls: [u64; Stall::ALL.len()],
}

impl Counts {
    /// The clocks that they waited for one cause.
    pub fn stalled(&self, cause: Stall) -> u64 {
        self.stalls[cause as usize]
    }

    /// Four clocks for each execution, and all stalls.
    pub fn clocks(&self) -> u64 {
        SLOT * self.executions + self.stalls.iter().sum::<u64>()
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executions += other.executions;
        self.add += other.add;
        self.mul += other.mul;
        for (mine, theirs) in self.stalls.iter_mut().zip(other.stalls) {
            *mine += theirs;
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|counts| total += counts);
        total
    }
}

/// Reads of one kind of cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accesses {
    /// Those whose line was there, or on its way.
    pub hits: u64,
    /// Those that fetched a line.
    pub misses: u64,
}

/// Reads of V3D's caches, summed over the slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caches {
    /// One for each instruction.
    pub code: Accesses,
    /// One for each uniform.
    pub uniforms: Accesses,
    /// One for each lane of a lookup.
    pub tmu: Accesses,
    /// One for each miss in the others.
    pub l2: Accesses,
}
