//! Transfers between memory and the VPM. Each is done at once, when its address is written.

use bytemuck::{bytes_of_mut, cast_slice, cast_slice_mut};

use super::vpm::{self, ROW_BYTES, Vpm};
use crate::emu::memory::Memory;
use crate::isa::setup::{DmaLoad, DmaStore, Setup, Width};
use crate::isa::{File, LANES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Store,
}

impl Direction {
    /// The engine whose registers are in `file`.
    pub fn of(file: File) -> Self {
        match file {
            File::A => Self::Load,
            File::B => Self::Store,
        }
    }
}

/// The last setup word of each kind, as written; 0 if there was none.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub(crate) struct DmaSetups {
    pub load: u32,
    pub load_pitch: u32,
    pub store: u32,
    pub store_stride: u32,
}

impl DmaSetups {
    /// The transfer that writing `address` starts, unless it was never set up.
    #[inline]
    pub fn transfer(&self, direction: Direction, address: u32) -> Option<Transfer> {
        let setup = match direction {
            Direction::Load => Setup::decode(File::A, self.load),
            Direction::Store => Setup::decode(File::B, self.store),
        };
        let (shape, width, rows, length) = match setup? {
            Setup::DmaLoad(s) => (Shape::Load(s), s.width, s.rows, s.row_length),
            Setup::DmaStore(s) => (Shape::Store(s), s.width, s.rows, s.row_length),
            _ => return None,
        };
        let pitch = match shape {
            Shape::Load(load) => load.memory_pitch.unwrap_or_else(|| self.extended_pitch()),
            Shape::Store(_) => u32::from(length) * width.bytes() + self.stride().0,
        };
        Some(Transfer {
            address: address & !(width.bytes() - 1),
            pitch,
            rows: rows.into(),
            length: length.into(),
            width,
            shape,
        })
    }

    fn extended_pitch(&self) -> u32 {
        match Setup::decode(File::A, self.load_pitch) {
            Some(Setup::DmaLoadPitch(pitch)) => pitch,
            _ => 0,
        }
    }

    /// The gap between a store's rows, and whether it asks for block mode.
    pub fn stride(&self) -> (u32, bool) {
        match Setup::decode(File::B, self.store_stride) {
            Some(Setup::DmaStoreStride { gap, block_mode }) => (gap, block_mode),
            _ => (0, false),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Load(DmaLoad),
    Store(DmaStore),
}

/// `rows` runs of `length` elements in memory, `pitch` bytes apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub address: u32,
    pub pitch: u32,
    pub rows: usize,
    pub length: usize,
    pub width: Width,
    shape: Shape,
}

impl Transfer {
    pub fn direction(&self) -> Direction {
        match self.shape {
            Shape::Load(_) => Direction::Load,
            Shape::Store(_) => Direction::Store,
        }
    }

    pub fn row_address(&self, row: usize) -> u32 {
        self.address.wrapping_add(row as u32 * self.pitch)
    }

    pub fn row_bytes(&self) -> usize {
        self.length * self.width.bytes() as usize
    }

    /// Bytes from the start of the first row to the end of the last.
    pub fn span(&self) -> usize {
        (self.rows - 1) * self.pitch as usize + self.row_bytes()
    }

    /// Whether the guide's block mode would take other elements than the usual mode does.
    /// Programs that run on hardware show that it does not for rows of one element.
    pub fn depends_on_block_mode(&self) -> bool {
        self.rows > 1 && self.length > 1 && self.row_bytes() != ROW_BYTES
    }

    /// Where element `j` of memory row `row` is in the VPM, before wrapping.
    #[inline(always)]
    fn offset(&self, row: usize, j: usize) -> usize {
        let size = self.width.bytes() as usize;
        let (horizontal, y, x, along) = match self.shape {
            Shape::Load(load) => {
                // The pitch counts parts of a word, and carries into Y.
                let start = (usize::from(load.part) + row * usize::from(load.vpm_pitch)) * size;
                let y = usize::from(load.y) + start / 4;
                (load.horizontal, y, load.x.into(), start % 4 + j * size)
            }
            Shape::Store(store) => {
                let (y, x) = (usize::from(store.y), usize::from(store.x));
                let along = (usize::from(store.part) + j) * size;
                if store.horizontal {
                    (true, y + row, x, along)
                } else {
                    let (band, column) = ((x + row) / LANES, (x + row) % LANES);
                    (false, y + band * LANES, column, along % ROW_BYTES)
                }
            }
        };
        let from_start = if horizontal {
            along
        } else {
            along / 4 * ROW_BYTES + along % 4
        };
        y * ROW_BYTES + 4 * x + from_start
    }

    /// The place in the VPM of every element.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        (self.elements()).map(|(row, j)| self.offset(row, j) % vpm::BYTES)
    }

    /// Whether it runs past the last row of the VPM.
    #[inline(always)]
    pub fn wraps(&self) -> bool {
        self.offset(self.rows - 1, self.length - 1) >= vpm::BYTES
    }

    /// The first address that it would touch outside the buffer where each row starts.
    #[inline]
    pub fn first_stray(&self, memory: &Memory) -> Option<u32> {
        if memory.holds(self.address, self.span()) {
            return None;
        }
        let mut rows = (0..self.rows).map(|row| self.row_address(row));
        let row = rows.find(|&row| !memory.holds(row, self.row_bytes()))?;
        Some(row.wrapping_add(memory.room(row)))
    }

    /// For transfers of words that neither wrap nor turn a corner, as nearly all are: the first
    /// word of the VPM, and the steps in words to the next memory row and to the next element.
    #[inline(always)]
    fn straight_walk(&self) -> Option<[usize; 3]> {
        let steps = match self.shape {
            _ if self.width != Width::Word || self.wraps() => return None,
            Shape::Load(load) => {
                let element = if load.horizontal { 1 } else { LANES };
                [usize::from(load.vpm_pitch) * LANES, element]
            }
            Shape::Store(store) if store.horizontal => [LANES, 1],
            Shape::Store(store) if usize::from(store.x) + self.rows > LANES => return None,
            Shape::Store(_) if self.length > LANES => return None,
            Shape::Store(_) => [1, LANES],
        };
        Some([self.offset(0, 0) / 4, steps[0], steps[1]])
    }

    /// Elements outside mapped memory load as zero.
    pub fn load(&self, memory: &Memory, vpm: &mut Vpm) {
        if let Some([first, row_step, step]) = self.straight_walk()
            && vpm.reserved_rows == vpm::ROWS
            && memory.holds(self.address, self.span())
        {
            let words = vpm.words_mut();
            for row in 0..self.rows {
                let (address, at) = (self.row_address(row), first + row * row_step);
                if step == 1 && self.length == LANES {
                    memory.read(address, cast_slice_mut(&mut words[at..at + LANES]));
                    continue;
                }
                for j in 0..self.length {
                    let word = bytes_of_mut(&mut words[at + j * step]);
                    memory.read(address + 4 * j as u32, word);
                }
            }
            return;
        }
        for (row, j) in self.elements() {
            let address = self.element_address(row, j);
            let element = match self.width {
                Width::Byte => u8::from_le_bytes(memory.get_or_zeros(address)).into(),
                Width::Half => u16::from_le_bytes(memory.get_or_zeros(address)).into(),
                Width::Word => u32::from_le_bytes(memory.get_or_zeros(address)),
            };
            vpm.set(self.offset(row, j), self.width, element);
        }
    }

    /// There must be no [`first_stray`](Self::first_stray).
    pub fn store(&self, vpm: &Vpm, memory: &mut Memory) {
        let words = vpm.words();
        match self.straight_walk() {
            Some([first, row_step, 1]) if self.length == LANES => {
                for row in 0..self.rows {
                    let words = &words[first + row * row_step..][..LANES];
                    memory.write(self.row_address(row), cast_slice(words));
                }
            }
            Some([first, row_step, step]) => {
                for j in 0..self.length {
                    for row in 0..self.rows {
                        let word = words[first + row * row_step + j * step].to_le_bytes();
                        memory.write(self.row_address(row) + 4 * j as u32, &word);
                    }
                }
            }
            None => self.store_mapped(vpm, memory),
        }
    }

    /// Stores element by element, and drops those outside mapped memory.
    pub fn store_mapped(&self, vpm: &Vpm, memory: &mut Memory) {
        for (row, j) in self.elements() {
            let element = vpm.get(self.offset(row, j), self.width).to_le_bytes();
            let (address, element) = (
                self.element_address(row, j),
                &element[..self.width.bytes() as usize],
            );
            if memory.is_mapped(address, element.len()) {
                memory.write(address, element);
            }
        }
    }

    /// Each element's address in memory, in the order of [`offsets`](Self::offsets).
    pub fn addresses(&self) -> impl Iterator<Item = u32> {
        self.elements().map(|(row, j)| self.element_address(row, j))
    }

    fn element_address(&self, row: usize, j: usize) -> u32 {
        (self.row_address(row)).wrapping_add(j as u32 * self.width.bytes())
    }

    /// Each element's memory row, and its place in that.
    fn elements(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows).flat_map(|row| (0..self.length).map(move |j| (row, j)))
    }
}
