//! Writes the pages that the browser tests open: `viewer-fixtures FOLDER`.

use std::error::Error;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;

use laneway_trace::format::*;
use laneway_trace::{AccessMode, CoreType, Lane, Mode, RunInfo, Trace, viewer};

const US: u64 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder")?);
    fs::create_dir_all(&folder)?;
    let traces = [
        (
            "sample",
            Trace::from_reader(&include_bytes!("../../tests/data/format-1.lane")[..])?,
        ),
        ("empty", TraceBuilder::new().finish()),
        ("hostile", hostile()),
        ("dense", dense()),
        ("chip", chip()),
        ("composed", composed()),
    ];
    for (name, trace) in traces {
        let page = File::create(folder.join(name).with_extension("html"))?;
        viewer::html(&trace.analyze(), BufWriter::new(page))?;
    }
    Ok(())
}

/// A made-up run, timed in nanoseconds.
struct Draft {
    builder: TraceBuilder,
    log: DependencyLog,
}

impl Draft {
    fn new(title: &str, level: u8, lanes: &[Lane], kernels: &[&str]) -> Self {
        let mut builder = TraceBuilder::new();
        let run = RunInfo::new(level, Mode::Graph, 1).with_title(title);
        builder.push(&Chunk::Run(&run.with_dependencies(true)));
        for &lane in lanes {
            builder.push(&Chunk::Lane(lane));
        }
        for (id, name) in (0..).zip(kernels) {
            builder.push(&Chunk::KernelName { id, name });
        }
        let log = DependencyLog::new();
        Self { builder, log }
    }

    fn record(&mut self, lane: u32, record: CoreRecord) {
        let records = &[record];
        self.builder.push(&Chunk::CoreRecords { lane, records });
    }

    fn finish(mut self) -> Trace {
        self.builder
            .push(&Chunk::Dependencies(&self.log.take(Vec::new())));
        self.builder.push(&Chunk::End);
        self.builder.finish()
    }
}

fn span(token: u64, kernel: u32, start: u64, end: u64) -> CoreRecord {
    CoreRecord {
        token,
        kernel,
        start,
        end,
        ..Default::default()
    }
}

/// Markup in every place that takes text, tokens that no double holds, and spans that overlap.
fn hostile() -> Trace {
    let text = |place: &str| {
        format!("{place}</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\u{202e}\n")
    };
    let lanes = [Lane::core(0, CoreType::Cpu)];
    let mut draft = Draft::new(
        &text("title"),
        1,
        &lanes,
        &[&text("kernel"), &"w".repeat(5000)],
    );
    draft.log.tensor(0, &text("tensor"), &[4]);
    for (token, kernel, start) in [(u64::MAX - 1, 0, 0), (u64::MAX - 2, 1, 10 * US)] {
        draft.log.task(token, [kernel as i32, -1, -1], None);
        draft.log.access(0, AccessMode::Update, [(0, 4)]);
        draft.record(0, span(token, kernel, start, start + 10 * US));
    }
    draft.log.task(7, [1, -1, -1], None);
    draft.record(0, span(7, 1, 12 * US, 15 * US));
    let token = u64::MAX - 1;
    draft.builder.push(&Chunk::TaskLabel {
        token,
        label: &text("label"),
    });
    draft.builder.push(&Chunk::Failed {
        token,
        message: &text("message"),
    });
    draft.builder.push(&Chunk::Note(&text("note")));
    draft.finish()
}

/// 100,000 tasks on one core, all after task 0. `common` has three quarters of the time, `other`
/// the rest, and task 60,000 is the only `needle`.
fn dense() -> Trace {
    let lanes = [Lane::core(0, CoreType::Cpu)];
    let mut draft = Draft::new("dense", 1, &lanes, &["common", "other", "needle"]);
    for token in 0..100_000 {
        let kernel = if token == 60_000 {
            2
        } else {
            u32::from(token % 4 == 3)
        };
        draft.log.task(token, [kernel as i32, -1, -1], None);
        if token > 0 {
            draft.log.after(0);
        }
        draft.record(0, span(token, kernel, token * US, (token + 1) * US));
    }
    draft.finish()
}

/// Three passes of `solve`, each 100 µs long. In each, `fetch` waits 60 µs for an outside event.
fn composed() -> Trace {
    let lanes = [Lane::core(0, CoreType::Cpu)];
    let kernels = ["solve", "solve (end)", "fetch", "solve (until)"];
    let mut draft = Draft::new("composed", 1, &lanes, &kernels);
    draft.log.task(0, [0, -1, -1], None);
    draft.record(0, span(0, 0, 0, 0));
    let mut last = 0;
    for pass in 0..3 {
        let (fetch, start) = ((255 << 32) + 2 * pass, pass * 100 * US);
        for (token, kernel) in [(fetch, 2), (fetch + 1, 3)] {
            draft.log.task(token, [kernel, -1, -1], None);
            draft.log.after(std::mem::replace(&mut last, token));
        }
        let resumed = CoreRecord {
            block: 1,
            flags: CoreRecord::RESUMED,
            ..span(fetch, 2, start + 70 * US, start + 90 * US)
        };
        draft.record(0, span(fetch, 2, start, start + 10 * US));
        draft.record(0, resumed);
        draft.record(0, span(fetch + 1, 3, start + 90 * US, start + 100 * US));
    }
    draft.log.task(1, [1, -1, -1], None);
    draft.log.after(last);
    draft.record(0, span(1, 1, 300 * US, 300 * US));
    draft.finish()
}

/// 24 clusters under one control thread, which run mixed tasks and then one in 48 blocks, six
/// times over; and beside them 12 QPUs and a DMA engine.
fn chip() -> Trace {
    const CONTROL: u32 = 85;
    let mut lanes = Vec::new();
    for id in 0..72 {
        let core_type = if id % 3 == 0 {
            CoreType::Matrix
        } else {
            CoreType::Vector
        };
        lanes.push(Lane::core(id, core_type).in_cluster(id / 3));
    }
    lanes.extend((72..84).map(|id| Lane::core(id, CoreType::Qpu)));
    lanes.extend([Lane::core(84, CoreType::Dma), Lane::scheduler(CONTROL)]);
    let mut draft = Draft::new(
        "chip",
        2,
        &lanes,
        &["qk", "softmax", "merge", "fft", "load"],
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut now = 0;
    for round in 0..6u64 {
        let mut tokens = round << 40..;
        let mut joined = now;
        for (cluster, token) in (0..24).zip(&mut tokens) {
            draft.log.task(token, [0, 1, 1], None);
            draft.log.access(
                0,
                AccessMode::Update,
                [(cluster as usize, cluster as usize + 1)],
            );
            let (dispatch, mut finish) = (now + u64::from(cluster) * US, 0);
            for slot in 0..3 {
                let end = dispatch + random.u64(60 * US..120 * US) / if slot == 0 { 1 } else { 2 };
                let record = span(token, (slot > 0).into(), dispatch + US, end);
                draft.record(cluster * 3 + u32::from(slot), CoreRecord { slot, ..record });
                finish = finish.max(end);
            }
            let records = &[SchedulerRecord {
                token,
                dispatch,
                finish,
            }];
            draft.builder.push(&Chunk::SchedulerRecords {
                lane: CONTROL,
                records,
            });
            joined = joined.max(finish);
        }
        for (lane, token) in (72..85).zip(&mut tokens) {
            let kernel = 3 + u32::from(lane == 84);
            draft.log.task(token, [kernel as i32, -1, -1], None);
            draft.record(
                lane,
                span(
                    token,
                    kernel,
                    now + 5 * US,
                    now + random.u64(40 * US..100 * US),
                ),
            );
        }
        let token = tokens.start;
        draft.log.task(token, [-1, 2, -1], None);
        draft.log.access(0, AccessMode::Update, [(0, 24)]);
        draft.log.blocks(48);
        for (block, lane) in (0..).zip((0..72).filter(|lane| lane % 3 > 0)) {
            let record = span(token, 2, joined + US, joined + random.u64(20 * US..30 * US));
            draft.record(
                lane,
                CoreRecord {
                    block,
                    slot: 1,
                    ..record
                },
            );
        }
        now = joined + 32 * US;
    }
    draft.finish()
}
