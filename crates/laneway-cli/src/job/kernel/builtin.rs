//! The built-in kernels: what each takes, and how it is called on views of run-time rank.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use laneway::{CoreType, KernelError};
use laneway_kernels::ops::{self, Element, Real};
use ndarray::{ArrayBase, ArrayViewD, ArrayViewMutD, Ix2, IxDyn, RawData};

use super::{Access, Param};
use crate::job::call::{Call, Region, Shape};
use crate::npy::Dtype;
use crate::signal;

pub struct Builtin {
    pub name: &'static str,
    pub usage: &'static str,
    /// The tensors that are read, then the one that is written, then the scalar.
    pub params: &'static [Param],
    op: Op,
}

#[derive(Clone, Copy)]
pub enum Op {
    Fill,
    Copy,
    Add,
    Mul,
    Scale,
    Axpy,
    Gemm,
    GemmNt,
    Potrf,
    Trsm,
    Syrk,
    Softmax,
    Spin,
}

const IN: Param = Param::Tensor(Access::In);
const OUT: Param = Param::Tensor(Access::Out);
const INOUT: Param = Param::Tensor(Access::InOut);
const VALUE: Param = Param::Element;

impl Builtin {
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self::new(Op::Fill,    "fill",    "out, value",              &[OUT, VALUE]),
        Self::new(Op::Copy,    "copy",    "in, out",                 &[IN, OUT]),
        Self::new(Op::Add,     "add",     "a, b, out",               &[IN, IN, OUT]),
        Self::new(Op::Mul,     "mul",     "a, b, out",               &[IN, IN, OUT]),
        Self::new(Op::Scale,   "scale",   "x, alpha",                &[INOUT, VALUE]),
        Self::new(Op::Axpy,    "axpy",    "x, y, alpha",             &[IN, INOUT, VALUE]),
        Self::new(Op::Gemm,    "gemm",    "a, b, c, optional alpha", &[IN, IN, INOUT, VALUE]),
        Self::new(Op::GemmNt,  "gemm_nt", "a, b, c, optional alpha", &[IN, IN, INOUT, VALUE]),
        Self::new(Op::Potrf,   "potrf",   "a",                       &[INOUT]),
        Self::new(Op::Trsm,    "trsm",    "l, b",                    &[IN, INOUT]),
        Self::new(Op::Syrk,    "syrk",    "a, c",                    &[IN, INOUT]),
        Self::new(Op::Softmax, "softmax", "in, out",                 &[IN, OUT]),
        Self::new(Op::Spin,    "spin",    "microseconds",            &[Param::Scalar(Dtype::F64)]),
    ];

    const fn new(
        op: Op,
        name: &'static str,
        usage: &'static str,
        params: &'static [Param],
    ) -> Self {
        Self {
            name,
            usage,
            params,
            op,
        }
    }

    /// How many of the last parameters may be left out.
    pub fn optional(&self) -> usize {
        usize::from(matches!(self.op, Op::Gemm | Op::GemmNt))
    }

    pub fn check_type(&self, tensor: &str, dtype: Dtype, first: Dtype) -> Result<()> {
        let name = self.name;
        ensure!(
            dtype == first,
            "`{name}` needs tensors of one type, but its first is {first} and `{tensor}` is {dtype}"
        );
        let needs_real = matches!(self.op, Op::Potrf | Op::Trsm | Op::Softmax);
        ensure!(
            !needs_real || matches!(dtype, Dtype::F32 | Dtype::F64),
            "`{name}` needs f32 or f64, but `{tensor}` is {dtype}"
        );
        Ok(())
    }

    pub fn check(&self, call: &Call, blocks: u32) -> Result<()> {
        let name = self.name;
        let shapes: Vec<_> = call.regions.iter().map(Region::shape).collect();
        if let Err(rule) = self.op.fits(&shapes) {
            let found = self
                .usage
                .split(", ")
                .zip(&shapes)
                .map(|(param, shape)| format!("{param} is {shape}"));
            bail!(
                "`{name}` needs {rule}, but {}",
                found.collect::<Vec<_>>().join(", ")
            );
        }
        if let Op::Spin = self.op {
            spin_time(call.scalars[0])?;
        }
        let rank = shapes.last().map(|shape| shape.0.len());
        let has_rows = match self.op {
            Op::Potrf | Op::Syrk => false,
            Op::Softmax => rank > Some(1),
            _ => rank != Some(0),
        };
        ensure!(
            blocks == 1 || has_rows,
            "`{name}` cannot split into `blocks`: its output has no independent rows"
        );
        Ok(())
    }

    /// The kind of core that runs it on the chip.
    pub fn chip_core(&self) -> CoreType {
        match self.op {
            Op::Gemm | Op::GemmNt | Op::Syrk | Op::Trsm | Op::Potrf => CoreType::Matrix,
            _ => CoreType::Vector,
        }
    }

    /// Whether the rows of this tensor argument go with the rows of the output.
    pub fn splits(&self, position: usize) -> bool {
        !matches!(
            (self.op, position),
            (Op::Gemm | Op::GemmNt, 1) | (Op::Trsm, 0)
        )
    }

    /// Runs the kernel on arguments that have passed the checks above.
    pub fn run<T: Scalar>(
        &self,
        inputs: &[ArrayViewD<T>],
        out: Option<ArrayViewMutD<T>>,
        scalar: Option<f64>,
    ) -> Result<(), KernelError> {
        let scalar = scalar.unwrap_or(1.0);
        let Some(out) = out else {
            return spin(spin_time(scalar)?);
        };
        if out.is_empty() {
            // Its other axes may be far too long to walk.
            return Ok(());
        }
        let (input, value) = (|index: usize| inputs[index].view(), T::from_f64(scalar));
        match self.op {
            Op::Fill => ops::fill(out, value),
            Op::Copy => ops::copy(input(0), out),
            Op::Add => ops::add(input(0), input(1), out),
            Op::Mul => ops::mul(input(0), input(1), out),
            Op::Scale => ops::scale(out, value),
            Op::Axpy => ops::axpy(input(0), out, value),
            Op::Gemm => ops::gemm(matrix(input(0)), matrix(input(1)), matrix(out), value),
            Op::GemmNt => ops::gemm_nt(matrix(input(0)), matrix(input(1)), matrix(out), value),
            Op::Syrk => ops::syrk(matrix(input(0)), matrix(out)),
            op => return T::run_real(op, inputs, out),
        }
        Ok(())
    }
}

impl Op {
    /// Fails with the rule that these shapes break.
    fn fits(self, shapes: &[Shape]) -> Result<(), &'static str> {
        let matrices = shapes.iter().map(|shape| shape.0[..].try_into().ok());
        let matrices = || {
            matrices
                .collect::<Option<Vec<[usize; 2]>>>()
                .unwrap_or_default()
        };
        let alike = shapes.windows(2).all(|pair| pair[0] == pair[1]);
        let (fits, rule) = match self {
            Self::Gemm => (
                matches!(matrices()[..], [[m, k], b, c @ [_, n]] if b == [k, n] && c == [m, n]),
                "the shapes [m, k], [k, n] and [m, n]",
            ),
            Self::GemmNt => (
                matches!(matrices()[..], [[m, k], b, c @ [_, n]] if b == [n, k] && c == [m, n]),
                "the shapes [m, k], [n, k] and [m, n]",
            ),
            Self::Potrf => (
                matches!(matrices()[..], [[m, n]] if m == n),
                "a square shape",
            ),
            Self::Trsm => (
                matches!(matrices()[..], [l, [_, n]] if l == [n, n]),
                "the shapes [n, n] and [m, n]",
            ),
            Self::Syrk => (
                matches!(matrices()[..], [[n, _], c] if c == [n, n]),
                "the shapes [n, k] and [n, n]",
            ),
            Self::Softmax => (
                alike && !shapes[0].0.is_empty(),
                "equal shapes with at least one axis",
            ),
            _ => (alike, "equal shapes"),
        };
        if fits { Ok(()) } else { Err(rule) }
    }
}

/// An element type, as the built-ins see it.
pub trait Scalar: Element {
    fn from_f64(value: f64) -> Self;

    /// Runs one of the kernels that exist only for floats.
    fn run_real(
        op: Op,
        inputs: &[ArrayViewD<Self>],
        out: ArrayViewMutD<Self>,
    ) -> Result<(), KernelError>;
}

macro_rules! scalar {
    ($($t:ty => $run:expr),*) => {$(
        impl Scalar for $t {
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn run_real(op: Op, inputs: &[ArrayViewD<Self>], out: ArrayViewMutD<Self>) -> Result<(), KernelError> {
                $run(op, inputs, out)
            }
        }
    )*};
}

scalar!(f32 => run_real, f64 => run_real, i32 => refuse, u32 => refuse);

fn run_real<T: Real>(
    op: Op,
    inputs: &[ArrayViewD<T>],
    out: ArrayViewMutD<T>,
) -> Result<(), KernelError> {
    match op {
        Op::Potrf => ops::potrf(matrix(out))?,
        Op::Trsm => ops::trsm(matrix(inputs[0].view()), matrix(out)),
        Op::Softmax => ops::softmax(inputs[0].view(), out),
        _ => unreachable!("the other kernels exist for every type"),
    }
    Ok(())
}

fn refuse<T>(_: Op, _: &[ArrayViewD<T>], _: ArrayViewMutD<T>) -> Result<(), KernelError> {
    Err("this kernel needs f32 or f64".into())
}

fn matrix<S: RawData>(view: ArrayBase<S, IxDyn>) -> ArrayBase<S, Ix2> {
    view.into_dimensionality()
        .expect("shapes are checked before the run")
}

fn spin_time(microseconds: f64) -> Result<Duration> {
    match Duration::try_from_secs_f64(microseconds / 1e6) {
        Ok(time) => Ok(time),
        Err(_) => bail!("`spin` cannot stay busy for {microseconds:?} microseconds"),
    }
}

/// Spins in short stretches, so that Ctrl-C need not wait for a long one.
fn spin(time: Duration) -> Result<(), KernelError> {
    const STRETCH: Duration = Duration::from_millis(10);
    let start = Instant::now();
    while let Some(left) = time.checked_sub(start.elapsed()) {
        if start.elapsed() >= STRETCH && signal::received().is_some() {
            return Err("interrupted".into());
        }
        ops::spin(left.min(STRETCH));
    }
    Ok(())
}
