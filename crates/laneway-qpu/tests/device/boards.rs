//! Boards for tests: the emulator with nothing to tell it from a Pi, and with other users.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use laneway_qpu::board::{Board, EmulatedBoard, Error, v3d};
use laneway_qpu::device::Qpus;

/// An emulated board with no observer, on which a fault only looks like a hang.
/// A clone is another program's handle to the same board.
#[derive(Clone)]
pub struct Opaque {
    board: Arc<Mutex<EmulatedBoard>>,
    /// What a write to a register turns its value into.
    pub filter: Arc<dyn Fn(u32, u32) -> u32 + Send + Sync>,
}

impl Opaque {
    pub fn new(board: EmulatedBoard) -> Self {
        Self {
            board: Arc::new(Mutex::new(board)),
            filter: Arc::new(|_, value| value),
        }
    }

    pub fn inner(&self) -> MutexGuard<'_, EmulatedBoard> {
        self.board.lock().unwrap()
    }

    pub fn qpus(&self) -> Qpus {
        // SAFETY: emulated QPUs reach only the emulator's memory.
        unsafe { Qpus::from_board(self.clone()) }
    }
}

// SAFETY: the mappings are the inner board's.
unsafe impl Board for Opaque {
    fn name(&self) -> &str {
        "opaque"
    }

    fn memory_flags(&self) -> u32 {
        self.inner().memory_flags()
    }

    unsafe fn property(&mut self, message: &mut [u32]) -> Result<(), Error> {
        // SAFETY: passed on.
        unsafe { self.inner().property(message) }
    }

    fn map(&mut self, address: u32, len: usize) -> Result<NonNull<u8>, Error> {
        self.inner().map(address, len)
    }

    fn maps_plain_memory(&self) -> bool {
        true
    }

    unsafe fn unmap(&mut self, _: NonNull<u8>, _: usize) {}

    fn read_register(&mut self, offset: u32) -> Result<u32, Error> {
        let mut board = self.inner();
        match board.read_register(offset) {
            Err(Error::Fault(_)) if offset == v3d::SRQCS => Ok(board.peek(offset)),
            read => read,
        }
    }

    unsafe fn write_register(&mut self, offset: u32, value: u32) -> Result<(), Error> {
        // SAFETY: passed on.
        unsafe {
            self.inner()
                .write_register(offset, (self.filter)(offset, value))
        }
    }
}
