//! Replays whose results can be worked out by hand.

use laneway_trace::answers::WhatIf;
use laneway_trace::format::*;
use laneway_trace::{AccessMode, CoreType, Lane, Mode, Trace};

use crate::script::{Script, US};

pub fn predict(trace: &Trace, changes: &str) -> f64 {
    trace
        .analyze()
        .what_if(&changes.parse().unwrap())
        .unwrap()
        .wall
        .as_micros_f64()
}

/// One task of 100 µs, then eight of 50 µs that need it, then one of 100 µs that needs them all.
fn fork_and_join() -> Trace {
    let mut script = Script::new(Mode::Graph, 1);
    script.task("serial", None).ran(0, 0, 100 * US);
    for task in 0..8 {
        script
            .task("a<b, c>", None)
            .after([0])
            .ran(0, (100 + 50 * task) * US, 50 * US);
    }
    script
        .task("serial", None)
        .after(1..9)
        .ran(0, 500 * US, 100 * US);
    script.finish()
}

#[test]
fn other_numbers_of_workers() {
    let walls = [1, 2, 3, 8, 1000].map(|n| predict(&fork_and_join(), &format!("workers={n}")));
    assert_eq!(walls, [600.0, 400.0, 350.0, 250.0, 250.0]);
}

#[test]
fn faster_and_slower_kernels() {
    let trace = fork_and_join();
    assert_eq!(predict(&trace, "serial=2"), 500.0);
    assert_eq!(predict(&trace, "serial=0.5x"), 800.0);
    assert_eq!(predict(&trace, "workers=2, a<b, c>=5, serial=inf"), 40.0);
}

#[test]
fn overhead_stays_when_kernels_shrink() {
    let mut script = Script::new(Mode::Graph, 1);
    (0..100).for_each(|task| _ = script.task("k", None).ran(0, task * 3 * US, 2 * US));
    assert_eq!(predict(&script.finish(), "k=2"), 200.0);
}

#[test]
fn more_workers_do_not_speed_up_submission() {
    let mut script = Script::new(Mode::Stream, 2);
    (0..11).for_each(|task| {
        _ = script
            .task("k", Some(task * 100 * US))
            .ran(1, task * 100 * US, 20 * US)
    });
    let trace = script.finish();
    assert_eq!(predict(&trace, "workers=16"), 1020.0);
    assert_eq!(predict(&trace, "workers=1"), 1220.0);
}

/// The caller submits four tasks, runs them because its ring is full, and submits four more.
#[test]
fn time_that_the_caller_spent_in_kernels_is_not_submission() {
    let mut script = Script::new(Mode::Stream, 1);
    (0..8).for_each(|task| {
        _ = script
            .task("k", Some(task / 4 * 400 * US))
            .ran(0, task * 100 * US, 100 * US)
    });
    assert_eq!(predict(&script.finish(), "workers=8"), 100.0);
}

#[test]
fn time_that_the_caller_slept_on_a_full_ring_is_not_submission() {
    let mut script = Script::new(Mode::Stream, 2);
    for task in 0..200u64 {
        let submitted = task.saturating_sub(63) * 100 * US;
        if submitted > 0 {
            script.log.waited_for_room(submitted - 100 * US, submitted);
        }
        script
            .task("k", Some(submitted))
            .after(task.checked_sub(1))
            .ran(1, task * 100 * US, 100 * US);
    }
    let trace = script.finish();
    assert_eq!(predict(&trace, "k=10"), 2000.0);
    assert_eq!(trace.analyze().core_usage()[0].submitting.0, 0);
}

#[test]
fn a_prediction_says_when_it_owes_its_gain_to_unlimited_room() {
    let mut script = Script::new(Mode::Stream, 2);
    for start in (0..10).map(|task| task * 100 * US) {
        script.task("k", Some(start)).ran(1, start, 100 * US);
        script.log.waited_for_room(start, start + 100 * US);
    }
    let text = |trace: Trace| trace.analyze().what_if(&WhatIf::new()).unwrap().to_string();
    let held = text(script.finish()).replace("\n ", "");
    assert!(held.contains("waited 900 µs for it"), "{held}");
    assert!(!text(fork_and_join()).contains("room"));
}

#[test]
fn a_pause_that_is_not_logged_as_a_wait_is_submission() {
    let mut script = Script::new(Mode::Stream, 1);
    for task in 0..100 {
        let submitted = task / 50 * 1000 * US;
        script
            .task("k", Some(submitted))
            .ran(0, (1000 + task) * US, US);
    }
    assert_eq!(predict(&script.finish(), "workers=1"), 1100.0);
}

#[test]
fn a_wait_for_data_holds_back_later_tasks() {
    let mut script = Script::new(Mode::Stream, 1);
    script
        .task("first", Some(0))
        .access(AccessMode::Write, &[])
        .ran(0, 0, 100 * US);
    script.log.waited(0, AccessMode::Read, [], 100 * US);
    script
        .task("second", Some(100 * US))
        .ran(0, 100 * US, 100 * US);
    let trace = script.finish();
    assert_eq!(predict(&trace, "workers=2"), 200.0);
    assert_eq!(predict(&trace, "workers=2,first=4"), 125.0);
}

#[test]
fn priorities_go_first() {
    let mut script = Script::new(Mode::Graph, 1);
    script.task("k", None).ran(0, 0, 100 * US);
    script.task("k", None).ran(0, 100 * US, 100 * US);
    script
        .task("k", None)
        .ran(0, 200 * US, 200 * US)
        .log
        .priority(1);
    assert_eq!(predict(&script.finish(), "workers=2"), 200.0);
}

#[test]
fn blocks_spread_over_the_cores_there_are() {
    let mut script = Script::new(Mode::Graph, 1);
    script.task("k", None);
    (0..6).for_each(|block| _ = script.part(0, u64::from(block) * 10 * US, 10 * US, block, 0));
    script.task("k", None).after([0]).ran(0, 60 * US, 10 * US);
    assert_eq!(predict(&script.finish(), "workers=4"), 30.0);
}

#[test]
fn a_mixed_task_needs_its_whole_cluster_at_once() {
    let mut script = Script::new(Mode::Graph, 1);
    for (id, core_type) in [
        (1, CoreType::Matrix),
        (2, CoreType::Vector),
        (3, CoreType::Vector),
    ] {
        script.push(Chunk::Lane(Lane::core(id, core_type).in_cluster(0)));
    }
    for start in (0..4).map(|task| task * 100 * US) {
        script.task("mixed", None).part(1, start, 10 * US, 0, 0);
        script
            .part(2, start, 100 * US, 0, 1)
            .part(3, start, 100 * US, 0, 2);
    }
    script.task("gemm", None).ran(1, 310 * US, 80 * US);
    let trace = script.finish();
    // The matrix core is free for 90 µs of every 100, which is no use to the next mixed task.
    let walls = ["workers=9", "clusters=2", "clusters=5"].map(|changes| predict(&trace, changes));
    assert_eq!(walls, [400.0, 200.0, 100.0]);
}

#[test]
fn wrong_changes_are_explained() {
    for (changes, expected) in [
        ("", "expected workers=N or KERNEL=FACTOR"),
        ("workers=2,gemm", "not `gemm`"),
        ("workers=0", "from 1 to 65536"),
        ("workers=1.5", "whole number"),
        ("gemm=-1", "above 0"),
        ("gemm=NaN", "above 0"),
    ] {
        let error = changes.parse::<WhatIf>().unwrap_err().to_string();
        assert!(error.contains(expected), "{changes}: {error}");
    }
    let trace = fork_and_join();
    let error = |changes| trace.analyze().what_if(&changes).unwrap_err().to_string();
    assert_eq!(
        error(WhatIf::new().speed_up("gem", 2.0)),
        "the trace has no kernel `gem`; it has a<b, c>, serial"
    );
    assert_eq!(error(WhatIf::new().clusters(2)), "the run had no clusters");
    assert!(error(WhatIf::new().workers(0)).contains("from 1 to"));
}
