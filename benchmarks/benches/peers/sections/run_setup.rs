//! Whether starting and ending a run costs more on a runtime with many workers.

use anyhow::{Result, ensure};
use benchmarks::table::Table;
use laneway::Graph;

use crate::options::Options;
use crate::probe::{Case, Probe, time};

pub const PROBE: Probe = Probe {
    name: "small-setup",
    sample,
};

const WORKERS: [usize; 2] = [2, 128];
const EMPTY: &str = "empty stream";
const STREAM: &str = "stream of one task";
const GRAPH: &str = "graph of one task";

pub fn cost(options: &Options) -> Result<String> {
    let headings = WORKERS.map(|workers| format!("{workers} workers"));
    let mut table = Table::new("run", headings.into_iter().chain(["growth".to_owned()]));
    for work in [EMPTY, STREAM, GRAPH] {
        let cases = WORKERS.map(|workers| Case {
            workers,
            ..Case::new(options, work, "laneway")
        });
        let [few, many] = PROBE.interleave(options, cases)?;
        table.row(work, [few, many, many / few]);
    }
    Ok(table.to_string())
}

fn sample(case: &Case<'_>) -> Result<f64> {
    let (runtime, mut count) = (case.runtime()?, 0);
    // Threads that are still starting would take the cores from the first runs.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let timing = match case.work {
        EMPTY => time(|| {
            count += runtime.stream(|_| Ok(1))?.into_output();
            Ok(())
        })?,
        STREAM => time(|| {
            Ok(runtime
                .stream(|s| s.task("count", (), |()| count += 1))
                .map(drop)?)
        })?,
        GRAPH => {
            let mut builder = Graph::builder();
            builder.task("count", (), |()| count += 1)?;
            let mut graph = builder.build()?;
            time(|| Ok(runtime.run(&mut graph).map(drop)?))?
        }
        _ => return Err(case.unknown()),
    };
    ensure!(count == timing.runs, "{} runs counted {count}", timing.runs);
    Ok(timing.ns)
}
