//! The picture that is drawn on.

use crate::emu::Error;

/// The largest Z, which is 24 bits.
pub(in crate::emu) const FAR: u32 = 0xff_ffff;

/// Each pixel's colour, depth and stencil, in rows from the top.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub(in crate::emu) size: [u32; 2],
    pub(in crate::emu) colours: Vec<[u8; 4]>,
    pub(in crate::emu) depths: Vec<u32>,
    pub(in crate::emu) stencils: Vec<u8>,
}

impl Frame {
    /// The most pixels along a side.
    pub const MAX_SIDE: u32 = 4096;

    /// A frame of one colour, with the farthest depth and a stencil of 0.
    ///
    /// # Errors
    /// If a side is 0 or above [`MAX_SIDE`](Self::MAX_SIDE).
    pub fn new(width: u32, height: u32, colour: [u8; 4]) -> Result<Self, Error> {
        check_size("a frame", [width, height], Self::MAX_SIDE, None)?;
        Self::from_pixels(width, height, vec![colour; (width * height) as usize])
    }

    /// The same, starting from a picture.
    ///
    /// # Errors
    /// Also if there are not `width * height` pixels.
    pub fn from_pixels(width: u32, height: u32, pixels: Vec<[u8; 4]>) -> Result<Self, Error> {
        let size = [width, height];
        check_size("a frame", size, Self::MAX_SIDE, Some(pixels.len()))?;
        Ok(Self {
            size,
            depths: vec![FAR; pixels.len()],
            stencils: vec![0; pixels.len()],
            colours: pixels,
        })
    }

    /// Its width in pixels.
    pub fn width(&self) -> u32 {
        self.size[0]
    }

    /// Its height in pixels.
    pub fn height(&self) -> u32 {
        self.size[1]
    }

    /// Bytes a to d of each colour, which by convention are red, green, blue and alpha.
    pub fn pixels(&self) -> &[[u8; 4]] {
        &self.colours
    }

    /// Each pixel's Z, from 0 to `0xffffff`.
    pub fn depths(&self) -> &[u32] {
        &self.depths
    }

    /// Each pixel's stencil value.
    pub fn stencils(&self) -> &[u8] {
        &self.stencils
    }
}

/// Refuses a picture that is empty, too large, or not of as many `pixels` as its size says.
pub(crate) fn check_size(
    what: &str,
    [width, height]: [u32; 2],
    limit: u32,
    pixels: Option<usize>,
) -> Result<(), Error> {
    if width.min(height) == 0 || width.max(height) > limit {
        return Err(Error::Invalid(format!(
            "{what} has 1 to {limit} pixels a side, not {width}x{height}"
        )));
    }
    match pixels {
        Some(count) if count != (width * height) as usize => Err(Error::Invalid(format!(
            "{count} pixels do not make {what} of {width}x{height}"
        ))),
        _ => Ok(()),
    }
}
