//! What a change would gain, found by replaying the run.

mod exclusion;
mod loops;
mod machine;
mod queue;
mod replay;

use std::fmt;
use std::str::FromStr;

use super::report::write_caveats;
use crate::Nanos;
use crate::analysis::{Analysis, Caveat};
use crate::text::{Printable, paragraph};
use machine::Machine;

/// Far more than any machine has, and few enough to replay.
const MOST_CORES: u32 = 1 << 16;

/// Changes to a run: other numbers of cores, and faster or slower kernels.
///
/// ```
/// use laneway_trace::answers::WhatIf;
///
/// let changes = WhatIf::new().workers(8).speed_up("gemm", 2.0);
/// assert_eq!("workers=8,gemm=2".parse(), Ok(changes));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct WhatIf {
    workers: Option<u32>,
    clusters: Option<u32>,
    qpus: Option<u32>,
    speedups: Vec<(String, f64)>,
}

impl WhatIf {
    /// No change.
    pub fn new() -> Self {
        Self::default()
    }

    /// This many CPU workers, the calling thread included.
    pub fn workers(self, workers: u32) -> Self {
        Self {
            workers: Some(workers),
            ..self
        }
    }

    /// This many clusters, each like the trace's first.
    pub fn clusters(self, clusters: u32) -> Self {
        Self {
            clusters: Some(clusters),
            ..self
        }
    }

    /// This many QPUs.
    pub fn qpus(self, qpus: u32) -> Self {
        Self {
            qpus: Some(qpus),
            ..self
        }
    }

    /// A kernel is `factor` times as fast: 2 halves its time, and 0.5 doubles it.
    pub fn speed_up(mut self, kernel: impl Into<String>, factor: f64) -> Self {
        self.speedups.push((kernel.into(), factor));
        self
    }

    fn counts(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let counts = [
            ("workers", self.workers),
            ("clusters", self.clusters),
            ("qpus", self.qpus),
        ];
        counts
            .into_iter()
            .filter_map(|(name, count)| Some((name, count?)))
    }

    fn check(&self) -> Result<(), WhatIfError> {
        if let Some((name, count)) = self
            .counts()
            .find(|(_, count)| !(1..=MOST_CORES).contains(count))
        {
            return Err(bad_count(name, count));
        }
        match self
            .speedups
            .iter()
            .find(|(_, factor)| factor.is_nan() || *factor <= 0.0)
        {
            Some((kernel, factor)) => Err(bad_factor(kernel, factor)),
            None => Ok(()),
        }
    }
}

fn bad_count(name: &str, value: impl fmt::Display) -> WhatIfError {
    WhatIfError::Invalid(format!(
        "{name} must be a whole number from 1 to {MOST_CORES}, not `{value}`"
    ))
}

fn bad_factor(kernel: &str, value: impl fmt::Display) -> WhatIfError {
    WhatIfError::Invalid(format!(
        "the factor for `{}` must be a number above 0 (2 is twice as fast), not `{value}`",
        Printable(kernel)
    ))
}

/// Parses `NAME=VALUE,...`, where a name is `workers`, `clusters`, `qpus` or a kernel's.
impl FromStr for WhatIf {
    type Err = WhatIfError;

    fn from_str(text: &str) -> Result<Self, WhatIfError> {
        let mut changes = Self::new();
        let mut rest = text.trim();
        loop {
            // A kernel's name may hold commas, so a change ends at the first comma after a `=`.
            let Some(equals) = rest.find('=') else {
                let cause = format!(
                    "expected workers=N or KERNEL=FACTOR, not `{}`",
                    Printable(rest)
                );
                return Err(WhatIfError::Invalid(cause));
            };
            let end = rest[equals..]
                .find(',')
                .map_or(rest.len(), |comma| equals + comma);
            let (name, value) = rest[..end].rsplit_once('=').unwrap_or_default();
            let (name, value) = (name.trim(), value.trim());
            let count = || value.parse().map_err(|_| bad_count(name, value));
            changes = match name {
                "workers" => changes.workers(count()?),
                "clusters" => changes.clusters(count()?),
                "qpus" => changes.qpus(count()?),
                _ => {
                    let factor = value.trim_end_matches(['x', 'X']).parse();
                    changes.speed_up(name, factor.map_err(|_| bad_factor(name, value))?)
                }
            };
            rest = rest[end..].trim_start_matches([',', ' ']);
            if rest.is_empty() {
                return changes.check().map(|()| changes);
            }
        }
    }
}

impl fmt::Display for WhatIf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.counts().map(|(name, count)| format!("{name}={count}"));
        let speedups = self
            .speedups
            .iter()
            .map(|(name, by)| format!("{}={by}", Printable(name)));
        f.write_str(&counts.chain(speedups).collect::<Vec<_>>().join(","))
    }
}

/// Why there is no [`Prediction`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WhatIfError {
    /// The changes make no sense, or not for this trace.
    Invalid(String),
    /// The trace lacks what a replay needs.
    Declined(Caveat),
}

impl fmt::Display for WhatIfError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(cause) => f.write_str(cause),
            Self::Declined(caveat) => write!(f, "the run cannot be replayed: {caveat}"),
        }
    }
}

impl std::error::Error for WhatIfError {}

/// The predicted effect of some changes. It prints as a few sentences.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The changes.
    pub changes: WhatIf,
    /// How long the run would take with them.
    pub wall: Nanos,
    /// How long it did take.
    pub measured: Nanos,
    /// What the replay gives with nothing changed. The nearer to `measured`, the better it models
    /// this run.
    pub unchanged: Nanos,
    /// What limits the prediction.
    pub caveats: Vec<Caveat>,
    /// The time for which the orchestrator waited for room, which it never does in a replay.
    held: Nanos,
}

impl Prediction {
    /// What the changes gain: `unchanged` over `wall`, so that the replay's own error cancels.
    pub fn speedup(&self) -> f64 {
        self.unchanged.share_of(self.wall)
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            changes,
            wall,
            measured,
            unchanged,
            caveats,
            held,
        } = self;
        // Waits for room cost nothing while the cores have work, and then the replay fits.
        let room = match *held > (*measured - *unchanged).per(2) && *unchanged < measured.times(0.8)
        {
            true => format!(" Both replays assume room enough; the run waited {held} for it."),
            false => String::new(),
        };
        paragraph(
            f,
            &format!(
                "What if {changes}: the run would take about {wall} and be {:.2} times as fast. \
                 It took {measured}; replayed with nothing changed, it takes {unchanged}.{room}",
                self.speedup()
            ),
        )?;
        write_caveats(f, caveats)
    }
}

impl Analysis<'_> {
    /// Replays the run's graph with `changes`.
    ///
    /// The replay keeps each kernel's measured time, so it does not foresee cores slowing each
    /// other down through shared caches or memory.
    ///
    /// # Errors
    ///
    /// If the changes do not fit this trace, or it lacks dependencies or over 1% of its core
    /// records.
    pub fn what_if(&self, changes: &WhatIf) -> Result<Prediction, WhatIfError> {
        changes.check()?;
        self.require_times()
            .and(self.require_dependencies())
            .map_err(WhatIfError::Declined)?;
        let replay = |changes| {
            replay::run(
                self,
                Machine::new(self, changes)?,
                &self.time_factors(changes)?,
            )
        };
        Ok(Prediction {
            changes: changes.clone(),
            wall: replay(changes)?,
            measured: self.wall(),
            unchanged: replay(&WhatIf::new())?,
            caveats: self.caveats(),
            held: self.submission().held,
        })
    }

    /// For each kernel, what its times are multiplied by.
    fn time_factors(&self, changes: &WhatIf) -> Result<Vec<f64>, WhatIfError> {
        const NAMES_SHOWN: usize = 20;
        let mut factors = vec![1.0; self.kernel_names().len()];
        for (name, speedup) in &changes.speedups {
            let Some(kernel) = self.kernel_names().position(|known| known == name) else {
                let stats = self.kernel_stats();
                let known = stats
                    .iter()
                    .take(NAMES_SHOWN)
                    .map(|kernel| Printable(&kernel.name).to_string());
                return Err(WhatIfError::Invalid(format!(
                    "the trace has no kernel `{}`; it has {}",
                    Printable(name),
                    known.collect::<Vec<_>>().join(", ")
                )));
            };
            factors[kernel] = speedup.recip();
        }
        Ok(factors)
    }
}
