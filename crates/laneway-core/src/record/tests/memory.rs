//! What stays in memory, and what gives way.

use std::sync::Arc;

use super::*;

#[test]
fn the_oldest_records_give_way() {
    let settings = Settings {
        memory: 2 * BUFFER_BYTES,
        ..at(Level::Kernels)
    };
    let trace = Caller::default()
        .run(&settings, 0..5000)
        .0
        .contents()
        .unwrap();
    assert_eq!(reconciled(&trace).written, 5000);
    assert_tokens(&trace, 3 * 1024..5000);
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_run_is_not_charged_for_the_records_of_runs_inside_it() {
    let caller = Caller::default();
    let outer = caller.start(&Settings {
        memory: 3 * BUFFER_BYTES,
        ..at(Level::Kernels)
    });
    for token in 0..200 {
        visit(&caller.thread, &outer, 0, token..token + 1);
        caller.run(&at(Level::Kernels), 0..1000);
    }
    assert_tokens(&finish(outer), 0..200);
}

#[test]
fn the_log_gives_way_unless_a_graph_owns_it() {
    for (mut writer, dropped) in [(LogWriter::default(), 1), (LogWriter::for_graph(), 0)] {
        let recording = Caller::default().start(&Settings {
            memory: 0,
            dependencies: true,
            ..Settings::default()
        });
        writer.task(0, [0, -1, -1], None);
        recording.log(writer.take().unwrap());
        let trace = finish(recording);
        assert_eq!(trace.dependencies_dropped(), dropped);
        assert_eq!(trace.dependency_log().len() as u64, 1 - dropped);
    }
}

#[test]
fn short_runs_that_are_kept_let_go_of_their_buffers() {
    let (caller, mut kept) = (Caller::default(), Vec::new());
    for first in (0..if cfg!(miri) { 40 } else { 2000 }).step_by(4) {
        caller.run(&at(Level::Kernels), 0..200);
        let recording = caller.start(&at(Level::Kernels));
        visit(&caller.thread, &recording, 0, first..first + 4);
        let run = recording.run.clone();
        kept.push((first, run, recording.finish(Outcomes::default(), false).0));
    }
    let holds_buffer = |run: &run::Run| {
        let store = run.lock();
        !(store.open.is_empty() && store.closed.is_empty())
    };
    assert!(kept.iter().filter(|(_, run, _)| holds_buffer(run)).count() <= 3);
    drop(caller);
    for (first, run, profile) in kept {
        assert!(!holds_buffer(&run));
        assert_tokens(&profile.contents().unwrap(), first..first + 4);
    }
}

#[test]
fn a_reused_run_starts_clean() {
    let caller = Caller::default();
    let first = caller.start(&Settings {
        title: "first".into(),
        ..at(Level::Scheduler)
    });
    let address = Arc::as_ptr(&first.run);
    first.note("a note".into());
    visit(&ThreadRecorder::default(), &first, 1, 0..1500);
    assert_eq!(finish(first).notes(), ["a note"]);

    let second = caller.start(&at(Level::Kernels));
    assert_eq!(Arc::as_ptr(&second.run), address);
    visit(&caller.thread, &second, 0, 7..9);
    let trace = finish(second);
    assert_tokens(&trace, 7..9);
    assert!(trace.notes().is_empty() && trace.run_info().title.is_empty());
}

#[test]
fn the_last_reader_gives_a_long_runs_buffers_back() {
    let (caller, flight) = (Caller::default(), Flight::new("unused".into(), 1 << 20));
    let recording = caller.start(&Settings {
        destination: Destination::Flight(flight),
        ..Settings::default()
    });
    let pool = recording.run.pool.upgrade().unwrap();
    visit(&caller.thread, &recording, 0, 0..3000);
    let (profile, _) = recording.finish(Outcomes::default(), false);
    assert!(pool.take().is_none());
    assert_tokens(&profile.contents().unwrap(), 0..3000);
    drop(profile);
    // The thread still writes to the third.
    assert_eq!(std::iter::from_fn(|| pool.take()).count(), 2);
}
