//! How a task is divided among calls of its kernel, and whether its arguments allow that.

use std::ops::Range;

use laneway_trace::AccessMode;

use super::Block;
use crate::reduce::Reducing;
use crate::{Error, ErrorKind};

/// What the calls of a task's kernel, which may run at once, divide among them.
#[derive(Clone, Copy)]
pub enum Division {
    Blocks(usize),
    Indices(usize),
    Tiles((usize, usize)),
}

/// What one call gets.
#[derive(Clone)]
pub enum Portion {
    Block(Block),
    Indices(Range<usize>),
    Tile((usize, usize)),
}

impl Portion {
    pub(crate) const WHOLE: Self = Self::Block(Block::ONLY);
}

/// The pieces that an argument comes in.
#[derive(Clone, Copy)]
pub enum Pieces {
    One,
    Split(usize),
    Tiles((usize, usize)),
}

/// One argument of a list.
pub enum Leaf<'a> {
    View(AccessMode, Pieces),
    Copy(&'a mut dyn Reducing),
}

impl Division {
    pub(crate) fn count(self) -> usize {
        match self {
            Self::Blocks(count) | Self::Indices(count) => count,
            Self::Tiles((rows, cols)) => rows * cols,
        }
    }

    /// Refuses the `number`th argument, unless no two calls would write one element of it.
    pub(crate) fn check(self, number: usize, leaf: &Leaf<'_>) -> Result<(), Error> {
        let &Leaf::View(mode, pieces) = leaf else {
            return Ok(());
        };
        let problem = match (self, pieces) {
            (Self::Blocks(_), Pieces::Split(_)) => return Ok(()),
            (Self::Indices(count), Pieces::Split(parts)) if count == parts => return Ok(()),
            (Self::Tiles(grid), Pieces::Tiles(own)) if grid == own => return Ok(()),
            (_, Pieces::One) if mode == AccessMode::Read => return Ok(()),
            (_, Pieces::One) => return Err(self.shared_write(number)),
            (_, Pieces::Split(parts)) => format!("splits into {parts} parts"),
            (_, Pieces::Tiles((rows, cols))) => format!("has {rows} x {cols} tiles"),
        };
        let message = format!("it has {}, but argument {number} {problem}", self.name());
        Err(Error::new(ErrorKind::Shape, message))
    }

    fn shared_write(self, number: usize) -> Error {
        let remedy = match self {
            Self::Tiles(_) => "tiles",
            _ => "split",
        };
        let message = format!(
            "its {} would all write argument {number}; `{remedy}` gives each a part",
            self.name()
        );
        Error::new(ErrorKind::Overlap, message)
    }

    fn name(self) -> String {
        match self {
            Self::Blocks(count) => format!("{count} blocks"),
            Self::Indices(count) => format!("{count} indices"),
            Self::Tiles((rows, cols)) => format!("{rows} x {cols} tiles"),
        }
    }
}
