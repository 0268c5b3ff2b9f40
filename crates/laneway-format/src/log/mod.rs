//! The dependency log: what each task said it would touch, in the order of submission.
//!
//! An entry is a tag byte and LEB128 numbers. Tokens and times are differences from the entry
//! before, starting from zero in each chunk, so that a chunk decodes by itself.

mod access_mode;
mod codes;
mod decode;
mod encode;
mod region;

pub use access_mode::AccessMode;
pub use decode::{Decoder, Entry};
pub use encode::DependencyLog;
pub use region::{MAX_RANK, Region};
