//! A small run that uses every kind of chunk and log entry. `tests/data/format-1.lane` holds it.
//!
//! ```text
//! µs        0   10        30        50   60   70   80
//! cpu 0          [0 fill  ]                    [3 x]
//! cpu 1                                        [4 4]
//! matrix 0                 [1 gemm  ]
//! vector 0                 [1   ]    [2.0 ]
//! vector 1                 [1 ]      [2.1      ]
//! ```
//!
//! Task 1 is mixed, 2 has two blocks, 3 is a loop that fails, 4 is in ring 1 and waits for an
//! outside event, and 5 is cancelled.

use laneway_trace::format::*;
use laneway_trace::{AccessMode, CoreType, Lane, Mode, Phase, RecordKind, RunInfo, TimeSource};

pub const BYTES: &[u8] = include_bytes!("../data/format-1.lane");
pub const NESTED: u64 = 1 << 32 | 4;

/// The host counts two ticks a nanosecond.
fn host(us: u64) -> u64 {
    5_000_000 + us * 2000
}

/// The chip counts one tick in ten nanoseconds, from another origin.
fn chip(us: u64) -> u64 {
    77 + us * 100
}

fn dependencies() -> [Vec<u8>; 2] {
    let mut log = DependencyLog::new();
    log.tensor(0, "a", &[8, 8]);
    log.task(0, [0, -1, -1], Some(host(0)));
    log.access(0, AccessMode::Write, []);
    log.task(1, [1, 2, 2], Some(host(1)));
    log.access(0, AccessMode::Read, [(0, 4), (2, 6)]);
    log.access(1, AccessMode::Update, [(0, 16)]);
    log.priority(-3);
    let first = log.take(Vec::new());
    log.task(2, [-1, 2, -1], Some(host(2)));
    log.access(1, AccessMode::Commute, [(0, 8)]);
    log.blocks(2);
    log.core_type(CoreType::Vector);
    log.waited_for_room(host(2), host(3));
    log.task(3, [3, -1, -1], Some(host(3)));
    log.access(0, AccessMode::Reduce, [(3, 8)]);
    log.after(2);
    log.waited(1, AccessMode::Read, [(0, 1)], host(70));
    log.task(NESTED, [0, -1, -1], Some(host(70)));
    log.task(5, [0, -1, -1], None);
    log.hold(1, [(8, 16)]);
    log.edge(3, 5);
    log.tensor(1, "c", &[16]);
    [first, log.take(Vec::new())]
}

pub fn chunks(mut put: impl FnMut(&Chunk<'_>)) {
    let run = RunInfo::new(4, Mode::Stream, 2)
        .with_dependencies(true)
        .with_title("sample");
    put(&Chunk::Run(&run));
    put(&Chunk::Clock(Clock::new(Clock::HOST, 0, 0, 1.0)));
    let on_chip = |lane: Lane| lane.in_cluster(0).timed_by(1, TimeSource::Core);
    for lane in [
        Lane::core(0, CoreType::Cpu),
        Lane::core(1, CoreType::Cpu),
        on_chip(Lane::core(2, CoreType::Matrix)),
        on_chip(Lane::core(3, CoreType::Vector)),
        on_chip(Lane::core(4, CoreType::Vector)),
        Lane::scheduler(5),
        Lane::orchestrator(6),
    ] {
        put(&Chunk::Lane(lane));
    }
    dependencies()
        .iter()
        .for_each(|bytes| put(&Chunk::Dependencies(bytes)));

    let record = |token, kernel, start, end| CoreRecord {
        token,
        kernel,
        start,
        end,
        ..Default::default()
    };
    let failed = CoreRecord {
        flags: CoreRecord::FAILED | CoreRecord::ELASTIC,
        ..record(3, 3, host(70), host(79))
    };
    let resumed = CoreRecord {
        block: 1,
        flags: CoreRecord::RESUMED,
        ..record(NESTED, 0, host(72), host(78))
    };
    let slot = |slot, end| CoreRecord {
        slot,
        ..record(1, 2, chip(30), chip(end))
    };
    let block = |block, end| CoreRecord {
        block,
        slot: 1,
        ..record(2, 2, chip(50), chip(end))
    };
    for (lane, records) in (0..).zip([
        &[record(0, 0, host(10), host(30)), failed][..],
        &[record(NESTED, 0, host(70), host(71)), resumed],
        &[record(1, 1, chip(30), chip(50))],
        &[slot(1, 42), block(0, 60)],
        &[slot(2, 38), block(1, 70)],
    ]) {
        put(&Chunk::CoreRecords { lane, records });
        let written = records.len() as u64;
        put(&Chunk::Counts {
            lane,
            kind: RecordKind::Core,
            written,
            dropped: 0,
        });
    }

    let seen = |token, from, to| SchedulerRecord {
        token,
        dispatch: host(from),
        finish: host(to),
    };
    put(&Chunk::SchedulerRecords {
        lane: 0,
        records: &[seen(0, 9, 30), seen(3, 70, 80)],
    });
    put(&Chunk::SchedulerRecords {
        lane: 5,
        records: &[seen(1, 30, 51), seen(2, 45, 70)],
    });
    let phase = |phase: Phase, from, to, depth| PhaseRecord {
        start: host(from),
        end: host(to),
        phase: phase as u32,
        depth,
    };
    let worker = [
        phase(Phase::Dispatch, 8, 31, 2),
        phase(Phase::Idle, 31, 69, 0),
    ];
    put(&Chunk::PhaseRecords {
        lane: 0,
        records: &worker,
    });
    let orchestrator = [
        phase(Phase::Submit, 0, 4, 4),
        phase(Phase::WaitForData, 4, 70, 1),
    ];
    put(&Chunk::PhaseRecords {
        lane: 6,
        records: &orchestrator,
    });
    put(&Chunk::Counts {
        lane: 6,
        kind: RecordKind::Phase,
        written: 3,
        dropped: 1,
    });

    for (id, name) in (0..).zip(["fill", "gemm", "softmax", "potrf"]) {
        put(&Chunk::KernelName { id, name });
    }
    put(&Chunk::TaskLabel {
        token: 1,
        label: "attention",
    });
    put(&Chunk::Failed {
        token: 3,
        message: "not positive definite",
    });
    put(&Chunk::Cancelled(&[5]));
    put(&Chunk::DependenciesDropped(0));
    put(&Chunk::Note("made up"));
    put(&Chunk::Clock(Clock::new(Clock::HOST, host(0), -400, 0.5)));
    put(&Chunk::Clock(Clock::new(1, chip(0), -400, 10.0)));
    put(&Chunk::End);
}

pub fn bytes() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    chunks(|chunk| writer.write(chunk).unwrap());
    writer.into_inner()
}

pub fn trace() -> laneway_trace::Trace {
    laneway_trace::Trace::from_reader(BYTES).unwrap()
}
