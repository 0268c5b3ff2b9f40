//! The sizes that a QPU kernel is told, and the shapes that are beyond it.

use std::error::Error;
use std::fmt;

use crate::definition::signature::Shapes;

/// As many elements as fill a GPU's whole address space.
const MAX_ELEMENTS: usize = 1 << 28;
/// A pitch that `mul24` can multiply.
pub(crate) const MAX_GATHER_PITCH: u32 = (1 << 24) - 1;
/// A pitch whose gap fits a DMA store's setup.
pub(crate) const MAX_STORE_PITCH: u32 = (1 << 16) - 1;
/// Each addition rounds toward zero, by up to 2⁻²³ of the sum. Over this many terms the errors
/// stay within about 10⁻⁴.
const MAX_ACCURATE_TERMS: usize = 1024;

/// Why a kernel cannot take tensors of some shapes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeError {
    kernel: &'static str,
    shapes: Vec<Vec<usize>>,
    rule: &'static str,
}

impl ShapeError {
    pub(super) fn new(kernel: &'static str, shapes: &Shapes<'_>, rule: &'static str) -> Self {
        Self {
            kernel,
            shapes: shapes.iter().map(|shape| shape.to_vec()).collect(),
            rule,
        }
    }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} on a QPU cannot take the shapes {:?}: it needs {}",
            self.kernel, self.shapes, self.rule
        )
    }
}

impl Error for ShapeError {}

/// The uniforms that follow a kernel's parameters, or what it needs of the shapes.
pub(crate) type Sizes = Result<Vec<u32>, &'static str>;

pub(crate) fn need(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(rule)
}

/// After this check, any length or product of lengths fits a `u32`.
pub(super) fn check_each(shapes: &Shapes<'_>) -> Result<(), &'static str> {
    shapes.iter().try_for_each(|shape| {
        need(!shape.contains(&0), "tensors that are not empty")?;
        let len = (shape.iter()).fold(1usize, |len, &axis| len.saturating_mul(axis));
        need(len <= MAX_ELEMENTS, "tensors of at most 1 GiB")
    })
}

/// The rows and columns of the output.
pub(crate) fn of_output(shapes: &Shapes<'_>) -> Sizes {
    let (&columns, others) = shapes[shapes.len() - 1].split_last().unwrap_or((&1, &[]));
    let rows: usize = others.iter().product();
    Ok(vec![rows as u32, columns as u32])
}

/// m, n and k, for a first factor of m x k and a product of m x n.
pub(crate) fn of_product(shapes: &Shapes<'_>) -> Sizes {
    let [m, n, k] = [shapes[2][0], shapes[2][1], shapes[0][1]].map(|size| size as u32);
    need(n <= MAX_STORE_PITCH / 4, "an n of at most 16,383")?;
    need(k <= MAX_GATHER_PITCH / 4, "a k of at most 4,194,303")?;
    Ok(vec![m, n, k])
}

pub(crate) fn has_short_sums(shapes: &Shapes<'_>) -> bool {
    shapes[0][1] <= MAX_ACCURATE_TERMS
}
