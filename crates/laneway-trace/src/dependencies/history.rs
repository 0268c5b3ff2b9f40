//! Who last wrote each element of a tensor, and who has read it since.

use super::box_tree::{BoxTree, Item};
use super::grid::Grid;
use super::layout::{Cells, Layout};
use crate::AccessMode;
use laneway_format::log::MAX_RANK;

/// One access.
#[derive(Clone, Copy)]
pub(super) struct Use {
    /// `None` for the orchestrator, whose look at a region leaves no mark.
    pub task: Option<u32>,
    pub mode: AccessMode,
}

impl Use {
    pub fn writes(self) -> bool {
        self.mode != AccessMode::Read
    }
}

/// What an earlier task did to an element that a later one touches.
#[derive(Clone, Copy)]
pub(super) enum Conflict {
    Writer,
    Reader,
}

pub(super) trait History {
    /// Tells `found` of every task that this access must follow, perhaps more than once, and then
    /// records the access.
    fn access(&mut self, cells: &Cells, by: Use, found: &mut impl FnMut(u32, Conflict));
}

/// The history that suits a tensor.
pub(super) enum AnyHistory {
    Grid(Grid),
    Flat(Box<Boxes<2>>),
    Deep(Box<Boxes<MAX_RANK>>),
}

impl AnyHistory {
    pub fn new(layout: &Layout, try_grid: bool) -> Self {
        match try_grid.then(|| Grid::new(layout)).flatten() {
            Some(grid) => Self::Grid(grid),
            None if layout.rank() <= 2 => Self::Flat(Box::default()),
            None => Self::Deep(Box::default()),
        }
    }

    pub fn gave_up(&self) -> bool {
        matches!(self, Self::Grid(grid) if grid.gave_up())
    }
}

impl History for AnyHistory {
    #[inline]
    fn access(&mut self, cells: &Cells, by: Use, found: &mut impl FnMut(u32, Conflict)) {
        match self {
            Self::Grid(grid) => grid.access(cells, by, found),
            Self::Flat(boxes) => boxes.access(cells, by, found),
            Self::Deep(boxes) => boxes.access(cells, by, found),
        }
    }
}

/// A history as sets of boxes, from which each write carves its own. The cost of an access grows
/// with the conflicts that it finds, not with its size, so this serves any regions at all.
#[derive(Default)]
pub(super) struct Boxes<const RANK: usize> {
    writers: BoxTree<RANK>,
    readers: BoxTree<RANK>,
    /// The open groups of tasks that commute and that reduce. Members do not wait for each other.
    /// An access of another mode closes the group, whose members all become the last writer.
    groups: [BoxTree<RANK>; 2],
    scratch: Vec<Item<RANK>>,
}

impl<const RANK: usize> History for Boxes<RANK> {
    fn access(&mut self, cells: &Cells, by: Use, found: &mut impl FnMut(u32, Conflict)) {
        let cells = cells.first_chunk().expect("RANK is at most MAX_RANK");
        let own_group = match by.mode {
            AccessMode::Commute => Some(0),
            AccessMode::Reduce => Some(1),
            _ => None,
        };
        for group in (0..2).filter(|&group| Some(group) != own_group) {
            self.close(group, cells);
        }
        self.writers
            .find(cells, &mut |task| found(task, Conflict::Writer));
        if by.writes() {
            self.readers
                .find(cells, &mut |task| found(task, Conflict::Reader));
        }
        let Some(task) = by.task else { return };
        let item = Item {
            cells: *cells,
            task,
        };
        match own_group {
            Some(group) => self.groups[group].insert(item),
            None if by.writes() => {
                self.forget(cells);
                self.writers.insert(item);
            }
            None => self.readers.insert(item),
        }
    }
}

impl<const RANK: usize> Boxes<RANK> {
    fn close(&mut self, group: usize, cells: &Cells<RANK>) {
        let mut members = Vec::new();
        carve(&mut self.groups[group], cells, &mut members);
        members.iter().for_each(|member| self.forget(&member.cells));
        members
            .into_iter()
            .for_each(|member| self.writers.insert(member));
    }

    fn forget(&mut self, cells: &Cells<RANK>) {
        carve(&mut self.writers, cells, &mut self.scratch);
        carve(&mut self.readers, cells, &mut self.scratch);
    }
}

/// Cuts `hole` out of every box in `tree`, and leaves the parts that were cut out in `removed`.
fn carve<const RANK: usize>(
    tree: &mut BoxTree<RANK>,
    hole: &Cells<RANK>,
    removed: &mut Vec<Item<RANK>>,
) {
    removed.clear();
    tree.take(hole, removed);
    for item in removed {
        while let Some((axis, [near, far])) = distant_half(&item.cells, hole) {
            item.cells[axis] = far;
            tree.insert(*item);
            item.cells[axis] = near;
        }
        for (axis, &[hole_start, hole_end]) in hole.iter().enumerate() {
            let [start, end] = item.cells[axis];
            for outside in [[start, hole_start], [hole_end, end]] {
                if outside[0] < outside[1] {
                    item.cells[axis] = outside;
                    tree.insert(*item);
                }
            }
            item.cells[axis] = [start.max(hole_start), end.min(hole_end)];
        }
    }
}

/// Finds an axis on which `cells` is far longer than `hole`, and splits it into a part near the
/// hole and a part clear of it.
///
/// Carving a small hole straight out of a large box would leave slivers as long as the box, which
/// each later hole would cut again. Halving the box first keeps slivers about as long as the hole.
fn distant_half<const RANK: usize>(
    cells: &Cells<RANK>,
    hole: &Cells<RANK>,
) -> Option<(usize, [[u32; 2]; 2])> {
    let len = |[start, end]: [u32; 2]| end - start;
    let sticks_out =
        |&axis: &usize| cells[axis][0] < hole[axis][0] || hole[axis][1] < cells[axis][1];
    // With one such axis there are no slivers, only the two ends.
    (0..RANK).filter(sticks_out).nth(1)?;
    let (ratio, axis) = (0..RANK)
        .map(|axis| (len(cells[axis]) / len(hole[axis]), axis))
        .max()?;
    let ([start, end], [hole_start, hole_end]) = (cells[axis], hole[axis]);
    let middle = start.midpoint(end);
    match ratio {
        0..4 => None,
        _ if hole_start < middle => {
            let cut = middle.max(hole_end);
            Some((axis, [[start, cut], [cut, end]]))
        }
        _ => Some((axis, [[middle, end], [start, middle]])),
    }
}
