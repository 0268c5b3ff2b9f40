//! Nothing is quadratic in the width or the depth of a graph.
//!
//! Where growth takes memory, the bytes are counted. Where it takes only time, the program is so
//! large that quadratic work amounts to a hang, while linear work takes about a second.

use laneway::ndarray::{Array1, Array2, Array3, indices, s};
use laneway::reduce::Sum;
use laneway::trace::Mode;
use laneway::{Error, Graph, Level, RunOptions, Submit};

use crate::harness::*;
use crate::support::allocator::measure;
use crate::support::*;

/// Four times the size may take a little over four times the memory, where a square takes sixteen.
#[track_caller]
fn assert_linear(size: usize, peak: impl Fn(usize) -> usize) {
    let (small, large) = (peak(size), peak(4 * size));
    assert!(large < 7 * small, "{small} bytes grew to {large}");
}

/// `n` tasks write an element each, `n` read all elements, and `n` write one each again.
fn all_to_all<'env>(to: &mut impl Submit<'env>, n: usize) -> Result<(), Error> {
    let data = to.own(Array1::<u8>::zeros(n));
    for (_, element) in data.chunks(0, 1) {
        to.task("set", element.write(), |mut x| x[0] = 1)?;
    }
    for i in 0..n {
        to.task("read", data.read(), move |all| {
            assert_eq!((all[i], all[n - 1]), (1, 1))
        })?;
    }
    for (_, element) in data.chunks(0, 1) {
        to.task("reset", element.write(), |mut x| x[0] = 2)?;
    }
    Ok(())
}

/// `n` tasks commute, `n` read, `n` reduce and `n` read, all on one value.
fn alternating_groups<'env>(to: &mut impl Submit<'env>, n: usize) -> Result<(), Error> {
    let total = to.own_value(0);
    for i in 0..4 * n {
        match i / n {
            0 => to.task("commute", total.commute(), |total| *total += 1)?,
            1 => to.task("read", total.read(), move |&total| assert_eq!(total, n))?,
            2 => to.task("reduce", total.reduce(Sum), |total| *total += 1)?,
            _ => to.task("read", total.read(), move |&total| assert_eq!(total, 2 * n))?,
        };
    }
    Ok(())
}

/// With one worker and this window, no task of a stream ends before the last is submitted.
fn wide_window() -> RunOptions {
    RunOptions::new().ring_size(1 << 14)
}

#[test]
fn many_writers_and_many_readers_take_memory_for_their_sum() {
    isolated(|| {
        for mode in MODES {
            assert_linear(500, |n| {
                measure(|| {
                    drop(
                        run_as!(mode, runtime_with(1, wide_window()), |to| all_to_all(to, n))
                            .unwrap(),
                    )
                })
                .peak
            });
        }
    });
}

#[test]
fn groups_that_commute_read_and_reduce_take_memory_for_their_sum() {
    isolated(|| {
        for mode in MODES {
            assert_linear(400, |n| {
                let runtime = runtime_with(1, wide_window());
                measure(|| drop(run_as!(mode, runtime, |to| alternating_groups(to, n)).unwrap()))
                    .peak
            });
        }
    });
}

#[test]
fn the_report_on_many_writers_and_many_readers_takes_memory_for_their_sum() {
    isolated(|| {
        let runtime = runtime_with(
            1,
            RunOptions::new().profile(Level::Kernels).dependencies(true),
        );
        assert_linear(200, |n| {
            let run = run_as!(Mode::Graph, runtime, |to| all_to_all(to, n)).unwrap();
            measure(|| assert_eq!(run.report().tasks, 3 * n as u64)).peak
        });
    });
}

#[test]
fn reads_that_overlap_each_other_do_not_slow_each_other_down() {
    const READS: usize = 60_000;
    isolated(|| {
        let read = Counter::default();
        run_as!(Mode::Graph, runtime(1), |to| {
            let data = to.own(Array1::<u8>::zeros(READS));
            for end in 1..=READS {
                to.task("prefix", data.slice(..end).read(), |_| read.bump())?;
            }
            to.task("last", data.slice(..1).write(), |_| {
                assert_eq!(read.get(), READS)
            })
            .map(drop)
        })
        .unwrap();
    });
}

#[test]
fn one_task_may_write_very_many_arguments() {
    const ROWS: usize = 60_000;
    isolated(|| {
        let mut data = Array2::<usize>::zeros((ROWS, 2));
        // A prime stride visits every row once, out of order.
        let order = || (0..ROWS).map(|i| i * 7919 % ROWS);
        let run = runtime(1).stream(|s| {
            let data = s.lend(&mut data);
            let rows = Vec::from_iter(order().map(|row| data.index_axis(0, row).write()));
            s.task("scatter", rows, |rows| {
                rows.into_iter()
                    .zip(order())
                    .for_each(|(mut row, index)| row[1] = index);
            })
        });
        run.unwrap();
        assert!(data.column(1).iter().copied().eq(0..ROWS));
    });
}

#[test]
fn an_overlap_among_very_many_arguments_is_still_found() {
    let mut builder = Graph::builder();
    let data = builder.own(Array2::<u8>::zeros((1000, 4)));
    let mut rows = Vec::from_iter((0..1000).map(|row| data.index_axis(0, row).write()));
    rows.insert(100, data.index_axis(0, 900).slice(3..).write());
    let error = builder.task("scatter", rows, |_| {}).unwrap_err();
    assert_eq!(error.kind(), laneway::ErrorKind::Overlap);
}

/// Runs three steps of a stencil over so many `blocks` of this `size`, inside a border. Each task
/// checks that its neighbours are at the step before its own.
fn stencil_with_halos(blocks: [usize; 3], size: [usize; 3]) {
    let shape = [0, 1, 2].map(|axis| blocks[axis] * size[axis] + 2);
    let [mut even, mut odd] = [(); 2].map(|()| Array3::from_elem(shape, u8::MAX));
    let interior = s![1..shape[0] - 1, 1..shape[1] - 1, 1..shape[2] - 1];
    even.slice_mut(interior).fill(0);
    odd.slice_mut(interior).fill(0);
    run_as!(Mode::Graph, runtime(2), |to| {
        let grids = [to.lend(&mut even), to.lend(&mut odd)];
        for step in 0..3_u8 {
            let (from, into) = (
                grids[usize::from(step % 2)],
                grids[usize::from(1 - step % 2)],
            );
            for (z, y, x) in indices(blocks) {
                let start = [z * size[0], y * size[1], x * size[2]];
                let halo = |axis: usize| start[axis]..start[axis] + size[axis] + 2;
                let inner = |axis: usize| start[axis] + 1..start[axis] + size[axis] + 1;
                let args = (
                    from.slice((halo(0), halo(1), halo(2))).read(),
                    into.slice((inner(0), inner(1), inner(2))).write(),
                );
                to.task("step", args, move |(from, mut into)| {
                    let (z, y, _) = from.dim();
                    let sides = [
                        from[(0, 1, 1)],
                        from[(z - 1, 1, 1)],
                        from[(1, 0, 1)],
                        from[(1, y - 1, 1)],
                    ];
                    assert!(sides.iter().all(|&side| side == step || side == u8::MAX));
                    into[(0, 0, 0)] = step + 1;
                    into[(z - 3, 0, 0)] = step + 1;
                    into[(0, y - 3, 0)] = step + 1;
                })?;
            }
        }
        Ok(())
    })
    .unwrap();
    assert_eq!((even[(1, 1, 1)], odd[(1, 1, 1)]), (2, 3));
}

#[test]
fn a_stencil_of_many_pencils_with_halos_is_built_and_runs_in_order() {
    isolated(|| stencil_with_halos([80, 80, 1], [2, 2, 150]));
}

#[test]
fn a_stencil_of_many_cubes_with_halos_is_built_and_runs_in_order() {
    isolated(|| stencil_with_halos([14, 14, 14], [3, 3, 3]));
}

#[test]
fn a_deep_graph_is_built_run_analysed_and_dropped_on_a_small_stack() {
    const DEPTH: u64 = 30_000;
    isolated(|| {
        on_small_stack(|| {
            let runtime = runtime_with(
                2,
                RunOptions::new().profile(Level::Kernels).dependencies(true),
            );
            let mut count = 0;
            let run = run_as!(Mode::Graph, runtime, |to| count_up(to, &mut count, DEPTH)).unwrap();
            assert_eq!((count, run.report().tasks), (DEPTH, DEPTH));
        });
    });
}
