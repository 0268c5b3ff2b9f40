//! Where each texel of each mipmap level lies in memory.

use crate::emu::texel::Format;

const MICRO_TILE_BYTES: u32 = 64;
/// Micro-tiles along the side of a 1 KiB sub-tile, and of a 4 KiB tile.
const SUB_TILE: u32 = 4;
const TILE: u32 = 8;
const RASTER_ALIGNMENT: u32 = 16;

#[derive(Clone, Copy, Debug)]
enum Tiling {
    Raster,
    /// Micro-tiles in rows.
    Lt,
    /// Tiles in rows that snake.
    T,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::emu) struct Level {
    /// Its width and height in texels.
    pub size: [u32; 2],
    /// How many bytes before level 0 it starts.
    pub below: u32,
    /// Its length, with padding.
    pub bytes: u32,
    tiling: Tiling,
    bits: u32,
    /// Bytes in a row if it is raster, or else micro-tiles.
    pitch: u32,
}

impl Level {
    /// Level 0 and all after it. Each lies just below the one before.
    pub fn chain(format: Format, size: [u32; 2]) -> impl Iterator<Item = Self> {
        let mut below = 0;
        (0..u32::BITS).map(move |number| {
            let halved = |side: u32| (side >> number).max(1);
            if number == 0 {
                return Self::new(format, size, size);
            }
            let stored = size.map(u32::next_power_of_two).map(halved);
            let level = Self::new(format, size.map(halved), stored);
            below += level.bytes;
            Self { below, ..level }
        })
    }

    fn new(format: Format, size: [u32; 2], [width, height]: [u32; 2]) -> Self {
        let bits = format.bits();
        let [across, down] = micro_tile(bits);
        let (columns, rows) = (width.div_ceil(across), height.div_ceil(down));
        let (tiling, pitch, bytes_per_pitch) = if format.is_raster() {
            let row = (width * bits / 8).next_multiple_of(RASTER_ALIGNMENT);
            (Tiling::Raster, row, height)
        } else if columns <= SUB_TILE || rows <= SUB_TILE {
            (Tiling::Lt, columns, rows * MICRO_TILE_BYTES)
        } else {
            let [columns, rows] = [columns, rows].map(|count| count.next_multiple_of(TILE));
            (Tiling::T, columns, rows * MICRO_TILE_BYTES)
        };
        Self {
            size,
            below: 0,
            bytes: pitch * bytes_per_pitch,
            tiling,
            bits,
            pitch,
        }
    }

    /// How many bits into the level a texel starts.
    pub fn bit(&self, x: u32, y: u32) -> u32 {
        let [across, down] = micro_tile(self.bits);
        let (column, row) = (x / across, y / down);
        let micro_tiles = match self.tiling {
            Tiling::Raster => return y * self.pitch * 8 + x * self.bits,
            Tiling::Lt => row * self.pitch + column,
            Tiling::T => t_order(column, row, self.pitch / TILE),
        };
        micro_tiles * MICRO_TILE_BYTES * 8 + (y % down * across + x % across) * self.bits
    }
}

/// The width and height of a micro-tile, in texels of so many bits.
fn micro_tile(bits: u32) -> [u32; 2] {
    match bits {
        1 => [64, 8],
        4 => [16, 8],
        8 => [8, 8],
        16 => [8, 4],
        32 => [4, 4],
        _ => [2, 4],
    }
}

/// How many micro-tiles come before one, in a T layout that is `tiles_across` wide.
fn t_order(column: u32, row: u32, tiles_across: u32) -> u32 {
    let (mut tile_x, tile_y) = (column / TILE, row / TILE);
    // Sub-tiles make a U, which the rows that run backwards turn half round.
    let mut sub_tile = match (column / SUB_TILE % 2, row / SUB_TILE % 2) {
        (0, y) => y,
        (_, y) => 3 - y,
    };
    if tile_y % 2 == 1 {
        (tile_x, sub_tile) = (tiles_across - 1 - tile_x, sub_tile ^ 2);
    }
    let sub_tiles = (tile_y * tiles_across + tile_x) * 4 + sub_tile;
    (sub_tiles * SUB_TILE + row % SUB_TILE) * SUB_TILE + column % SUB_TILE
}
