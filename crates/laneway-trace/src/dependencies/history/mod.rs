//! Who last wrote each element of a tensor, and who has read it since.

mod boxes;
mod conflict;
mod grid;

use laneway_format::log::MAX_RANK;

use super::cells::Cells;
use super::layout::Layout;
use super::task_sets::{Node, TaskSets};
use boxes::Boxes;
pub(super) use conflict::{Conflict, Use};
use grid::Grid;

/// The history that suits a tensor.
pub(super) enum History {
    Grid(Grid),
    Rank2(Box<Boxes<2>>),
    Rank3(Box<Boxes<3>>),
    AnyRank(Box<Boxes<MAX_RANK>>),
}

impl History {
    /// Fewer tasks than `min_join` are never joined.
    pub fn new(layout: &Layout, try_grid: bool, min_join: u32) -> Self {
        match (try_grid.then(|| Grid::new(layout)).flatten(), layout.rank()) {
            (Some(grid), _) => Self::Grid(grid),
            (None, ..=2) => Self::Rank2(Box::new(Boxes::new(min_join))),
            (None, 3) => Self::Rank3(Box::new(Boxes::new(min_join))),
            (None, _) => Self::AnyRank(Box::new(Boxes::new(min_join))),
        }
    }

    /// Whether it is a grid for which the regions proved too large, and has stopped answering.
    pub fn gave_up(&self) -> bool {
        matches!(self, Self::Grid(grid) if grid.gave_up())
    }

    /// Tells `found` of every task that this access must follow, alone or in a join and perhaps more
    /// than once, and then records the access.
    #[inline]
    pub fn access(
        &mut self,
        cells: &Cells,
        by: Use,
        sets: &mut TaskSets,
        found: &mut impl FnMut(Node, Conflict),
    ) {
        match self {
            Self::Grid(grid) => grid.access(cells, by, &mut |task, conflict| {
                found(Node::task(task), conflict)
            }),
            Self::Rank2(boxes) => boxes.access(cells, by, sets, found),
            Self::Rank3(boxes) => boxes.access(cells, by, sets, found),
            Self::AnyRank(boxes) => boxes.access(cells, by, sets, found),
        }
    }
}
