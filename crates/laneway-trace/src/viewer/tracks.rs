//! The rows of the timeline. Each is in order of time and free of overlaps, so that the page can
//! find what lies under a pixel by bisection.

use super::pack::{Column, Packed, Strings};
use crate::analysis::{LaneTimeline, Span};
use crate::{Analysis, Nanos, Report, Role};

/// The most rows that one lane's overlapping records of one kind are spread over.
const MOST_ROWS: usize = 16;
/// Dispatches that need more rows than this are easier to read as a count.
const MOST_DISPATCH_ROWS: usize = 2;

pub(super) struct Tracks {
    pub list: Vec<Track>,
    /// Whether some records overlapped so deeply that they are drawn shorter than they were.
    pub clipped: bool,
}

pub(super) struct Track {
    /// What it shows, as `TrackKind` in `summary.js` lists.
    pub kind: &'static str,
    /// A place in [`Analysis::lanes`], unless it is about the whole run.
    pub lane: Option<usize>,
    pub count: usize,
    pub packed: Packed,
}

/// A stretch of time on a row.
#[derive(Clone, Copy)]
struct Bar {
    start: Nanos,
    end: Nanos,
    /// The index of a kernel, or a phase.
    kind: u32,
    /// The index of a task, or a depth.
    value: u32,
    /// Block, slot and whether it failed.
    tag: u32,
}

impl From<&Span> for Bar {
    fn from(span: &Span) -> Self {
        Self {
            start: span.start,
            end: span.end,
            kind: span.kernel_index,
            value: span.task,
            tag: u32::from(span.block) << 9 | u32::from(span.slot) << 1 | u32::from(span.failed()),
        }
    }
}

pub(super) fn collect(analysis: &Analysis<'_>, report: &Report) -> Tracks {
    let mut tracks = Tracks {
        list: Vec::new(),
        clipped: false,
    };
    if let Ok(path) = &report.critical_path {
        let tasks = path
            .tasks
            .iter()
            .filter_map(|&token| analysis.find_task(token));
        let longest = tasks.filter_map(|task| {
            let spans = task.spans().map(|(_, span)| span);
            spans.max_by_key(|span| span.duration())
        });
        // Clocks of different devices may disagree by a little, which is not worth a second row.
        let (rows, _) = spread(longest.map(Bar::from), 1);
        tracks.add_bars("critical path", None, rows);

        let ready = analysis.ready_times();
        let spans = analysis.lanes().iter().flat_map(LaneTimeline::spans);
        let waits = spans.map(|span| (ready[span.task as usize], span.start));
        tracks.add_counter("ready", None, open_at_once(waits));
    }
    for (place, lane) in analysis.lanes().iter().enumerate() {
        tracks.add_lane(analysis, Some(place), lane);
    }
    tracks
}

impl Tracks {
    fn add_lane(&mut self, analysis: &Analysis<'_>, place: Option<usize>, lane: &LaneTimeline) {
        let role = lane.lane().role;
        if role == Role::Core || !lane.spans().is_empty() {
            self.add_spread("kernels", place, lane.spans().iter().map(Bar::from));
        }
        if !lane.phases().is_empty() {
            let phases = lane.phases().iter().map(|span| Bar {
                start: span.start,
                end: span.end,
                kind: span.phase as u32,
                value: span.depth,
                tag: 0,
            });
            self.add_spread("phases", place, phases);
            let kind = match role {
                Role::Orchestrator => "ring occupancy",
                _ => "queue depth",
            };
            let depths = lane.phases().iter().map(|span| (span.start, span.depth));
            self.add_counter(kind, place, depths);
        }
        if !lane.dispatches().is_empty() {
            let dispatches = lane.dispatches().iter().map(|dispatch| Bar {
                start: dispatch.start,
                end: dispatch.end,
                kind: analysis.times[dispatch.task as usize].kernel,
                value: dispatch.task,
                tag: 0,
            });
            match spread(dispatches.clone(), MOST_DISPATCH_ROWS) {
                (rows, false) => self.add_bars("dispatches", place, rows),
                (_, true) => {
                    let flights = dispatches.map(|bar| (bar.start, bar.end));
                    self.add_counter("in flight", place, open_at_once(flights));
                }
            }
        }
    }

    fn add_spread(
        &mut self,
        kind: &'static str,
        lane: Option<usize>,
        bars: impl Iterator<Item = Bar>,
    ) {
        let (rows, clipped) = spread(bars, MOST_ROWS);
        self.clipped |= clipped;
        self.add_bars(kind, lane, rows);
    }

    fn add_bars(&mut self, kind: &'static str, lane: Option<usize>, rows: Vec<Row>) {
        self.list.extend(rows.into_iter().map(|row| Track {
            kind,
            lane,
            count: row.count,
            packed: Packed::new(row.columns, Strings::default()),
        }));
    }

    /// `levels` gives the counter's value from each moment on.
    fn add_counter(
        &mut self,
        kind: &'static str,
        lane: Option<usize>,
        levels: impl Iterator<Item = (Nanos, u32)>,
    ) {
        let [mut gaps, mut values] = <[Column; 2]>::default();
        let (mut count, mut since, mut level) = (0, Nanos::ZERO, 0);
        for (time, next) in levels {
            if next != level {
                gaps.number((time - since).0);
                values.step(next);
                (count, since, level) = (count + 1, time, next);
            }
        }
        self.list.push(Track {
            kind,
            lane,
            count,
            packed: Packed::new([gaps, values], Strings::default()),
        });
    }
}

#[derive(Default)]
struct Row {
    end: Nanos,
    count: usize,
    columns: [Column; 5],
}

impl Row {
    /// Cuts off whatever part of `bar` lies before the row's end.
    fn push(&mut self, bar: Bar) {
        let start = bar.start.max(self.end);
        let [gaps, lengths, kinds, values, tags] = &mut self.columns;
        gaps.number((start - self.end).0);
        lengths.number((bar.end - start).0);
        kinds.number(bar.kind.into());
        values.step(bar.value);
        tags.number(bar.tag.into());
        self.end = bar.end.max(start);
        self.count += 1;
    }
}

/// Puts each bar on the first row that has room, and says whether `most` rows were too few.
fn spread(bars: impl Iterator<Item = Bar>, most: usize) -> (Vec<Row>, bool) {
    let (mut rows, mut clipped) = (vec![Row::default()], false);
    for bar in bars {
        let free = rows.iter().position(|row| row.end <= bar.start);
        if free.is_none() && rows.len() < most {
            rows.push(Row::default());
        } else {
            clipped |= free.is_none();
        }
        let place = free.unwrap_or(rows.len() - 1);
        rows[place].push(bar);
    }
    (rows, clipped)
}

/// How many of the intervals are open, from each moment at which one opens or closes.
fn open_at_once(
    intervals: impl Iterator<Item = (Nanos, Nanos)>,
) -> impl Iterator<Item = (Nanos, u32)> {
    let mut events: Vec<_> = (intervals.filter(|(start, end)| start < end))
        .flat_map(|(start, end)| [(start, 1), (end, -1)])
        .collect();
    events.sort_unstable();
    events
        .into_iter()
        .scan(0, |open, (time, change): (_, i32)| {
            *open += change;
            Some((time, *open as u32))
        })
}
