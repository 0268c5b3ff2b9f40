use laneway::{Error, KernelError, Submit, Tensor};
use ndarray::Ix2;

use crate::builtin::{Builtin, GEMM_NT, POTRF, SYRK, TRSM, Target};
use crate::ops::{self, NotPositiveDefinite, Real};

/// Replaces the lower triangle of `a` by its Cholesky factor, in square tiles of side `tile`.
///
/// Only the lower triangle is read. Above the diagonal, the diagonal tiles are zeroed and the
/// others are left as they are. If `a` is not positive definite, a `potrf` task fails.
///
/// It never runs on QPUs, which have no `potrf`.
///
/// # Panics
///
/// If `a` is not square, or `tile` is 0.
pub fn cholesky<'env, T: Real>(
    s: &mut impl Submit<'env>,
    a: Tensor<T, Ix2>,
    tile: usize,
    target: Target,
) -> Result<(), Error> {
    assert_eq!(a.dim().0, a.dim().1, "a is not square");
    let a = a.tiles((tile, tile));
    let n = a.nrows();
    // The next column to be factored goes first, so that its `potrf` and `trsm` tasks, which few
    // cores can share, overlap with the updates that are left of the steps before.
    let writing = |column: usize, kernel: &Builtin| {
        let task = target.place(kernel.signature.name.into(), kernel.chip_core);
        task.priority((n - column) as i32)
    };
    for k in 0..n {
        s.task(writing(k, &POTRF), a.tile(k, k).update(), move |a| {
            let in_matrix = |error: NotPositiveDefinite| NotPositiveDefinite {
                row: k * tile + error.row,
            };
            ops::potrf(a).map_err(|error| KernelError::from(in_matrix(error)))
        })?;
        for i in k + 1..n {
            let args = (a.tile(k, k).read(), a.tile(i, k).update());
            s.task(writing(k, &TRSM), args, |(l, b)| {
                ops::trsm(l, b).map_err(KernelError::from)
            })?;
        }
        for j in k + 1..n {
            let args = (a.tile(j, k).read(), a.tile(j, j).update());
            s.task(writing(j, &SYRK), args, |(a, c)| ops::syrk(a, c))?;
            for i in j + 1..n {
                let args = (
                    a.tile(i, k).read(),
                    a.tile(j, k).read(),
                    a.tile(i, j).update(),
                );
                s.task(writing(j, &GEMM_NT), args, |(a, b, c)| {
                    ops::gemm_nt(a, b, c, -T::one())
                })?;
            }
        }
    }
    Ok(())
}
