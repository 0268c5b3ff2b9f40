use laneway_trace::answers::Bound;
use laneway_trace::format::CoreRecord;
use laneway_trace::{Mode, Trace};

use super::{available, json};
use crate::script::{Script, US};
use crate::what_if::predict;

/// On one worker, `fetch` runs for 10 and 20 µs around a wait, and `parse` follows it for 70 µs.
/// Meanwhile `other` runs for 200 µs.
fn fetch_and_parse(mut script: Script, wait: u64) -> Trace {
    script.task("fetch", None).ran(0, 0, 10 * US);
    script.flagged(CoreRecord::RESUMED, 0, (10 + wait) * US, 20 * US);
    script.task("parse", None).after([0]);
    script.ran(0, (30 + wait) * US, 70 * US);
    script.task("other", None).ran(0, 10 * US, 200 * US);
    script.finish()
}

fn graph() -> Script {
    Script::new(Mode::Graph, 1)
}

#[test]
fn the_critical_path_goes_through_the_wait_and_its_length_does_not_count_it() {
    let trace = fetch_and_parse(graph(), 900);
    let json = json(&trace.analyze(), 0);
    let path = &json["critical_path"];
    assert_eq!(path["tasks"], serde_json::json!([0, 1]));
    let times = ["length_us", "outside_us", "floor_us"].map(|key| &path[key]);
    assert_eq!(times, [100.0, 900.0, 1000.0]);
    assert_eq!(json["task"]["outside_us"], 900.0);
    let fetch = &json["kernels"][2];
    assert_eq!([&fetch["count"], &fetch["longest_task_id"]], [1, 0]);
    assert_eq!(fetch["longest_us"], 30.0);
    assert_eq!(available(&trace, 10)[3..9], [0.0; 6]);
}

#[test]
fn the_verdict_names_the_wait_with_or_without_dependencies() {
    for (script, time) in [
        (graph(), "900 µs"),
        (graph().without_dependencies(), "700 µs"),
    ] {
        let verdict = fetch_and_parse(script, 900).analyze().verdict().unwrap();
        let text = verdict.to_string();
        assert_eq!(verdict.bound, Bound::OutsideEvents);
        assert!(text.contains(time) && text.contains("is fetch"), "{text}");
    }
}

#[test]
fn a_wait_during_which_every_core_was_busy_is_not_the_verdict() {
    let verdict = fetch_and_parse(graph(), 200).analyze().verdict().unwrap();
    assert_eq!(verdict.bound, Bound::Cores);
}

#[test]
fn a_consumer_is_told_of_its_producers_wait() {
    let trace = fetch_and_parse(graph(), 900);
    let analysis = trace.analyze();
    let text = analysis.explain(analysis.task(1)).summary();
    assert!(text.ends_with("That task waited 900 µs for outside events, on no core."));
}

#[test]
fn a_replayed_wait_stays_as_long_and_takes_no_core() {
    let trace = fetch_and_parse(graph(), 900);
    let changes = ["workers=1", "workers=8", "fetch=10", "other=0.1"];
    let walls = changes.map(|changes| predict(&trace, changes));
    assert_eq!(walls, [1000.0, 1000.0, 973.0, 2100.0]);
}

#[test]
fn short_waits_are_not_scheduling() {
    let mut script = graph();
    script.task("poll", None).ran(0, 0, US);
    for poll in 1..100 {
        script.flagged(CoreRecord::RESUMED, 0, poll * 5 * US, US);
    }
    let report = script.finish().report();
    assert_eq!(report.cores[0].scheduling.0, 0);
    assert_eq!(report.verdict.unwrap().bound, Bound::OutsideEvents);
}

#[test]
fn a_diff_finds_a_longer_wait() {
    let [before, after] = [400, 900].map(|wait| fetch_and_parse(graph(), wait));
    let summary = before.analyze().diff(&after.analyze()).summary();
    assert!(summary.ends_with("outside events changed by +500 µs."));
}
