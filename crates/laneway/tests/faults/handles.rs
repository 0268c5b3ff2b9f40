//! Task ids and arguments are refused when they could cause a race, and only then.

use laneway::ndarray::Array1;
use laneway::{Error, ErrorKind, Graph, Task, TaskId};

use crate::support::*;

/// Each has the index that the first task of any later graph or stream gets.
fn stale_ids() -> [TaskId; 2] {
    let of_a_stream = runtime(1).stream(|s| s.task("old", (), |()| {})).unwrap();
    [
        of_a_stream.into_output(),
        Graph::builder().task("old", (), |()| {}).unwrap(),
    ]
}

#[test]
fn the_id_of_a_task_from_an_earlier_run_or_graph_is_refused() {
    let (runtime, stale_ids) = (runtime(1), stale_ids());
    // An owner that was reused once its graph had gone would come round again.
    for _ in 0..1000 {
        for stale in stale_ids {
            let result = Graph::builder().task(Task::new("new").after(&[stale]), (), |()| {});
            assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidHandle);
        }
    }
    for stale in stale_ids {
        let result = runtime.stream(|s| s.task(Task::new("new").after(&[stale]), (), |()| {}));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidHandle);
        let mut builder = Graph::builder();
        let own = builder.task("new", (), |()| {}).unwrap();
        for (from, to) in [(stale, own), (own, stale)] {
            assert_eq!(
                builder.edge(from, to).unwrap_err().kind(),
                ErrorKind::InvalidHandle
            );
        }
    }
}

#[test]
fn an_edge_from_a_task_to_itself_is_a_cycle() {
    for looped in 0..3 {
        let build = || -> Result<Graph<'_>, Error> {
            let mut builder = Graph::builder();
            let count = builder.own_value(0);
            let ids = [(); 3].map(|()| builder.task("add", count.update(), |n| *n += 1).unwrap());
            builder.edge(ids[looped], ids[looped])?;
            builder.build()
        };
        assert_eq!(build().unwrap_err().kind(), ErrorKind::Cycle);
    }
}

#[test]
fn one_column_of_a_reshaped_tensor_can_be_copied_to_another() {
    for mode in MODES {
        let mut data = [1, 2, 3, 4, 5, 6];
        run_as!(mode, runtime(2), |to| {
            let matrix = to.lend(&mut data).reshape((3, 2))?;
            let args = (
                matrix.index_axis(1, 0).read(),
                matrix.index_axis(1, 1).write(),
            );
            to.task("copy", args, |(from, mut to)| to.assign(&from))
                .map(drop)
        })
        .unwrap();
        assert_eq!(data, [1, 1, 3, 3, 5, 5]);
    }
}

#[test]
fn boxes_of_a_reshaped_tensor_are_refused_exactly_if_they_share_an_element() {
    let ranges =
        |len: usize| (0..len).flat_map(move |start| (start + 1..=len).map(move |end| start..end));
    let boxes =
        Vec::from_iter(ranges(3).flat_map(|rows| ranges(4).map(move |cols| (rows.clone(), cols))));
    let mut builder = Graph::builder();
    let matrix = builder
        .own(Array1::<u8>::zeros(12))
        .reshape((3, 4))
        .unwrap();
    for (a, b) in boxes.iter().flat_map(|a| boxes.iter().map(move |b| (a, b))) {
        let meet = [(&a.0, &b.0), (&a.1, &b.1)].map(|(a, b)| a.start < b.end && b.start < a.end);
        let args = (
            matrix.slice(a.clone()).read(),
            matrix.slice(b.clone()).t().write(),
        );
        let refusal = builder
            .task("pair", args, |_| {})
            .err()
            .map(|error| error.kind());
        let expected = (meet == [true; 2]).then_some(ErrorKind::Overlap);
        assert_eq!(refusal, expected, "{a:?} and {b:?}");
    }
}

#[test]
fn columns_of_two_reshapes_that_share_an_element_are_refused() {
    let mut builder = Graph::builder();
    let data = builder.own(Array1::<u8>::zeros(12));
    let (wide, tall) = (data.reshape((3, 4)).unwrap(), data.reshape((4, 3)).unwrap());
    // Four and three have no common factor, so every such pair shares one.
    for (i, j) in laneway::ndarray::indices((4, 3)) {
        let args = (wide.index_axis(1, i).read(), tall.index_axis(1, j).write());
        assert_eq!(
            builder.task("pair", args, |_| {}).unwrap_err().kind(),
            ErrorKind::Overlap
        );
    }
}
