//! Each task's successors, as a list that costs nothing until it has two members.
//!
//! Building a graph is bound by the fresh memory that it touches, so the lists are left as they
//! grew, with no second copy in another order.

/// Task and cell indices leave two bits of a [`Link`] free.
pub(super) const MOST_TASKS: usize = (1 << 30) - 1;
pub(super) const MOST_CELLS: usize = 1 << 31;

/// An edge, without the task that it leaves.
#[derive(Clone, Copy)]
pub(super) struct Edge(u32);

impl Edge {
    /// It came from the tasks' arguments.
    const INFERRED: u32 = 1 << 30;

    #[inline]
    pub fn new(to: u32, inferred: bool) -> Self {
        Self(to | if inferred { Self::INFERRED } else { 0 })
    }

    #[inline]
    pub fn to(self) -> u32 {
        self.0 & !Self::INFERRED
    }

    pub fn is_inferred(self) -> bool {
        self.0 & Self::INFERRED != 0
    }
}

/// A list of edges: none, one [`Edge`], or the index of a [`Cell`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Link(u32);

#[derive(Clone, Copy)]
pub(super) struct Cell {
    edge: Edge,
    rest: Link,
}

impl Link {
    pub const EMPTY: Self = Self(MOST_TASKS as u32);
    const CELL: u32 = 1 << 31;

    /// Adds an edge. The lists are only valid with up to [`MOST_CELLS`].
    #[inline]
    pub fn push(&mut self, edge: Edge, cells: &mut Vec<Cell>) {
        if *self == Self::EMPTY {
            *self = Self(edge.0);
        } else {
            let rest = std::mem::replace(self, Self(cells.len() as u32 | Self::CELL));
            crate::prefetch::push(cells, Cell { edge, rest });
        }
    }

    /// Asks for what a list of several edges will need when its task ends: the cell at its head,
    /// and the `target` of that edge.
    #[inline(always)]
    pub fn prefetch<T>(self, cells: &[Cell], targets: &[T]) {
        if self.0 & Self::CELL != 0 {
            let edge = cells[(self.0 & !Self::CELL) as usize].edge;
            crate::prefetch::for_reading(targets.as_ptr().wrapping_add(edge.to() as usize));
        }
    }

    /// The edges, the last one added first.
    #[inline]
    pub fn iter(mut self, cells: &[Cell]) -> impl Iterator<Item = Edge> {
        std::iter::from_fn(move || {
            if self.0 & Self::CELL != 0 {
                let cell = cells[(self.0 & !Self::CELL) as usize];
                self = cell.rest;
                return Some(cell.edge);
            }
            let last = std::mem::replace(&mut self, Self::EMPTY);
            (last != Self::EMPTY).then_some(Edge(last.0))
        })
    }
}
