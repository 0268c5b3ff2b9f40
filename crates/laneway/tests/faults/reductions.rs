//! Every part of a reduction starts from the identity, and the parts merge in a fixed order.

use std::collections::BTreeSet;
use std::sync::Mutex;

use laneway::ndarray::Array1;
use laneway::reduce::{Max, Sum};
use laneway::{Error, Graph, Submit};

use crate::support::*;

#[test]
fn a_loop_may_assign_to_its_reduced_argument() {
    let ones = vec![1_u64; 100_000];
    for (mode, workers) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 3)]) {
        let mut total = 7;
        run_as!(mode, runtime(workers), |to| {
            let args = (
                to.lend(&ones).read().split(0),
                to.lend_value(&mut total).reduce(Sum),
            );
            to.for_each("sum", 0..ones.len(), args, |_, (ones, total)| {
                *total = ones.sum()
            })
            .map(drop)
        })
        .unwrap();
        assert_eq!(total, 100_007, "{mode:?} on {workers} workers");
    }
}

#[test]
fn tasks_and_blocks_may_assign_to_their_reduced_arguments() {
    for (mode, workers) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 3)]) {
        let (mut counts, mut largest) = ([1_u32; 3], 0_usize);
        run_as!(mode, runtime(workers), |to| {
            let (counts, largest) = (to.lend(&mut counts), to.lend_value(&mut largest));
            for _ in 0..100 {
                to.task("one", counts.reduce(Sum), |mut counts| counts.fill(1))?;
            }
            to.spread("ten", 50, counts.reduce(Sum), |_, mut counts| {
                counts.fill(10)
            })?;
            for i in (0..100).map(|i| i * 37 % 100) {
                to.task("candidate", largest.reduce(Max), move |largest| {
                    *largest = i
                })?;
            }
            Ok(())
        })
        .unwrap();
        assert_eq!(
            (counts, largest),
            ([601; 3], 99),
            "{mode:?} on {workers} workers"
        );
    }
}

#[test]
fn each_run_of_a_graph_starts_its_parts_afresh() {
    let mut builder = Graph::builder();
    let total = builder.own_value(0_usize);
    let count = builder.for_each("count", 0..5000, total.reduce(Sum), |part, total| {
        assert_eq!(*total, 0);
        *total = part.len();
    });
    count.unwrap();
    let (mut graph, runtime) = (builder.build().unwrap(), runtime(2));
    for runs in 1..=3 {
        runtime.run(&mut graph).unwrap();
        assert_eq!(*graph.value(&total).unwrap(), runs * 5000);
    }
}

#[test]
fn a_reducing_loop_is_cut_by_its_length_alone() {
    let cuts = |workers| {
        let parts = Mutex::new(BTreeSet::new());
        let run = runtime(workers).stream(|s| {
            let total = s.own_value(0_u8).reduce(Sum);
            s.for_each("note", 0..100_000, total, |part, _| {
                parts.lock().unwrap().insert((part.start, part.end));
            })
        });
        run.unwrap();
        parts.into_inner().unwrap()
    };
    let alone = cuts(1);
    assert!(alone.len() > 1, "one block leaves nothing to share");
    for workers in [1, 2, 7] {
        assert_eq!(cuts(workers), alone, "{workers} workers");
    }
}

/// Adds `terms` to `totals`: by a loop, by a task for each chunk, and by blocks.
fn three_sums<'env>(
    to: &mut impl Submit<'env>,
    terms: &'env Array1<f32>,
    totals: &'env mut [f32; 3],
) -> Result<(), Error> {
    let (len, terms, totals) = (terms.len(), to.lend(terms), to.lend(totals));
    let total = |i: usize| totals.slice(i..=i).reduce(Sum);
    let args = (terms.read().split(0), total(0));
    to.for_each("loop", 0..len, args, |_, (terms, mut total)| {
        total[0] += terms.sum()
    })?;
    for (_, chunk) in terms.chunks(0, 300) {
        to.task("chunk", (chunk.read(), total(1)), |(terms, mut total)| {
            total[0] += terms.sum()
        })?;
    }
    let args = (terms.read().split(0), total(2));
    to.spread("blocks", 37, args, |_, (terms, mut total)| {
        total[0] += terms.sum()
    })?;
    Ok(())
}

#[test]
fn a_float_sum_has_the_same_bits_for_any_number_of_workers() {
    let terms = Array1::from_iter((0..30_000).map(|i| (i as f32 * 0.7).sin() * 1000.0 + 0.1));
    let exact: f64 = terms.iter().copied().map(f64::from).sum();
    for mode in MODES {
        let mut results = BTreeSet::new();
        for runtime in [1, 2, 3, 8].map(runtime) {
            for _ in 0..5 {
                let mut totals = [0.0; 3];
                run_as!(mode, runtime, |to| three_sums(to, &terms, &mut totals)).unwrap();
                let is_close = |total: f32| (f64::from(total) - exact).abs() < 5.0;
                assert!(totals.into_iter().all(is_close), "{totals:?} for {exact}");
                results.insert(totals.map(f32::to_bits));
            }
        }
        assert_eq!(results.len(), 1, "{mode:?}: {results:?}");
    }
}
