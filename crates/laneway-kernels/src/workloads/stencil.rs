use laneway::{Error, Submit, Tensor};
use ndarray::Ix2;

use crate::builtin::{HEAT, Target};
use crate::ops::Real;

/// Diffuses heat: each step sets every inner point to the mean of its four neighbours.
///
/// The steps go back and forth between the two grids, starting from `grids[0]` and ending in
/// `grids[steps % 2]`. Their borders are never written, so give both the same. A task takes `band`
/// rows and waits only for the bands beside it: no barrier stands between two steps.
///
/// # Panics
///
/// If the grids differ in shape, or `band` is 0.
pub fn stencil<'env, T: Real>(
    s: &mut impl Submit<'env>,
    grids: [Tensor<T, Ix2>; 2],
    band: usize,
    steps: usize,
    target: Target,
) -> Result<(), Error> {
    assert_eq!(
        grids[0].shape(),
        grids[1].shape(),
        "the grids differ in shape"
    );
    let (rows @ 3.., columns @ 3..) = grids[0].dim() else {
        return Ok(());
    };
    for step in 0..steps {
        let (old, new) = (grids[step % 2], grids[1 - step % 2]);
        for top in (1..rows - 1).step_by(band) {
            let bottom = top.saturating_add(band).min(rows - 1);
            let with_halo = old.slice((top - 1..bottom + 1, ..));
            let inner = new.slice((top..bottom, 1..columns - 1));
            HEAT.submit(s, target, [with_halo], inner, None)?;
        }
    }
    Ok(())
}
