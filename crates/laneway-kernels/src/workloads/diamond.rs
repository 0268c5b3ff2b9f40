use laneway::{Error, Submit, Tensor};
use ndarray::Ix1;

use crate::builtin::{ADD, AXPY, MUL, Target};
use crate::ops::Real;

/// `out = (a + b) a (a + 2b) - b`, as five element-wise tasks, of which two can run side by side.
///
/// ```text
///             ┌─ left  = sum a   ─┐
/// sum = a + b ┤                   ├─ out = left right ── out = out - b
///             └─ right = sum + b ─┘
/// ```
///
/// All six vectors have one length, or else a task is refused. For `laneway demo` alone.
#[doc(hidden)]
pub fn diamond<'env, T: Real>(
    s: &mut impl Submit<'env>,
    [a, b]: [Tensor<T, Ix1>; 2],
    [sum, left, right]: [Tensor<T, Ix1>; 3],
    out: Tensor<T, Ix1>,
    target: Target,
) -> Result<(), Error> {
    ADD.submit(s, target, [a, b], sum, None)?;
    MUL.submit(s, target, [sum, a], left, None)?;
    ADD.submit(s, target, [sum, b], right, None)?;
    MUL.submit(s, target, [left, right], out, None)?;
    AXPY.submit(s, target, [b], out, Some(-T::one()))?;
    Ok(())
}
