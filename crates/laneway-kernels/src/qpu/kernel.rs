//! A kernel: its source, and what the QPU device must know to launch it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use laneway::device::Call;
use laneway_qpu::Program;
use laneway_qpu::asm::Assembler;
use laneway_qpu::device::{self, Param};

use super::sizes::{self, Rule, ShapeError};

/// Every copy of every kernel stores through this many VPM rows, so twelve fit side by side.
const VPM_ROWS_PER_COPY: u32 = 4;
/// Those of the barrier, which any kernel of several copies uses.
const BARRIER_SEMAPHORES: u32 = 3;

/// A file of `asm/`, by name and text.
pub(super) type Source = (&'static str, &'static str);

macro_rules! source {
    ($name:literal) => {
        ($name, include_str!(concat!("asm/", $name)))
    };
}
pub(super) use source;

const INCLUDES: &[Source] = &[
    source!("arithmetic.qinc"),
    source!("barrier.qinc"),
    source!("fft_across_blocks.qinc"),
    source!("fft_across_lanes.qinc"),
    source!("rows.qinc"),
];

/// The types of element that a QPU computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Number {
    /// `f32`, rounded toward zero, with denormals flushed to zero.
    F32,
    /// `i32` or `u32`. Results are exact, and wrap.
    Int,
}

/// One of the built-in kernels.
pub struct Kernel {
    name: &'static str,
    /// `None` for a kernel that only moves words.
    number: Option<Number>,
    source: Source,
    pub(super) params: &'static [Param],
    rule: Rule,
    /// How many copies start together, each on a QPU of its own.
    pub(super) copies: u32,
    pub(super) shares_band: bool,
    loaded: OnceLock<Arc<device::Kernel>>,
}

impl Kernel {
    pub(super) const fn new(
        name: &'static str,
        number: Option<Number>,
        source: Source,
        params: &'static [Param],
        rule: Rule,
    ) -> Self {
        Self {
            name,
            number,
            source,
            params,
            rule,
            copies: 1,
            shares_band: false,
            loaded: OnceLock::new(),
        }
    }

    pub(super) const fn with_copies(mut self, copies: u32) -> Self {
        self.copies = copies;
        self
    }

    pub(super) const fn sharing_band(mut self) -> Self {
        self.shares_band = true;
        self
    }

    /// The name of the operation, which its float and integer kernels share.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Starts a task for [`device::Qpus`]. Its arguments are the tensors, and then any scalar.
    pub fn call(&'static self) -> Call {
        Call::new(self.loaded().clone())
    }

    /// The kernel as the device takes it.
    pub fn loaded(&'static self) -> &'static Arc<device::Kernel> {
        self.loaded.get_or_init(|| self.load())
    }

    /// Checks the shape of each tensor, as submitting a task does.
    ///
    /// # Errors
    ///
    /// If the shapes disagree, one is empty, or the kernel cannot take them.
    pub fn check_shapes(&self, shapes: &[&[usize]]) -> Result<(), ShapeError> {
        self.sizes(shapes).map(drop)
    }

    pub(super) fn takes(&self, number: Number) -> bool {
        self.number.is_none_or(|own| own == number)
    }

    /// The uniforms that follow its parameters.
    pub(super) fn sizes(&self, shapes: &[&[usize]]) -> Result<Vec<u32>, ShapeError> {
        let tensors = self.params.iter().filter(|&&param| param != Param::Scalar);
        sizes::check_each(shapes, tensors.count())
            .and_then(|()| (self.rule)(shapes))
            .map_err(|reason| ShapeError::new(self.name, shapes, reason))
    }

    /// How many consecutive VPM rows its copies need together.
    pub(super) fn vpm_rows(&self) -> u32 {
        self.copies * VPM_ROWS_PER_COPY
    }

    /// How many consecutive semaphores it needs. They start at zero, and it leaves them so.
    pub(super) fn semaphores(&self) -> u32 {
        if self.copies > 1 {
            BARRIER_SEMAPHORES
        } else {
            0
        }
    }

    fn load(&'static self) -> Arc<device::Kernel> {
        device::Kernel::builder(self.assemble())
            .params(self.params)
            .sizes(|shapes| Ok(self.sizes(shapes)?))
            .vpm_rows(self.vpm_rows())
            .semaphores(self.semaphores())
            .qpus(self.copies)
            .shares_rows(self.shares_band)
            .trusted()
            .build()
            .expect("the built-in kernels are fit to be tasks")
    }

    pub(super) fn assemble(&self) -> Program {
        let assembler = Assembler::new()
            .define("INTEGER", (self.number == Some(Number::Int)).into())
            .define("COPIES", self.copies.into())
            .define("BAND", device::SHARED_ROWS.start.into())
            .define("BAND_IS_LENT", device::SHARED_ROWS_FLAG.into());
        let (file, text) = self.source;
        INCLUDES
            .iter()
            .fold(assembler, |assembler, &(name, text)| {
                assembler.include_text(name, text)
            })
            .assemble(file, text)
            .expect("the built-in sources assemble")
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("number", &self.number)
            .field("copies", &self.copies)
            .finish_non_exhaustive()
    }
}
