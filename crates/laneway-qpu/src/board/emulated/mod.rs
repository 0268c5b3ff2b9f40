//! A Raspberry Pi 2's firmware and V3D registers, in front of the emulator.

mod counters;
mod firmware;
mod observer;
mod registers;

use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::MmapRaw;

use super::{Board, Error, Observer, mailbox};
use crate::emu::Emulator;
pub use firmware::Firmware;
use firmware::FirmwareState;
use registers::Registers;

/// The emulator as a [`Board`].
///
/// Programs run while the host waits for them: in the mailbox's execute call, and in each read of
/// [`SRQCS`](super::v3d::SRQCS) or [`DBQITC`](super::v3d::DBQITC), which returns when a program ends
/// or after a while. Those calls give [`Error::Fault`] where a Pi would hang or corrupt memory.
/// After a fault, disable and enable the QPUs, as on a Pi; a deadlock may also be ended by
/// launching the program that the others wait for.
#[derive(Debug)]
pub struct EmulatedBoard {
    pub(crate) emulator: Emulator,
    pub(crate) firmware: FirmwareState,
    registers: Registers,
    /// Keeps pointers valid even if the emulator is replaced through [`Self::emulator`].
    mapped: Vec<Arc<MmapRaw>>,
}

impl EmulatedBoard {
    /// A board whose QPUs and memory are `emulator`'s.
    pub fn new(emulator: Emulator) -> Self {
        Self {
            emulator,
            firmware: FirmwareState::default(),
            registers: Registers::default(),
            mapped: Vec::new(),
        }
    }

    /// Answers the mailbox as `firmware` does.
    #[must_use]
    pub fn firmware(mut self, firmware: Firmware) -> Self {
        self.firmware.kind = firmware;
        self
    }

    /// The emulator behind the board.
    pub fn emulator(&mut self) -> &mut Emulator {
        &mut self.emulator
    }
}

// SAFETY: `map` points into the emulator's memory, a mapping that the board keeps alive and
// to which no reference is ever made.
unsafe impl Board for EmulatedBoard {
    fn name(&self) -> &str {
        "emulator"
    }

    fn memory_flags(&self) -> u32 {
        mailbox::flag::DIRECT
    }

    unsafe fn property(&mut self, message: &mut [u32]) -> Result<(), Error> {
        self.answer(message)
    }

    fn map(&mut self, address: u32, len: usize) -> Result<NonNull<u8>, Error> {
        let pointer = self.emulator.memory.pointer(address, len);
        let pointer = pointer.ok_or(Error::NotAllocated { address })?;
        let mapping = self.emulator.memory.mapping();
        if !self.mapped.iter().any(|kept| Arc::ptr_eq(kept, mapping)) {
            self.mapped.push(mapping.clone());
        }
        Ok(pointer)
    }

    fn maps_plain_memory(&self) -> bool {
        true
    }

    unsafe fn unmap(&mut self, _: NonNull<u8>, _: usize) {}

    fn read_register(&mut self, offset: u32) -> Result<u32, Error> {
        self.load(offset)
    }

    unsafe fn write_register(&mut self, offset: u32, value: u32) -> Result<(), Error> {
        self.store(offset, value)
    }

    fn observer(&mut self) -> &mut dyn Observer {
        &mut self.emulator
    }
}
