//! The shapes that each kernel takes, and the sizes that it is told.

use std::error::Error;
use std::fmt;

/// As many elements as fill a GPU's whole address space.
const MAX_ELEMENTS: usize = 1 << 28;
/// Sums round toward zero. Over longer rows that would cost softmax more than the SFU does.
const MAX_SOFTMAX_COLUMNS: u32 = 1 << 16;
/// A pitch that `mul24` can multiply.
pub(super) const MAX_GATHER_PITCH: u32 = (1 << 24) - 1;
/// A pitch whose gap fits a DMA store's setup.
pub(super) const MAX_STORE_PITCH: u32 = (1 << 16) - 1;

/// Why a kernel cannot take tensors of some shapes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeError {
    kernel: &'static str,
    shapes: Vec<Vec<usize>>,
    reason: Reason,
}

impl ShapeError {
    pub(super) fn new(kernel: &'static str, shapes: &[&[usize]], reason: Reason) -> Self {
        Self {
            kernel,
            shapes: shapes.iter().map(|shape| shape.to_vec()).collect(),
            reason,
        }
    }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on a QPU cannot take the shapes {:?}: {}",
            self.kernel, self.shapes, self.reason
        )
    }
}

impl Error for ShapeError {}

type Reason = &'static str;
type Sizes = Result<Vec<u32>, Reason>;

/// Gives a kernel's sizes from shapes that have passed [`check_each`], so that any fits a `u32`.
pub(super) type Rule = fn(&[&[usize]]) -> Sizes;

fn ensure(holds: bool, reason: Reason) -> Result<(), Reason> {
    holds.then_some(()).ok_or(reason)
}

pub(super) fn check_each(shapes: &[&[usize]], tensors: usize) -> Result<(), Reason> {
    ensure(shapes.len() == tensors, "that is not one for each tensor")?;
    shapes.iter().try_for_each(|shape| {
        ensure(!shape.contains(&0), "a tensor is empty")?;
        let len = (shape.iter()).fold(1usize, |len, &axis| len.saturating_mul(axis));
        ensure(len <= MAX_ELEMENTS, "a tensor is larger than 1 GiB")
    })
}

/// Rows and columns.
pub(super) fn elementwise(shapes: &[&[usize]]) -> Sizes {
    ensure(shapes.iter().all(|&s| s == shapes[0]), "they differ")?;
    let (&columns, others) = shapes[0].split_last().unwrap_or((&1, &[]));
    let rows: usize = others.iter().product();
    Ok(vec![rows as u32, columns as u32])
}

/// Rows and columns.
pub(super) fn softmax(shapes: &[&[usize]]) -> Sizes {
    let sizes = elementwise(shapes)?;
    ensure(!shapes[0].is_empty(), "it needs an axis")?;
    ensure(
        sizes[1] <= MAX_SOFTMAX_COLUMNS,
        "a row is longer than 65,536",
    )?;
    Ok(sizes)
}

/// The rows and columns of the new grid.
pub(super) fn heat(shapes: &[&[usize]]) -> Sizes {
    match *shapes {
        [old, &[rows, columns]] if old == [rows + 2, columns + 2] => {
            Ok(vec![rows as u32, columns as u32])
        }
        _ => Err("the old grid must have one more point than the new on each of four sides"),
    }
}

/// m, n and k.
pub(super) fn gemm(shapes: &[&[usize]]) -> Sizes {
    match *shapes {
        [&[m, k], b, &[rows, n]] if rows == m && b == [k, n] => product(m, n, k),
        _ => Err("they must be m x k, k x n and m x n"),
    }
}

/// m, n and k.
pub(super) fn gemm_nt(shapes: &[&[usize]]) -> Sizes {
    match *shapes {
        [&[m, k], b, &[rows, n]] if rows == m && b == [n, k] => product(m, n, k),
        _ => Err("they must be m x k, n x k and m x n"),
    }
}

/// The points of all transforms together, and the logarithm of one's.
pub(super) fn fft(shapes: &[&[usize]]) -> Sizes {
    let [x @ &[.., n, 2], twiddles, out] = *shapes else {
        return Err("the last two axes must be the points and their two parts");
    };
    ensure(out == x, "the output's differs from the input's")?;
    ensure(
        n >= 2 && n.is_power_of_two(),
        "the points must be a power of two, at least 2",
    )?;
    ensure(
        twiddles == [n / 2, 2],
        "the twiddles are for another length",
    )?;
    let points = x.iter().product::<usize>() / 2;
    Ok(vec![points as u32, n.ilog2()])
}

fn product(m: usize, n: usize, k: usize) -> Sizes {
    let [m, n, k] = [m, n, k].map(|size| size as u32);
    ensure(n <= MAX_STORE_PITCH / 4, "n is above 16,383")?;
    ensure(k <= MAX_GATHER_PITCH / 4, "k is above 4,194,303")?;
    Ok(vec![m, n, k])
}
