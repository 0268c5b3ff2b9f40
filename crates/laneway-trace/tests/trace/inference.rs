//! Edges that are explicit, lost, or between regions that follow no grid. The library's own tests
//! compare inference with an oracle.

use laneway_trace::AccessMode::*;
use laneway_trace::Mode;
use laneway_trace::analysis::{Caveat, EdgeKind};
use laneway_trace::format::*;

use crate::script::Script;

/// Quadratic inference would not finish this.
#[test]
fn many_unaligned_regions_of_one_tensor() {
    const SIDE: usize = 150;
    let mut rng = fastrand::Rng::with_seed(2);
    let boxes: Vec<_> = (0..SIDE * SIDE)
        .map(|at| {
            [at / SIDE, at % SIDE].map(|at| {
                (
                    at * 1000 + rng.usize(..500),
                    at * 1000 + rng.usize(500..1000),
                )
            })
        })
        .collect();
    let mut script = Script::new(Mode::Stream, 1);
    script.task("fill", None).access(Write, &[]);
    for mode in [Update, Read] {
        boxes
            .iter()
            .for_each(|region| _ = script.task("tile", None).access(mode, region));
    }
    let trace = script.finish();
    let edges: Vec<_> = trace
        .analyze()
        .edges()
        .iter()
        .map(|edge| (edge.from, edge.to))
        .collect();
    let count = boxes.len() as u32;
    let expected = (1..=count)
        .map(|to| (0, to))
        .chain((1..=count).map(|from| (from, from + count)));
    assert!(edges.into_iter().eq(expected));
}

#[test]
fn explicit_edges_point_either_way_and_count_once() {
    let mut script = Script::new(Mode::Graph, 1);
    script.log.edge(2, 0);
    script.task("a", None).ran(0, 20, 10);
    script.task("b", None).ran(0, 30, 5).after([0, 0]);
    script.task("c", None).ran(0, 0, 20);
    script.log.edge(0, 1);
    let trace = script.finish();
    let analysis = trace.analyze();
    let edges: Vec<_> = analysis
        .edges()
        .iter()
        .map(|e| (e.from, e.to, e.kind, e.tensor()))
        .collect();
    assert_eq!(
        edges,
        [
            (2, 0, EdgeKind::Explicit, None),
            (0, 1, EdgeKind::Explicit, None)
        ]
    );
    assert_eq!(analysis.critical_path().unwrap().tasks, [2, 0, 1]);
    assert_eq!(analysis.caveats(), []);
}

#[test]
fn a_later_chunk_decodes_without_the_earlier_ones() {
    let mut log = DependencyLog::new();
    log.tensor(9, "lost", &[4]);
    log.task(1 << 40, [0, -1, -1], Some(1_000_000));
    log.access(9, Write, [(0, 4)]);
    let lost = log.entries();
    let spare = log.take(Vec::new());
    for token in [7, 8] {
        log.task(token, [0, 1, -1], Some(2_000_000 + token));
        log.access(9, Update, [(0, 2)]);
        log.after(1 << 40);
    }
    let mut builder = TraceBuilder::new();
    builder.push(&Chunk::Dependencies(&log.take(spare)));
    builder.push(&Chunk::DependenciesDropped(lost));
    let trace = builder.finish();

    let analysis = trace.analyze();
    let tasks: Vec<_> = analysis
        .tasks()
        .map(|t| (t.token(), t.kernel_ids(), t.submitted().unwrap().0))
        .collect();
    assert_eq!(tasks, [(7, [0, 1, -1], 0), (8, [0, 1, -1], 1)]);
    assert_eq!(analysis.edges().len(), 1);
    assert_eq!(analysis.tensor_name(9), "tensor 9");
    assert!(analysis.caveats().contains(&Caveat::DependenciesLost));
}
