//! Trace files and flight recordings, also when the disk is slow or full.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use super::*;

fn to_file(path: impl AsRef<Path>) -> Settings {
    Settings {
        destination: Destination::File(path.as_ref().into()),
        ..Settings::default()
    }
}

fn open_whole(path: impl AsRef<Path>) -> TraceData {
    let trace = TraceData::open(path).unwrap();
    assert_eq!(trace.warnings(), []);
    trace
}

fn collected(path: &Path) -> u64 {
    TraceData::open(path).map_or(0, |trace| trace.record_counts(RecordKind::Core).collected)
}

#[test]
fn each_run_replaces_the_file() {
    let (caller, folder) = (Caller::default(), tempdir().unwrap());
    let (path, mut earlier) = (folder.path().join("run.lane"), None::<Profile>);
    for (round, tasks) in [9000, 4, 4, 0, 50, 3].into_iter().enumerate() {
        if round == 4 {
            fs::rename(&path, folder.path().join("moved.lane")).unwrap();
        }
        let (profile, warnings) = caller.run(&to_file(&path), 0..tasks);
        assert!(warnings.is_empty());
        assert_tokens(&open_whole(&path), 0..tasks);
        assert_tokens(&profile.contents().unwrap(), 0..tasks);
        if let Some(earlier) = earlier.replace(profile) {
            let error = earlier.contents().unwrap_err().to_string();
            assert!(error.contains("replaced or removed"), "{error}");
        }
    }
    assert_tokens(&open_whole(folder.path().join("moved.lane")), 0..0);
}

#[test]
fn a_visit_in_progress_passes_through_a_few_buffers() {
    let (caller, folder) = (Caller::default(), tempdir().unwrap());
    let path = folder.path().join("run.lane");
    let recording = caller.start(&Settings {
        memory: 3 * BUFFER_BYTES,
        ..to_file(&path)
    });
    let entered = caller.thread.enter(&recording, 0, Arrival::default);
    for end in (1000..=10_000).step_by(1000) {
        run_tasks(&caller.thread, &recording, end - 1000..end);
        eventually(|| (collected(&path) == end).then_some(()));
    }
    let live = TraceData::open(&path).unwrap();
    assert_eq!(Vec::from_iter(live.kernel_names().values()), ["step"]);
    caller.thread.leave(entered);
    assert_tokens(&finish(recording), 0..10_000);
}

#[test]
fn a_starved_core_counts_its_drops() {
    let folder = tempdir().unwrap();
    let settings = Settings {
        memory: 0,
        ..to_file(folder.path().join("run.lane"))
    };
    let (profile, warnings) = Caller::default().run(&settings, 0..100);
    assert_eq!(reconciled(&profile.contents().unwrap()).dropped, 100);
    assert!(warnings[0].contains("100 records were dropped"));
}

#[test]
fn a_starved_core_resumes_when_its_only_buffer_has_been_written() {
    let (caller, folder) = (Caller::default(), tempdir().unwrap());
    let (path, mut written) = (folder.path().join("run.lane"), 0);
    let recording = caller.start(&Settings {
        memory: BUFFER_BYTES,
        ..to_file(&path)
    });
    eventually(|| {
        visit(&caller.thread, &recording, 0, written..written + 100);
        written += 100;
        (collected(&path) > 1024).then_some(())
    });
    recording.finish(Outcomes::default(), false);
    assert_eq!(reconciled(&open_whole(&path)).written, written);
}

#[test]
fn a_run_leaves_a_file_that_another_is_writing_alone() {
    let (caller, other, folder) = (Caller::default(), Caller::default(), tempdir().unwrap());
    let settings = to_file(folder.path().join("run.lane"));
    // The other recorder keeps its handle.
    other.run(&settings, 0..1);
    let outer = caller.start(&settings);
    visit(&caller.thread, &outer, 0, 0..10);
    for inner in [&caller, &other] {
        let (profile, warnings) = inner.run(&settings, 0..3);
        assert!(warnings[0].contains("another run is writing"));
        assert_tokens(&profile.contents().unwrap(), 0..3);
    }
    assert_tokens(&finish(outer), 0..10);
}

#[test]
fn a_run_does_not_start_without_its_file() {
    let (Caller { recorder, thread }, folder) = (Caller::default(), tempdir().unwrap());
    let settings = to_file(folder.path().join("missing/run.lane"));
    let error = recorder.start(&thread, &settings, Mode::Graph, 1).err();
    assert!(error.unwrap().to_string().starts_with("cannot create"));
}

#[test]
fn a_flight_recorder_saves_on_request_on_a_stall_and_on_a_failure() {
    let (caller, folder) = (Caller::default(), tempdir().unwrap());
    let path = folder.path().join("last.lane");
    let flight = Flight::new(path.clone(), 2 * BUFFER_BYTES);
    assert!(flight.save().unwrap_err().to_string().contains("no run"));
    let settings = Settings {
        destination: Destination::Flight(flight.clone()),
        ..Settings::default()
    };
    caller.run(&settings, 0..600);
    assert!(!path.exists());
    flight.save().unwrap();
    assert_tokens(&open_whole(&path), 0..600);

    let recording = caller.start(&settings);
    let entered = caller.thread.enter(&recording, 0, Arrival::default);
    run_tasks(&caller.thread, &recording, 0..5000);
    // Of runs that overlap, the first is followed.
    caller.run(&settings, 0..1);
    flight.save().unwrap();
    let counts = reconciled(&open_whole(&path));
    assert!((1024..=2048).contains(&counts.collected));
    assert_tokens(&open_whole(&path), counts.dropped..5000);

    for report in ["stuck", "still stuck"] {
        recording.stalled(report.into(), &Outcomes::default());
        assert_eq!(open_whole(&path).notes(), [report]);
    }
    caller.thread.leave(entered);
    let outcomes = Outcomes {
        failures: vec![(4999, "on purpose".into())],
        skipped_tokens: vec![5000],
        skipped: 2,
    };
    recording.finish(outcomes, true);
    let trace = open_whole(&path);
    assert_eq!(reconciled(&trace).written, 5000);
    assert_eq!(
        (&*trace.failures()[&4999], trace.cancelled()),
        ("on purpose", &[5000][..])
    );
    assert_eq!(trace.notes()[0], "2 tasks did not run; 1 are listed");

    folder.close().unwrap();
    let (_, warnings) = caller.start(&settings).finish(Outcomes::default(), true);
    assert!(warnings[0].contains("last.lane"));
}

#[test]
#[cfg(unix)]
fn the_environment_gets_a_numbered_file_for_each_run() {
    in_child("export LANEWAY_PROFILE=2 LANEWAY_TRACE=run.lane", || {
        Caller::default().run(&Settings::default(), 0..10);
        Caller::default().run(&to_file("own.lane"), 0..20);
        for (path, tasks) in [("run.lane", 10), ("run.1.lane", 20), ("own.lane", 20)] {
            let trace = open_whole(path);
            assert_tokens(&trace, 0..tasks);
            assert!(trace.run_info().level == 2 && trace.run_info().dependencies);
        }
    });
}

#[test]
#[cfg(unix)]
fn a_full_pipe_holds_up_neither_a_core_nor_another_file() {
    let (caller, folder) = (Caller::default(), tempdir().unwrap());
    let [pipe, path] = ["pipe", "run.lane"].map(|name| folder.path().join(name));
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let opening = std::thread::spawn({
        let pipe = pipe.clone();
        || fs::File::open(pipe).unwrap()
    });
    // More than any pipe holds.
    let slow = caller.start(&Settings {
        memory: 64 * BUFFER_BYTES,
        ..to_file(&pipe)
    });
    visit(&caller.thread, &slow, 0, 0..200_000);

    let other = caller.start(&to_file(&path));
    visit(&caller.thread, &other, 0, 0..10);
    eventually(|| (collected(&path) == 10).then_some(()));
    assert_tokens(&finish(other), 0..10);

    let reading = std::thread::spawn(|| TraceData::from_reader(opening.join().unwrap()).unwrap());
    let (profile, warnings) = slow.finish(Outcomes::default(), false);
    let trace = reading.join().unwrap();
    let counts = reconciled(&trace);
    assert!(counts.written == 200_000 && counts.collected > 0 && counts.dropped > 0);
    assert!(warnings[0].contains(&format!("{} records were dropped", counts.dropped)));
    assert_eq!((trace.notes(), trace.warnings()), (&warnings[..], &[][..]));
    assert!(
        profile
            .contents()
            .unwrap_err()
            .to_string()
            .contains("cannot be read back")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_with_no_room_costs_only_a_warning() {
    let (_, warnings) = Caller::default().run(&to_file("/dev/full"), 0..9000);
    let expected = "/dev/full: 9000 records were dropped, because writing it failed";
    assert!(warnings[0].starts_with(expected), "{warnings:?}");
}

#[test]
#[cfg(unix)]
fn a_disk_that_fills_leaves_a_file_that_reconciles() {
    in_child("trap '' XFSZ; ulimit -f 200", || {
        let (caller, mut overflowed) = (Caller::default(), 0);
        // The file ends at every point of the closing chunks, and far before them.
        for tasks in (3150..3220).chain([20_000]) {
            let (profile, warnings) = caller.run(&to_file("run.lane"), 0..tasks);
            let trace = profile.contents().unwrap();
            let counts = reconciled(&trace);
            assert_eq!((counts.written, trace.warnings()), (tasks, &[][..]));
            assert!(counts.collected >= 1024 && trace.kernel_names().len() == 1);
            assert_eq!(warnings.len(), usize::from(counts.dropped > 0));
            overflowed += warnings
                .iter()
                .filter(|w| w.contains("writing it failed"))
                .count();
        }
        assert!(overflowed > 0);
    });
}
