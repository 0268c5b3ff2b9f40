use fastrand::Rng;
use laneway_qpu::device::{SHARED_ROWS, SHARED_ROWS_FLAG};
use laneway_qpu::emu::Emulator;
use ndarray::Array2;

use super::rig::{self, fractions, matrix, whole_numbers, words};
use crate::qpu;

/// m, n and k: each kind of edge, and then random ones.
fn sizes(rng: &mut Rng) -> Vec<(usize, usize, usize)> {
    let mut sizes = vec![
        (16, 64, 8),
        (31, 128, 2),
        (33, 131, 7),
        (1, 1, 1),
        (17, 60, 3),
        (2, 17, 65),
    ];
    sizes.extend((1..=12).map(|k| (rng.usize(1..=16), 63 + k, k)));
    sizes.extend([31, 32, 33].map(|k| (rng.usize(1..=16), rng.usize(1..=16), k)));
    sizes.extend((0..4).map(|_| (rng.usize(1..40), rng.usize(1..100), rng.usize(1..40))));
    sizes
}

#[test]
fn whole_numbers_give_exact_products() {
    let rng = &mut Rng::with_seed(5);
    for (m, n, k) in sizes(rng) {
        let [a, b, c] = [(m, k), (k, n), (m, n)].map(|shape| whole_numbers(rng, shape));
        let alpha = -0.5f32;
        let expected = &c + alpha * a.dot(&b);
        for (kernel, b) in [(&qpu::GEMM, &b), (&qpu::GEMM_NT, &b.t().to_owned())] {
            let found = rig::run(rng, kernel, &[&a, b, &c].map(words), &[alpha.to_bits()]);
            assert_eq!(matrix(&found), expected, "{kernel:?}, {m} x {n} x {k}");
        }
    }
}

/// A DMA load's pitch ends at 16,383 bytes, which must be no limit on c's.
#[test]
fn long_rows_of_c_give_exact_products() {
    let rng = &mut Rng::with_seed(10);
    let [a, b, c] = [(16, 1), (1, 4096), (16, 4096)].map(|shape| whole_numbers(rng, shape));
    let found = rig::run(rng, &qpu::GEMM, &[&a, &b, &c].map(words), &[1f32.to_bits()]);
    assert_eq!(matrix(&found), &c + a.dot(&b));
}

/// py-videocore's sgemm example at this size, on twelve QPUs: see docs/qpu/kernels.md.
const PEER_INSTRUCTIONS: u64 = 7_071_950;
const PEER_BUSIEST: u64 = 589_375;

#[test]
fn twelve_neighbouring_tiles_take_fewer_instructions_than_the_peer() {
    let (m, n, k) = (96, 3072, 363);
    let (rows, columns) = (48, 512);
    let rng = &mut Rng::with_seed(6);
    let matrices = [(m, k), (k, n), (m, n)].map(|shape| fractions(rng, shape));
    let mut emulator = Emulator::new().unwrap();
    let code = emulator.load(&qpu::GEMM.assemble()).unwrap();
    let [a, b, c] = (matrices.each_ref()).map(|x| emulator.upload(x.as_slice().unwrap()).unwrap());

    let launch = |task: usize| {
        let (i, j) = (task / 6 * rows, task % 6 * columns);
        let mut uniforms = Vec::new();
        for (buffer, start, pitch) in [(&a, i * k, k), (&b, j, n), (&c, i * n + j, n)] {
            uniforms.extend([buffer.address() + 4 * start as u32, 4 * pitch as u32]);
        }
        uniforms.push(1f32.to_bits());
        uniforms.extend([rows, columns, k].map(|x| x as u32));
        let mut own_rows = (0..64).step_by(4).filter(|row| !SHARED_ROWS.contains(row));
        uniforms.push(own_rows.nth(task).unwrap() + SHARED_ROWS_FLAG);
        uniforms
    };
    let launches: Vec<_> = (0..12).map(launch).collect();
    let stats = rig::finish(&mut emulator, &code, &launches, "twelve tiles");
    let busiest = stats.per_qpu.into_iter().max().unwrap();
    println!(
        "{} instructions, {busiest} on the busiest",
        stats.instructions
    );
    assert!(stats.instructions < PEER_INSTRUCTIONS && busiest < PEER_BUSIEST);

    let found = Array2::from_shape_vec((m, n), emulator.read::<f32>(&c)).unwrap();
    let [a, b, c] = &matrices;
    for (i, j) in (0..n).map(|j| (rng.usize(..m), j)) {
        let expected = c[[i, j]] + a.row(i).dot(&b.column(j));
        assert!((found[[i, j]] - expected).abs() < 1e-3, "at {i}, {j}");
    }
}
