//! The one or two threads of a fragment program on a QPU.

use super::fifo::Fifo;
use super::reg;
use crate::emu::raster::rectangle::Batch;
use crate::emu::raster::tile::{Stencil, TileBuffer};
use crate::emu::tmu::Request;

/// Each of two threads has this many registers of each file.
pub(in crate::emu) const HALF_FILE: u8 = 16;
/// Where W and Z arrive.
pub(crate) const W: u8 = 15;
pub(crate) const Z: u8 = reg::FILE_B + 15;

/// How far a thread has come with the tile buffer. It only ever moves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::emu) enum Stage {
    Started,
    HoldsScoreboard,
    WroteZ,
    WroteColour,
    Unlocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::emu) enum Switches {
    None,
    Some,
    /// It has made its last.
    All,
}

/// A run of the program on one batch.
#[derive(Clone, Debug)]
pub(in crate::emu) struct Thread {
    /// The batch's number on the scoreboard.
    pub number: u64,
    pub batch: Batch,
    pub stencil: Stencil,
    pub stage: Stage,
    pub switches: Switches,
}

/// A thread that is not running, with what it has of the QPU besides its registers.
#[derive(Clone, Debug)]
pub(in crate::emu) struct Parked {
    pub thread: Thread,
    pub pc: u32,
    pub uniform_address: u32,
    pub lookups: [Fifo; 2],
    pub requests: [Request; 2],
}

/// What a QPU has while it runs a fragment program.
#[derive(Clone, Debug)]
pub(crate) struct Threads {
    pub(in crate::emu) running: Thread,
    pub(in crate::emu) parked: Option<Parked>,
    /// Whether the program may switch, and so has half of each file.
    pub(in crate::emu) threaded: bool,
    /// Whether the running thread sees the halves of the files exchanged.
    pub is_second: bool,
    /// How many switches and ends there have been.
    pub turns: u32,
}

impl Thread {
    pub fn new(batch: Batch, tile: &mut TileBuffer) -> Self {
        Self {
            number: tile.enter(batch.origin),
            batch,
            stencil: Stencil::OFF,
            stage: Stage::Started,
            switches: Switches::None,
        }
    }
}
