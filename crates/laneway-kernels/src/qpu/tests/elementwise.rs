use fastrand::Rng;
use laneway_qpu::device::Param;
use ndarray::Array2;

use super::rig::{self, Words};
use crate::qpu::{self, Kernel};

/// `plain` takes an element of each tensor and then the scalar, if there is one.
fn compare(kernel: &Kernel, draw: fn(&mut Rng) -> u32, plain: impl Fn(&[u32]) -> u32) {
    let rng = &mut Rng::with_seed(1);
    let count = |is: fn(&&Param) -> bool| kernel.params().iter().filter(is).count();
    for shape in rig::shapes(rng) {
        let tensors: Vec<Words> = (0..count(|p| matches!(p, Param::Pitched { .. })))
            .map(|_| Array2::from_shape_simple_fn(shape, || draw(rng)).into_dyn())
            .collect();
        let scalars: Vec<_> = (0..count(|p| **p == Param::Scalar))
            .map(|_| draw(rng))
            .collect();
        for (at, &found) in rig::run(rng, kernel, &tensors, &scalars).indexed_iter() {
            let mut inputs: Vec<_> = tensors.iter().map(|tensor| tensor[&at]).collect();
            inputs.extend(&scalars);
            assert_eq!(found, plain(&inputs), "{kernel:?}, {shape:?}, at {at:?}");
        }
    }
}

fn any_bits(rng: &mut Rng) -> u32 {
    rng.u32(..)
}

/// With ten significant bits, so that no result is rounded.
fn compare_floats(kernel: &Kernel, plain: fn(&[f32]) -> f32) {
    let draw = |rng: &mut Rng| (f32::from(rng.i16(-1000..1000)) / 8.0).to_bits();
    compare(kernel, draw, |inputs| {
        let inputs: Vec<_> = inputs.iter().copied().map(f32::from_bits).collect();
        // A QPU has no negative zero.
        (plain(&inputs) + 0.0).to_bits()
    });
}

#[test]
fn fill_and_copy_keep_every_bit() {
    compare(&qpu::FILL, any_bits, |x| x[1]);
    compare(&qpu::COPY, any_bits, |x| x[0]);
}

#[test]
fn floats_match_plain_rust() {
    compare_floats(&qpu::ADD_F32, |x| x[0] + x[1]);
    compare_floats(&qpu::MUL_F32, |x| x[0] * x[1]);
    compare_floats(&qpu::SCALE_F32, |x| x[1] * x[0]);
    compare_floats(&qpu::AXPY_F32, |x| x[1] + x[2] * x[0]);
}

#[test]
fn integers_wrap_as_in_plain_rust() {
    compare(&qpu::ADD_INT, any_bits, |x| x[0].wrapping_add(x[1]));
    compare(&qpu::MUL_INT, any_bits, |x| x[0].wrapping_mul(x[1]));
    compare(&qpu::SCALE_INT, any_bits, |x| x[1].wrapping_mul(x[0]));
    compare(&qpu::AXPY_INT, any_bits, |x| {
        x[1].wrapping_add(x[2].wrapping_mul(x[0]))
    });
}
