//! Kernel and core statistics, the critical path, parallelism, a task's story and diffs.

use laneway_trace::analysis::Caveat;
use laneway_trace::answers::Cause;
use laneway_trace::format::*;
use laneway_trace::{AccessMode, CoreType, Lane, Mode, Nanos, RecordKind, RunInfo, Trace};

use crate::sample;
use crate::script::{Script, US};

/// ```text
/// µs     0     100   200         400   500
/// cpu 0  [0 a  ][1 b        ]    [3 a  ]
/// cpu 1         [2 c ][4 c  ]
/// ```
/// 3 follows 1 and 2, which follow 0. So does 4.
fn diamond(mut script: Script) -> Trace {
    script.log.tensor(0, "x", &[8, 8]);
    script
        .task("a", Some(0))
        .access(AccessMode::Write, &[(0, 8), (0, 4)])
        .ran(0, 0, 100 * US);
    script
        .task("b", Some(0))
        .access(AccessMode::Read, &[(2, 6), (2, 6)])
        .ran(0, 100 * US, 200 * US);
    script
        .task("c", Some(0))
        .after([0])
        .ran(1, 100 * US, 110 * US);
    script
        .task("a", Some(400 * US))
        .after([1, 2])
        .ran(0, 400 * US, 100 * US);
    script
        .task("c", Some(10 * US))
        .after([0])
        .ran(1, 210 * US, 90 * US);
    script.finish()
}

fn stream() -> Script {
    Script::new(Mode::Stream, 2)
}

#[test]
fn kernel_statistics() {
    let mut script = Script::new(Mode::Graph, 1);
    let mut lengths: Vec<u64> = (1..=200).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut lengths);
    for (start, &len) in (0..).step_by(200).zip(&lengths) {
        script.task("many", None).ran(0, start, len);
    }
    script.task("one", None).ran(0, 50_000, 30_000);
    let stats = script.finish().analyze().kernel_stats();
    let rows: Vec<_> = stats
        .iter()
        .map(|k| {
            (
                &*k.name,
                k.count,
                [k.total, k.median, k.p99, k.longest].map(|t| t.0),
            )
        })
        .collect();
    assert_eq!(
        rows,
        [
            ("one", 1, [30_000; 4]),
            ("many", 200, [20_100, 100, 198, 200])
        ]
    );
    assert_eq!(lengths[stats[1].longest_task as usize], 200);
}

#[test]
fn the_critical_path_and_each_kernels_share() {
    let path = diamond(stream()).analyze().critical_path().unwrap();
    assert_eq!((path.length.0, &path.tasks[..]), (400 * US, &[0, 1, 3][..]));
    let shares: Vec<_> = path
        .kernels
        .iter()
        .map(|k| (&*k.name, k.count, k.total.0))
        .collect();
    assert_eq!(shares, [("a", 2, 200 * US), ("b", 1, 200 * US)]);
}

#[test]
fn blocks_and_slots_count_with_their_longest_on_the_path() {
    let path = sample::trace().analyze().critical_path().unwrap();
    assert_eq!(
        (path.length.0, &path.tasks[..]),
        (69 * US, &[0, 1, 2, 3][..])
    );
}

#[test]
fn the_critical_path_of_random_graphs_is_the_longest_chain() {
    fn longest(task: usize, lengths: &[u64], edges: &[(usize, usize)]) -> u64 {
        let before = edges
            .iter()
            .filter(|edge| edge.1 == task)
            .map(|edge| longest(edge.0, lengths, edges));
        lengths[task] + before.max().unwrap_or(0)
    }
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut order: Vec<_> = (0..12).collect();
        rng.shuffle(&mut order);
        let lengths: Vec<_> = (0..12).map(|_| rng.u64(..50)).collect();
        let pairs = (0..20)
            .map(|_| (rng.usize(..12), rng.usize(..12)))
            .filter(|(a, b)| a < b);
        let edges: Vec<_> = pairs.map(|(a, b)| (order[a], order[b])).collect();

        let mut script = Script::new(Mode::Graph, 1);
        lengths
            .iter()
            .for_each(|&len| _ = script.task("k", None).ran(0, 0, len));
        edges
            .iter()
            .for_each(|&(from, to)| script.log.edge(from as u64, to as u64));
        let path = script.finish().analyze().critical_path().unwrap();

        assert_eq!(
            Some(path.length.0),
            (0..12).map(|task| longest(task, &lengths, &edges)).max()
        );
        assert_eq!(
            path.length.0,
            path.tasks
                .iter()
                .map(|&task| lengths[task as usize])
                .sum::<u64>()
        );
        assert!(
            path.tasks
                .windows(2)
                .all(|pair| edges.contains(&(pair[0] as usize, pair[1] as usize)))
        );
    }
}

#[test]
fn a_cycle_is_cut_and_reported() {
    let mut script = Script::new(Mode::Graph, 1);
    script.task("a", None).after([1]).ran(0, 0, 10);
    script.task("a", None).after([0]).ran(0, 10, 10);
    let report = script.finish().report();
    assert_eq!(report.critical_path.unwrap().length.0, 20);
    assert_eq!(report.caveats, [Caveat::Cycle]);
}

#[test]
fn parallelism_counts_running_and_ready_tasks() {
    let slices = diamond(stream()).analyze().parallelism(5).slices;
    let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
    let found: Vec<_> = slices
        .iter()
        .map(|s| (rounded(s.running), rounded(s.ready.unwrap())))
        .collect();
    assert_eq!(
        found,
        [(1.0, 0.0), (2.0, 1.0), (2.0, 0.1), (0.0, 0.0), (1.0, 0.0)]
    );
}

#[test]
fn core_time_is_estimated_from_gaps_at_level_1() {
    let mut script = Script::new(Mode::Graph, 2);
    for task in 0..10 {
        script.task("k", None).ran(0, task * 1000, 900);
    }
    script.task("k", None).after([9]).ran(1, 9950, 50);
    let cores = script.finish().analyze().core_usage();
    let rows: Vec<_> = cores
        .iter()
        .map(|c| {
            (
                c.busy.0,
                c.scheduling.0,
                c.idle.0,
                !c.scheduling_is_estimate,
            )
        })
        .collect();
    assert_eq!(rows, [(9000, 900, 100, false), (50, 0, 9950, false)]);
}

#[test]
fn core_time_is_measured_from_phases_at_level_4() {
    let caller = sample::trace().analyze().core_usage().remove(0);
    let times = [
        caller.busy,
        caller.scheduling,
        caller.submitting,
        caller.idle,
    ]
    .map(Nanos::as_micros_f64);
    assert_eq!(
        (times, !caller.scheduling_is_estimate),
        ([29.0, 3.0, 4.0, 44.0], true)
    );
}

#[test]
fn why_each_task_started_when_it_did() {
    let trace = diamond(stream());
    let analysis = trace.analyze();
    let story = |index| analysis.explain(analysis.task(index));
    let causes = [0, 1, 3, 4].map(|index| story(index).cause.unwrap().unwrap());
    assert_eq!(
        causes,
        [
            Cause::Scheduling,
            Cause::Producer,
            Cause::NotSubmitted,
            Cause::NoFreeCore
        ]
    );
    assert_eq!(
        story(1).summary(),
        "It was waiting for its producer, task 0 (a), until 100 µs (read after write on x[2:6, 2:4])."
    );
    assert_eq!(
        story(3).summary(),
        "It was not yet submitted, until 400 µs."
    );
    assert_eq!((story(4).ready.0, story(4).cores_busy), (100 * US, 1.0));
}

#[test]
fn a_busy_core_of_another_type_is_no_excuse() {
    let mut script = Script::new(Mode::Graph, 3);
    script.push(Chunk::Lane(Lane::core(3, CoreType::Matrix)));
    script.task("gemm", None).ran(3, 0, 100 * US);
    script.task("gemm", None).ran(3, 100 * US, 100 * US);
    script.task("add", None).ran(0, 100 * US, US);
    let trace = script.finish();
    let analysis = trace.analyze();
    let causes = [1, 2].map(|index| {
        analysis
            .explain(analysis.task(index))
            .cause
            .unwrap()
            .unwrap()
    });
    assert_eq!(causes, [Cause::NoFreeCore, Cause::Scheduling]);
}

#[test]
fn a_cancelled_task_names_the_failure() {
    let trace = sample::trace();
    let analysis = trace.analyze();
    let story = analysis.explain(analysis.find_task(5).unwrap());
    assert_eq!(
        story.summary(),
        "It never ran: task 3 (potrf) failed (explicit edge)."
    );
}

#[test]
fn answers_that_need_edges_decline_without_them() {
    let trace = diamond(stream().without_dependencies());
    let analysis = trace.analyze();
    assert_eq!(analysis.critical_path(), Err(Caveat::NoDependencies));
    assert_eq!(
        analysis.explain(analysis.task(1)).cause,
        Err(Caveat::NoDependencies)
    );
    assert_eq!(analysis.parallelism(1).slices[0].ready, None);
    assert!(
        trace
            .report()
            .to_string()
            .contains("Critical path: unknown, since dependencies were not captured")
    );
}

#[test]
fn every_answer_owns_up_to_dropped_records() {
    let mut script = stream();
    script.push(Chunk::Counts {
        lane: 0,
        kind: RecordKind::Core,
        written: 10,
        dropped: 7,
    });
    let trace = diamond(script);
    let analysis = trace.analyze();
    for text in [
        analysis.report().to_string(),
        analysis.verdict().unwrap_err().to_string(),
        analysis.explain(analysis.task(1)).to_string(),
        analysis
            .what_if(&"workers=4".parse().unwrap())
            .unwrap_err()
            .to_string(),
        analysis.diff(&analysis).to_string(),
    ] {
        assert!(text.contains("7 of 12 core records were dropped"), "{text}");
    }
}

#[test]
fn level_0_has_tasks_and_edges_but_no_times() {
    let mut log = DependencyLog::new();
    log.task(0, [0, -1, -1], None);
    log.task(1, [0, -1, -1], None);
    log.after(0);
    let mut builder = TraceBuilder::new();
    builder.push(&Chunk::Run(
        &RunInfo::new(0, Mode::Stream, 1).with_dependencies(true),
    ));
    builder.push(&Chunk::Dependencies(&log.take(Vec::new())));
    let report = builder.finish().report();
    assert_eq!(
        (report.tasks, report.edges, report.wall),
        (2, Some(1), Nanos::ZERO)
    );
    assert_eq!(report.critical_path, Err(Caveat::NoTimes));
}

#[test]
fn level_0_without_dependencies_does_not_claim_that_no_task_ran() {
    let mut builder = TraceBuilder::new();
    builder.push(&Chunk::Run(&RunInfo::new(0, Mode::Stream, 1)));
    let text = builder.finish().report().to_string();
    assert!(text.starts_with("nothing was recorded"), "{text}");
}

#[test]
fn a_mixed_task_is_named_for_all_its_kernels_and_lists_their_cores() {
    let trace = sample::trace();
    let analysis = trace.analyze();
    let text = analysis.explain(analysis.task(1)).to_string();
    assert!(text.starts_with("task 1 (gemm + softmax"), "{text}");
    let rows = text.lines().skip_while(|line| !line.starts_with("Kernel"));
    let rows: Vec<_> = (rows.skip(1).take(3))
        .map(|row| Vec::from_iter(row.split_whitespace().take(4)).join(" "))
        .collect();
    assert_eq!(
        rows,
        [
            "gemm 0 matrix 0",
            "softmax 0 vector 0",
            "softmax 0 vector 1"
        ]
    );
}

#[test]
fn a_note_keeps_its_lines() {
    let mut script = Script::new(Mode::Graph, 1);
    script.push(Chunk::Note("stalled\n  task 0\ntask 1"));
    let text = script.finish().report().to_string();
    assert!(
        text.contains("Note: stalled\n  task 0\n  task 1\n"),
        "{text}"
    );
}

#[test]
fn a_diff_ranks_kernels_by_their_change() {
    let run = |kernels: &[(&str, u64)]| {
        let mut script = Script::new(Mode::Graph, 1);
        kernels.iter().fold(0, |start, &(name, len)| {
            script.task(name, None).ran(0, start, len * US);
            start + len * US
        });
        script.finish()
    };
    let before = run(&[("same", 900), ("slower", 100), ("gone", 50)]);
    let after = run(&[("new", 30), ("slower", 220), ("same", 900)]);
    let diff = before.analyze().diff(&after.analyze());
    let changes: Vec<_> = diff
        .kernels
        .iter()
        .map(|k| (&*k.name, k.change_ns() / 1e3, diff.share_of_change(k)))
        .collect();
    assert_eq!(
        changes,
        [
            ("slower", 120.0, 0.6),
            ("gone", -50.0, 0.25),
            ("new", 30.0, 0.15),
            ("same", 0.0, 0.0)
        ]
    );
    assert!(
        diff.summary()
            .starts_with("The run went from 1.05 ms to 1.15 ms (+9.5%).")
    );
}

#[test]
fn names_cannot_steer_the_terminal() {
    let mut script = Script::new(Mode::Graph, 1);
    script.task("\x1b[2Jevil\nname", None).ran(0, 0, 10);
    script.push(Chunk::Failed {
        token: 0,
        message: "\x1b]0;title\x07",
    });
    let trace = script.finish();
    let analysis = trace.analyze();
    let story = analysis.explain(analysis.task(0));
    for text in [
        trace.report().to_string(),
        story.to_string(),
        analysis.diff(&analysis).to_string(),
    ] {
        assert!(
            !text.contains('\x1b') && text.contains(r"\u{1b}[2Jevil\nname"),
            "{text}"
        );
    }
}

#[test]
fn times_print_with_three_digits() {
    let printed = [0, 999, 1000, 9996, 99_949, 999_499, 999_500, 61_000_000_000]
        .map(|ns| Nanos(ns).to_string());
    assert_eq!(
        printed,
        [
            "0 ns", "999 ns", "1.00 µs", "10.0 µs", "99.9 µs", "999 µs", "1.00 ms", "61.0 s"
        ]
    );
}
