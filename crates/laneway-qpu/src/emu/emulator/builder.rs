//! Choosing how an emulator runs.

use crate::emu::engine::{Executor, Settings};
use crate::emu::memory::{BASE, Memory, PAGE, PERIPHERALS, Ram};
use crate::emu::timing::Model;
use crate::emu::{Emulator, Engine, Error, Simd};

/// Sets up an [`Emulator`].
///
/// ```
/// use laneway_qpu::emu::Emulator;
///
/// let emulator = Emulator::builder().seed(7).check_hazards(true).step_limit(1_000_000).build()?;
/// # Ok::<(), laneway_qpu::emu::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    memory: usize,
    pub(super) engine: Engine,
    pub(super) simd: Simd,
    pub(super) threads: Option<usize>,
    pub(super) seed: Option<u64>,
    pub(super) check: bool,
    pub(super) stale_caches: bool,
    pub(super) stray_stores: bool,
    pub(super) step_limit: u64,
    pub(super) model: Option<Model>,
    pub(super) timeline: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            memory: Self::DEFAULT_MEMORY,
            engine: Engine::default(),
            simd: Simd::best(),
            threads: None,
            seed: None,
            check: false,
            stale_caches: false,
            stray_stores: false,
            step_limit: Self::DEFAULT_STEP_LIMIT,
            model: None,
            timeline: false,
        }
    }
}

impl Builder {
    /// What twelve QPUs of a Pi 2 need nearly three seconds for.
    pub const DEFAULT_STEP_LIMIT: u64 = 2_000_000_000;
    const MAX_MEMORY: usize = (PERIPHERALS - BASE) as usize;
    const DEFAULT_MEMORY: usize = if usize::BITS < 64 {
        256 << 20
    } else {
        Self::MAX_MEMORY
    };

    /// Bytes of GPU memory, at most 992 MiB. The default is that, or 256 MiB on a 32-bit host.
    /// Only what is used takes host memory.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// How instructions are run. Every engine gives the same results.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = engine;
        self
    }

    /// The host instructions to use, in place of the best that it has.
    pub fn simd(mut self, simd: Simd) -> Self {
        self.simd = simd;
        self
    }

    /// The most host threads to use, in place of one for each core. Results do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Interleaves the QPUs in short random turns, to shake out races. A seed repeats its run.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Looks for the [hazards](crate::emu::Concern::is_hazard) that only a run can show.
    pub fn check_hazards(mut self, check: bool) -> Self {
        self.check = check;
        self
    }

    /// Has the caches keep every line of code, uniforms and lookups until the host clears them, so
    /// that a missing clear gives old data, as it may on a board. It uses [`Engine::Reference`].
    pub fn stale_caches(mut self, stale: bool) -> Self {
        self.stale_caches = stale;
        self
    }

    /// Makes a DMA store outside every buffer a warning and not a fault. What falls in the rest of a
    /// buffer's last page is stored, and the rest is dropped.
    pub fn allow_stray_stores(mut self, allow: bool) -> Self {
        self.stray_stores = allow;
        self
    }

    /// About how many instructions the QPUs may run, together, with no program starting or ending.
    pub fn step_limit(mut self, instructions: u64) -> Self {
        self.step_limit = instructions;
        self
    }

    /// Counts the clocks that a board would take; see [`timing`](crate::emu::timing). The clocks then
    /// decide the order of the QPUs, so there can be no [seed](Self::seed).
    pub fn timed(mut self, model: Model) -> Self {
        self.model = Some(model);
        self
    }

    /// Whether it has been given a [model](Self::timed).
    pub fn is_timed(&self) -> bool {
        self.model.is_some()
    }

    /// Has a timed emulator remember when each program and each transfer ran, for a trace.
    pub fn timeline(mut self, timeline: bool) -> Self {
        self.timeline = timeline;
        self
    }

    /// Makes the emulator, with all QPUs idle and no buffers.
    ///
    /// # Errors
    /// If a setting is out of range or beyond this host, or the host has no room for GPU memory.
    pub fn build(&self) -> Result<Emulator, Error> {
        self.build_on(|_, len| Ram::private(len))
    }

    /// `map` is given the physical address and the size of GPU memory.
    pub(crate) fn build_on(
        &self,
        map: impl FnOnce(u32, usize) -> std::io::Result<Ram>,
    ) -> Result<Emulator, Error> {
        if !(1..=Self::MAX_MEMORY).contains(&self.memory) {
            return Err(Error::Invalid(format!(
                "GPU memory of {} bytes is not between 1 byte and {} MiB",
                self.memory,
                Self::MAX_MEMORY >> 20
            )));
        }
        if let Some(model) = self.model {
            model.validate()?;
            if self.seed.is_some() {
                return Err(Error::Invalid("a timed emulator takes no seed".into()));
            }
        }
        let executor = Executor::new(Settings {
            engine: if self.stale_caches {
                Engine::Reference
            } else {
                self.engine
            },
            simd: self.simd,
            threads: self.threads,
        })?;
        let ram = map(BASE, self.memory.next_multiple_of(PAGE as usize)).map_err(Error::Host)?;
        Ok(Emulator::assemble(self, Memory::new(ram), executor))
    }
}
