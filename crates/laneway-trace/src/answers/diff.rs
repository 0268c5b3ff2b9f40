//! What changed between two runs.

use std::collections::BTreeMap;
use std::fmt;

use super::report::write_caveats;
use super::{Bound, KernelStats};
use crate::Nanos;
use crate::analysis::{Analysis, Caveat};
use crate::text::{Count, Printable, Table, paragraph};

/// Two runs side by side. It prints as a summary and two tables.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diff {
    /// The first run.
    pub before: RunSummary,
    /// The second.
    pub after: RunSummary,
    /// Every kernel of either run, largest change in total time first.
    pub kernels: Vec<KernelChange>,
}

/// The totals of one side of a [`Diff`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunSummary {
    /// The length of the run.
    pub wall: Nanos,
    /// The tasks that ran.
    pub tasks: u64,
    /// The cores that it had.
    pub cores: u32,
    /// Their time in kernels.
    pub busy: Nanos,
    /// Their time scheduling and submitting.
    pub overhead: Nanos,
    /// The rest of their time.
    pub idle: Nanos,
    /// The length of the critical path, if it is known.
    pub critical_path: Option<Nanos>,
    /// The verdict, if there is one.
    pub bound: Option<Bound>,
    /// What limits these figures.
    pub caveats: Vec<Caveat>,
    /// The time in which tasks waited for outside events and no kernel ran.
    pub(crate) stalled: Nanos,
}

/// One kernel in two runs, matched by name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelChange {
    /// The kernel.
    pub name: String,
    /// Its times in the first run, if it ran there.
    pub before: Option<KernelStats>,
    /// Its times in the second.
    pub after: Option<KernelStats>,
}

impl KernelChange {
    /// The change in its total time, in nanoseconds.
    pub fn change_ns(&self) -> f64 {
        let [before, after] = self.totals();
        difference(before, after)
    }

    fn totals(&self) -> [Nanos; 2] {
        [&self.before, &self.after]
            .map(|side| side.as_ref().map_or(Nanos::ZERO, |stats| stats.total))
    }
}

impl Analysis<'_> {
    /// Compares this run with a later one.
    pub fn diff(&self, after: &Analysis<'_>) -> Diff {
        let mut sides = BTreeMap::<_, [Option<KernelStats>; 2]>::new();
        for (side, run) in [self.kernel_stats(), after.kernel_stats()]
            .into_iter()
            .enumerate()
        {
            for stats in run {
                let name = stats.name.clone();
                sides.entry(name).or_default()[side] = Some(stats);
            }
        }
        let mut kernels: Vec<_> = (sides.into_iter())
            .map(|(name, [before, after])| KernelChange {
                name,
                before,
                after,
            })
            .collect();
        kernels.sort_by(|a, b| b.change_ns().abs().total_cmp(&a.change_ns().abs()));
        Diff {
            before: self.summary(),
            after: after.summary(),
            kernels,
        }
    }

    fn summary(&self) -> RunSummary {
        let cores = self.core_usage();
        RunSummary {
            wall: self.wall(),
            tasks: self.tasks_run(),
            cores: cores.len() as u32,
            busy: cores.iter().map(|core| core.busy).sum(),
            overhead: cores
                .iter()
                .map(|core| core.scheduling + core.submitting)
                .sum(),
            idle: cores.iter().map(|core| core.idle).sum(),
            critical_path: self.critical_length().ok(),
            bound: self.verdict().ok().map(|verdict| verdict.bound),
            caveats: self.caveats(),
            stalled: self.stalled_outside(),
        }
    }
}

impl Diff {
    /// A kernel's part of all the change in kernel time, counting gains and losses alike.
    pub fn share_of_change(&self, kernel: &KernelChange) -> f64 {
        let all: f64 = self
            .kernels
            .iter()
            .map(|kernel| kernel.change_ns().abs())
            .sum();
        if all == 0.0 {
            0.0
        } else {
            kernel.change_ns().abs() / all
        }
    }

    /// The change and its main cause, in a sentence or two.
    pub fn summary(&self) -> String {
        let Self { before, after, .. } = self;
        if [before, after]
            .iter()
            .any(|run| run.caveats.contains(&Caveat::NoTimes))
        {
            return format!("The runs cannot be compared: in one, {}.", Caveat::NoTimes);
        }
        let mut text = format!(
            "The run went from {} to {} ({}).",
            before.wall,
            after.wall,
            relative(before.wall, after.wall)
        );
        if before.cores != after.cores {
            text += &format!(
                " The number of cores went from {} to {}.",
                before.cores, after.cores
            );
        }
        let elsewhere = difference(before.overhead + before.idle, after.overhead + after.idle);
        if elsewhere.abs() > difference(before.busy, after.busy).abs() {
            text += &format!(
                " What changed most is the cores' time outside kernels: {}.",
                signed(elsewhere)
            );
            let stalled = difference(before.stalled, after.stalled);
            if stalled.abs() > difference(before.wall, after.wall).abs() / 2.0 {
                let stalled = signed(stalled);
                text += &format!(" Waits for outside events changed by {stalled}.");
            }
        }
        if let Some(kernel) = self
            .kernels
            .first()
            .filter(|kernel| kernel.change_ns() != 0.0)
        {
            text += &format!(
                " Among the kernels, {} changed most: {}, which is {:.0}% of their change.",
                Printable(&kernel.name),
                signed(kernel.change_ns()),
                self.share_of_change(kernel) * 100.0
            );
        }
        text
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            before,
            after,
            kernels,
        } = self;
        paragraph(f, &self.summary())?;

        let mut table = Table::new(&["", "Before", "After", "Change", ""]);
        let path = before.critical_path.zip(after.critical_path);
        let stalled = Some((before.stalled, after.stalled)).filter(|&(a, b)| a + b > Nanos::ZERO);
        for (name, times) in [
            ("Wall time", Some((before.wall, after.wall))),
            ("Critical path", path),
            ("In kernels", Some((before.busy, after.busy))),
            (
                "Scheduling and submitting",
                Some((before.overhead, after.overhead)),
            ),
            ("Idle", Some((before.idle, after.idle))),
            ("Only waiting outside", stalled),
        ] {
            if let Some((a, b)) = times {
                table.row(&[&name, &a, &b, &signed(difference(a, b)), &relative(a, b)]);
            }
        }
        table.row(&[&"Tasks", &Count(before.tasks), &Count(after.tasks)]);
        write!(f, "\n{table}")?;

        let mut table = Table::new(&["Kernel", "Before", "After", "Change", "", "Count", "Median"]);
        for kernel in kernels {
            let [a, b] = kernel.totals();
            let both = |show: fn(&KernelStats) -> String| {
                let sides = [&kernel.before, &kernel.after];
                sides
                    .map(|side| side.as_ref().map_or("-".into(), show))
                    .join(" -> ")
            };
            table.row(&[
                &Printable(&kernel.name),
                &a,
                &b,
                &signed(kernel.change_ns()),
                &relative(a, b),
                &both(|stats| Count(stats.count).to_string()),
                &both(|stats| stats.median.to_string()),
            ]);
        }
        write!(f, "\n{table}")?;

        if let (Some(a), Some(b)) = (before.bound, after.bound)
            && a != b
        {
            writeln!(f, "\nThe first run was {a}; the second is {b}.")?;
        }
        let sides = [("first", before), ("second", after)].into_iter();
        let caveats = sides.flat_map(|(side, run)| {
            run.caveats
                .iter()
                .map(move |caveat| format!("in the {side} run, {caveat}"))
        });
        write_caveats(f, &caveats.collect::<Vec<_>>())
    }
}

fn difference(before: Nanos, after: Nanos) -> f64 {
    after.0 as f64 - before.0 as f64
}

fn signed(ns: f64) -> String {
    format!(
        "{}{}",
        if ns < 0.0 { '-' } else { '+' },
        Nanos(ns.abs() as u64)
    )
}

fn relative(before: Nanos, after: Nanos) -> String {
    match (before, after) {
        (Nanos::ZERO, Nanos::ZERO) => "+0.0%".into(),
        (Nanos::ZERO, _) => "new".into(),
        _ => format!("{:+.1}%", (after.share_of(before) - 1.0) * 100.0),
    }
}
