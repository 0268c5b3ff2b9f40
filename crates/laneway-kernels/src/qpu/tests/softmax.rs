use fastrand::Rng;
use ndarray::{Array2, array};

use super::rig::{self, fractions, matrix, words};
use crate::qpu;

fn compare(rng: &mut Rng, x: &Array2<f32>) {
    let found = matrix(&rig::run(rng, &qpu::SOFTMAX, &[words(x), words(x)], &[]));
    for (x, found) in x.rows().into_iter().zip(found.rows()) {
        let max = x.fold(f32::MIN, |max, &x| max.max(x));
        let powers = x.mapv(|x| f64::from(x - max).exp());
        for (expected, &found) in (&powers / powers.sum()).iter().zip(found) {
            let error = (f64::from(found) - expected).abs();
            assert!(error <= 1e-4 * expected + 1e-37, "{found}, not {expected}");
        }
    }
}

#[test]
fn matches_double_precision() {
    let rng = &mut Rng::with_seed(3);
    for shape in rig::shapes(rng) {
        let x = fractions(rng, shape) * 10.0 + rng.f32() * 2000.0 - 1000.0;
        compare(rng, &x);
    }
}

#[test]
fn masked_and_far_smaller_elements_get_nothing() {
    let x = array![[f32::NEG_INFINITY, 1.0, 2.0], [-1e30, 1e30, f32::MIN]];
    compare(&mut Rng::with_seed(4), &x);
}
