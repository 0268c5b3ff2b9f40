//! How texels are stored, and how they reach r4.

use std::fmt;

use crate::emu::math::pack::to_half;

/// A texel's channels: bytes, or the bits of 16-bit values.
pub(in crate::emu) type Texel = [u16; 4];

/// The uncompressed texture types. Unless one says otherwise, a lookup gives red in byte a of r4,
/// then green, blue and alpha.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A byte for each channel, red first.
    #[default]
    Rgba8888 = 0,
    /// The same, with alpha read as 255.
    Rgbx8888 = 1,
    /// Four bits for each channel, red on top.
    Rgba4444 = 2,
    /// Five bits for each colour, red on top, and one for alpha.
    Rgba5551 = 3,
    /// Five, six and five bits, red on top.
    Rgb565 = 4,
    /// A byte of grey.
    L8 = 5,
    /// A byte of alpha.
    A8 = 6,
    /// A byte of grey, then one of alpha.
    La88 = 7,
    /// One f16, which is given in half a.
    S16f = 9,
    /// One byte, which is given in byte a.
    S8 = 10,
    /// One 16-bit integer, which is given in half a. It cannot be filtered.
    S16 = 11,
    /// One bit, black or white.
    Bw1 = 12,
    /// Four bits of alpha.
    A4 = 13,
    /// One bit of alpha.
    A1 = 14,
    /// Four f16s. A lookup takes two loads: red and green, then blue and alpha.
    Rgba64 = 15,
    /// [`Rgba8888`](Self::Rgba8888) in plain rows.
    Rgba32r = 16,
    /// Y, U, Y, V for each pair of texels, in plain rows. A lookup gives Y, U, V and 255.
    Yuyv = 17,
}

impl Format {
    /// Every format, in the order of their type numbers.
    pub const ALL: &'static [Self] = &[
        Self::Rgba8888,
        Self::Rgbx8888,
        Self::Rgba4444,
        Self::Rgba5551,
        Self::Rgb565,
        Self::L8,
        Self::A8,
        Self::La88,
        Self::S16f,
        Self::S8,
        Self::S16,
        Self::Bw1,
        Self::A4,
        Self::A1,
        Self::Rgba64,
        Self::Rgba32r,
        Self::Yuyv,
    ];

    pub(in crate::emu) fn bits(self) -> u32 {
        match self {
            Self::Bw1 | Self::A1 => 1,
            Self::A4 => 4,
            Self::L8 | Self::A8 | Self::S8 => 8,
            Self::Rgba4444 | Self::Rgba5551 | Self::Rgb565 | Self::La88 => 16,
            Self::S16f | Self::S16 | Self::Yuyv => 16,
            Self::Rgba8888 | Self::Rgbx8888 | Self::Rgba32r => 32,
            Self::Rgba64 => 64,
        }
    }

    pub(in crate::emu) fn is_raster(self) -> bool {
        matches!(self, Self::Rgba32r | Self::Yuyv)
    }

    pub(in crate::emu) fn is_float(self) -> bool {
        matches!(self, Self::S16f | Self::Rgba64)
    }

    /// Whether its channels have 16 bits.
    pub(in crate::emu) fn is_wide(self) -> bool {
        self.is_float() || self == Self::S16
    }

    /// Whether no public source gives its bit order, or its place in r4.
    pub(in crate::emu) fn is_guessed(self) -> bool {
        matches!(self, Self::S16f | Self::S8 | Self::S16 | Self::Yuyv)
    }

    /// The width of each channel of a format that packs them with red on top.
    fn fields(self) -> [u32; 4] {
        match self {
            Self::Rgba4444 => [4; 4],
            Self::Rgba5551 => [5, 5, 5, 1],
            _ => [5, 6, 5, 0],
        }
    }

    /// The texel that starts at bit `at` of `word`, an aligned word of the texture.
    pub(in crate::emu) fn decode(self, word: u64, at: u32) -> Texel {
        let bits = word >> at;
        let [a, b, c, d, ..] = bits.to_le_bytes().map(u16::from);
        match self {
            Self::Rgba8888 | Self::Rgba32r => [a, b, c, d],
            Self::Rgbx8888 => [a, b, c, 255],
            Self::Rgba4444 | Self::Rgba5551 | Self::Rgb565 => {
                let mut below = 16;
                self.fields().map(|width| {
                    below -= width;
                    widen(bits >> below, width)
                })
            }
            Self::L8 => [a, a, a, 255],
            Self::La88 => [a, a, a, b],
            Self::Bw1 => [widen(bits, 1), widen(bits, 1), widen(bits, 1), 255],
            Self::A8 | Self::A4 | Self::A1 => [0, 0, 0, widen(bits, self.bits())],
            Self::S8 => [a, 0, 0, 0],
            Self::S16 | Self::S16f => [bits as u16, 0, 0, 0],
            Self::Rgba64 => [0, 16, 32, 48].map(|shift| (bits >> shift) as u16),
            Self::Yuyv => {
                let [_, u, _, v, ..] = word.to_le_bytes().map(u16::from);
                [a, u, v, 255]
            }
        }
    }

    /// The bits that store `pixel`, in column `x`. Formats with one colour channel take red.
    pub(in crate::emu) fn encode(self, pixel: [u8; 4], x: u32) -> u64 {
        let [r, g, b, a] = pixel.map(u64::from);
        let half = |byte: u8| u64::from(to_half((f32::from(byte) / 255.0).to_bits()));
        match self {
            Self::Rgba8888 | Self::Rgbx8888 | Self::Rgba32r => u32::from_le_bytes(pixel).into(),
            Self::Rgba4444 | Self::Rgba5551 | Self::Rgb565 => {
                let channels = [r, g, b, a].into_iter().zip(self.fields());
                channels.fold(0, |bits, (byte, width)| bits << width | narrow(byte, width))
            }
            Self::L8 | Self::S8 | Self::Bw1 | Self::S16 => narrow(r, self.bits()),
            Self::A8 | Self::A4 | Self::A1 => narrow(a, self.bits()),
            Self::La88 => r | a << 8,
            Self::S16f => half(pixel[0]),
            Self::Rgba64 => (pixel.into_iter()).rfold(0, |bits, byte| bits << 16 | half(byte)),
            Self::Yuyv => r | [g, b][x as usize % 2] << 8,
        }
    }
}

/// The byte nearest to the low `width` bits as a fraction. A missing channel is full.
fn widen(bits: u64, width: u32) -> u16 {
    match (1 << width) - 1 {
        0 => 255,
        full => (((bits & full) * 255 + full / 2) / full) as u16,
    }
}

/// The `width` bits nearest to a byte as a fraction.
fn narrow(byte: u64, width: u32) -> u64 {
    (byte * ((1 << width) - 1) + 127) / 255
}

/// Its name in lower case, such as `rgb565`.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
