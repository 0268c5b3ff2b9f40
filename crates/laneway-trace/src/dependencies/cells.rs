//! Boxes of the cells that a tensor is cut into.

use laneway_format::log::MAX_RANK;

/// The first cell, and one past the last, on each axis.
pub(super) type Cells<const RANK: usize = MAX_RANK> = [[u32; 2]; RANK];

pub(super) fn overlap<const RANK: usize>(a: &Cells<RANK>, b: &Cells<RANK>) -> bool {
    a.iter().zip(b).all(|(a, b)| a[0] < b[1] && b[0] < a[1])
}

pub(super) fn contains<const RANK: usize>(outer: &Cells<RANK>, inner: &Cells<RANK>) -> bool {
    outer
        .iter()
        .zip(inner)
        .all(|(a, b)| a[0] <= b[0] && b[1] <= a[1])
}

/// The smallest box that contains both.
pub(super) fn enclose<const RANK: usize>(a: &Cells<RANK>, b: &Cells<RANK>) -> Cells<RANK> {
    std::array::from_fn(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
}

/// The later start and the earlier end on each axis, even where that end comes first.
pub(super) fn intersect<const RANK: usize>(a: &Cells<RANK>, b: &Cells<RANK>) -> Cells<RANK> {
    std::array::from_fn(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])])
}

/// Whether two boxes differ on one axis at most, and leave no gap on it.
pub(super) fn form_a_box<const RANK: usize>(a: &Cells<RANK>, b: &Cells<RANK>) -> bool {
    let mut differing = a.iter().zip(b).filter(|(a, b)| a != b);
    differing
        .next()
        .is_none_or(|(a, b)| a[0] <= b[1] && b[0] <= a[1])
        && differing.next().is_none()
}
