//! How a TMU finds and filters texels.

pub mod config;
pub mod layout;
pub mod sampler;

use super::math::Vector;

/// What a program has written to one TMU so far, before the s that starts the lookup.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// t, r and b.
    pub parameters: [Vector; 3],
    /// The uniform that came with each write.
    pub words: [u32; 4],
    pub writes: u8,
}

impl Request {
    pub const NONE: Self = Self {
        parameters: [Vector::ZERO; 3],
        words: [0; 4],
        writes: 0,
    };

    /// Whether a write to s would look up a texture, and not an address.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.writes != 0
    }
}
