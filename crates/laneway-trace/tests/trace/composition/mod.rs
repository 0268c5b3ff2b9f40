//! Loops, outside events, commuting tasks and subgraphs in the answers.

mod commute;
mod events;
mod loops;
mod passes;

use laneway_trace::export::ReportJson;
use laneway_trace::{Analysis, Trace};
use serde_json::Value;

/// What `report --json --task` gives.
fn json(analysis: &Analysis<'_>, token: u64) -> Value {
    let story = analysis.explain(analysis.find_task(token).unwrap());
    let mut bytes = Vec::new();
    let json = ReportJson::new(&analysis.report()).task(&story);
    json.write_to(&mut bytes).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

/// The parallelism that was available in each of so many slices, rounded.
fn available(trace: &Trace, slices: usize) -> Vec<f64> {
    let slices = trace.analyze().parallelism(slices).slices;
    let available = slices.iter().map(|slice| slice.available().unwrap());
    available.map(f64::round).collect()
}
