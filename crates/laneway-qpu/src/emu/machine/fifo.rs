//! The queues in which results of the TMUs and the SFU wait.

use crate::emu::math::Vector;
use crate::emu::memory::Memory;

/// Results on their way to r4.
#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Fifo {
    pub slots: [Vector; Self::DEPTH as usize],
    /// How many have ever gone in and come out, wrapping.
    pub pushed: u32,
    pub popped: u32,
    /// Not 0 where a slot still holds the addresses of a [deferred](Deferred) lookup.
    pub deferred: [u64; Self::DEPTH as usize],
}

impl Fifo {
    pub const DEPTH: u32 = 8;
    pub const EMPTY: Self = Self {
        slots: [Vector::ZERO; Self::DEPTH as usize],
        pushed: 0,
        popped: 0,
        deferred: [0; _],
    };

    pub fn clear(&mut self) {
        (self.popped, self.deferred) = (self.pushed, [0; _]);
    }

    /// Reads what its deferred lookups ask for.
    #[inline]
    pub fn complete(&mut self, memory: &Memory) {
        for (slot, deferred) in self.slots.iter_mut().zip(&mut self.deferred) {
            if std::mem::take(deferred) != 0 {
                *slot = slot.map(|address| u32::from_le_bytes(memory.get_or_zeros(address)));
            }
        }
    }

    pub fn len(&self) -> u32 {
        self.pushed.wrapping_sub(self.popped)
    }

    #[inline(always)]
    pub fn push(&mut self, value: &Vector) {
        self.slots[(self.pushed % Self::DEPTH) as usize] = *value;
        self.pushed = self.pushed.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Vector {
        let value = self.slots[(self.popped % Self::DEPTH) as usize];
        self.popped = self.popped.wrapping_add(1);
        value
    }
}

/// For each lane, the physical addresses between which all deferred lookups lie.
///
/// Translated code may put off the reading for a lookup until its result is loaded. Its engine
/// completes such lookups before anything else can see them or write what they read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Deferred {
    pub lowest: Vector,
    pub highest: Vector,
}

impl Deferred {
    pub const NONE: Self = Self {
        lowest: Vector::splat(i32::MAX as u32),
        highest: Vector::ZERO,
    };

    #[inline]
    pub fn is_any(&self) -> bool {
        self.highest.0[0] != 0
    }
}
