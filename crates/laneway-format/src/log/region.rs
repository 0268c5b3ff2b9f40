//! Boxes in tensors.

use std::fmt;

/// The most axes that the log holds for a tensor or a region.
pub const MAX_RANK: usize = 6;

/// A box in a tensor. It prints as a NumPy slice, such as `[0:64, 64:128]`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub(super) axes: [(u64, u64); MAX_RANK],
    pub(super) rank: usize,
}

impl Region {
    /// The start and end on each leading axis. Any further axes are taken whole.
    #[inline]
    pub fn axes(&self) -> &[(u64, u64)] {
        &self.axes[..self.rank]
    }

    /// The elements that both regions hold, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let (mut common, shorter) = if self.rank >= other.rank {
            (*self, other)
        } else {
            (*other, self)
        };
        for (axis, &(start, end)) in common.axes.iter_mut().zip(shorter.axes()) {
            *axis = (axis.0.max(start), axis.1.min(end));
        }
        common
            .axes()
            .iter()
            .all(|(start, end)| start < end)
            .then_some(common)
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.axes() == other.axes()
    }
}

impl Eq for Region {}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (axis, (start, end)) in self.axes().iter().enumerate() {
            write!(f, "{}{start}:{end}", if axis == 0 { "[" } else { ", " })?;
        }
        if self.rank > 0 {
            f.write_str("]")
        } else {
            Ok(())
        }
    }
}
