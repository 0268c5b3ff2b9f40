//! A task's arguments with their types erased, and whether they allow the task to be divided.

use super::reductions::Reducing;
use crate::error::{Error, ErrorKind};
use crate::memory::{Pieces, View};
use crate::region::Mode;

/// One argument of a list.
pub struct Argument<'a> {
    /// The elements.
    pub view: View<'a>,
    /// What the task does with them.
    pub mode: Mode,
    /// How they are divided among calls.
    pub pieces: Pieces,
    /// For one that is reduced.
    pub reducing: Option<&'a mut dyn Reducing>,
}

/// A list of arguments.
pub trait Arguments {
    /// Shows each in turn, the same every time, and `None` for one that has no elements of a buffer.
    ///
    /// # Errors
    /// The first of `visit`.
    fn visit<V>(&mut self, visit: &mut V) -> Result<(), Error>
    where
        V: FnMut(Option<Argument<'_>>) -> Result<(), Error>;
}

/// What the calls of a task's kernel, which may run at once, divide among them.
#[derive(Clone, Copy)]
pub enum Extent {
    /// So many blocks.
    Blocks(usize),
    /// So many indices of a loop.
    Indices(usize),
    /// A grid of so many rows and columns of tiles.
    Tiles((usize, usize)),
}

impl Extent {
    /// How many blocks, indices or tiles there are.
    pub fn count(self) -> usize {
        match self {
            Self::Blocks(count) | Self::Indices(count) => count,
            Self::Tiles((rows, cols)) => rows * cols,
        }
    }

    /// Refuses the arguments, unless no two calls would write one element.
    pub(super) fn check(self, arguments: &mut impl Arguments) -> Result<(), Error> {
        match self {
            Self::Blocks(1) => return Ok(()),
            Self::Blocks(blocks @ (0 | 65_536..)) => {
                let message = format!("a task has from 1 to 65535 blocks, not {blocks}");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            _ => {}
        }
        let mut number = 0;
        arguments.visit(&mut |argument| {
            number += 1;
            argument.map_or(Ok(()), |it| self.check_one(number, it.mode, it.pieces))
        })
    }

    fn check_one(self, number: usize, mode: Mode, pieces: Pieces) -> Result<(), Error> {
        let problem = match (self, pieces) {
            (Self::Blocks(_), Pieces::Split(_)) => return Ok(()),
            (Self::Indices(count), Pieces::Split(parts)) if count == parts => return Ok(()),
            (Self::Tiles(grid), Pieces::Tiles(own)) if grid == own => return Ok(()),
            (_, Pieces::One) if matches!(mode, Mode::Read | Mode::Reduce) => return Ok(()),
            (_, Pieces::One) => return Err(self.shared_write(number)),
            (_, Pieces::Split(parts)) => format!("splits into {parts} parts"),
            (_, Pieces::Tiles((rows, cols))) => format!("has {rows} x {cols} tiles"),
        };
        let message = format!("it has {}, but argument {number} {problem}", self.name());
        Err(Error::new(ErrorKind::Shape, message))
    }

    fn shared_write(self, number: usize) -> Error {
        let remedy = if matches!(self, Self::Tiles(_)) {
            "tiles"
        } else {
            "split"
        };
        let calls = self.name();
        let message =
            format!("its {calls} would all write argument {number}; `{remedy}` gives each a part");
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
