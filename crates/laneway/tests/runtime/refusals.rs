//! Racy programs that compile, and are refused at submit.

use laneway::ErrorKind::{InvalidHandle, Limit, Overlap, ReadOnly};
use laneway::ndarray::Array2;
use laneway::{Error, Graph, Runtime, Submit, Task};

use crate::support::*;

#[test]
fn a_tasks_own_arguments_may_overlap_only_if_all_are_read() {
    fn submit<'env>(to: &mut impl Submit<'env>, m: &'env mut Array2<u8>) -> Result<(), Error> {
        let m = to.lend(m);
        let (top, left, bottom) = (
            m.slice((..2, ..)),
            m.t().slice((..2, ..)),
            m.slice((2.., ..)),
        );
        let refused = to.task("mix", (top.read(), bottom.read(), left.write()), |_| {});
        assert_error(
            refused,
            Overlap,
            "kernel `mix` was refused: arguments 1 and 3 overlap",
        );
        assert_error(
            to.task("mix", (top.write(), left.read()), |_| {}),
            Overlap,
            "1 and 2",
        );
        assert_error(
            to.task("mix", vec![top.write(); 2], |_| {}),
            Overlap,
            "1 and 2",
        );
        let flat = m.reshape(16)?.slice(7..9);
        assert_error(
            to.task("mix", (flat.read(), bottom.write()), |_| {}),
            Overlap,
            "1 and 2",
        );

        to.task("read", (top.read(), left.read()), |_| {})?;
        to.task("apart", (top.write(), bottom.write()), |_| {})
            .map(drop)
    }
    for mode in MODES {
        let mut matrix = Array2::zeros((4, 4));
        let run = run_as!(mode, runtime(1), |to| submit(to, &mut matrix));
        assert_eq!(run.unwrap().task_count(), 2);
    }
}

#[test]
fn what_is_lent_read_only_is_not_written() {
    let mut builder = Graph::builder();
    let data = builder.lend(&[1, 2]);
    assert_error(
        builder.task("set", data.write(), |_| {}),
        ReadOnly,
        "argument 1",
    );
    assert_error(
        builder.build().unwrap().view_mut(&data),
        ReadOnly,
        "read-only",
    );

    let run = runtime(1).stream(|s| {
        let data = s.lend(&[1, 2]);
        assert_error(s.task("set", data.update(), |_| {}), ReadOnly, "`set`");
        assert_error(s.wait(data.write()), ReadOnly, "a wait was refused");
        Ok(())
    });
    assert_eq!(run.unwrap().task_count(), 0);
}

#[test]
fn a_wait_gives_no_overlapping_views() {
    let mut data = [1, 2];
    let result = runtime(1).stream(|s| {
        let data = s.lend(&mut data);
        s.wait((data.read(), data.write())).map(drop)
    });
    assert_error(result, Overlap, "1 and 2");
}

#[test]
fn handles_of_another_run_are_refused() {
    let (runtime, mut escaped) = (runtime(1), None);
    let first = runtime.stream(|s| {
        escaped = Some((s.zeros::<u8, _>(8)?, s.task("first", (), |()| {})?));
        Ok(())
    });
    first.unwrap();
    let ((tensor, task), foreign) = (escaped.unwrap(), "belongs to another run or graph");

    let second = runtime.stream(|s| {
        // These are in the very places that the foreign handles point to.
        s.zeros::<u8, _>(8)?;
        s.task("own", (), |()| {})?;
        assert_error(s.task("use", tensor.read(), |_| {}), InvalidHandle, foreign);
        assert_error(
            s.task(Task::new("use").after(&[task]), (), |()| {}),
            InvalidHandle,
            foreign,
        );
        assert_error(s.wait(tensor.read()), InvalidHandle, foreign);
        assert_error(s.name(&tensor, "x"), InvalidHandle, foreign);
        Ok(())
    });
    assert_eq!(second.unwrap().task_count(), 1);

    let mut builder = Graph::builder();
    builder.lend(&[0u8; 8]);
    let own = builder.task("own", (), |()| {}).unwrap();
    assert_error(
        builder.task("use", tensor.read(), |_| {}),
        InvalidHandle,
        foreign,
    );
    assert_error(builder.edge(task, own), InvalidHandle, foreign);
    let mut graph = builder.build().unwrap();
    assert_error(graph.view(&tensor), InvalidHandle, foreign);
    assert_error(graph.bind(&tensor, &[0; 8]), InvalidHandle, foreign);
}

#[test]
fn a_nested_run_cannot_use_the_outer_runs_handles() {
    let (runtime, mut data) = (&runtime(1), [0]);
    let result = runtime.stream(|s| {
        let data = s.lend(&mut data);
        s.task("outer", data.read(), move |_| {
            runtime.stream(|inner| {
                inner.zeros::<i32, _>(1)?;
                inner.task("inner", data.write(), |_| {}).map(drop)
            })?;
            Ok(())
        })
        .map(drop)
    });
    assert_error(
        result,
        laneway::ErrorKind::TaskFailed,
        "belongs to another run",
    );
}

#[test]
fn a_temporary_is_refused_after_its_scope() {
    let run = runtime(1).stream(|s| {
        let stale = s.scope(|s| s.zeros::<u8, _>(8))?;
        assert_error(
            s.task("late", stale.read(), |_| {}),
            InvalidHandle,
            "scope has closed",
        );
        // Not even when another has taken its place.
        s.zeros::<u8, _>(8)?;
        assert_error(s.wait(stale.read()), InvalidHandle, "scope has closed");
        Ok(())
    });
    assert_eq!(run.unwrap().task_count(), 0);
}

#[test]
fn the_number_of_workers_has_limits() {
    for workers in [0, usize::MAX] {
        assert_error(
            Runtime::builder().workers(workers).build(),
            Limit,
            "from 1 to 4096",
        );
    }
}
