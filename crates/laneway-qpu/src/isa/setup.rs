//! The words written to `vr_setup` and `vw_setup`. Counts that wrap to zero are widened again.

use super::File;

/// A setup word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setup {
    /// Prepares `count` reads of `vpm`.
    VpmRead {
        /// 1 to 16 vectors.
        count: u8,
        /// Where they come from.
        access: VpmAccess,
    },
    /// Prepares any number of writes to `vpm`.
    VpmWrite(VpmAccess),
    /// Shapes transfers from memory to the VPM.
    DmaLoad(DmaLoad),
    /// Bytes from one memory row's start to the next, for loads that ask for it.
    DmaLoadPitch(u32),
    /// Shapes transfers from the VPM to memory.
    DmaStore(DmaStore),
    /// Spaces the memory rows of stores.
    DmaStoreStride {
        /// Bytes from one row's end to the next one's start.
        gap: u32,
        /// Whether rows lie end to end in the VPM.
        block_mode: bool,
    },
}

/// The size of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// 8 bits.
    Byte,
    /// 16 bits.
    Half,
    /// 32 bits.
    Word,
}

impl Width {
    /// 1, 2 or 4.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Byte => 1,
            Self::Half => 2,
            Self::Word => 4,
        }
    }

    /// A DMA width code's element size, and which part of a word comes first.
    const fn from_dma_code(code: u8) -> Option<(Self, u8)> {
        match code {
            0 => Some((Self::Word, 0)),
            2..=3 => Some((Self::Half, code & 1)),
            4..=7 => Some((Self::Byte, code & 3)),
            _ => None,
        }
    }
}

/// How a QPU walks through the VPM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VpmAccess {
    /// The part of a word in the low 2 (byte), 1 (half) or 0 bits, and the vector in the next 6.
    pub address: u8,
    /// 1 to 64, added to the address after each vector.
    pub stride: u8,
    /// Whether a vector is a row, not a column.
    pub horizontal: bool,
    /// Whether narrow lanes each keep to their own word.
    pub laned: bool,
    /// The size of a lane.
    pub width: Width,
}

/// The shape of a transfer from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DmaLoad {
    /// The size of an element.
    pub width: Width,
    /// The half or byte of the first word where the transfer starts.
    pub part: u8,
    /// Bytes between memory rows; `None` asks for [`Setup::DmaLoadPitch`].
    pub memory_pitch: Option<u32>,
    /// 1 to 16 elements.
    pub row_length: u8,
    /// 1 to 16 memory rows.
    pub rows: u8,
    /// 1 to 16, added to `y` after each memory row.
    pub vpm_pitch: u8,
    /// Whether a memory row becomes a VPM row, not a column.
    pub horizontal: bool,
    /// The first VPM row.
    pub y: u8,
    /// The first VPM column.
    pub x: u8,
}

/// The shape of a transfer to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DmaStore {
    /// The size of an element.
    pub width: Width,
    /// The half or byte of the first word where the transfer starts.
    pub part: u8,
    /// 1 to 128 elements.
    pub row_length: u8,
    /// 1 to 128 memory rows.
    pub rows: u8,
    /// Whether a memory row comes from a VPM row, not a column.
    pub horizontal: bool,
    /// The first VPM row.
    pub y: u8,
    /// The first VPM column.
    pub x: u8,
}

impl Setup {
    /// Decodes a word written to `vr_setup` (file A) or `vw_setup` (file B), unless it is reserved.
    #[inline(always)]
    pub fn decode(port: File, word: u32) -> Option<Self> {
        let bits = |high: u32, low: u32| (word >> low) & ((2 << (high - low)) - 1);
        let field = |high, low| bits(high, low) as u8;
        let count = |high: u32, low: u32| match field(high, low) {
            0 => 2 << (high - low),
            count => count,
        };
        let access = || {
            Some(VpmAccess {
                address: field(7, 0),
                stride: count(17, 12),
                horizontal: field(11, 11) != 0,
                laned: field(10, 10) != 0,
                width: *[Width::Byte, Width::Half, Width::Word].get(bits(9, 8) as usize)?,
            })
        };
        Some(match (port, bits(31, 28)) {
            (File::A, 0..4) => Self::VpmRead {
                count: count(23, 20),
                access: access()?,
            },
            (File::B, 0..4) => Self::VpmWrite(access()?),
            (File::A, 9) => Self::DmaLoadPitch(bits(13, 0)),
            (File::A, 8..) => {
                let (width, part) = Width::from_dma_code(field(30, 28))?;
                Self::DmaLoad(DmaLoad {
                    width,
                    part,
                    memory_pitch: (bits(27, 24) != 0).then(|| 8 << bits(27, 24)),
                    row_length: count(23, 20),
                    rows: count(19, 16),
                    vpm_pitch: count(15, 12),
                    horizontal: field(11, 11) == 0,
                    y: field(10, 4),
                    x: field(3, 0),
                })
            }
            (File::B, 8..12) => {
                let (width, part) = Width::from_dma_code(field(2, 0))?;
                Self::DmaStore(DmaStore {
                    width,
                    part,
                    row_length: count(22, 16),
                    rows: count(29, 23),
                    horizontal: field(14, 14) != 0,
                    y: field(13, 7),
                    x: field(6, 3),
                })
            }
            (File::B, 12..) => Self::DmaStoreStride {
                gap: bits(15, 0),
                block_mode: field(16, 16) != 0,
            },
            _ => return None,
        })
    }
}

#[test]
fn a_dma_store_decodes() {
    let Some(Setup::DmaStore(store)) = Setup::decode(File::B, 0x8210_4000) else {
        panic!()
    };
    assert_eq!(
        (store.rows, store.row_length, store.horizontal),
        (4, 16, true)
    );
}
