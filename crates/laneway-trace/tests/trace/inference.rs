//! Inferred edges against an oracle that follows every element by itself.

use std::collections::{BTreeMap, HashMap};

use laneway_trace::AccessMode::{self, *};
use laneway_trace::Mode;
use laneway_trace::Trace;
use laneway_trace::analysis::{Caveat, EdgeKind};
use laneway_trace::format::*;

use crate::script::Script;

type Box = Vec<(usize, usize)>;
type Program = Vec<Vec<(u32, AccessMode, Box)>>;
type Edges = BTreeMap<(u32, u32, u32), EdgeKind>;

#[derive(Default)]
struct Element {
    writers: Vec<u32>,
    readers: Vec<u32>,
    group: Option<(AccessMode, Vec<u32>)>,
}

fn oracle(shapes: &[Vec<usize>], program: &Program) -> Edges {
    let mut elements = HashMap::<_, Element>::new();
    let mut edges = Edges::new();
    for (task, accesses) in (0..).zip(program) {
        for &(tensor, mode, ref region) in accesses {
            let shape = &shapes[tensor as usize];
            let mut offsets = vec![0];
            for (axis, &len) in shape.iter().enumerate() {
                let (start, end) = region.get(axis).copied().unwrap_or((0, len));
                offsets = offsets
                    .iter()
                    .flat_map(|at| (start..end).map(move |i| at * len + i))
                    .collect();
            }
            for offset in offsets {
                let element = elements.entry((tensor, offset)).or_default();
                if let Some((_, members)) = element.group.take_if(|group| group.0 != mode) {
                    *element = Element {
                        writers: members,
                        ..Element::default()
                    };
                }
                let mut follow = |earlier: &[u32], kind: EdgeKind| {
                    for &from in earlier.iter().filter(|&&from| from != task) {
                        let known = edges.entry((from, task, tensor)).or_insert(kind);
                        *known = kind.min(*known);
                    }
                };
                let overwrites = mode == Write;
                follow(
                    &element.writers,
                    if overwrites {
                        EdgeKind::WriteAfterWrite
                    } else {
                        EdgeKind::ReadAfterWrite
                    },
                );
                if mode != Read {
                    follow(&element.readers, EdgeKind::WriteAfterRead);
                }
                match mode {
                    Read => element.readers.push(task),
                    Write | Update => {
                        *element = Element {
                            writers: vec![task],
                            ..Element::default()
                        }
                    }
                    _ => element.group.get_or_insert((mode, Vec::new())).1.push(task),
                }
            }
        }
    }
    edges
}

/// Logs a program in chunks of a few tasks, under tokens that are far from dense.
fn record(shapes: &[Vec<usize>], program: &Program) -> Trace {
    let mut builder = TraceBuilder::new();
    let mut log = DependencyLog::new();
    let mut spare = Vec::new();
    for (task, accesses) in (0u64..).zip(program) {
        log.task(
            (task % 3) << 32 | (task % 2) << 63 | (task * 1000),
            [0, -1, -1],
            None,
        );
        for (tensor, mode, region) in accesses {
            log.access(*tensor, *mode, region.iter().copied());
        }
        if task % 7 == 6 {
            spare = log.take(spare);
            builder.push(&Chunk::Dependencies(&spare));
        }
    }
    (0..)
        .zip(shapes)
        .for_each(|(id, shape)| log.tensor(id, "", shape));
    builder.push(&Chunk::Dependencies(&log.take(spare)));
    builder.finish()
}

fn check(shapes: &[Vec<usize>], program: &Program, seed: u64) -> usize {
    let trace = record(shapes, program);
    let analysis = trace.analyze();
    let edges = analysis.edges();
    let found: Edges = edges
        .iter()
        .map(|e| ((e.from, e.to, e.tensor().unwrap()), e.kind))
        .collect();
    assert_eq!(
        found.len(),
        edges.len(),
        "an edge is repeated, with seed {seed}"
    );
    assert_eq!(found, oracle(shapes, program), "seed {seed}");
    for edge in edges.iter().take(50) {
        assert!(
            analysis.edge_region(edge).is_some(),
            "{edge:?} has no region, with seed {seed}"
        );
    }
    edges.len()
}

#[test]
fn random_programs_match_the_oracle() {
    let mut edges = 0;
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shapes: Vec<Vec<_>> = (0..rng.usize(1..4))
            .map(|_| {
                let rank = rng.usize(0..=6);
                let longest = [0, 150, 14, 6, 4, 3, 3][rank];
                (0..rank)
                    .map(|_| {
                        if rng.u8(..60) == 0 {
                            0
                        } else {
                            rng.usize(1..=longest)
                        }
                    })
                    .collect()
            })
            .collect();
        // Without groups most tensors are kept as grids; with them, as boxes.
        let modes = &[Read, Read, Write, Update, Commute, Commute, Reduce]
            [..if seed % 2 == 0 { 4 } else { 7 }];
        let reach = rng.choice([2, 5, 1000]).unwrap();
        let access = |rng: &mut fastrand::Rng| {
            let tensor = rng.usize(..shapes.len());
            let shape = &shapes[tensor];
            let rank = if rng.u8(..8) == 0 {
                rng.usize(..=shape.len())
            } else {
                shape.len()
            };
            let mode = *rng.choice(modes).unwrap();
            let axis = |&len: &usize| {
                let start = rng.usize(..len.max(1));
                (
                    start,
                    len.min(start + rng.usize(1..=reach) * usize::from(rng.u8(..50) > 0)),
                )
            };
            (
                tensor as u32,
                mode,
                shape[..rank].iter().map(axis).collect(),
            )
        };
        let program =
            (0..rng.usize(1..60)).map(|_| (0..rng.usize(0..4)).map(|_| access(&mut rng)).collect());
        edges += check(&shapes, &program.collect(), seed);
    }
    assert!(edges > 10_000, "only {edges} edges were compared");
}

/// Few cells for each access, so a grid is tried; but the wide accesses make it give up.
#[test]
fn wide_accesses_among_fine_ones_match_the_oracle() {
    let mut rng = fastrand::Rng::with_seed(1);
    let task = |_| {
        let start = rng.usize(..400);
        let end = if rng.bool() { 400 } else { start + 1 };
        vec![(
            0,
            rng.choice([Read, Write, Update]).unwrap(),
            vec![(start, end)],
        )]
    };
    assert!(check(&[vec![400]], &(0..500).map(task).collect(), 1) > 500);
}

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
