//! What the preload library and the server agree on. Both compile this file.
//!
//! Each request is one connection to a Unix socket, so the library keeps no descriptor that a
//! program could close or a fork could share. A request is three words, its kind and two
//! arguments; the reply is the words that its kind describes.

use core::ffi::CStr;

/// The variable that names the folder with the socket and the stand-ins for a Pi's files.
pub const FOLDER: &CStr = c"LANEWAY_QPU_FOLDER";
pub const SOCKET: &str = "socket";

/// No arguments. Gives a word, and a descriptor of physical memory.
pub const OPEN_MEMORY: u32 = 1;
/// Takes the size of a mailbox message, which follows. Gives the message back, and then an
/// `errno` or 0.
pub const PROPERTY: u32 = 2;
/// Takes an offset among the peripherals. Gives the word there.
pub const LOAD: u32 = 3;
/// Takes an offset and a word. Gives a word once it is stored.
pub const STORE: u32 = 4;
/// As [`LOAD`], with no side effects.
pub const PEEK: u32 = 5;
/// Takes a size. Gives a bus address and a descriptor of the buffer, or else 0.
pub const ALLOCATE_DMA_BUF: u32 = 6;

/// Takes the number of an ioctl that a Pi's device was asked for and that is not emulated.
pub const UNKNOWN_IOCTL: u32 = 7;

pub const MAX_MESSAGE_BYTES: u32 = 1 << 20;

/// The folder, in the server's, with a file for each mailbox node that the program has made.
pub const NODES: &str = "nodes/";
/// Where the peripherals are on the GPU's bus.
pub const BUS_PERIPHERALS: u32 = 0x7e00_0000;
/// Where the peripherals are on a Pi 2 or 3, which the board claims to be; and on a Pi 1, which
/// older programs take for granted.
pub const PERIPHERALS: [u32; 2] = [0x3f00_0000, 0x2000_0000];
pub const PERIPHERALS_SIZE: u32 = 0x0100_0000;
/// The alias through which the ARM sees memory.
pub const SDRAM: u32 = 0xc000_0000;
/// The size of the sealed file that is physical memory. It is odd enough to know the file by.
pub const MEMORY_SIZE: u64 = (1 << 30) + 0x51000;
