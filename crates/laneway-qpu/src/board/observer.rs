//! What a board can say about its QPUs beyond what their registers and memory show.

use std::ops::Range;

use crate::Program;
use crate::emu::{QPUS, Site, Warning};

/// Detail for traces and error messages. A driver must work the same without any of it.
///
/// Each method's default is all that a Raspberry Pi can say.
pub trait Observer {
    /// Tells the observer that the code at a bus address is `program`.
    fn code_loaded(&mut self, _address: u32, _program: &Program) {}

    /// What the QPUs' progress is measured by.
    fn timebase(&self) -> Timebase {
        Timebase::Hardware
    }

    /// The programs that have ended since the last call.
    fn take_ended(&mut self) -> Vec<Ended> {
        Vec::new()
    }

    /// The address of the uniforms that each busy QPU was launched with.
    fn running(&self) -> Option<[Option<u32>; QPUS]> {
        None
    }

    /// Where each busy QPU is in its code.
    fn sites(&self) -> Vec<Site> {
        Vec::new()
    }

    /// The instructions that each QPU has ever run.
    fn instructions(&self) -> Option<[u64; QPUS]> {
        None
    }

    /// The warnings about QPU code since the last call.
    fn take_warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
}

/// The observer of a board that has none.
pub(super) struct Unobserved;

impl Observer for Unobserved {}

/// What the QPUs' progress is measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timebase {
    /// The host's clock, and the QPUs are real.
    Hardware,
    /// The host's clock, which says nothing about a Pi.
    Emulated,
    /// A timing model.
    Model {
        /// The nanoseconds that the model has counted so far.
        nanos: u64,
    },
}

/// A program that an [`Observer`] has seen end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ended {
    /// The QPU that ran it.
    pub qpu: usize,
    /// The address of the uniforms that it was launched with.
    pub uniforms: u32,
    /// When it ran, if there is a [model](Timebase::Model).
    pub nanos: Option<Range<u64>>,
}
