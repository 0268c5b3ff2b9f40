//! What stops a run.

use std::fmt;

use super::Site;
use crate::emu::memory::{Memory, PHYSICAL};
use crate::isa::Reserved;

/// Why an instruction cannot run. The emulator adds where, to make a [`Fault`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Problem {
    Breakpoint,
    Expectation,
    StrayFetch,
    StrayStore { start: u32, address: u32 },
    Reserved(Reserved),
    ReservedSetup { word: u32 },
    Undefined(&'static str),
    Unmodelled(&'static str),
}

/// The sorts of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// Every running QPU waits for something that none will give.
    Deadlock,
    /// The QPUs ran too many instructions with no program ending, or for a mailbox call.
    StepLimit,
    /// A DMA store would write outside every buffer. It wrote nothing.
    StrayStore {
        /// The first such bus address.
        address: u32,
    },
    /// A QPU ran off its code, or branched outside every buffer.
    StrayFetch,
    /// A `bkpt` signal.
    Breakpoint,
    /// An `.expect` directive that does not hold.
    Expectation,
    /// A reserved encoding, or something else to which the hardware gives no known meaning.
    Undefined,
    /// A part of the hardware that the emulator does not have.
    Unmodelled,
}

/// A QPU program went wrong. The QPUs stay as they were until they are reset.
#[derive(Clone)]
pub struct Fault {
    kind: FaultKind,
    message: String,
    sites: Vec<Site>,
}

impl Fault {
    /// What sort it is.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The QPU at fault; for a deadlock or the step limit, every QPU that was running.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    pub(crate) fn deadlock(sites: Vec<Site>) -> Self {
        Self {
            kind: FaultKind::Deadlock,
            message: "deadlock: no QPU can go on".into(),
            sites,
        }
    }

    pub(crate) fn expectation(message: String, site: Site) -> Self {
        Self {
            kind: FaultKind::Expectation,
            message,
            sites: vec![site],
        }
    }

    pub(crate) fn timeout(message: String, sites: Vec<Site>) -> Self {
        Self {
            kind: FaultKind::StepLimit,
            message,
            sites,
        }
    }

    pub(crate) fn step_limit(limit: u64, sites: Vec<Site>) -> Self {
        Self {
            kind: FaultKind::StepLimit,
            message: format!(
                "step limit: no program ended in {limit} instructions; is a loop endless?"
            ),
            sites,
        }
    }

    pub(crate) fn new(problem: Problem, site: Site, memory: &Memory) -> Self {
        use FaultKind::Undefined;
        let (kind, message) = match problem {
            Problem::Breakpoint => (
                FaultKind::Breakpoint,
                "breakpoint: a `bkpt` signal, which a word of zeros also is".into(),
            ),
            Problem::Expectation => (FaultKind::Expectation, "`.expect` failed".into()),
            Problem::StrayFetch => (
                FaultKind::StrayFetch,
                format!(
                    "no code at {:#010x}: is a branch wrong, or is `thrend` or one of the two \
                     instructions after it missing?",
                    site.address
                ),
            ),
            Problem::StrayStore { start, address } => (
                FaultKind::StrayStore { address },
                stray_store(start, address, memory),
            ),
            Problem::Reserved(code) => (Undefined, format!("undefined instruction: {code}")),
            Problem::ReservedSetup { word } => (
                Undefined,
                format!("undefined: {word:#010x} is not a VPM or DMA setup word"),
            ),
            Problem::Undefined(what) => (Undefined, format!("undefined: {what}")),
            Problem::Unmodelled(what) => (
                FaultKind::Unmodelled,
                format!("the emulator does not model {what}"),
            ),
        };
        Self {
            kind,
            message,
            sites: vec![site],
        }
    }
}

fn stray_store(start: u32, address: u32, memory: &Memory) -> String {
    let mut message = format!("DMA store to {address:#010x}, outside any buffer");
    if start != address {
        message += &format!("; the transfer starts at {start:#010x}");
    }
    if let Some([first, end]) = memory.buffer_before(start) {
        let (size, first) = (end - first, first | start & !PHYSICAL);
        message += &format!("; the buffer before it has {size} bytes at {first:#010x}");
    }
    message
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        (self.sites.iter()).try_for_each(|site| write!(f, "\n  {site}"))
    }
}

/// The same as `Display`, so that a failing test reads well.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Fault {}
