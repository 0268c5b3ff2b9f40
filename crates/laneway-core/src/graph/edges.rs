//! Each task's successors, as a list that costs nothing until it has two members.
//!
//! Building a graph is bound by the fresh memory that it touches, so the lists are left as they grew,
//! with no second copy in another order.

use crate::sys::prefetch;

/// Nodes' indices are below this, which leaves three bits of a [`Link`] free.
pub const MOST_NODES: u32 = (1 << 29) - 1;
pub const MOST_CELLS: usize = 1 << 30;

/// An edge, without the node that it leaves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge(u32);

impl Edge {
    const INFERRED: u32 = 1 << 30;
    const ORDER_ONLY: u32 = 1 << 29;

    #[inline]
    pub fn explicit(to: u32) -> Self {
        Self(to)
    }

    /// An edge that came from the tasks' arguments.
    #[inline]
    pub fn inferred(to: u32, carries_failure: bool) -> Self {
        Self(to | Self::INFERRED | if carries_failure { 0 } else { Self::ORDER_ONLY })
    }

    #[inline(always)]
    pub fn to(self) -> u32 {
        self.0 & MOST_NODES
    }

    #[inline(always)]
    pub fn carries_failure(self) -> bool {
        self.0 & Self::ORDER_ONLY == 0
    }

    pub fn is_inferred(self) -> bool {
        self.0 & Self::INFERRED != 0
    }
}

/// A list of edges: none, one [`Edge`], or the index of a [`Cell`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Link(u32);

#[derive(Clone, Copy)]
pub struct Cell {
    edge: Edge,
    rest: Link,
}

impl Link {
    pub const EMPTY: Self = Self(MOST_NODES);
    const CELL: u32 = 1 << 31;

    /// Adds an edge, and returns `true`, unless it only repeats an inferred one that was just added.
    /// The lists are only valid with up to [`MOST_CELLS`].
    #[inline]
    pub fn push(&mut self, edge: Edge, cells: &mut Vec<Cell>) -> bool {
        if *self == Self::EMPTY {
            *self = Self(edge.0);
            return true;
        }
        if edge.is_inferred() {
            let last = match self.0 & Self::CELL {
                0 => &mut self.0,
                _ => &mut cells[(self.0 & !Self::CELL) as usize].edge.0,
            };
            if *last | Edge::ORDER_ONLY == edge.0 | Edge::ORDER_ONLY {
                *last &= edge.0;
                return false;
            }
        }
        let rest = std::mem::replace(self, Self(cells.len() as u32 | Self::CELL));
        prefetch::push(cells, Cell { edge, rest });
        true
    }

    /// Asks for what a list of several edges will need when its task ends: the cell at its head, and
    /// the node among `targets` that it leads to.
    #[inline(always)]
    pub fn prefetch<T>(self, cells: &[Cell], targets: &[T]) {
        if self.0 & Self::CELL != 0 {
            let edge = cells[(self.0 & !Self::CELL) as usize].edge;
            prefetch::for_reading(targets.as_ptr().wrapping_add(edge.to() as usize));
        }
    }

    /// The edges, the last one added first. Once it has given the last, it reads no cell.
    #[inline(always)]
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
