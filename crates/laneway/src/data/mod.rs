//! The data that tasks touch: handles to it, claims on it, and the views that kernels get.
//!
//! A handle holds no pointer, so it can do no harm wherever it goes. Views are sound by these
//! rules:
//!
//! 1. Memory enters a [`Buffers`] table by a borrow that outlasts the run, or is owned by the run.
//! 2. A handle carries its buffer's id, which no other buffer of the process ever has, and its
//!    element type. Its methods only narrow or rearrange the elements that it covers.
//! 3. [`Claims`] checks the id, and finds a region that holds every element of the handle. It
//!    refuses a write to read-only memory, and a write that overlaps the same task's other claims.
//! 4. Tasks whose claims conflict are ordered by an edge, and a view lives only for its kernel.
//!    Tasks that commute keep each other out instead, and those that reduce see only copies.
//! 5. The room for what a task returns is empty until it first succeeds. Every later claim on it
//!    follows that task, and so is cancelled unless it did.

mod access;
mod args;
mod buffers;
mod claims;
mod division;
mod domain;
mod inherited;
mod lend;
mod lists;
mod owned;
mod ranges;
mod region;
mod split;
mod tensor;
mod tiles;
mod view;

pub use access::{Read, Value, Write};
pub use args::{Args, Views, ViewsOf};
pub(crate) use args::{Open, call, commutes};
pub(crate) use buffers::{Buffers, Key, Memory};
pub(crate) use claims::{Claim, Claims};
pub(crate) use division::{Division, Leaf, Pieces, Portion};
pub use domain::Domain;
pub(crate) use lend::IntoMemory;
pub use lend::Lend;
pub(crate) use owned::{Owned, Returned};
pub use ranges::Ranges;
pub(crate) use region::{MAX_RANK, Region, Span};
pub(crate) use split::Cut;
pub use split::{Block, Split};
pub(crate) use tensor::{Layout, Place, checked_size, row_major};
pub use tensor::{Tensor, Tensor1, Tensor2, Tensor3, Tensor4, TensorD};
pub use tiles::{Tile, Tiles};
pub(crate) use view::RawView;
