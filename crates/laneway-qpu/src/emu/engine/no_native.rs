//! What stands in for the translator on hosts that it does not know.

use super::decoded::{Decoded, Start};
use super::simd::Detected;
use crate::emu::machine::Shared;
use crate::emu::machine::qpu::Qpu;
use crate::emu::memory::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "nothing is translated, so nothing exits")]
pub(super) enum Exit {
    Interpret,
    GaveUp,
    Unlinked,
    Spent,
}

#[derive(Debug)]
pub(super) enum Native {}

impl Native {
    pub fn new(_: Detected, _: bool) -> Option<Self> {
        None
    }

    pub fn is_full(&self) -> bool {
        match *self {}
    }

    pub fn translate(
        &mut self,
        _: &mut Decoded,
        _: &Memory,
        _: (u32, u32),
        _: bool,
    ) -> Option<Start> {
        match *self {}
    }

    pub fn link(&mut self, _: u32, _: Start) {}

    pub unsafe fn run(
        &self,
        _: Start,
        _: &mut Qpu,
        _: Option<&mut Shared>,
        _: (&Memory, &Decoded),
        _: u64,
    ) -> Exit {
        match *self {}
    }
}
