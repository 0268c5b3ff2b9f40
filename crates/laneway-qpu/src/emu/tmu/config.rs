//! The words, P0 to P3, that a lookup takes from the uniforms.

use crate::emu::Problem;
use crate::emu::texel::Format;

/// The most texels along a side.
pub(in crate::emu) const MAX_SIDE: u32 = 2048;
const ETC1: u32 = 8;

/// What lies outside 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrap {
    /// The texture again.
    #[default]
    Repeat,
    /// The texel at the edge.
    Clamp,
    /// The texture again, every other copy mirrored.
    Mirror,
    /// The colour that lane 0 wrote to the TMU's r register.
    Border,
}

/// How to read between two texels, or two mipmap levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    /// Blend them.
    #[default]
    Linear,
    /// Take the nearer.
    Nearest,
}

const WRAPS: [Wrap; 4] = [Wrap::Repeat, Wrap::Clamp, Wrap::Mirror, Wrap::Border];
const FILTERS: [Filter; 2] = [Filter::Linear, Filter::Nearest];
/// Each minification filter, by its code: within a level, and between levels.
const MINIFY: [(Filter, Option<Filter>); 6] = [
    (Filter::Linear, None),
    (Filter::Nearest, None),
    (Filter::Nearest, Some(Filter::Nearest)),
    (Filter::Nearest, Some(Filter::Linear)),
    (Filter::Linear, Some(Filter::Nearest)),
    (Filter::Linear, Some(Filter::Linear)),
];

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::emu) struct Config {
    /// The address of level 0.
    pub base: u32,
    pub format: Format,
    pub size: [u32; 2],
    pub last_level: u32,
    pub flip_y: bool,
    pub wrap: [Wrap; 2],
    pub magnify: Filter,
    pub minify: Filter,
    pub mipmaps: Option<Filter>,
    /// Whether the bias alone is the level of detail.
    pub bias_only: bool,
}

impl Config {
    pub fn decode([p0, p1, p2, p3]: [u32; 4]) -> Result<Self, Problem> {
        if p0 >> 9 & 1 != 0 {
            return Err(Problem::Unmodelled("cube maps"));
        }
        if (p2 | p3) >> 31 != 0 {
            return Err(Problem::Unmodelled("a texture's child image"));
        }
        let format = match p0 >> 4 & 15 | p1 >> 31 << 4 {
            ETC1 => return Err(Problem::Unmodelled("ETC1 textures")),
            code => (Format::ALL.iter().find(|&&format| format as u32 == code))
                .ok_or(Problem::Undefined("a reserved texture type"))?,
        };
        let &(minify, mipmaps) = (MINIFY.get(p1 as usize >> 4 & 7))
            .ok_or(Problem::Undefined("a reserved minification filter"))?;
        let config = Self {
            base: p0 & !0xfff,
            format: *format,
            size: [p1 >> 8, p1 >> 20].map(|side| side.wrapping_sub(1) % MAX_SIDE + 1),
            last_level: p0 & 15,
            flip_y: p0 >> 8 & 1 != 0,
            wrap: [p1, p1 >> 2].map(|code| WRAPS[code as usize & 3]),
            magnify: FILTERS[p1 as usize >> 7 & 1],
            minify,
            mipmaps,
            bias_only: [p2, p3].iter().any(|p| p >> 30 == 1 && p & 1 != 0),
        };
        let blends = [Some(config.magnify), Some(minify), mipmaps].contains(&Some(Filter::Linear));
        if blends && config.format == Format::S16 {
            return Err(Problem::Undefined("a linear filter on an s16 texture"));
        }
        if config.wrap.contains(&Wrap::Border) && config.format.is_wide() {
            return Err(Problem::Unmodelled("a border around 16-bit channels"));
        }
        Ok(config)
    }

    /// P0 and P1.
    pub fn encode(&self) -> [u32; 2] {
        let format = self.format as u32;
        let [width, height] = self.size.map(|side| side % MAX_SIDE);
        let minify = MINIFY
            .iter()
            .position(|&m| m == (self.minify, self.mipmaps));
        let filters = (self.magnify as u32) << 3 | minify.expect("each pair has a code") as u32;
        let wraps = (self.wrap[1] as u32) << 2 | self.wrap[0] as u32;
        [
            self.base | u32::from(self.flip_y) << 8 | (format & 15) << 4 | self.last_level,
            format >> 4 << 31 | height << 20 | width << 8 | filters << 4 | wraps,
        ]
    }
}
