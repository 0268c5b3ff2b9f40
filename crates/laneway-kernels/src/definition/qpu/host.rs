//! Computes on the host the tasks that a QPU would get wrong.
//!
//! A QPU has no NaN and no denormals, takes zero times infinity for zero, and stops an overflow at
//! the largest number. Whether that matters depends on the data, so each task's is looked at.

use laneway::KernelError;
use laneway::device::{Job, Param, Scalar};
use laneway_qpu::device::Fallback;
use ndarray::ArrayD;

use crate::definition::signature::{Access, Shapes, Signature};

/// No kernel multiplies more than three inputs, or adds more than 2²⁸ products, so from numbers
/// below 2³² none can reach the 2¹²⁸ at which `f32` ends.
const LARGE: f32 = (1u64 << 32) as f32;

/// The test of a row that suits most kernels.
pub(super) fn is_moderate(row: &[f32]) -> bool {
    let is_moderate = |x: &f32| x.abs() < LARGE && !x.is_subnormal();
    row.iter().fold(true, |all, x| all & is_moderate(x))
}

#[derive(Debug)]
pub(super) struct Host {
    pub signature: &'static Signature,
    pub suits_shapes: fn(&Shapes<'_>) -> bool,
    pub suits_row: fn(&[f32]) -> bool,
    #[cfg(feature = "linalg")]
    pub form: crate::definition::cpu::CpuForm<f32>,
}

impl Fallback for Host {
    fn is_needed(&self, job: &Job) -> bool {
        let params = job.params();
        let suits = |(index, &(_, access)): (usize, &(&str, Access))| {
            access == Access::Out
                || read(job, &params, index).is_none_or(|array| {
                    let row = array.shape().last().copied().unwrap_or(1);
                    (array.as_slice()).is_some_and(|all| all.chunks(row).all(self.suits_row))
                })
        };
        let is_suitable = (self.suits_shapes)(&shapes(&params))
            && is_moderate(scalar(&params).as_slice())
            && self.signature.tensors.iter().enumerate().all(suits);
        !is_suitable
    }

    #[cfg(feature = "linalg")]
    fn run(&self, job: &mut Job) -> Result<(), KernelError> {
        let params = job.params();
        let arrays = (0..self.signature.tensors.len()).map(|index| read(job, &params, index));
        let mut arrays: Vec<_> = arrays
            .collect::<Option<_>>()
            .ok_or("the kernel needs f32")?;
        let mut out = arrays.pop().expect("a QPU kernel has an output");
        (self.form)(crate::definition::cpu::Operands {
            inputs: &arrays.iter().map(|array| array.view()).collect::<Vec<_>>(),
            out: Some(out.view_mut()),
            scalar: scalar(&params).unwrap_or(1.0),
            cancel: None,
        })?;
        let out = out.as_slice().expect("it was read in C order");
        job.write(arrays.len(), bytemuck::cast_slice(out));
        Ok(())
    }

    #[cfg(not(feature = "linalg"))]
    fn run(&self, _: &mut Job) -> Result<(), KernelError> {
        Err(
            "a QPU would get this task wrong, as it has a NaN, an infinity, a number of extreme \
             size or a very long sum; with the `linalg` feature the host computes such tasks"
                .into(),
        )
    }
}

fn shapes(params: &[Param]) -> Vec<&[usize]> {
    let shapes = params.iter().filter_map(|param| match param {
        Param::Tensor(tensor) => Some(tensor.shape()),
        _ => None,
    });
    shapes.collect()
}

fn scalar(params: &[Param]) -> Option<f32> {
    match params.last() {
        Some(&Param::Scalar(Scalar::F32(number))) => Some(number),
        _ => None,
    }
}

/// A copy of a tensor, if its elements are words.
fn read(job: &Job, params: &[Param], index: usize) -> Option<ArrayD<f32>> {
    let Param::Tensor(tensor) = &params[index] else {
        return None;
    };
    let mut array = (tensor.element_size() == 4).then(|| ArrayD::zeros(tensor.shape()))?;
    job.read(index, bytemuck::cast_slice_mut(array.as_slice_mut()?));
    Some(array)
}
