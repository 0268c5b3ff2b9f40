use laneway::{Error, Submit, Tensor};
use ndarray::Ix2;

use crate::builtin::{GEMM, Target};
use crate::ops::Real;

/// `c = c + a b`, as one `gemm` task for each product of two square tiles of side `tile`.
///
/// # Panics
///
/// If the shapes disagree, or `tile` is 0.
pub fn matmul<'env, T: Real>(
    s: &mut impl Submit<'env>,
    [a, b, c]: [Tensor<T, Ix2>; 3],
    tile: usize,
    target: Target,
) -> Result<(), Error> {
    assert_eq!(a.dim().1, b.dim().0, "the inner sizes differ");
    assert_eq!(
        c.dim(),
        (a.dim().0, b.dim().1),
        "c does not fit the product"
    );
    let [a, b, c] = [a, b, c].map(|matrix| matrix.tiles((tile, tile)));
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            for k in 0..a.ncols() {
                GEMM.submit(s, target, [a.tile(i, k), b.tile(k, j)], c.tile(i, j), None)?;
            }
        }
    }
    Ok(())
}
