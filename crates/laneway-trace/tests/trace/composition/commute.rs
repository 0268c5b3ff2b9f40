use laneway_trace::AccessMode::Commute;
use laneway_trace::answers::{Bound, Cause};
use laneway_trace::{Mode, Trace};

use super::{available, json};
use crate::script::{Script, US};
use crate::what_if::predict;

/// Tasks of 100 µs that commute on these stretches of `sum`, and ran one after another.
fn in_turn(workers: u32, regions: &[(usize, usize)]) -> Trace {
    let mut script = Script::new(Mode::Graph, workers);
    script.log.tensor(0, "sum", &[100]);
    for (task, &region) in (0..).zip(regions) {
        script.task("add", None).access(Commute, &[region]);
        script.ran(task % workers, u64::from(task) * 100 * US, 100 * US);
    }
    script.finish()
}

#[test]
fn tasks_on_one_region_are_the_verdict_and_one_at_a_time_is_available() {
    let trace = in_turn(2, &[(0, 8); 10]);
    let report = trace.report();
    assert_eq!(report.average_parallelism(), Some(1.0));
    assert_eq!(report.critical_path.unwrap().length.0, 100 * US);
    let verdict = report.verdict.unwrap();
    assert_eq!(verdict.bound, Bound::Exclusion);
    assert!(verdict.to_string().contains("commute on sum[0:8]"));
    assert_eq!(available(&trace, 5), [1.0; 5]);
}

#[test]
fn a_task_that_was_kept_out_names_the_holder() {
    let trace = in_turn(2, &[(0, 8), (4, 12), (50, 60), (6, 7), (20, 30)]);
    let analysis = trace.analyze();
    let task = &json(&analysis, 3)["task"];
    assert_eq!(task["cause"], "kept_out");
    assert_eq!(task["kept_out_by"], 1);
    assert_eq!(
        task["text"],
        "It was ready, but kept out for 200 µs by tasks that commute with it. The last was task 1 \
         (add), which held sum[4:12]."
    );
    let unhindered = analysis.explain(analysis.task(4));
    assert_ne!(unhindered.cause, Ok(Some(Cause::KeptOut)));
}

#[test]
fn a_long_queue_is_measured_in_full() {
    let trace = in_turn(2, &[(0, 8); 1000]);
    assert_eq!(json(&trace.analyze(), 999)["task"]["kept_out_us"], 99_900.0);
}

#[test]
fn a_replay_keeps_overlapping_tasks_apart_and_no_others() {
    let wall = |regions: &[_]| predict(&in_turn(1, regions), "workers=8");
    assert_eq!(wall(&[(0, 8); 6]), 600.0);
    assert_eq!(wall(&[(0, 4), (4, 8), (0, 4), (4, 8), (0, 8)]), 300.0);
    assert_eq!(wall(&[(0, 2), (1, 3), (2, 4), (3, 5), (4, 6)]), 200.0);
}

/// With workers enough, a task is late only while one of its rivals runs.
#[test]
fn a_replay_of_random_regions_lies_between_the_plain_bounds() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut script = Script::new(Mode::Graph, 1);
        let mut cells = Vec::new();
        for task in 0..20 {
            script.task("add", None).ran(0, task * US, US);
            let mut own = 0u32;
            for _ in 0..rng.u8(1..3) {
                let (start, len) = (rng.usize(..20), rng.usize(1..4));
                script.access(Commute, &[(start, start + len)]);
                own |= ((1 << len) - 1) << start;
            }
            cells.push(own);
        }
        let rivals = |wanted: u32| cells.iter().filter(|&own| own & wanted != 0).count();
        let least = (0..24).map(|cell| rivals(1 << cell)).max().unwrap();
        let most = cells.iter().map(|&own| rivals(own)).max().unwrap();
        let trace = script.finish();
        assert_eq!(predict(&trace, "workers=1"), 20.0);
        assert!((least..=most).contains(&(predict(&trace, "workers=20") as usize)));
    }
}
