//! Kernels that a device loads, and calls with a list of parameters.

mod argument;
mod param;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub use argument::Argument;
use argument::Kind;
pub use param::{Param, Scalar, TensorParam};

use super::{Arguments, Body, Draft, Writes};
use crate::data::{Buffers, Claims, Leaf};
use crate::{Block, CoreType, Error, ErrorKind, KernelError};

/// A kernel in a device's own form, such as machine code. The device defines the type, and gets it
/// back from [`Job::program`](crate::device::Job::program).
pub trait Program: Any + Send + Sync {
    /// The type of core that runs it.
    fn core_type(&self) -> CoreType;

    /// Sees the parameters of each block when a task is submitted, and again if a graph is bound to
    /// other data.
    ///
    /// # Errors
    /// The reason to refuse the task.
    fn check(&self, params: &[Param]) -> Result<(), KernelError> {
        let _ = params;
        Ok(())
    }
}

/// A [`Program`] and its arguments, for [`Submit::call`](crate::Submit::call).
/// [`chip::Kernel`](crate::chip::Kernel) has an example.
#[must_use = "a call does nothing until a task takes it"]
pub struct Call {
    bound: Bound,
    blocks: usize,
}

impl Call {
    /// A call with no arguments, and one block.
    pub fn new(program: Arc<dyn Program>) -> Self {
        let bound = Bound {
            program,
            arguments: Vec::new(),
            versions: Vec::new(),
            params: Vec::new(),
        };
        Self { bound, blocks: 1 }
    }

    /// Adds the next argument: a number, or an access to a tensor of plain data.
    pub fn arg(mut self, argument: impl Into<Argument>) -> Self {
        self.bound.arguments.push(argument.into());
        self
    }

    /// [Spreads](crate::Submit::spread) the task.
    pub fn blocks(mut self, blocks: usize) -> Self {
        self.blocks = blocks;
        self
    }

    pub(crate) fn core_type(&self) -> CoreType {
        self.bound.program.core_type()
    }

    /// `writes` has counted every earlier task.
    pub(crate) fn into_draft<'env>(mut self, core_type: CoreType, writes: &Writes) -> Draft<'env> {
        let version = |argument: &Argument| match &argument.0 {
            Kind::Scalar(_) => 0,
            Kind::Tensor(tensor, ..) => writes.version(tensor.buffer(), core_type),
        };
        self.bound.versions = self.bound.arguments.iter().map(version).collect();
        Draft::of(core_type, self.blocks, Box::new(self.bound))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("arguments", &self.bound.arguments)
            .field("blocks", &self.blocks)
            .finish_non_exhaustive()
    }
}

/// The body of a task that calls a program.
pub(crate) struct Bound {
    pub program: Arc<dyn Program>,
    arguments: Vec<Argument>,
    versions: Vec<u64>,
    /// Of the whole task.
    params: Vec<Param>,
}

impl Bound {
    pub fn param(&self, index: usize, block: Block) -> Param {
        match (&self.params[index], &self.arguments[index].0) {
            (Param::Tensor(whole), &Kind::Tensor(_, _, Some(cut))) => {
                Param::Tensor(whole.part(cut, block))
            }
            (whole, _) => whole.clone(),
        }
    }

    pub fn params(&self, block: Block) -> Vec<Param> {
        let indices = 0..self.params.len();
        indices.map(|index| self.param(index, block)).collect()
    }
}

impl Arguments for Bound {
    fn claim(&self, claims: &mut Claims, buffers: &Buffers) -> Result<(), Error> {
        self.arguments
            .iter()
            .try_for_each(|argument| match &argument.0 {
                Kind::Scalar(_) => {
                    claims.skip();
                    Ok(())
                }
                Kind::Tensor(tensor, mode, _) => tensor.claim(*mode, claims, buffers),
            })
    }

    fn leaves(&mut self, visit: &mut dyn FnMut(Leaf<'_>)) {
        self.arguments.iter().map(Argument::leaf).for_each(visit);
    }

    fn locate(&mut self, buffers: &Buffers, count: u16) -> Result<(), Error> {
        let locate = |(argument, &version): (&Argument, _)| match &argument.0 {
            Kind::Scalar(scalar) => Param::Scalar(*scalar),
            Kind::Tensor(tensor, mode, _) => Param::Tensor(tensor.locate(*mode, version, buffers)),
        };
        self.params = self
            .arguments
            .iter()
            .zip(&self.versions)
            .map(locate)
            .collect();
        (0..count)
            .try_for_each(|index| self.program.check(&self.params(Block { index, count })))
            .map_err(|reason| Error::new(ErrorKind::NoCore, reason))
    }
}

impl Body for Bound {
    fn arguments(&mut self) -> &mut dyn Arguments {
        self
    }

    unsafe fn run(&self, _: Block) -> Result<(), KernelError> {
        Err("its kernel is a program, which this device cannot run".into())
    }

    fn bound(&self) -> Option<&Bound> {
        Some(self)
    }
}
