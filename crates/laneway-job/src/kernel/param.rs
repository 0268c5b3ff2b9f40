//! A kernel's parameters.

use laneway_kernels::builtin::Access;
use laneway_npy::Dtype;

#[derive(Clone, Copy)]
pub enum Param {
    Tensor(Access),
    Scalar(Dtype),
    /// A scalar of the same type as the kernel's tensors.
    Element,
}
