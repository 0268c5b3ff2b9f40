//! Matrix products with a right-hand side that is packed once.

use laneway::ndarray::{ArrayView2, ArrayViewMut2, s};
use pulp::{Arch, Simd, WithSimd};

use super::CONTIGUOUS;
use super::math::gelu;

/// The rows that are multiplied at once. Times two or four vectors, they fill the registers.
pub const ROWS: usize = 6;
/// The floats in a cache line.
const LINE: usize = 16;

/// The map from `x` to `x · weights + bias`.
///
/// The columns are stored in panels, each a few vectors wide: first its part of the bias, then of
/// each row of the weights. So the inner loop reads memory in order.
pub struct Linear {
    arch: Arch,
    inputs: usize,
    outputs: usize,
    /// The width of a panel.
    vectors: usize,
    storage: Vec<f32>,
    /// Where in `storage` the panels start, on a cache line.
    start: usize,
}

impl Linear {
    /// `weights` has a row for each input, in any layout. No bias means zeros.
    pub fn new(weights: ArrayView2<f32>, bias: Option<&[f32]>) -> Self {
        Self::for_arch(Arch::new(), weights, bias)
    }

    fn for_arch(arch: Arch, weights: ArrayView2<f32>, bias: Option<&[f32]>) -> Self {
        let (inputs, outputs) = weights.dim();
        let (lanes, registers) = arch.dispatch(Registers);
        let wide = (registers > 4 * ROWS || lanes == 1) && outputs > 2 * lanes;
        let vectors = if wide { 4 } else { 2 };
        let width = vectors * lanes;

        let mut storage = vec![0.0; (1 + inputs) * outputs.next_multiple_of(width) + LINE - 1];
        let start = storage.as_ptr().align_offset(4 * LINE);
        let panels = storage[start..].chunks_exact_mut((1 + inputs) * width);
        for (left, panel) in (0..outputs).step_by(width).zip(panels) {
            let columns = left..outputs.min(left + width);
            let (head, body) = panel.split_at_mut(width);
            if let Some(bias) = bias {
                head[..columns.len()].copy_from_slice(&bias[columns.clone()]);
            }
            let body = ArrayViewMut2::from_shape((inputs, width), body).expect("a whole panel");
            let mut body = body.slice_move(s![.., ..columns.len()]);
            body.assign(&weights.slice(s![.., columns]));
        }
        Self {
            arch,
            inputs,
            outputs,
            vectors,
            storage,
            start,
        }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub fn apply(&self, x: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        self.product(x, out, Finish::Assign);
    }

    pub fn apply_with_gelu(&self, x: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        self.product(x, out, Finish::Gelu);
    }

    pub fn add_to(&self, x: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        self.product(x, out, Finish::Add);
    }

    fn product(&self, x: ArrayView2<f32>, mut out: ArrayViewMut2<f32>, finish: Finish) {
        assert_eq!(x.ncols(), self.inputs);
        assert_eq!(out.dim(), (x.nrows(), self.outputs));
        let x = x.outer_iter().map(|row| row.to_slice().expect(CONTIGUOUS));
        let out = out.outer_iter_mut();
        let out = out.map(|row| row.into_slice().expect(CONTIGUOUS));
        self.arch.dispatch(Product {
            linear: self,
            x: x.collect(),
            out: out.collect(),
            finish,
        });
    }
}

/// Finds the floats in a vector, and the number of vector registers.
struct Registers;

impl WithSimd for Registers {
    type Output = (usize, usize);

    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        (S::F32_LANES, S::REGISTER_COUNT)
    }
}

/// What becomes of the sums, while they are still in the nearest cache.
#[derive(Clone, Copy)]
enum Finish {
    Assign,
    Add,
    Gelu,
}

impl Finish {
    #[inline(always)]
    fn store(self, sums: &[f32], out: &mut [f32]) {
        let pairs = out.iter_mut().zip(sums);
        match self {
            Self::Assign => pairs.for_each(|(out, sum)| *out = *sum),
            Self::Add => pairs.for_each(|(out, sum)| *out += *sum),
            Self::Gelu => {
                for (out, sum) in pairs {
                    *out = gelu(*sum);
                }
            }
        }
    }
}

struct Product<'a> {
    linear: &'a Linear,
    x: Vec<&'a [f32]>,
    out: Vec<&'a mut [f32]>,
    finish: Finish,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.linear.vectors {
            4 => self.run::<S, 4>(simd),
            _ => self.run::<S, 2>(simd),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        let (linear, width) = (self.linear, VECTORS * S::F32_LANES);
        let (vectors, _) = S::as_simd_f32s(&linear.storage[linear.start..]);
        let (mut rest, _) = vectors.as_chunks::<VECTORS>();
        let strips = self.x.len().div_ceil(ROWS).max(1);

        for left in (0..linear.outputs).step_by(width) {
            let panel;
            (panel, rest) = rest.split_at(1 + linear.inputs);
            // The weights are too large for the caches. Each strip fetches a part of the next panel.
            let next = &rest[..panel.len().min(rest.len())];
            let mut ahead = next.chunks(panel.len().div_ceil(strips));

            for (x, out) in self.x.chunks(ROWS).zip(self.out.chunks_mut(ROWS)) {
                let ahead = ahead.next().unwrap_or_default().as_flattened();
                let sums = multiply(simd, x, panel, bytemuck::cast_slice(ahead));
                for (sums, out) in sums.iter().zip(out) {
                    let sums = bytemuck::cast_slice(sums);
                    match out.get_mut(left..left + width) {
                        // With its length known, this loop is unrolled.
                        Some(out) => self.finish.store(sums, out),
                        None => self.finish.store(sums, &mut out[left..]),
                    }
                }
            }
        }
    }
}

/// Up to [`ROWS`] rows times one panel. If there are fewer, the last is repeated.
#[inline(always)]
fn multiply<S: Simd, const VECTORS: usize>(
    simd: S,
    x: &[&[f32]],
    panel: &[[S::f32s; VECTORS]],
    ahead: &[f32],
) -> [[S::f32s; VECTORS]; ROWS] {
    let (bias, weights) = panel.split_first().expect("a panel starts with its bias");
    // Cut to one length here, the rows need no bounds checks in the loop.
    let mut rows: [&[f32]; ROWS] = [&[]; ROWS];
    for (i, row) in rows.iter_mut().enumerate() {
        *row = &x[i.min(x.len() - 1)][..weights.len()];
    }

    let mut sums = [*bias; ROWS];
    for k in 0..weights.len() {
        if let Some(line) = ahead.get(k * LINE) {
            prefetch(line);
        }
        for i in 0..ROWS {
            let x = simd.splat_f32s(rows[i][k]);
            for (sum, weight) in sums[i].iter_mut().zip(weights[k]) {
                *sum = simd.mul_add_e_f32s(x, weight, *sum);
            }
        }
    }
    sums
}

/// Asks for a cache line. Stable Rust can do so only on x86.
#[inline(always)]
fn prefetch(#[allow(unused_variables)] line: &f32) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::from_ref(line).cast());
    }
}

#[cfg(test)]
mod tests {
    use laneway::ndarray::{Array1, Array2};

    use super::*;
    use crate::kernels::instruction_sets;

    #[test]
    fn every_instruction_set_agrees_with_ndarray_on_ragged_shapes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for arch in instruction_sets() {
            for _ in 0..100 {
                let (m, k, n) = (rng.usize(0..20), rng.usize(1..40), rng.usize(1..150));
                let mut random = |shape| Array2::from_shape_simple_fn(shape, || rng.f32() - 0.5);
                let (x, weights, old) = (random((m, k)), random((n, k)), random((m, n + 3)));
                let bias = Array1::linspace(-1.0, 1.0, n);
                let linear = Linear::for_arch(arch, weights.t(), bias.as_slice());

                for finish in [Finish::Assign, Finish::Add, Finish::Gelu] {
                    let (mut got, mut want) = (old.clone(), old.clone());
                    linear.product(x.view(), got.slice_mut(s![.., 1..=n]), finish);
                    let sums = x.dot(&weights.t()) + &bias;
                    want.slice_mut(s![.., 1..=n]).assign(&match finish {
                        Finish::Assign => sums,
                        Finish::Add => sums + old.slice(s![.., 1..=n]),
                        Finish::Gelu => sums.mapv(gelu),
                    });
                    let close = (got - want).iter().all(|error| error.abs() < 1e-5);
                    assert!(close, "{m} x {k} x {n} on {arch:?}");
                }
            }
        }
    }
}
