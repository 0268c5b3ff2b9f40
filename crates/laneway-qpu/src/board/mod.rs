//! One interface to a VideoCore IV, whether emulated or real: its mailbox, memory and registers.
//!
//! A driver written against [`Board`] is the same code on both.
//!
//! ```
//! use laneway_qpu::assemble;
//! use laneway_qpu::board::{Board, EmulatedBoard, v3d};
//!
//! let mut board = EmulatedBoard::new(laneway_qpu::emu::Emulator::new()?);
//! board.enable_qpus(true)?;
//! let code = assemble("thrend \n nop \n nop")?.to_bytes();
//! let block = board.allocate(code.len() as u32)?;
//! let host = board.map(block.address(), code.len())?;
//! // SAFETY: the mapping is that long, and the program touches no memory.
//! unsafe {
//!     host.as_ptr().copy_from(code.as_ptr(), code.len());
//!     board.write_register(v3d::SRQUA, 0)?;
//!     board.write_register(v3d::SRQPC, block.address())?;
//! }
//! while v3d::completed(board.read_register(v3d::SRQCS)?) == 0 {}
//! // SAFETY: the program has ended, and `host` is not used again.
//! unsafe {
//!     board.unmap(host, code.len());
//!     board.free(block)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod emulated;
pub mod mailbox;
mod observer;
#[cfg(target_os = "linux")]
pub mod pi;
pub mod v3d;

use std::ptr::NonNull;
use std::{fmt, io};

use crate::emu::Fault;
pub use emulated::{EmulatedBoard, Firmware};
use mailbox::tag;
pub use observer::{Ended, Observer, Timebase};

/// Why a board could not do what it was asked.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A QPU program went wrong. Only the emulator can tell.
    Fault(Fault),
    /// GPU memory has no room for a block.
    OutOfMemory {
        /// The size of the block.
        needed: u32,
    },
    /// The firmware did not know a mailbox tag, or would not carry it out.
    Refused {
        /// One of [`mailbox::tag`].
        tag: u32,
    },
    /// No allocated block holds the bytes to be mapped.
    NotAllocated {
        /// Their bus address.
        address: u32,
    },
    /// A part of the hardware that the emulator does not have.
    Unmodelled(&'static str),
    /// The operating system refused.
    Io(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault(fault) => fault.fmt(f),
            Self::OutOfMemory { needed } => write!(f, "GPU memory has no room for {needed} bytes"),
            Self::Refused { tag } => write!(f, "the firmware refused mailbox tag {tag:#x}"),
            Self::NotAllocated { address } => {
                write!(f, "no block of GPU memory holds {address:#010x}")
            }
            Self::Unmodelled(what) => write!(f, "the emulator does not model {what}"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// What the firmware says of other users when it enables or disables the QPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// There are none, or this firmware does not say.
    NotReported,
    /// Another enable is in force. The call has been counted all the same.
    InUse,
}

/// GPU memory from the firmware, locked at one bus address.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    handle: u32,
    address: u32,
    size: u32,
}

impl Block {
    /// Its bus address, by which QPUs know it.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> u32 {
        self.size
    }
}

/// A VideoCore IV as its host sees it.
///
/// QPUs have no MMU, so whatever can start one is `unsafe`.
///
/// # Safety
/// A pointer from [`map`](Self::map) must be valid for reads and writes of its length, wherever
/// the board is moved, until it is unmapped, its block is freed or the board is dropped.
pub unsafe trait Board: Send {
    /// What it is, for the user: "emulator", or the model of a Raspberry Pi.
    fn name(&self) -> &str;

    /// The [allocation flags](mailbox::flag) for memory that both the host and the QPUs see.
    fn memory_flags(&self) -> u32;

    /// Sends a [property message](mailbox), which the reply overwrites.
    ///
    /// # Safety
    /// It must not free memory that is in use, nor run a program that touches memory not its own.
    unsafe fn property(&mut self, message: &mut [u32]) -> Result<(), Error>;

    /// Gives the host access to `len` bytes of a locked block.
    fn map(&mut self, address: u32, len: usize) -> Result<NonNull<u8>, Error>;

    /// Whether mappings are ordinary memory. If not, they take only aligned loads and stores of
    /// whole words, so no slice or view of them may be handed to other code.
    fn maps_plain_memory(&self) -> bool {
        false
    }

    /// Ends that access.
    ///
    /// # Safety
    /// `pointer` and `len` must be those of one [`map`](Self::map), and not be used again.
    unsafe fn unmap(&mut self, pointer: NonNull<u8>, len: usize);

    /// Reads one of the [V3D registers](v3d).
    fn read_register(&mut self, offset: u32) -> Result<u32, Error>;

    /// Writes one of the [V3D registers](v3d).
    ///
    /// # Safety
    /// A program that it starts must touch only memory that is its own until it ends.
    unsafe fn write_register(&mut self, offset: u32, value: u32) -> Result<(), Error>;

    /// What the board knows of source lines, times and warnings. By default that is nothing.
    fn observer(&mut self) -> &mut dyn Observer {
        // It has no size, so nothing is allocated or leaked.
        Box::leak(Box::new(observer::Unobserved))
    }

    /// Powers the QPUs on or off. The firmware counts: only the disable that undoes the last enable
    /// stops the QPUs and resets what they share.
    fn enable_qpus(&mut self, on: bool) -> Result<Sharing, Error> {
        // SAFETY: this frees nothing and runs nothing.
        match unsafe { mailbox::call(self, tag::ENABLE_QPU, &[on.into()]) }? {
            0 => Ok(Sharing::NotReported),
            mailbox::IN_USE => Ok(Sharing::InUse),
            _ => Err(Error::Refused {
                tag: tag::ENABLE_QPU,
            }),
        }
    }

    /// Allocates and locks `size` zeroed bytes, aligned to a page.
    fn allocate(&mut self, size: u32) -> Result<Block, Error> {
        let flags = self.memory_flags() | mailbox::flag::ZERO;
        // SAFETY: these run nothing, and free only a block that nobody has seen.
        unsafe {
            let handle = mailbox::call(self, tag::ALLOCATE, &[size, 4096, flags])?;
            if handle == 0 {
                return Err(Error::OutOfMemory { needed: size });
            }
            match mailbox::call(self, tag::LOCK, &[handle]) {
                Ok(address @ 1..) => Ok(Block {
                    handle,
                    address,
                    size,
                }),
                failed => {
                    mailbox::call(self, tag::FREE, &[handle])?;
                    failed.and(Err(Error::Refused { tag: tag::LOCK }))
                }
            }
        }
    }

    /// Unlocks and frees a block.
    ///
    /// # Safety
    /// It must be this board's, and neither the host nor a QPU may use it again.
    unsafe fn free(&mut self, block: Block) -> Result<(), Error> {
        for tag in [tag::UNLOCK, tag::FREE] {
            // SAFETY: the caller has finished with the block.
            if unsafe { mailbox::call(self, tag, &[block.handle]) }? != 0 {
                return Err(Error::Refused { tag });
            }
        }
        Ok(())
    }
}
