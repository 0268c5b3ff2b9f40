//! Why one task started when it did.

use std::fmt;

use crate::analysis::{
    Analysis, Caveat, Edge, EdgeKind, Holder, LONG_GAP, Outcome, Region, Shape, Task,
};
use crate::text::{Printable, Table, counted, paragraph};
use crate::{AccessMode, Nanos};

/// The most rows that a list in the text has.
const SHOWN: usize = 12;

/// What held a task up for longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// It had not been submitted. In a stream without submission times this is inferred from a
    /// core that stood idle.
    NotSubmitted,
    /// A producer had not ended.
    Producer,
    /// It was ready, but the cores that could run it were occupied.
    NoFreeCore,
    /// It was ready and a core was free: only the scheduler stood between them.
    Scheduling,
    /// It was ready, but other commuting tasks held its region.
    KeptOut,
}

impl Cause {
    /// `not_submitted`, `producer`, `no_free_core`, `scheduling` or `kept_out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NotSubmitted => "not_submitted",
            Self::Producer => "producer",
            Self::NoFreeCore => "no_free_core",
            Self::Scheduling => "scheduling",
            Self::KeptOut => "kept_out",
        }
    }
}

/// What happened to one task, from submission to start. It prints as several lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// The task, which knows when it was submitted and started.
    pub task: Task<'a>,
    /// What held it up for longest, or why that cannot be told. `Ok(None)` if it never ran.
    pub cause: Result<Option<Cause>, Caveat>,
    /// The edge from the producer that ended last; for a task that never ran, from one that failed
    /// or was cancelled.
    pub last_producer: Option<Edge>,
    /// When it had been submitted and its producers had ended.
    pub ready: Nanos,
    /// The share of the time from `ready` to its start for which cores of its type were occupied.
    pub cores_busy: f64,
    /// For how much of that time other commuting tasks held its regions, and the last of them.
    pub(crate) kept_out: Nanos,
    pub(crate) holder: Option<Holder>,
    pub(crate) analysis: &'a Analysis<'a>,
}

impl Analysis<'_> {
    /// Says why a task started when it did. After the first call, each takes time logarithmic in
    /// the size of the trace.
    pub fn explain<'a>(&'a self, task: Task<'a>) -> Explanation<'a> {
        let last_producer = self.last_producer(task);
        let ready = self.ready_times()[task.index() as usize];
        let cores_busy = self.occupancy(task, ready);
        let (kept_out, holder) = self
            .contention()
            .map_or_else(Default::default, |contention| {
                (
                    contention.kept_out(task, ready),
                    contention.last_holder(task, ready),
                )
            });
        let cause = task.start().map(|start| {
            let submitted = task.submitted().unwrap_or_default();
            let produced = last_producer.and_then(|edge| self.task(edge.from).end());
            let (blocker, held) = match produced {
                Some(produced) if produced > submitted => (Cause::Producer, produced - submitted),
                _ => (
                    Cause::NotSubmitted,
                    submitted - produced.unwrap_or_default(),
                ),
            };
            match start - ready {
                // Waiting for a lock is worth knowing of, however late in the run it comes.
                queued if kept_out > queued.per(2) && kept_out > LONG_GAP.min(held) => {
                    Cause::KeptOut
                }
                queued if queued < held => blocker,
                _ if cores_busy >= 0.5 => Cause::NoFreeCore,
                queued if queued > LONG_GAP && self.submission_is_hidden() => Cause::NotSubmitted,
                _ => Cause::Scheduling,
            }
        });
        let cause = self.require_dependencies().map(|()| cause);
        Explanation {
            task,
            cause,
            last_producer,
            ready,
            cores_busy,
            kept_out,
            holder,
            analysis: self,
        }
    }

    /// The elements on which an edge's two tasks conflict. Where they conflict in several boxes,
    /// the first.
    pub fn edge_region(&self, edge: &Edge) -> Option<Region> {
        let tensor = edge.tensor()?;
        let on_tensor = |task| {
            self.task(task)
                .accesses()
                .filter(|access| access.tensor == tensor)
        };
        let was_read = edge.kind == EdgeKind::WriteAfterRead;
        on_tensor(edge.from)
            .filter(|earlier| (earlier.mode == AccessMode::Read) == was_read)
            .find_map(|earlier| {
                on_tensor(edge.to)
                    .filter(|later| !was_read || later.mode != AccessMode::Read)
                    .find_map(|later| earlier.region.intersection(&later.region))
            })
    }
}

impl Explanation<'_> {
    /// The cause in one sentence, and a second if the task or its producer waited for outside events.
    pub fn summary(&self) -> String {
        let mut summary = self.cause_of_start();
        let producer = self.last_producer.map(|edge| self.analysis.task(edge.from));
        let producer = producer.filter(|_| self.cause == Ok(Some(Cause::Producer)));
        for (who, task) in [
            ("That task", producer),
            ("Once started, it", Some(self.task)),
        ] {
            if let Some(Shape::Future { outside, .. }) = task.and_then(Task::shape) {
                summary += &format!(" {who} waited {outside} for outside events, on no core.");
            }
        }
        summary
    }

    /// The task that last kept it out, and the region that that one held.
    pub(crate) fn last_holder(&self) -> Option<(Task<'_>, String)> {
        let (holder, contention) = (self.holder?, self.analysis.contention()?);
        let region = self.analysis.lock_name(contention, holder.lock);
        Some((self.analysis.task(holder.task), region))
    }

    fn cause_of_start(&self) -> String {
        let Self {
            task,
            ready,
            analysis,
            ..
        } = *self;
        let queued = task.start().unwrap_or_default() - ready;
        let producer = self
            .last_producer
            .map(|edge| (edge, analysis.task(edge.from)));
        match (&self.cause, producer) {
            (Ok(None), Some((edge, producer))) if task.outcome() == Outcome::Cancelled => {
                let through = self.through(&edge);
                match producer.outcome() {
                    Outcome::Failed(_) => format!("It never ran: {producer} failed ({through})."),
                    Outcome::Cancelled => {
                        format!("It never ran: {producer} was cancelled ({through}).")
                    }
                    _ => "It never ran: it was cancelled.".into(),
                }
            }
            _ if task.outcome() == Outcome::Cancelled => "It never ran: it was cancelled.".into(),
            (Ok(None), _) => "The trace has no record of it running.".into(),
            (Err(caveat), _) => format!("Why it started then is unknown: {caveat}."),
            (Ok(Some(Cause::Producer)), Some((edge, producer))) => format!(
                "It was waiting for its producer, {producer}, until {} ({}).",
                producer.end().unwrap_or_default(),
                self.through(&edge)
            ),
            (Ok(Some(Cause::NotSubmitted)), _) => match task.submitted() {
                Some(submitted) => format!("It was not yet submitted, until {submitted}."),
                None => format!(
                    "It was probably not yet submitted: cores stood idle for much of the {queued} \
                     before it started, and the trace has no submission times."
                ),
            },
            (Ok(Some(Cause::KeptOut)), _) => {
                let (holder, region) = self.last_holder().expect("someone kept it out");
                format!(
                    "It was ready, but kept out for {} by tasks that commute with it. The last was \
                     {holder}, which held {region}.",
                    self.kept_out
                )
            }
            (Ok(Some(Cause::NoFreeCore)), _) => format!(
                "It was ready with no free core for {queued}: the {} cores were {:.0}% occupied.",
                task.spans()
                    .next()
                    .map_or("", |(lane, _)| lane.lane().core_type.name()),
                self.cores_busy * 100.0
            ),
            _ if queued > LONG_GAP => {
                format!("It was ready, and a core was free, but it took {queued} to start there.")
            }
            _ => format!("It was not late: it started {queued} after it was ready."),
        }
    }

    fn through(&self, edge: &Edge) -> String {
        let Some(tensor) = edge.tensor() else {
            return edge.kind.to_string();
        };
        let region = self.analysis.edge_region(edge).unwrap_or_default();
        format!(
            "{} on {}{region}",
            edge.kind,
            Printable(&self.analysis.tensor_name(tensor))
        )
    }

    /// What is known to have happened to the task, in order.
    fn events(&self) -> Vec<(Nanos, String)> {
        let Self { task, analysis, .. } = *self;
        let producer = self.last_producer.map(|edge| analysis.task(edge.from));
        let first = task.spans().min_by_key(|(_, span)| span.start);
        let ran = task.end().unwrap_or_default() - task.start().unwrap_or_default();
        let events = [
            task.submitted().map(|time| (time, "submitted".into())),
            producer.and_then(|from| Some((from.end()?, format!("last producer ended: {from}")))),
            self.holder.map(|holder| {
                let from = analysis.task(holder.task);
                (holder.until, format!("its region was freed by {from}"))
            }),
            task.dispatched().map(|time| (time, "dispatched".into())),
            first.map(|(lane, span)| (span.start, format!("started on {}", lane.name()))),
            task.end().map(|time| (time, format!("ended, after {ran}"))),
            task.finished()
                .map(|time| (time, "retired by the scheduler".into())),
        ];
        let mut events: Vec<_> = events.into_iter().flatten().collect();
        events.sort_by_key(|&(time, _)| time);
        events
    }

    /// Says where each block, slot or poll ran, if there are several.
    fn list_spans(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spans = self.task.spans();
        let count = spans.len();
        if count < 2 {
            return Ok(());
        }
        let part = match self.task.shape() {
            Some(Shape::Future { .. }) => "Poll",
            Some(Shape::Loop { work, .. }) => {
                let blocks = counted(count as u64, "block");
                write!(f, "\nThe loop took {work} of the cores' time, in {blocks}:")?;
                "Block"
            }
            None => "Block",
        };
        let mut table = Table::new(&["Kernel", part, "Core", "Start", "Length"]);
        for (lane, span) in spans.take(SHOWN) {
            let kernel = Printable(self.analysis.kernel_name(span.kernel_index));
            let start = format!("{:.3} µs", span.start.as_micros_f64());
            table.row(&[&kernel, &span.block, &lane.name(), &start, &span.duration()]);
        }
        write!(f, "\n{table}")?;
        if count > SHOWN {
            writeln!(f, "and {} more", count - SHOWN)?;
        }
        Ok(())
    }

    fn list_edges(
        &self,
        f: &mut fmt::Formatter<'_>,
        noun: &str,
        edges: impl ExactSizeIterator<Item = Edge>,
        other_end: impl Fn(&Edge) -> u32,
    ) -> fmt::Result {
        let count = edges.len();
        if count > 0 {
            writeln!(f, "\n{} {noun}:", counted(count as u64, "edge"))?;
        }
        for edge in edges.take(SHOWN) {
            writeln!(
                f,
                "  {}: {}",
                self.analysis.task(other_end(&edge)),
                self.through(&edge)
            )?;
        }
        if count > SHOWN {
            writeln!(f, "  and {} more", count - SHOWN)?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task, analysis, .. } = *self;
        writeln!(f, "{task}")?;
        paragraph(f, &self.summary())?;
        if let Outcome::Failed(message) = task.outcome() {
            writeln!(
                f,
                "It failed{}{}",
                if message.is_empty() { "." } else { ": " },
                Printable(message)
            )?;
        }
        for (index, (time, event)) in self.events().into_iter().enumerate() {
            writeln!(
                f,
                "{}{:>14.3} µs  {event}",
                if index == 0 { "\n" } else { "" },
                time.as_micros_f64()
            )?;
        }
        self.list_spans(f)?;
        for (index, access) in task.accesses().enumerate() {
            let name = analysis.tensor_name(access.tensor);
            let heading = if index == 0 { "\nRegions:\n" } else { "" };
            writeln!(
                f,
                "{heading}  {:<7} {}{}",
                access.mode,
                Printable(&name),
                access.region
            )?;
        }
        self.list_edges(f, "from producers", task.producers(), |edge| edge.from)?;
        self.list_edges(f, "to consumers", task.consumers(), |edge| edge.to)?;
        super::report::write_caveats(f, &analysis.caveats())
    }
}
