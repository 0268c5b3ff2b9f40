//! The queues in which results of the TMUs and the SFU wait.

use crate::emu::math::Vector;

/// Results on their way to r4.
#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Fifo {
    pub slots: [Vector; Self::DEPTH as usize],
    /// How many have ever gone in and come out, wrapping.
    pub pushed: u32,
    pub popped: u32,
}

impl Fifo {
    pub const DEPTH: u32 = 8;
    pub const EMPTY: Self = Self {
        slots: [Vector::ZERO; Self::DEPTH as usize],
        pushed: 0,
        popped: 0,
    };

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
