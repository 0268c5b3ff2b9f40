//! Keeping the latest records, and saving them on request, on a failure or on a stall.

use std::time::Duration;

use laneway::trace::Trace;
use laneway::trace::analysis::Outcome;
use laneway::{ErrorKind, FlightRecorder, Level, RunOptions};
use tempfile::tempdir;

use crate::support::*;

const BYTES: usize = 64 << 10;

#[test]
fn it_saves_the_latest_records_on_request() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("last.lane");
    let recorder = FlightRecorder::new(&path, BYTES);
    assert_error(recorder.save(), ErrorKind::Io, "no run");
    let assert_saves_up_to = |tasks: u64| {
        recorder.save().unwrap();
        let trace = Trace::open(&path).unwrap();
        let (counts, analysis) = (reconciled(&trace), trace.analyze());
        assert_eq!(counts.written, tasks);
        assert!((1024..=2048).contains(&counts.collected), "{counts:?}");
        let local_ids = analysis.tasks().map(|task| u64::from(task.token() as u32));
        assert!(local_ids.eq(counts.dropped..tasks));
    };

    // With room for all tasks, one thread runs them and so fills one buffer at a time.
    let options = RunOptions::new().ring_size(8192);
    let run = runtime_with(1, options.flight_recorder(recorder.clone())).stream(|s| {
        run_some(s, 5000)?;
        assert_saves_up_to(5000);
        std::fs::remove_file(&path)?;
        run_some(s, 2000)
    });
    run.unwrap();
    assert!(!path.exists());
    assert_saves_up_to(7000);
}

#[test]
fn it_saves_on_a_failure() {
    for mode in MODES {
        let (folder, mut total) = (tempdir().unwrap(), 0);
        let path = folder.path().join("last.lane");
        let options = RunOptions::new()
            .profile(Level::Orchestrator)
            .dependencies(true);
        let runtime = runtime_with(
            2,
            options.flight_recorder(FlightRecorder::new(&path, BYTES)),
        );
        let result = run_as!(mode, runtime, |to| {
            let total = to.lend_value(&mut total);
            (0..3000).try_for_each(|_| to.task("count", total.update(), |n| *n += 1).map(drop))?;
            to.task("bad", total.read(), |_| fail()).map(drop)
        });
        assert_error(result, ErrorKind::TaskFailed, "`bad`");
        let trace = Trace::open(&path).unwrap();
        assert_eq!(reconciled(&trace).written, 3001);
        let analysis = trace.analyze();
        assert_eq!(
            analysis.find_task(3000).unwrap().outcome(),
            Outcome::Failed("on purpose")
        );
    }
}

#[test]
fn it_saves_during_a_stall() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("last.lane");
    let options = RunOptions::new()
        .flight_recorder(FlightRecorder::new(&path, BYTES))
        .watchdog(Duration::from_millis(10), |_| {});
    let run = runtime_with(1, options).stream(|s| {
        run_some(s, 10)?;
        s.task("stuck", (), |()| {
            let names_us = |trace: &Trace| trace.notes().iter().any(|n| n.contains("`stuck`"));
            let trace = eventually(|| Trace::open(&path).ok().filter(names_us));
            assert_eq!(reconciled(&trace).collected, 10);
        })
        .map(drop)
    });
    run.unwrap();
}

#[test]
fn a_save_that_fails_is_a_warning_beside_the_runs_own_error() {
    let folder = tempdir().unwrap();
    let recorder = FlightRecorder::new(folder.path().join("missing/last.lane"), BYTES);
    let runtime = runtime_with(1, RunOptions::new().flight_recorder(recorder));
    let result = runtime.stream(|s| s.task("bad", (), |()| fail()).map(drop));
    let error = assert_error(result, ErrorKind::TaskFailed, "`bad`");
    assert!(error.run().unwrap().warnings()[0].contains("last.lane"));
}
