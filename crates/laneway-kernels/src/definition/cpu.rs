//! A kernel's form for the host's cores, which also stand in for the simulated chip's.

use std::any::Any;

use laneway::{CancelToken, KernelError};
use ndarray::{ArrayBase, ArrayViewD, ArrayViewMutD, Ix2, IxDyn, RawData};

/// A kernel for one type of element. It may panic unless the shapes have passed their
/// [check](super::signature::Signature::check_shapes).
pub type CpuForm<T> = fn(Operands<'_, '_, T>) -> Result<(), KernelError>;

/// The arguments of a [`CpuForm`].
#[derive(Debug)]
pub struct Operands<'a, 'v, T> {
    /// The tensors that the kernel only reads.
    pub inputs: &'a [ArrayViewD<'v, T>],
    /// The tensor that it writes, if it has one.
    pub out: Option<ArrayViewMutD<'v, T>>,
    /// Its number. A kernel that takes none ignores this.
    pub scalar: T,
    /// Lets a kernel that could run for very long fail early.
    pub cancel: Option<&'a CancelToken>,
}

impl<'v, T> Operands<'_, 'v, T> {
    pub(crate) fn input(&self, position: usize) -> ArrayViewD<'v, T> {
        self.inputs[position].clone()
    }

    pub(crate) fn out(&mut self) -> ArrayViewMutD<'v, T> {
        self.out.take().expect("the kernel has an output")
    }
}

pub(crate) fn matrix<S: RawData>(view: ArrayBase<S, IxDyn>) -> ArrayBase<S, Ix2> {
    (view.into_dimensionality()).expect("the shapes have been checked")
}

/// A [`Form`] for each type that the kernel takes.
pub(crate) struct CpuForms(pub &'static [&'static (dyn Any + Sync)]);

pub(crate) struct Form<T>(pub CpuForm<T>);

impl CpuForms {
    pub fn get<T: 'static>(&self) -> Option<CpuForm<T>> {
        let form = |&form: &&'static (dyn Any + Sync)| (form as &dyn Any).downcast_ref::<Form<T>>();
        self.0.iter().find_map(form).map(|form| form.0)
    }
}

/// Compiles a kernel's body for each of some types: lists, `reals` or `numbers`.
macro_rules! cpu_forms {
    (reals, $($kernel:tt)+) => { cpu_forms!([f32, f64], $($kernel)+) };
    (numbers, $($kernel:tt)+) => {
        cpu_forms!(
            [
                f32, f64, i32, u32, i64, u64, i8, u8, i16, u16, half::f16,
                num_complex::Complex<f32>, num_complex::Complex<f64>
            ],
            $($kernel)+
        )
    };
    ($([$($type:ty),+], |$operands:pat_param| $body:expr);+) => {
        $crate::definition::cpu::CpuForms(&[$($(
            &$crate::definition::cpu::Form::<$type>(|$operands| {
                $body;
                Ok(())
            })
        ),+),+])
    };
}
pub(crate) use cpu_forms;
