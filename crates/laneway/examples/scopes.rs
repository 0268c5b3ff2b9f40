//! Lets the heat in a rod settle. Each step has a temporary in a scope of its own, and the
//! orchestrator waits for a result to decide whether to go on.

use laneway::ndarray::{Array1, Ix1};
use laneway::{Error, Runtime, Stream, Tensor};

const PARTS: usize = 4;
const PART_LEN: usize = 4;
/// The cells between the two ends, whose temperatures are fixed.
const INNER: usize = PARTS * PART_LEN;

fn main() -> Result<(), Error> {
    let mut rod = Array1::<f64>::zeros(INNER + 2);
    rod[0] = 100.0;

    let run = Runtime::new()?.stream(|s| {
        let rod = s.lend(&mut rod);
        loop {
            let before = s.wait(rod.read())?.sum();
            for _ in 0..50 {
                s.scope(|s| step(s, rod))?;
            }
            if s.wait(rod.read())?.sum() - before < 0.01 {
                return Ok(());
            }
        }
    })?;

    assert!((rod.mean().unwrap() - 50.0).abs() < 0.01);
    println!("after {} tasks: {rod:.0}", run.task_count());
    Ok(())
}

fn step(s: &mut Stream<'_, '_>, rod: Tensor<f64, Ix1>) -> Result<(), Error> {
    let next = s.scratch::<f64, _>(INNER)?;
    let parts = (0..PARTS).map(|i| i * PART_LEN..(i + 1) * PART_LEN);
    for part in parts.clone() {
        let (left, right) = (rod.slice(..INNER), rod.slice(2..));
        let [left, right, next] = [left, right, next].map(|t| t.slice(part.clone()));
        s.task(
            "average",
            (left.read(), right.read(), next.write()),
            |(l, r, mut next)| {
                next.assign(&((&l + &r) / 2.0));
            },
        )?;
    }
    for part in parts {
        let [next, inner] = [next, rod.slice(1..)].map(|t| t.slice(part.clone()));
        s.task(
            "store",
            (next.read(), inner.write()),
            |(next, mut inner)| inner.assign(&next),
        )?;
    }
    Ok(())
}
