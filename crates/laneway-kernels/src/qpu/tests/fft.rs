use std::f64::consts::TAU;

use fastrand::Rng;
use laneway_qpu::emu::Emulator;
use ndarray::{Array3, ArrayView2};

use super::rig::{self, fractions, words};
use crate::qpu::{self, Direction, Kernel, twiddles};

/// Checks some bins of a transform against its definition, or all of a short one.
fn check_bins(rng: &mut Rng, x: ArrayView2<f32>, found: ArrayView2<f32>, turn: f64) {
    let n = x.nrows();
    let points: Vec<[f64; 2]> = (0..n).map(|j| [0, 1].map(|p| x[[j, p]].into())).collect();
    let mut bins: Vec<_> = (0..n).collect();
    rng.shuffle(&mut bins);
    for &k in bins.iter().take(128) {
        let mut sum = [0.0, 0.0];
        for (j, [re, im]) in points.iter().enumerate() {
            let (sin, cos) = (turn * (j * k % n) as f64 / n as f64).sin_cos();
            sum = [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos];
        }
        let [re, im] = [0, 1].map(|part| f64::from(found[[k, part]]) - sum[part]);
        // A bin's size is about the square root of n.
        assert!(re.hypot(im) < 4e-6 * (n as f64).sqrt(), "bin {k} of {n}");
    }
}

fn compare(kernel: &Kernel, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let few = (1..=13).map(|log_n| (1, 1 << log_n));
    let many = [
        (9, 2),
        (37, 4),
        (3, 8),
        (7, 16),
        (5, 32),
        (3, 128),
        (3, 512),
    ];
    for (batch, n) in few.chain(many) {
        let directions = [(Direction::Forward, -TAU), (Direction::Inverse, TAU)];
        let (direction, turn) = directions[rng.usize(..2)];
        let x = fractions(rng, (batch, n, 2));
        let tensors = [words(&x), words(&twiddles(n, direction)), words(&x)];
        let found = rig::run(rng, kernel, &tensors, &[]).mapv(f32::from_bits);
        let found: Array3<f32> = found.into_dimensionality().unwrap();
        for (x, found) in x.outer_iter().zip(found.outer_iter()) {
            check_bins(rng, x, found, turn);
        }
    }
}

#[test]
fn one_qpu_matches_the_definition() {
    compare(&qpu::FFT, 7);
}

#[test]
fn a_team_matches_the_definition() {
    compare(&qpu::FFT_TEAM, 8);
}

/// GPU_FFT at this size, on its eight QPUs: see docs/qpu/kernels.md.
const PEER_INSTRUCTIONS: u64 = 80_804;

#[test]
fn a_team_takes_fewer_instructions_than_the_peer() {
    let n = 4096;
    let rng = &mut Rng::with_seed(9);
    let (x, table) = (fractions(rng, (n, 2)), twiddles(n, Direction::Forward));
    let mut emulator = Emulator::new().unwrap();
    let code = emulator.load(&qpu::FFT_TEAM.assemble()).unwrap();
    let buffers = [&x, &table, &x].map(|x| emulator.upload(x.as_slice().unwrap()).unwrap());
    let [from, table, to] = buffers.each_ref().map(|buffer| buffer.address());
    let launches: Vec<_> = (0..qpu::FFT_TEAM.form.copies)
        .map(|copy| vec![from, table, to, n as u32, n.ilog2(), 0, 0, copy])
        .collect();

    let stats = rig::finish(&mut emulator, &code, &launches, "one transform");
    let busiest = stats.per_qpu.into_iter().max().unwrap();
    println!(
        "{} instructions, {busiest} on the busiest",
        stats.instructions
    );
    // The peer's busiest QPU runs at least its average.
    assert!(stats.instructions < PEER_INSTRUCTIONS && busiest < PEER_INSTRUCTIONS / 8);

    let found = emulator.read::<f32>(&buffers[2]);
    let found = ArrayView2::from_shape((n, 2), &found).unwrap();
    check_bins(rng, x.view(), found, -TAU);
}
