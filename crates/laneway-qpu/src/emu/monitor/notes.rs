//! The concerns that a run has raised.

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use crate::emu::Concern;
use crate::emu::machine::qpu::Qpu;
use crate::emu::memory::PHYSICAL;

/// A concern, with the QPU and the instruction that raised it.
pub(crate) type Note = (Concern, u8, u32);

/// Concerns, one of each kind for each instruction.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub new: Vec<Note>,
    seen: HashSet<(Discriminant<Concern>, u32)>,
}

impl Notes {
    /// Past this many the first ones are what matters.
    const LIMIT: usize = 1000;

    #[cold]
    pub fn add(&mut self, qpu: &Qpu, concern: Concern) {
        let room = Self::LIMIT * (1 + usize::from(!concern.is_harmless()));
        if self.seen.len() < room && self.seen.insert((discriminant(&concern), qpu.pc)) {
            self.new.push((concern, qpu.number, qpu.pc));
        }
    }

    /// Lets the `len` bytes of code at `address` raise their concerns again.
    pub fn forget(&mut self, address: u32, len: u32) {
        self.seen
            .retain(|&(_, pc)| pc.wrapping_sub(address) & PHYSICAL >= len);
    }
}
