use laneway_trace::answers::Bound;
use laneway_trace::format::CoreRecord;
use laneway_trace::{Mode, Trace};

use super::available;
use crate::script::{Script, US};
use crate::what_if::predict;

/// A chain of loops, in each of which every worker records blocks of these lengths in µs.
fn loops(count: u64, workers: u32, blocks: &[u64]) -> Trace {
    let mut script = Script::new(Mode::Graph, workers);
    let mut now = 0;
    for task in 0..count {
        script.task("each", None).after(task.checked_sub(1));
        for &len in blocks {
            for lane in 0..workers {
                script.flagged(CoreRecord::ELASTIC, lane, now, len * US);
            }
            now += len * US;
        }
    }
    script.finish()
}

#[test]
fn a_loop_is_one_run_of_its_kernel() {
    let trace = loops(3, 2, &[250, 250, 100]);
    let analysis = trace.analyze();
    let stats = &analysis.kernel_stats()[0];
    assert_eq!((stats.count, stats.median.0), (3, 1200 * US));
    assert_eq!(analysis.task(0).blocks(), 6);
    assert_eq!(analysis.caveats(), []);
}

#[test]
fn a_chain_of_short_loops_is_bound_by_the_cores() {
    let trace = loops(10, 2, &[160]);
    let report = trace.report();
    let path = report.critical_path.as_ref().unwrap();
    assert_eq!((path.length.0, path.floor.0), (1600 * US, 100 * US));
    assert_eq!(report.average_parallelism(), Some(32.0));
    assert_eq!(report.verdict.unwrap().bound, Bound::Cores);
    // Each loop starts with 32 parts and ends with the two that are running.
    assert_eq!(available(&trace, 10), [17.0; 10]);
}

#[test]
fn a_loop_divides_over_the_workers_there_are() {
    let trace = loops(10, 1, &[240]);
    let walls = [1, 2, 3, 8, 24, 1000].map(|n| predict(&trace, &format!("workers={n}")));
    assert_eq!(walls, [2400.0, 1200.0, 800.0, 300.0, 100.0, 100.0]);
    assert_eq!(predict(&trace, "workers=2,each=3"), 400.0);
}

#[test]
fn blocks_that_grow_as_they_should_still_divide() {
    let trace = loops(
        1,
        1,
        &[250, 250, 250, 250, 250, 250, 250, 250, 250, 270, 300],
    );
    assert_eq!(trace.report().critical_path.unwrap().floor.0, 10 * US);
}

#[test]
fn a_long_item_does_not_divide() {
    let trace = loops(1, 1, &[250, 9250, 250, 250]);
    assert_eq!(trace.report().critical_path.unwrap().floor.0, 9000 * US);
    let walls = [1, 100].map(|n| predict(&trace, &format!("workers={n}")));
    assert_eq!(walls, [10_000.0, 9000.0]);
}

#[test]
fn the_seams_between_blocks_are_not_taken_for_cheap_scheduling() {
    let mut script = Script::new(Mode::Graph, 1);
    for task in 0..10 {
        script.task("each", None).after(u64::checked_sub(task, 1));
        for block in 0..4 {
            let start = task * 1002 + block * 250;
            script.flagged(CoreRecord::ELASTIC, 0, start * US, 250 * US);
        }
    }
    let verdict = script.finish().analyze().verdict().unwrap();
    assert_eq!(verdict.task_cost.0, 2 * US);
}
