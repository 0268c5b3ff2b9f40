//! The handle to a value.

use std::fmt;

use laneway_core::region::Mode;
use ndarray::Ix0;

use super::access::{Read, Write};
use super::tensor::Tensor;

/// A handle to a value of any type, which tasks take as a whole.
///
/// ```
/// # use laneway::Runtime;
/// let mut words = Vec::new();
/// Runtime::new()?.stream(|s| {
///     let words = s.lend_value(&mut words);
///     for word in ["in", "this", "order"] {
///         s.task("push", words.update(), move |words| words.push(word))?;
///     }
///     Ok(())
/// })?;
/// assert_eq!(words, ["in", "this", "order"]);
/// # Ok::<(), laneway::Error>(())
/// ```
pub struct Value<T>(pub(crate) Tensor<T, Ix0>);

impl<T> Value<T> {
    /// An argument that the kernel gets as a `&T`. Only this and `reduce` need `T` to be `Sync`.
    #[inline(always)]
    pub fn read(&self) -> Read<Self> {
        Read(*self)
    }

    /// An argument that the kernel gets as a `&mut T`, to overwrite.
    #[inline(always)]
    pub fn write(&self) -> Write<Self> {
        Write(*self, Mode::Write)
    }

    /// An argument that the kernel gets as a `&mut T`.
    #[inline(always)]
    pub fn update(&self) -> Write<Self> {
        Write(*self, Mode::Update)
    }

    /// An argument that the kernel gets as a `&mut T`, in any order with others that
    /// [commute](Tensor::commute).
    #[inline]
    pub fn commute(&self) -> Write<Self> {
        Write(*self, Mode::Commute)
    }
}

/// A value is a tensor with no axes.
impl<T> AsRef<Tensor<T, Ix0>> for Value<T> {
    fn as_ref(&self) -> &Tensor<T, Ix0> {
        &self.0
    }
}

impl<T> Clone for Value<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Value<T> {}

impl<T> fmt::Debug for Value<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").finish_non_exhaustive()
    }
}
