//! Boxes of elements, and the tracker that infers edges from accesses to them.
//!
//! A region is a `&[Span]` with up to [`MAX_RANK`] axes, none of them empty. A region with no axes
//! is a whole value.

#![forbid(unsafe_code)]

mod index;
mod node;
mod span;
mod strided;
mod tracker;

pub use index::BoxIndex;
pub use node::{Edge, Mode, Node, Nodes, State};
pub use span::{MAX_RANK, Span};
pub use strided::Strided;
pub use tracker::Tracker;
