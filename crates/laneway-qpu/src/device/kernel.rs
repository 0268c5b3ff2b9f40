//! A QPU program, with what the runtime must know to run it as a task.

use std::fmt;
use std::sync::Arc;

use laneway::device::{self, Job, Scalar, TensorParam};
use laneway::trace::AccessMode;
use laneway::{CoreType, KernelError};

use super::descriptors::MAX_UNIFORMS;
use super::layout::Layout;
use super::link::{Linkable, Role};
use super::reservation::{Needs, OWN_ROWS, RECORD_ROW, SEMAPHORES, SHARED_ROWS_FLAG, VPM_ROWS};
use crate::emu::QPUS;
use crate::{Diagnostics, Program, check};

/// What a kernel does with a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads it.
    Read,
    /// It writes every element, and reads none.
    Write,
    /// It may read and write any element.
    Update,
}

/// One parameter of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Param {
    /// The bus address of a tensor in row-major order, with no gaps. Any other is staged so.
    Dense(Access),
    /// Two uniforms: a tensor's bus address, and the bytes from one row's start to the next's.
    /// A row is the last axis.
    Pitched {
        /// What the kernel does with it.
        access: Access,
        /// The largest pitch that the kernel takes.
        max_pitch: u32,
    },
    /// As [`Dense`](Self::Dense), but the tensor is cut into equal parts, one for each
    /// [copy](KernelBuilder::qpus), and each copy is given the address of its own.
    Split(Access),
    /// A `u32`, `i32` or `f32`.
    Scalar,
    /// The index of the [copy](KernelBuilder::qpus). A task has no argument for it.
    CopyIndex,
}

impl Param {
    pub(super) fn access(self) -> Option<Access> {
        match self {
            Self::Dense(access) | Self::Pitched { access, .. } | Self::Split(access) => {
                Some(access)
            }
            Self::Scalar | Self::CopyIndex => None,
        }
    }
}

/// Why a program cannot be a task's kernel.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// It breaks the pipeline's rules.
    Hazards(Diagnostics),
    /// It asks for more than the machine has, or its end cannot be found.
    Unfit(String),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hazards(findings) => write!(f, "the kernel has hazards:\n{findings}"),
            Self::Unfit(reason) => write!(f, "the kernel cannot be a task: {reason}"),
        }
    }
}

impl std::error::Error for LoadError {}

type SizeRule = dyn Fn(&[&[usize]]) -> Result<Vec<u32>, KernelError> + Send + Sync;

/// What gives a kernel's sizes.
#[derive(Clone)]
struct Sizes(Arc<SizeRule>);

impl fmt::Debug for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// The host's stand-in for a kernel, for data on which the QPUs' arithmetic would go wrong.
pub trait Fallback: fmt::Debug + Send + Sync {
    /// Whether the host must compute this job. It is asked when the job's inputs are ready.
    fn is_needed(&self, job: &Job) -> bool;

    /// Computes the job with [`Job::read`] and [`Job::write`], while the QPUs wait.
    ///
    /// # Errors
    /// The reason to fail the task.
    fn run(&self, job: &mut Job) -> Result<(), KernelError>;
}

/// The declarations of a [`Kernel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelBuilder {
    program: Program,
    params: Option<Vec<Param>>,
    sizes: Option<Sizes>,
    vpm_rows: Option<u32>,
    shares_rows: bool,
    semaphores: u32,
    copies: u32,
    is_trusted: bool,
    fallback: Option<Arc<dyn Fallback>>,
}

impl KernelBuilder {
    /// Its parameters, against which each task is checked. Without them, every tensor is
    /// [dense](Param::Dense).
    pub fn params(mut self, params: impl Into<Vec<Param>>) -> Self {
        self.params = Some(params.into());
        self
    }

    /// Uniforms that follow its parameters, and that `rule` works out from the shapes of the
    /// tensors, for each block of a task. An error refuses the task when it is submitted.
    pub fn sizes(
        mut self,
        rule: impl Fn(&[&[usize]]) -> Result<Vec<u32>, KernelError> + Send + Sync + 'static,
    ) -> Self {
        self.sizes = Some(Sizes(Arc::new(rule)));
        self
    }

    /// Its copies together use only this many consecutive rows of the VPM, from the one that they
    /// are told. It then runs beside other tasks, if it takes at most 52 rows and has declared any
    /// semaphores that it uses.
    pub fn vpm_rows(mut self, rows: u32) -> Self {
        self.vpm_rows = Some(rows);
        self
    }

    /// It also uses the [`SHARED_ROWS`](super::SHARED_ROWS) of the VPM, only while it holds the
    /// mutex. Its uniform for the first VPM row then has [`SHARED_ROWS_FLAG`] set.
    ///
    /// It must be one copy that declares four [VPM rows](Self::vpm_rows), and must end with that
    /// uniform's low six bits in r3.
    pub fn shares_rows(mut self, shares: bool) -> Self {
        self.shares_rows = shares;
        self
    }

    /// It uses only this many consecutive semaphores, from the one that it is told, and leaves
    /// them at zero.
    pub fn semaphores(mut self, count: u32) -> Self {
        self.semaphores = count;
        self
    }

    /// Each task runs as this many copies, from 1 to 12, which start together.
    pub fn qpus(mut self, copies: u32) -> Self {
        self.copies = copies;
        self
    }

    /// It is known never to store to a tensor that it only reads. Without this, such tensors are
    /// read back after each task, which fails if one has changed.
    pub fn trusted(mut self) -> Self {
        self.is_trusted = true;
        self
    }

    /// Leaves to the host each task that `fallback` asks for.
    pub fn fallback(mut self, fallback: impl Fallback + 'static) -> Self {
        self.fallback = Some(Arc::new(fallback));
        self
    }

    /// Checks the program for hazards, and the declarations against the machine.
    ///
    /// # Errors
    /// If it has a hazard, asks for more than the machine has, or has an end that cannot be linked.
    pub fn build(self) -> Result<Arc<Kernel>, LoadError> {
        for (what, count, least, most) in [
            ("qpus", self.copies, 1, QPUS as u32),
            ("vpm_rows", self.vpm_rows.unwrap_or(0), 0, VPM_ROWS),
            ("semaphores", self.semaphores, 0, SEMAPHORES),
        ] {
            if !(least..=most).contains(&count) {
                let reason = format!("{what} is {count}, and must be from {least} to {most}");
                return Err(LoadError::Unfit(reason));
            }
        }
        if self.shares_rows && (self.copies, self.vpm_rows) != (1, Some(OWN_ROWS)) {
            let reason = format!("to share rows it must be one copy with {OWN_ROWS} VPM rows");
            return Err(LoadError::Unfit(reason));
        }
        let findings = check::check(&self.program);
        if findings.has_errors() {
            return Err(LoadError::Hazards(findings));
        }
        let code = Linkable::new(self.program).map_err(LoadError::Unfit)?;

        let is_declared = self.semaphores > 0 || code.semaphores() == 0;
        let alone = !is_declared || self.vpm_rows.is_none_or(|rows| rows > RECORD_ROW);
        let is_spare = |&number: &u32| match self.semaphores {
            0 => code.semaphores() >> number & 1 == 0,
            declared => number >= declared,
        };
        let mut spare = (0..SEMAPHORES).filter(is_spare);
        let barrier = match spare.next().zip(spare.next()) {
            Some(pair) => pair.into(),
            None if !alone || self.copies == 1 => [0; 2],
            None => {
                let reason = "its copies need two spare semaphores to end, or declared VPM rows";
                return Err(LoadError::Unfit(reason.into()));
            }
        };
        Ok(Arc::new(Kernel {
            code,
            params: self.params,
            sizes: self.sizes,
            tells_row: self.vpm_rows.is_some(),
            needs: Needs {
                alone,
                copies: self.copies,
                vpm_rows: self.vpm_rows.unwrap_or(0),
                shares_rows: self.shares_rows && !alone,
                semaphores: self.semaphores,
            },
            barrier,
            is_trusted: self.is_trusted,
            fallback: self.fallback,
        }))
    }
}

/// A QPU program as a task's kernel, for [`Call::new`](laneway::device::Call::new).
///
/// Its uniforms are its parameters in order; then its sizes, its first VPM row and its first
/// semaphore, each if it declares any;
/// then the copy's index, if there are several and no parameter is that.
/// A kernel that declares nothing runs alone, with the whole VPM and every semaphore.
#[derive(Debug)]
pub struct Kernel {
    code: Linkable,
    params: Option<Vec<Param>>,
    sizes: Option<Sizes>,
    tells_row: bool,
    pub(super) needs: Needs,
    /// Two semaphores that the code leaves alone.
    barrier: [u32; 2],
    pub(super) is_trusted: bool,
    pub(super) fallback: Option<Arc<dyn Fallback>>,
}

/// A kernel from [`Kernel::on_success`].
pub(super) struct Observed {
    pub kernel: Arc<Kernel>,
    pub on_success: Box<dyn Fn() + Send + Sync>,
}

impl device::Program for Observed {
    fn core_type(&self) -> CoreType {
        self.kernel.core_type()
    }

    fn check(&self, arguments: &[device::Param]) -> Result<(), KernelError> {
        self.kernel.check(arguments)
    }
}

/// A task's argument as a QPU takes it.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Word(u32),
    Tensor {
        address: u32,
        pitch: u32,
        bytes: u32,
    },
}

impl Kernel {
    /// Starts to declare what `program` takes and needs.
    pub fn builder(program: Program) -> KernelBuilder {
        KernelBuilder {
            program,
            params: None,
            sizes: None,
            vpm_rows: None,
            shares_rows: false,
            semaphores: 0,
            copies: 1,
            is_trusted: false,
            fallback: None,
        }
    }

    /// The same kernel, which calls `notify` each time that a task, or a block of one, succeeds.
    /// So a program can know which results a failed run has left whole.
    ///
    /// The QPUs wait for `notify`, which must not panic or use the device.
    pub fn on_success(
        self: &Arc<Self>,
        notify: impl Fn() + Send + Sync + 'static,
    ) -> Arc<dyn device::Program> {
        Arc::new(Observed {
            kernel: Arc::clone(self),
            on_success: Box::new(notify),
        })
    }

    /// The code of the first copy, and that of the others if it differs.
    pub(super) fn link(&self, descriptors: u32) -> Vec<Program> {
        let (copies, semaphores) = (self.needs.copies, self.barrier);
        let alone = |leads| Role::Alone {
            leads,
            copies,
            semaphores,
        };
        let roles = match (self.needs.alone, copies) {
            (false, _) if self.needs.shares_rows => &[Role::SharingRows][..],
            (false, _) => &[Role::Beside],
            (true, 1) => &[alone(true)],
            (true, _) => &[alone(true), alone(false)],
        };
        (roles.iter().map(|&role| self.code.link(role, descriptors))).collect()
    }

    /// The parameter that each argument is for.
    pub(super) fn params_for(&self, arguments: &[device::Param]) -> Vec<Param> {
        let infer = |argument: &device::Param| match argument {
            device::Param::Tensor(tensor) if tensor.mode() == AccessMode::Read => {
                Param::Dense(Access::Read)
            }
            device::Param::Tensor(_) => Param::Dense(Access::Update),
            _ => Param::Scalar,
        };
        match &self.params {
            Some(params) => (params.iter().copied().filter(|&p| p != Param::CopyIndex)).collect(),
            None => arguments.iter().map(infer).collect(),
        }
    }

    pub(super) fn sizes_for(&self, arguments: &[device::Param]) -> Result<Vec<u32>, KernelError> {
        let Some(Sizes(rule)) = &self.sizes else {
            return Ok(Vec::new());
        };
        let shapes = arguments.iter().filter_map(|argument| match argument {
            device::Param::Tensor(tensor) => Some(tensor.shape()),
            _ => None,
        });
        rule(&shapes.collect::<Vec<_>>())
    }

    pub(super) fn uniforms(
        &self,
        values: &[Value],
        sizes: &[u32],
        copy: u32,
        (row, semaphore): (u32, u32),
    ) -> Vec<u32> {
        let inferred = vec![Param::Scalar; values.len()];
        let params = self.params.as_ref().unwrap_or(&inferred);
        let (mut uniforms, mut values) = (Vec::new(), values.iter());
        for &param in params {
            match (param != Param::CopyIndex).then(|| values.next()).flatten() {
                None => uniforms.push(copy),
                Some(&Value::Word(word)) => uniforms.push(word),
                Some(&Value::Tensor {
                    address,
                    pitch,
                    bytes,
                }) => match param {
                    Param::Pitched { .. } => uniforms.extend([address, pitch]),
                    Param::Split(_) => uniforms.push(address + bytes / self.needs.copies * copy),
                    _ => uniforms.push(address),
                },
            }
        }
        let tells_copy = self.needs.copies > 1 && !params.contains(&Param::CopyIndex);
        uniforms.extend(sizes);
        let flag = u32::from(self.needs.shares_rows) * SHARED_ROWS_FLAG;
        uniforms.extend(self.tells_row.then_some(row + flag));
        uniforms.extend((self.needs.semaphores > 0).then_some(semaphore));
        uniforms.extend(tells_copy.then_some(copy));
        uniforms
    }

    fn check_tensor(&self, param: Param, tensor: &TensorParam) -> Result<(), String> {
        let (layout, copies) = (Layout::of(tensor), self.needs.copies as usize);
        let row = layout.row_bytes();
        match param {
            Param::Scalar => Err("must be a number, not a tensor".into()),
            _ if param.access() != Some(Access::Read) && tensor.mode() == AccessMode::Read => {
                Err("is only lent for reading, and the kernel writes it".into())
            }
            Param::Pitched { max_pitch, .. } if layout.rows() > 1 && row > max_pitch as usize => {
                Err(format!(
                    "has rows of {row} bytes, and the kernel takes {max_pitch} at most"
                ))
            }
            Param::Split(_) if !tensor.byte_len().is_multiple_of(4 * copies) => Err(format!(
                "does not split into {copies} equal parts of whole words"
            )),
            _ => Ok(()),
        }
    }
}

impl device::Program for Kernel {
    fn core_type(&self) -> CoreType {
        CoreType::Qpu
    }

    fn check(&self, arguments: &[device::Param]) -> Result<(), KernelError> {
        let params = self.params_for(arguments);
        let (wanted, given) = (params.len(), arguments.len());
        if wanted != given {
            return Err(format!("the kernel takes {wanted} arguments, not {given}").into());
        }
        for (position, (param, argument)) in (1..).zip(params.into_iter().zip(arguments)) {
            let checked = match argument {
                device::Param::Tensor(tensor) => self.check_tensor(param, tensor),
                _ if param != Param::Scalar => Err("must be a tensor".into()),
                _ if word(argument).is_none() => Err("must have 32 bits, as a uniform has".into()),
                _ => Ok(()),
            };
            checked.map_err(|reason| format!("argument {position} {reason}"))?;
        }
        let values = vec![
            Value::Tensor {
                address: 0,
                pitch: 0,
                bytes: 0
            };
            given
        ];
        if self
            .uniforms(&values, &self.sizes_for(arguments)?, 0, (0, 0))
            .len()
            > MAX_UNIFORMS
        {
            return Err(format!("a kernel has at most {MAX_UNIFORMS} uniforms").into());
        }
        Ok(())
    }
}

/// The uniform for a scalar argument.
pub(super) fn word(argument: &device::Param) -> Option<u32> {
    match *argument {
        device::Param::Scalar(Scalar::U32(number)) => Some(number),
        device::Param::Scalar(Scalar::I32(number)) => Some(number as u32),
        device::Param::Scalar(Scalar::F32(number)) => Some(number.to_bits()),
        _ => None,
    }
}
