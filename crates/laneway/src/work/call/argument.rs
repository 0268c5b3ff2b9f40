//! A program's arguments, as the user gives them.

use std::any::TypeId;
use std::fmt;

use bytemuck::Pod;
use laneway_trace::AccessMode;
use ndarray::Dimension;

use super::{Scalar, TensorParam};
use crate::data::{Buffers, Claims, Cut, Leaf, Pieces, RawView};
use crate::{Error, Read, Split, Tensor, Write};

/// One argument of a [`Call`](super::Call). It comes from a number, or from a [`Read`], [`Write`]
/// or [`Split`] of a tensor of plain data.
pub struct Argument(pub(super) Kind);

pub(super) enum Kind {
    Scalar(Scalar),
    Tensor(Box<dyn PlainTensor>, AccessMode, Option<Cut>),
}

impl Argument {
    pub(super) fn leaf(&self) -> Leaf<'static> {
        match &self.0 {
            Kind::Scalar(_) => Leaf::View(AccessMode::Read, Pieces::One),
            Kind::Tensor(tensor, mode, cut) => Leaf::View(
                *mode,
                cut.map_or(Pieces::One, |cut| cut.pieces(tensor.shape())),
            ),
        }
    }
}

impl fmt::Debug for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Scalar(scalar) => scalar.fmt(f),
            Kind::Tensor(_, mode, _) => mode.fmt(f),
        }
    }
}

/// A handle to elements for which any bytes are a value, with its types erased.
pub(super) trait PlainTensor: Send + Sync {
    fn buffer(&self) -> u32;

    fn shape(&self) -> &[usize];

    fn claim(&self, mode: AccessMode, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error>;

    fn locate(&self, mode: AccessMode, version: u64, buffers: &Buffers) -> TensorParam;
}

impl<T: Pod + Send + Sync, D: Dimension> PlainTensor for Tensor<T, D> {
    fn buffer(&self) -> u32 {
        self.key.index
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn claim(&self, mode: AccessMode, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        claims.add(self, mode, buffers)
    }

    fn locate(&self, mode: AccessMode, version: u64, buffers: &Buffers) -> TensorParam {
        let view = RawView::new(self, buffers);
        TensorParam {
            first: view.first().cast(),
            shape: self.shape().into(),
            strides: view.strides().collect(),
            element: (TypeId::of::<T>(), size_of::<T>()),
            mode,
            tensor: buffers.at(self.key.index).serial.into(),
            version,
        }
    }
}

impl<S: Into<Scalar>> From<S> for Argument {
    fn from(number: S) -> Self {
        Self(Kind::Scalar(number.into()))
    }
}

macro_rules! tensor_arguments {
    ($($access:ty, |$this:ident| ($tensor:expr, $mode:expr, $cut:expr);)*) => {$(
        impl<T: Pod + Send + Sync, D: Dimension + 'static> From<$access> for Argument {
            fn from($this: $access) -> Self {
                // A device keeps the order, and programs need not know of more modes.
                let (mode, cut) = match $mode {
                    AccessMode::Commute => (AccessMode::Update, $cut),
                    mode => (mode, $cut),
                };
                Self(Kind::Tensor(Box::new($tensor), mode, cut))
            }
        }
    )*};
}

tensor_arguments! {
    Read<Tensor<T, D>>, |read| (read.0, AccessMode::Read, None);
    Write<Tensor<T, D>>, |write| (write.0, write.1, None);
    Split<Read<Tensor<T, D>>>, |split| (split.0.0, AccessMode::Read, Some(split.1));
    Split<Write<Tensor<T, D>>>, |split| (split.0.0, split.0.1, Some(split.1));
}
