//! The tile buffer, with its depth and stencil tests, and the scoreboard that guards it.

use super::frame::{FAR, Frame};

/// Pixels along the side of a tile.
pub(in crate::emu) const SIDE: u32 = 64;

/// When a fragment passes a test: how its value must compare with the tile buffer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// The code of a [`Compare`] has a bit each for less, equal and greater.
fn passes<T: Ord>(code: u32, new: T, old: T) -> bool {
    code >> (new.cmp(&old) as i32 + 1) & 1 != 0
}

#[derive(Clone, Copy, Debug)]
pub(in crate::emu) struct DepthTest {
    pub compare: Compare,
    /// Whether a fragment that passes leaves its Z.
    pub updates: bool,
}

/// A program's stencil setup for front faces, which all rectangles are.
#[derive(Clone, Copy, Debug)]
pub(in crate::emu) struct Stencil {
    word: u32,
    write_mask: u8,
}

impl Stencil {
    /// Always passes, and changes nothing.
    pub const OFF: Self = Self {
        word: (Compare::Always as u32) << 16,
        write_mask: 0,
    };

    pub fn set_up(&mut self, word: u32) {
        const MASKS: u32 = 0;
        const BACK: u32 = 2;
        match word >> 30 {
            MASKS => self.write_mask = word as u8,
            BACK => {}
            _ => (self.word, self.write_mask) = (word, [1, 3, 15, 255][word as usize >> 28 & 3]),
        }
    }

    /// Runs the stencil test after a depth test, and says whether both passed.
    fn test(&self, value: &mut u8, depth_passed: bool) -> bool {
        let [mask, reference, ..] = self.word.to_le_bytes();
        let passed = passes(self.word >> 16 & 7, reference & mask, *value & mask);
        let field = match (passed, depth_passed) {
            (false, _) => 19,
            (true, true) => 22,
            (true, false) => 25,
        };
        let new = match self.word >> field & 7 {
            0 => 0,
            1 => *value,
            2 => reference,
            3 => value.saturating_add(1),
            4 => value.saturating_sub(1),
            5 => !*value,
            6 => value.wrapping_add(1),
            _ => value.wrapping_sub(1),
        };
        *value ^= (*value ^ new) & self.write_mask;
        passed && depth_passed
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Pixel {
    colour: u32,
    depth: u32,
    stencil: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct TileBuffer {
    /// Empty until something is drawn.
    pixels: Vec<Pixel>,
    depth_test: DepthTest,
    /// The number and block of each batch that has started and not unlocked, oldest first.
    scoreboard: Vec<(u64, [u32; 2])>,
    batches: u64,
}

impl TileBuffer {
    pub fn new() -> Self {
        Self {
            pixels: Vec::new(),
            depth_test: DepthTest {
                compare: Compare::Always,
                updates: true,
            },
            scoreboard: Vec::new(),
            batches: 0,
        }
    }

    /// Takes in the tile at `origin`. No program may be running.
    pub(in crate::emu) fn load(&mut self, frame: &Frame, origin: [u32; 2], depth_test: DepthTest) {
        self.pixels.resize((SIDE * SIDE) as usize, Pixel::default());
        self.scoreboard.clear();
        self.depth_test = depth_test;
        for (pixel, index) in pixels_in_tile(frame.size, origin) {
            self.pixels[place(pixel)] = Pixel {
                colour: u32::from_le_bytes(frame.colours[index]),
                depth: frame.depths[index],
                stencil: frame.stencils[index],
            };
        }
    }

    pub(in crate::emu) fn store(&self, frame: &mut Frame, origin: [u32; 2]) {
        for (pixel, index) in pixels_in_tile(frame.size, origin) {
            let pixel = self.pixels[place(pixel)];
            frame.colours[index] = pixel.colour.to_le_bytes();
            (frame.depths[index], frame.stencils[index]) = (pixel.depth, pixel.stencil);
        }
    }

    pub(in crate::emu) fn colour(&mut self, pixel: [u32; 2]) -> &mut u32 {
        &mut self.pixels[place(pixel)].colour
    }

    /// Runs the depth and stencil tests on a fragment, and says whether it passed.
    pub(in crate::emu) fn test(&mut self, pixel: [u32; 2], z: u32, stencil: &Stencil) -> bool {
        let (pixel, z) = (&mut self.pixels[place(pixel)], z & FAR);
        let depth_passed = passes(self.depth_test.compare as u32, z, pixel.depth);
        let passed = stencil.test(&mut pixel.stencil, depth_passed);
        if passed && self.depth_test.updates {
            pixel.depth = z;
        }
        passed
    }

    /// Puts a new batch for the block at `origin` on the scoreboard, and gives its number.
    pub(in crate::emu) fn enter(&mut self, origin: [u32; 2]) -> u64 {
        self.batches += 1;
        self.scoreboard.push((self.batches, origin));
        self.batches
    }

    pub(in crate::emu) fn unlock(&mut self, batch: u64) {
        self.scoreboard.retain(|&(number, _)| number != batch);
    }

    /// Whether a batch before `batch` has yet to unlock the same pixels.
    pub fn is_locked(&self, batch: u64) -> bool {
        let mut entries = self.scoreboard.iter().rev();
        let own = entries.find(|(number, _)| *number == batch);
        own.is_some_and(|(_, block)| entries.any(|(_, earlier)| earlier == block))
    }
}

fn place([x, y]: [u32; 2]) -> usize {
    (y % SIDE * SIDE + x % SIDE) as usize
}

/// The frame's pixels in the tile at `origin`, each with its index in the frame.
fn pixels_in_tile(
    [width, height]: [u32; 2],
    [left, top]: [u32; 2],
) -> impl Iterator<Item = ([u32; 2], usize)> {
    (top..height.min(top + SIDE)).flat_map(move |y| {
        (left..width.min(left + SIDE)).map(move |x| ([x, y], (y * width + x) as usize))
    })
}
