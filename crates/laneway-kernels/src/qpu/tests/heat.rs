use fastrand::Rng;
use ndarray::Array2;

use super::rig::{self, matrix, whole_numbers, words};
use crate::qpu;

#[test]
fn each_point_is_the_mean_of_its_neighbours() {
    let rng = &mut Rng::with_seed(2);
    for (rows, columns) in rig::shapes(rng) {
        let old = whole_numbers(rng, (rows + 2, columns + 2));
        let expected = Array2::from_shape_fn((rows, columns), |(i, j)| {
            (old[[i, j + 1]] + old[[i + 2, j + 1]] + old[[i + 1, j]] + old[[i + 1, j + 2]]) / 4.0
        });
        let tensors = [words(&old), words(&(&expected + 1.0))];
        assert_eq!(matrix(&rig::run(rng, &qpu::HEAT, &tensors, &[])), expected);
    }
}
