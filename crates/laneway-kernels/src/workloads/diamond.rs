use laneway::{Error, Submit, Tensor};
use ndarray::Ix1;

use super::Target;
use crate::ops::{self, Real};

/// `out = (a + b) a (a + 2b) - b`, as five element-wise tasks, of which two can run side by side.
///
/// ```text
///             ┌─ left  = sum a   ─┐
/// sum = a + b ┤                   ├─ out = left right ── out = out - b
///             └─ right = sum + b ─┘
/// ```
///
/// All six vectors have one length, or else a task fails. For `laneway demo` alone.
#[doc(hidden)]
pub fn diamond<'env, T: Real>(
    s: &mut impl Submit<'env>,
    [a, b]: [Tensor<T, Ix1>; 2],
    [sum, left, right]: [Tensor<T, Ix1>; 3],
    out: Tensor<T, Ix1>,
    target: Target,
) -> Result<(), Error> {
    let [add, mul, axpy] = ["add", "mul", "axpy"].map(|kernel| target.vector(kernel));
    s.task(add, (a.read(), b.read(), sum.write()), |(a, b, out)| {
        ops::add(a, b, out)
    })?;
    s.task(mul, (sum.read(), a.read(), left.write()), |(a, b, out)| {
        ops::mul(a, b, out)
    })?;
    s.task(add, (sum.read(), b.read(), right.write()), |(a, b, out)| {
        ops::add(a, b, out)
    })?;
    s.task(
        mul,
        (left.read(), right.read(), out.write()),
        |(a, b, out)| ops::mul(a, b, out),
    )?;
    s.task(axpy, (b.read(), out.update()), |(x, y)| {
        ops::axpy(x, y, -T::one())
    })?;
    Ok(())
}
