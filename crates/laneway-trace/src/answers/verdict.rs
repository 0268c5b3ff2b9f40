//! The one thing that most limits a run.

use std::collections::BTreeMap;
use std::fmt;

use crate::analysis::{Analysis, Caveat, LONG_GAP, LowerBound, Span};
use crate::text::{Count, Printable, counted};
use crate::{CoreType, Nanos};

/// A limit that accounts for this much of the wall time explains the run by itself.
const DECISIVE: f64 = 0.75;
/// Tasks are too small when each costs this much of its own length to submit and schedule.
const COSTLY: f64 = 1.0 / 3.0;
/// Waits are worth a mention once they take this much of the wall time.
const NOTABLE: f64 = 0.05;

/// What limits a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// A chain of dependent tasks. More cores would not help.
    CriticalPath,
    /// The amount of work. More cores or faster kernels would help.
    Cores,
    /// The orchestrator, which submits tasks more slowly than the cores could run them.
    Submission,
    /// The cost of handling each task, which is large beside its kernel.
    SmallTasks,
    /// Events outside the run, such as I/O, for which tasks wait on no core.
    OutsideEvents,
    /// Tasks that commute on the same elements, and so run one at a time.
    Exclusion,
}

impl Bound {
    /// `critical_path`, `cores`, `submission`, `small_tasks`, `outside_events` or `exclusion`.
    pub fn name(self) -> &'static str {
        match self {
            Self::CriticalPath => "critical_path",
            Self::Cores => "cores",
            Self::Submission => "submission",
            Self::SmallTasks => "small_tasks",
            Self::OutsideEvents => "outside_events",
            Self::Exclusion => "exclusion",
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CriticalPath => "bound by the critical path",
            Self::Cores => "bound by the cores",
            Self::Submission => "bound by submission",
            Self::SmallTasks => "bound by tasks that are too small",
            Self::OutsideEvents => "bound by outside events",
            Self::Exclusion => "bound by tasks that take turns",
        })
    }
}

/// What limits a run, with the numbers behind it. It prints as a few plain sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The limit.
    pub bound: Bound,
    /// How long the run took.
    pub wall: Nanos,
    /// The type of core that has the most work for each core.
    pub core_type: CoreType,
    /// How many cores of that type there are.
    pub cores: u32,
    /// The kernel time on those cores.
    pub work: Nanos,
    /// The length of the critical path, if dependencies were captured.
    pub critical_path: Option<Nanos>,
    /// In a stream, how long unlimited cores would take, given when each task was submitted.
    pub submission: Option<Nanos>,
    /// Whether `submission` is inferred from idle cores, for want of submission times.
    pub submission_is_estimate: bool,
    /// The mean time of a kernel.
    pub mean_kernel: Nanos,
    /// What submitting and scheduling a task typically costs.
    pub task_cost: Nanos,
    /// The orchestrator's own time.
    submitting: Nanos,
    /// The time for which it waited for room.
    held: Nanos,
    /// Zero without dependencies.
    lower_bound: LowerBound,
    /// The time in which tasks waited for outside events and no kernel ran.
    stalled: Nanos,
    /// The kernel that waited longest for outside events, or the region that was locked for
    /// longest, if that is the limit.
    culprit: String,
}

impl Analysis<'_> {
    /// Says what limits the run.
    ///
    /// # Errors
    ///
    /// If over 1% of the core records are lost, or if the cores were often idle but there are no
    /// dependencies to say why.
    pub fn verdict(&self) -> Result<Verdict, Caveat> {
        self.require_times()?;
        let mut types = BTreeMap::<_, (u32, Nanos)>::new();
        for lane in self.cores() {
            let (cores, work) = types.entry(lane.lane().core_type).or_default();
            *cores += 1;
            *work += lane.spans().iter().map(Span::duration).sum();
        }
        let all_work: Nanos = types.values().map(|&(_, work)| work).sum();
        let (&core_type, &(cores, work)) = (types.iter())
            .max_by_key(|&(_, &(cores, work))| work.per(cores as usize))
            .ok_or(Caveat::NoTimes)?;
        let kernels: usize = self.cores().map(|lane| lane.spans().len()).sum();
        let submitting = Some(self.submission().typical).filter(|&cost| cost < LONG_GAP);
        let mut verdict = Verdict {
            bound: Bound::Cores,
            wall: self.wall(),
            core_type,
            cores,
            work,
            critical_path: self.critical_length().ok(),
            submission: self.submission_bound(),
            submission_is_estimate: self.submission_is_hidden(),
            mean_kernel: all_work.per(kernels),
            task_cost: self.task_overhead() + submitting.unwrap_or_default(),
            submitting: self.submission().total,
            held: self.submission().held,
            lower_bound: match self.has_dependencies() {
                true => self.lower_bound(),
                false => LowerBound::default(),
            },
            stalled: self.stalled_outside(),
            culprit: String::new(),
        };
        // Where no core is ever free, a task that seems to wait for an event may be waiting for one.
        if verdict.work_per_core() >= verdict.wall.times(0.95) {
            let lower_bound = &mut verdict.lower_bound;
            (lower_bound.total, lower_bound.outside) =
                (lower_bound.total - lower_bound.outside, Nanos::ZERO);
        }
        verdict.bound = verdict.decide(kernels).ok_or(Caveat::NoDependencies)?;
        verdict.culprit = self.culprit(verdict.bound).unwrap_or_default();
        Ok(verdict)
    }

    fn culprit(&self, bound: Bound) -> Option<String> {
        match bound {
            Bound::OutsideEvents => {
                let mut waited = BTreeMap::<_, Nanos>::new();
                for wait in &self.shapes.outside_waits {
                    let kernel = self.task(wait.task).kernel_name();
                    *waited.entry(kernel).or_default() += wait.end - wait.start;
                }
                let (kernel, _) = waited.into_iter().max_by_key(|&(_, time)| time)?;
                Some(Printable(kernel).to_string())
            }
            Bound::Exclusion => {
                let contention = self.contention()?;
                Some(self.lock_name(contention, contention.most_contended()?))
            }
            _ => None,
        }
    }
}

impl Verdict {
    /// The least time in which these cores can do their work.
    pub fn work_per_core(&self) -> Nanos {
        self.work.per(self.cores as usize)
    }

    fn advice_for_late_tasks(&self) -> String {
        let held = self.held.share_of(self.wall);
        if self.held > self.submitting && held >= NOTABLE {
            format!(
                "The orchestrator waits for room for {:.0}% of the run: raise `heap_limit` or \
                 `ring_size`.",
                held * 100.0
            )
        } else {
            "Move work from the orchestrator into tasks, or wait for results less often.".into()
        }
    }

    /// What most of the lower bound is made of.
    fn chain_bound(&self) -> Bound {
        let LowerBound {
            kernels,
            outside,
            total,
        } = self.lower_bound;
        if total > (kernels + outside).times(1.25) {
            Bound::Exclusion
        } else if outside > kernels {
            Bound::OutsideEvents
        } else {
            Bound::CriticalPath
        }
    }

    fn decide(&self, kernels: usize) -> Option<Bound> {
        let path = self.lower_bound.total;
        let in_kernels = path.max(self.work_per_core());
        // On a near tie more cores would gain next to nothing, so the path is the better answer.
        let kernel_bound = if path >= in_kernels.times(0.95) {
            self.chain_bound()
        } else {
            Bound::Cores
        };
        if in_kernels >= self.wall.times(DECISIVE) {
            return Some(kernel_bound);
        }
        if self.stalled - self.submitting >= self.wall.times(0.5) {
            return Some(Bound::OutsideEvents);
        }
        let late = self
            .submission
            .is_some_and(|submission| submission > in_kernels.times(1.25));
        let handling = (self.task_cost + self.mean_kernel).times(kernels as f64);
        // Tiny tasks are beside the point if the orchestrator spends the run on something else.
        let is_busy_elsewhere = late && handling < self.wall.times(1.0 - DECISIVE);
        if self.task_cost >= self.mean_kernel.times(COSTLY) && !is_busy_elsewhere {
            Some(Bound::SmallTasks)
        } else if late {
            Some(Bound::Submission)
        } else {
            // Cores that idle with nothing left to submit are waiting for producers.
            let half_idle = self.work_per_core() < path.times(1.5);
            self.critical_path.map(|_| {
                if half_idle {
                    self.chain_bound()
                } else {
                    kernel_bound
                }
            })
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            bound,
            wall,
            work,
            mean_kernel,
            task_cost,
            ..
        } = *self;
        let of_wall = |time: Nanos| format!("{:.0}%", time.share_of(wall) * 100.0);
        let cores = counted(self.cores.into(), &format!("{} core", self.core_type));
        let busy = of_wall(self.work_per_core());
        let (lower_bound, culprit) = (self.lower_bound, &self.culprit);
        let path = lower_bound.kernels;
        let divided = match self.critical_path > Some(path) {
            true => " with its loops fully divided",
            false => "",
        };
        write!(f, "{bound}. ")?;
        match bound {
            Bound::CriticalPath => write!(
                f,
                "The longest chain of dependent tasks takes {path}{divided}, {} of the {wall} run, \
                 and no number of cores can beat that. Speed up or split the kernels on it, or \
                 remove edges.",
                of_wall(path)
            ),
            Bound::OutsideEvents => {
                let (time, what) = match lower_bound.outside >= self.stalled {
                    true => (
                        lower_bound.outside,
                        "The longest chain of tasks waits for them",
                    ),
                    false => (self.stalled, "Tasks wait for them, with no kernel running,"),
                };
                write!(
                    f,
                    "{what} for {time}, {} of the {wall} run, and more cores would not shorten \
                     that. The kernel that waits most is {culprit}. Begin its waits earlier, or \
                     several at once.",
                    of_wall(time)
                )
            }
            Bound::Exclusion => write!(
                f,
                "Tasks that commute on {culprit} run one at a time, so unlimited cores would still \
                 need {}, {} of the {wall} run. Use `reduce` instead, or commute on smaller regions.",
                lower_bound.total,
                of_wall(lower_bound.total)
            ),
            Bound::Cores => {
                write!(f, "Kernels keep {cores} busy for {busy} of the {wall} run")?;
                match self.critical_path {
                    Some(_) => {
                        // The orchestrator is a chain too.
                        let most = work
                            .share_of(lower_bound.total.max(self.submitting))
                            .round() as u64;
                        write!(
                            f,
                            ", while the critical path is only {path}{divided}. The work could \
                             occupy about {}{}: add cores, or speed up the largest kernels.",
                            counted(most.max(2), "core"),
                            if self.submitting > lower_bound.total {
                                " before submission holds them back"
                            } else {
                                ""
                            },
                        )
                    }
                    None => f.write_str(
                        ". Speed up the largest kernels; whether more cores would help depends \
                         on the dependencies, which were not captured.",
                    ),
                }
            }
            Bound::Submission => {
                let submission = self.submission.unwrap_or_default();
                write!(
                    f,
                    "Tasks arrive so slowly that unlimited cores would still need {}{submission}, \
                     {} of the {wall} run, and kernels keep {cores} busy for only {busy}. {}",
                    if self.submission_is_estimate {
                        "an estimated "
                    } else {
                        ""
                    },
                    of_wall(submission),
                    self.advice_for_late_tasks(),
                )
            }
            Bound::SmallTasks => write!(
                f,
                "A kernel runs for {mean_kernel} on average, and each task costs about \
                 {task_cost} more to handle, so kernels keep {cores} busy for only {busy} of the \
                 {wall} run. Merge tasks until each does about {} times as much.",
                Count(
                    task_cost
                        .times(20.0)
                        .share_of(mean_kernel.max(Nanos(1)))
                        .ceil() as u64
                ),
            ),
        }?;
        if bound != Bound::OutsideEvents && self.stalled > wall.times(NOTABLE) {
            let stalled = of_wall(self.stalled);
            write!(
                f,
                " For {stalled} of the run, tasks wait for outside events and no kernel runs."
            )?;
        }
        let explained = match bound {
            Bound::Submission | Bound::SmallTasks => wall,
            _ => lower_bound.total.max(self.work_per_core() + self.stalled),
        };
        if explained < wall.times(0.5) {
            f.write_str(
                " That explains under half of the run, so see also whether other programs were \
                 using the machine.",
            )?;
        }
        Ok(())
    }
}
