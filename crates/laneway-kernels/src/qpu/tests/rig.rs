//! Runs kernels with every check on, on tensors that lie among guard words.

use fastrand::Rng;
use laneway_qpu::assemble;
use laneway_qpu::device::{Access, Param, SHARED_ROWS, SHARED_ROWS_FLAG};
use laneway_qpu::emu::{Buffer, Emulator, Stats};
use ndarray::{Array2, ArrayD, Dimension, IntoDimension};

use crate::qpu::Kernel;

/// A NaN, so that a guard which gets into a result shows there too.
const GUARD: u32 = 0x7fc0_dead;

/// A tensor's elements, as the QPU sees them.
pub type Words = ArrayD<u32>;

pub fn words<D: Dimension>(floats: &ndarray::Array<f32, D>) -> Words {
    floats.mapv(f32::to_bits).into_dyn()
}

pub fn matrix(words: &Words) -> Array2<f32> {
    let floats = words.mapv(f32::from_bits);
    floats.into_dimensionality().unwrap()
}

/// Small whole numbers, whose sums and products are exact however they are rounded.
pub fn whole_numbers<S: IntoDimension>(rng: &mut Rng, shape: S) -> ndarray::Array<f32, S::Dim> {
    ndarray::Array::from_shape_simple_fn(shape, || rng.i8(-8..=8).into())
}

/// Numbers between -1 and 1.
pub fn fractions<S: IntoDimension>(rng: &mut Rng, shape: S) -> ndarray::Array<f32, S::Dim> {
    ndarray::Array::from_shape_simple_fn(shape, || 2.0 * rng.f32() - 1.0)
}

/// Shapes with every kind of ending that a row can have, and then random ones.
pub fn shapes(rng: &mut Rng) -> Vec<(usize, usize)> {
    let mut columns = vec![1, 15, 16, 17, 32, 47, 48, 49, 63, 64, 65, 128, 144, 191];
    columns.extend((0..4).map(|_| rng.usize(1..300)));
    (columns.into_iter().map(|n| (rng.usize(1..4), n))).collect()
}

/// A tensor in a buffer of its own.
struct Placed {
    buffer: Buffer,
    before: Vec<u32>,
    /// Where each element is, in words.
    places: ArrayD<usize>,
    pitch: usize,
}

impl Placed {
    /// An input ends where its buffer does, so that the emulator reports any read past it.
    fn new(emulator: &mut Emulator, rng: &mut Rng, tensor: &Words, param: Param) -> Self {
        let columns = tensor.shape().last().copied().unwrap_or(1);
        let (access, gap) = match param {
            Param::Pitched { access, .. } => (access, rng.usize(0..3) * rng.usize(1..20)),
            Param::Dense(access) => (access, 0),
            _ => panic!("{param:?} is no tensor"),
        };
        let (start, pitch) = (rng.usize(0..2) * rng.usize(1..20), columns + gap);
        let places = (0..tensor.len()).map(|i| start + i / columns * pitch + i % columns);
        let places = ArrayD::from_shape_vec(tensor.shape(), places.collect()).unwrap();
        let after = match access {
            Access::Read => 0,
            _ => rng.usize(0..2) * 64,
        };
        let mut before = vec![GUARD; places.last().unwrap() + 1 + after];
        places.iter().zip(tensor).for_each(|(&i, &x)| before[i] = x);
        Self {
            buffer: emulator.upload(&before).unwrap(),
            before,
            // The pitch of a single row means nothing.
            pitch: if tensor.len() == columns {
                rng.usize(..100)
            } else {
                pitch
            },
            places,
        }
    }

    fn address(&self) -> u32 {
        self.buffer.address() + 4 * *self.places.first().unwrap() as u32
    }

    /// Also checks that nothing has changed but a written tensor's own elements.
    fn collect(mut self, emulator: &Emulator, is_written: bool) -> Words {
        let after = emulator.read::<u32>(&self.buffer);
        if is_written {
            self.places.for_each(|&i| self.before[i] = after[i]);
        }
        assert!(after == self.before, "a word outside the output changed");
        self.places.mapv(|i| after[i])
    }
}

/// Runs three tasks of a kernel at once, each on its own copy of the tensors and laid out in its
/// own way, with neighbouring VPM rows; two share the band if they can. They must agree.
/// Gives the last tensor afterwards.
pub fn run(rng: &mut Rng, kernel: &Kernel, tensors: &[Words], scalars: &[u32]) -> Words {
    const TASKS: u32 = 3;
    let shapes: Vec<_> = tensors.iter().map(Words::shape).collect();
    let sizes = kernel.sizes(&shapes).unwrap();
    let builder = Emulator::builder().check_hazards(true).seed(rng.u64(..));
    let mut emulator = builder.step_limit(5_000_000).build().unwrap();
    let code = emulator.load(&kernel.assemble()).unwrap();
    let own_rows = if kernel.form.shares_band {
        SHARED_ROWS.start
    } else {
        64
    };
    let first_row = rng.u32(0..=own_rows - TASKS * kernel.vpm_rows());
    let first_semaphore = rng.u32(0..=16 - TASKS * kernel.semaphores());

    let (mut tasks, mut launches) = (Vec::new(), Vec::new());
    for task in 0..TASKS {
        let (mut placed, mut uniforms) = (Vec::new(), Vec::new());
        for (tensor, param) in tensors.iter().zip(kernel.params()) {
            let tensor = Placed::new(&mut emulator, rng, tensor, param);
            uniforms.push(tensor.address());
            if matches!(param, Param::Pitched { .. }) {
                uniforms.push(4 * tensor.pitch as u32);
            }
            placed.push(tensor);
        }
        uniforms.extend(scalars.iter().chain(&sizes));
        let is_lent = kernel.form.shares_band && task > 0;
        uniforms.push(first_row + task * kernel.vpm_rows() + u32::from(is_lent) * SHARED_ROWS_FLAG);
        let semaphore = first_semaphore + task * kernel.semaphores();
        launches.extend(
            (0..kernel.form.copies).map(|copy| match kernel.form.copies {
                1 => uniforms.clone(),
                _ => [&uniforms[..], &[semaphore, copy]].concat(),
            }),
        );
        tasks.push(placed);
    }
    finish(&mut emulator, &code, &launches, &format!("{shapes:?}"));
    if kernel.semaphores() > 0 {
        assert_semaphores_are_zero(&mut emulator);
    }

    let output = |placed: Vec<Placed>| {
        let all = placed.into_iter().enumerate();
        let mut all: Vec<_> = all
            .map(|(i, tensor)| tensor.collect(&emulator, i + 1 == tensors.len()))
            .collect();
        all.pop().unwrap()
    };
    let mut outputs: Vec<_> = tasks.into_iter().map(output).collect();
    assert!(outputs.iter().all(|out| out == outputs[0]), "{shapes:?}");
    outputs.pop().unwrap()
}

/// Runs a program to its end, which must raise no warning of any kind.
pub fn finish(emulator: &mut Emulator, code: &Buffer, launches: &[Vec<u32>], case: &str) -> Stats {
    let stats = emulator.run(code, launches);
    if let Some(warning) = emulator.take_warnings().first() {
        panic!("{case}: {warning}");
    }
    stats.unwrap_or_else(|fault| panic!("{case}: {fault}"))
}

/// Fifteen releases of a semaphore would stall, had it been left above zero.
fn assert_semaphores_are_zero(emulator: &mut Emulator) {
    let source = ".rep i, 16 * 15\n mov -, srel(i % 16)\n .endr\n thrend\n nop\n nop";
    let probe = emulator.load(&assemble(source).unwrap()).unwrap();
    finish(emulator, &probe, &[vec![0]], "a semaphore was left raised");
}
