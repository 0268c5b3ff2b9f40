//! The `.lane` file. `docs/trace-format.md` gives its layout.

mod error;
mod frame;
mod payload;
mod reader;
mod warning;
mod writer;

pub use error::Error;
pub(crate) use reader::read;
pub use warning::Warning;
pub use writer::Writer;

/// The version of the file format that this crate writes, and the newest that it reads.
pub const VERSION: u32 = 1;
