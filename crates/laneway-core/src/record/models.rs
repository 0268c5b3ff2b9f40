//! loom models of the recorder. Under loom a buffer holds two records.

use std::sync::Arc;

use laneway_format::{CoreRecord, Mode, RecordKind, TraceData};
use loom::thread;

use super::inbox::Inbox;
use super::lanes::Stamped;
use super::profile::snapshot;
use super::*;
use crate::sys::sync::model::{Plain, explore};

fn start(recorder: &Recorder, memory: usize) -> Recording {
    let settings = Settings {
        level: Some(Level::Kernels),
        memory,
        ..Settings::default()
    };
    let started = recorder.start(&ThreadRecorder::default(), &settings, Mode::Stream, 2);
    started.unwrap().unwrap()
}

fn visit(thread: &ThreadRecorder, recording: &Recording, lane: u32, tokens: &[u64]) {
    let entered = thread.enter(recording, lane, Arrival::default);
    for &token in tokens {
        thread.kernel(CoreRecord {
            token,
            end: token,
            ..CoreRecord::default()
        });
    }
    thread.leave(entered);
}

/// The tokens of a trace whose records are whole and whose counts add up.
fn tokens(trace: &TraceData) -> Vec<u64> {
    let counts = trace.record_counts(RecordKind::Core);
    assert_eq!(counts.written, counts.collected + counts.dropped);
    let records = trace.lane_records().flat_map(|lane| lane.core());
    let whole = records.inspect(|record| assert_eq!(record.token, record.end));
    whole.map(|record| record.token).collect()
}

fn finish(recording: Recording) -> TraceData {
    let (profile, _) = recording.finish(Outcomes::default(), false);
    profile.contents().unwrap()
}

#[test]
fn a_live_reader_sees_whole_records_of_its_own_run() {
    explore(3, || {
        let recorder = Recorder::default();
        let runs = [(); 2].map(|()| start(&recorder, usize::MAX));
        let [ours, theirs] = runs.clone();
        let worker = thread::spawn(move || {
            let thread = ThreadRecorder::default();
            visit(&thread, &ours, 0, &[1]);
            visit(&thread, &theirs, 0, &[9]);
            visit(&thread, &ours, 0, &[2]);
        });
        let seen = tokens(&snapshot(&runs[0].run));
        assert!([1, 2].starts_with(&seen), "{seen:?}");
        worker.join().unwrap();
        assert_eq!(runs.map(|run| tokens(&finish(run))), [vec![1, 2], vec![9]]);
    });
}

#[test]
fn eviction_by_another_core_counts_every_record() {
    explore(2, || {
        let recording = start(&Recorder::default(), 0);
        let shared = recording.clone();
        let worker =
            thread::spawn(move || visit(&ThreadRecorder::default(), &shared, 1, &[1, 2, 3]));
        visit(&ThreadRecorder::default(), &recording, 0, &[4, 5, 6]);
        worker.join().unwrap();
        let trace = finish(recording);
        assert!(tokens(&trace).len() <= 2);
        assert_eq!(trace.record_counts(RecordKind::Core).written, 6);
    });
}

#[test]
fn the_inbox_delivers_each_item_once_and_in_its_threads_order() {
    explore(3, || {
        let inbox = Arc::new(Inbox::default());
        let senders = [&[1, 2][..], &[3]].map(|numbers| {
            let inbox = inbox.clone();
            thread::spawn(move || {
                for &number in numbers {
                    let item = Plain::default();
                    item.set(number);
                    inbox.push(item);
                }
            })
        });
        let mut numbers = Vec::from_iter(inbox.take().iter().map(Plain::get));
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
        numbers.extend(inbox.take().iter().map(Plain::get));
        assert!(matches!(numbers[..], [1, 2, 3] | [1, 3, 2] | [3, 1, 2]));
    });
}

#[test]
fn an_earlier_runs_count_is_never_taken_for_this_runs() {
    explore(3, || {
        let count = Arc::new(Stamped::default());
        count.set(1, 100);
        let shared = count.clone();
        let lane = thread::spawn(move || shared.set(2, 1));
        assert!(matches!(count.get(2), None | Some(1)));
        lane.join().unwrap();
    });
}
