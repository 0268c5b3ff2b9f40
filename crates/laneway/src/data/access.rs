//! A handle, together with what a task will do through it.

use laneway_core::region::Mode;

/// An argument that a kernel only reads. `H` is a [`Tensor`](crate::Tensor), a [`Value`](crate::Value) or
/// [`Tiles`](crate::Tiles).
#[derive(Clone, Copy, Debug)]
#[must_use = "an argument does nothing until a task takes it"]
pub struct Read<H>(pub(crate) H);

/// An argument that a kernel may change. `H` is a [`Tensor`](crate::Tensor), a [`Value`](crate::Value) or
/// [`Tiles`](crate::Tiles).
#[derive(Clone, Copy, Debug)]
#[must_use = "an argument does nothing until a task takes it"]
pub struct Write<H>(pub(crate) H, pub(crate) Mode);
