//! Textures: pictures that the TMUs look up by coordinates, and filter.
//!
//! ```
//! use laneway_qpu::assemble;
//! use laneway_qpu::emu::Emulator;
//! use laneway_qpu::emu::texture::Texture;
//!
//! let mut emulator = Emulator::new()?;
//! let pixels = [[0, 0, 0, 255], [200, 100, 0, 255]];
//! let texture = Texture::new(2, 1, &pixels).upload(&mut emulator)?;
//! let middle = emulator.load(&assemble(
//!     "mov t0t, 0.5   # each write takes a uniform
//!      mov t0s, 0.5
//!      ldtmu0
//!      thrend
//!      nop
//!      nop",
//! )?)?;
//! emulator.run(&middle, [texture.uniforms()])?;
//! assert_eq!(emulator.qpu(0).accumulator(4)[0].to_le_bytes(), [100, 50, 0, 255]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::borrow::Cow;

use super::memory::PAGE;
use super::raster::frame::check_size;
pub use super::texel::Format;
use super::tmu::config::{Config, MAX_SIDE};
pub use super::tmu::config::{Filter, Wrap};
use super::tmu::layout::Level;
use super::{Buffer, Emulator, Error};

/// A picture, and how lookups are to read it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Texture<'a> {
    pixels: &'a [[u8; 4]],
    config: Config,
}

/// A texture in GPU memory.
#[derive(Debug)]
pub struct Uploaded {
    buffer: Buffer,
    uniforms: [u32; 2],
}

impl Uploaded {
    /// P0 and P1, which the first two writes of a lookup must find in the uniforms.
    pub fn uniforms(&self) -> [u32; 2] {
        self.uniforms
    }

    /// Its memory, to read or to [free](Emulator::free).
    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }
}

impl<'a> Texture<'a> {
    /// The most texels along a side.
    pub const MAX_SIDE: u32 = MAX_SIDE;

    /// Rows of red, green, blue and alpha, the first at t = 0. It repeats, is filtered linearly
    /// and has no mipmaps.
    pub fn new(width: u32, height: u32, pixels: &'a [[u8; 4]]) -> Self {
        let config = Config {
            size: [width, height],
            ..Config::default()
        };
        Self { pixels, config }
    }

    /// How to store it. Formats with one colour channel take red, and [`Format::Yuyv`] takes red,
    /// green and blue for Y, U and V.
    pub fn format(mut self, format: Format) -> Self {
        self.config.format = format;
        self
    }

    /// What lies beyond its edges, along s and along t.
    pub fn wrap(mut self, s: Wrap, t: Wrap) -> Self {
        self.config.wrap = [s, t];
        self
    }

    /// How to read between texels where it is magnified, and where it is minified.
    pub fn filter(mut self, magnify: Filter, minify: Filter) -> Self {
        (self.config.magnify, self.config.minify) = (magnify, minify);
        self
    }

    /// Adds levels down to one texel, each the last halved, and says how to read between them.
    pub fn mipmaps(mut self, between: Filter) -> Self {
        self.config.mipmaps = Some(between);
        self
    }

    /// Lays it out in GPU memory as the hardware expects.
    ///
    /// # Errors
    /// If a side is 0 or above [`MAX_SIDE`](Self::MAX_SIDE), the pixels are not that many, or GPU
    /// memory has no room.
    pub fn upload(&self, emulator: &mut Emulator) -> Result<Uploaded, Error> {
        let mut config = self.config;
        let [width, height] = config.size;
        check_size("a texture", config.size, MAX_SIDE, Some(self.pixels.len()))?;
        config.last_level = config.mipmaps.map_or(0, |_| width.max(height).ilog2());
        let levels = Level::chain(config.format, config.size);
        let levels: Vec<_> = levels.take(config.last_level as usize + 1).collect();
        let base = levels[levels.len() - 1].below.next_multiple_of(PAGE);

        let mut bytes = vec![0; (base + levels[0].bytes) as usize];
        let (mut pixels, mut size) = (Cow::from(self.pixels), config.size);
        for level in &levels {
            if level.size != size {
                (pixels, size) = (halved(&pixels, size).into(), level.size);
            }
            let start = (base - level.below) as usize;
            store(config.format, level, &pixels, &mut bytes[start..]);
        }
        let buffer = emulator.allocate_aligned(bytes.len(), PAGE)?;
        emulator.write(&buffer, &bytes);
        config.base = buffer.address() + base;
        let uniforms = config.encode();
        Ok(Uploaded { buffer, uniforms })
    }
}

fn store(format: Format, level: &Level, pixels: &[[u8; 4]], bytes: &mut [u8]) {
    let width = level.size[0];
    // The last Y of an odd row still needs the V of a pair.
    let stored_width = width + u32::from(format == Format::Yuyv) * (width % 2);
    for (y, row) in (0..).zip(pixels.chunks(width as usize)) {
        for x in 0..stored_width {
            let bit = level.bit(x, y) as usize;
            let texel = format.encode(row[x.min(width - 1) as usize], x) << (bit % 8);
            let place = &mut bytes[bit / 8..][..format.bits().div_ceil(8) as usize];
            for (byte, bits) in place.iter_mut().zip(texel.to_le_bytes()) {
                *byte |= bits;
            }
        }
    }
}

/// The next mipmap level. Each of its pixels is the mean of those that it covers.
fn halved(pixels: &[[u8; 4]], size: [u32; 2]) -> Vec<[u8; 4]> {
    let [width, height] = size.map(|side| side as usize);
    let spans = |side: usize| {
        let half = (side / 2).max(1);
        (0..half).map(move |i| i * side / half..((i + 1) * side).div_ceil(half))
    };
    let mut result = Vec::new();
    for rows in spans(height) {
        for columns in spans(width) {
            let covered = || (rows.clone()).flat_map(|y| &pixels[y * width..][columns.clone()]);
            let count = rows.len() * columns.len();
            result.push(std::array::from_fn(|channel| {
                let sum: usize = covered().map(|pixel| usize::from(pixel[channel])).sum();
                ((sum + count / 2) / count) as u8
            }));
        }
    }
    result
}
