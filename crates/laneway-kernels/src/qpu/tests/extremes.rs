//! Data that a QPU's own arithmetic would get wrong.

use laneway::Runtime;
use laneway_qpu::device::Qpus;
use ndarray::{ArrayD, IxDyn};

use crate::builtin::{self, Access, Builtin, Target};
use crate::qpu::Number;

fn runtime(qpus: &Qpus) -> Runtime {
    let builder = Runtime::builder().workers(1).device(qpus.clone());
    builder.build().unwrap()
}

fn run(
    runtime: &Runtime,
    target: Target,
    kernel: &'static Builtin,
    mut tensors: Vec<ArrayD<f32>>,
    scalar: f32,
) -> ArrayD<f32> {
    let mut out = tensors.pop().unwrap();
    let run = runtime.stream(|s| {
        let inputs: Vec<_> = tensors.iter().map(|tensor| s.lend(tensor)).collect();
        let (out, scalar) = (s.lend(&mut out), Some(scalar));
        match &inputs[..] {
            [] => kernel.submit(s, target, [], out, scalar),
            [a] => kernel.submit(s, target, [a.clone()], out, scalar),
            _ => kernel.submit(s, target, [0, 1].map(|i| inputs[i].clone()), out, scalar),
        }
    });
    run.unwrap();
    out
}

fn tensors(kernel: &Builtin, value: f32) -> Vec<ArrayD<f32>> {
    let shapes: Vec<&[usize]> = match kernel.signature.name {
        "heat" => vec![&[3, 3], &[1, 1]],
        "fft" => vec![&[2, 2], &[1, 2], &[2, 2]],
        _ => vec![&[2, 2]; kernel.signature.tensors.len()],
    };
    (shapes
        .iter()
        .map(|shape| ArrayD::from_elem(IxDyn(shape), value)))
    .collect()
}

#[test]
fn every_kernel_keeps_a_nan_and_agrees_with_the_cpu_on_extreme_numbers() {
    let qpus = Qpus::emulated().unwrap();
    let runtime = runtime(&qpus);
    let extremes = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 1e-40];
    for kernel in builtin::all().filter(|kernel| kernel.qpu(Number::F32).is_some()) {
        let params = kernel.signature.tensors;
        let read = (0..params.len()).filter(|&at| params[at].1 != Access::Out);
        for position in read.chain(kernel.signature.scalar.map(|_| params.len())) {
            for (extreme, usual) in extremes.into_iter().flat_map(|x| [(x, 0.0), (x, 3.0)]) {
                let (mut tensors, mut scalar) = (tensors(kernel, usual), usual);
                match tensors.get_mut(position) {
                    Some(tensor) => tensor[[0, 1]] = extreme,
                    None => scalar = extreme,
                }
                let [cpu, qpu] = [Target::Cpu, Target::Qpu]
                    .map(|target| run(&runtime, target, kernel, tensors.clone(), scalar));
                let case = format!("{kernel:?}, {extreme} at {position}: {cpu} and {qpu}");
                assert!(
                    !extreme.is_nan() || cpu.iter().any(|x| x.is_nan()),
                    "{case}"
                );
                let agree = |(a, b): (&f32, &f32)| {
                    a == b || a.is_nan() && b.is_nan() || (b / a - 1.0).abs() < 1e-3
                };
                assert!(cpu.iter().zip(&qpu).all(agree), "{case}");
            }
        }
        let before = qpus.stats();
        run(&runtime, Target::Qpu, kernel, tensors(kernel, 3.0), 3.0);
        assert_eq!(qpus.stats().tasks, before.tasks + 1, "{kernel:?}");
    }
}

#[test]
fn a_long_sum_is_as_good_as_a_short_one() {
    let runtime = runtime(&Qpus::emulated().unwrap());
    for k in [1024, 50_000] {
        let shapes = [[1, k], [k, 1], [1, 1]];
        let tensors = shapes.map(|shape| ArrayD::from_elem(IxDyn(&shape), 0.3));
        let found = run(&runtime, Target::Qpu, &builtin::GEMM, tensors.into(), 1.0)[[0, 0]];
        let error = f64::from(found) / (0.3 + 0.09 * k as f64) - 1.0;
        assert!(error.abs() < 1.3e-4, "{k}: {error}");
    }
}

#[test]
fn the_qpus_see_what_the_host_has_computed_for_them() {
    let (mut x, mut y) = (vec![1f32; 4], vec![0f32; 4]);
    let run = runtime(&Qpus::emulated().unwrap()).stream(|s| {
        let (x, y) = (s.lend(&mut x), s.lend(&mut y));
        // The first task leaves a copy of x with the QPUs, and the next two are the host's.
        for factor in [2.0, 2f32.powi(100), 2f32.powi(-98)] {
            builtin::SCALE.submit(s, Target::Qpu, [], x, Some(factor))?;
        }
        builtin::COPY.submit(s, Target::Qpu, [x], y, None)
    });
    run.unwrap();
    assert_eq!(y, [8.0; 4]);
}
