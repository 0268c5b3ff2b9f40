//! Building once and running many times.

use std::sync::Mutex;

use laneway::ErrorKind::{Cycle, ReadOnly, Shape, TaskFailed};
use laneway::ndarray::{Array2, array};
use laneway::{Graph, GraphBuilder, Task, TaskId};

use crate::support::*;

fn chain(builder: &mut GraphBuilder<'_>, len: usize) -> Vec<TaskId> {
    let link = |_| builder.task("link", (), |()| {}).unwrap();
    let tasks: Vec<_> = (0..len).map(link).collect();
    for pair in tasks.windows(2) {
        builder.edge(pair[0], pair[1]).unwrap();
    }
    tasks
}

#[test]
fn an_empty_graph_runs() {
    let mut graph = Graph::builder().build().unwrap();
    assert_eq!(runtime(2).run(&mut graph).unwrap().task_count(), 0);
}

#[test]
fn edges_may_lead_to_earlier_tasks_and_repeat() {
    let (order, mut builder) = (&Mutex::new(Vec::new()), Graph::builder());
    let note = |i| builder.task("note", (), move |()| order.lock().unwrap().push(i));
    let tasks = [0, 1, 2, 3].map(note).map(Result::unwrap);
    for (from, to) in [(3, 1), (1, 2), (1, 2), (2, 0), (3, 0)] {
        builder.edge(tasks[from], tasks[to]).unwrap();
    }
    let (runtime, mut graph) = (runtime(2), builder.build().unwrap());
    for _ in 0..3 {
        runtime.run(&mut graph).unwrap();
        assert_eq!(std::mem::take(&mut *order.lock().unwrap()), [3, 1, 2, 0]);
    }
    assert_eq!(tasks.map(TaskId::token), [0, 1, 2, 3]);
}

#[test]
fn every_root_runs_once_per_run() {
    let runs: Vec<_> = (0..2000).map(|_| Counter::default()).collect();
    let mut builder = Graph::builder();
    for count in &runs {
        builder.task("root", (), |()| count.bump()).unwrap();
    }
    let mut graph = builder.build().unwrap();
    for workers in [1, 2, 8] {
        runtime(workers).run(&mut graph).unwrap();
    }
    assert!(runs.iter().all(|count| count.get() == 3));
}

#[test]
fn a_cycle_is_an_error_that_names_its_tasks() {
    let mut builder = Graph::builder();
    let data = builder.own(array![0]);
    builder.task("before", data.write(), |_| {}).unwrap();
    let first = builder
        .task(Task::new("load").label("a"), data.write(), |_| {})
        .unwrap();
    let second = builder.task("store", data.read(), |_| {}).unwrap();
    builder.edge(second, first).unwrap();
    let path = r#"cycle: task 1 "a" (kernel `load`) -> task 2 (kernel `store`) -> task 1"#;
    assert_error(builder.build(), Cycle, path);
}

#[test]
fn the_shortest_and_a_very_long_cycle_are_found() {
    for (len, text) in [
        (1, "task 0 (kernel `link`) -> task 0"),
        (50_000, "-> 49984 more ->"),
    ] {
        let mut builder = Graph::builder();
        let tasks = chain(&mut builder, len);
        builder.edge(tasks[len - 1], tasks[0]).unwrap();
        assert_error(builder.build(), Cycle, text);
    }
}

#[test]
fn kernels_and_data_keep_their_state_between_runs() {
    let (mut log, mut runs, mut builder) = (Vec::new(), 0, Graph::builder());
    let (input, lent) = (builder.own(array![0]), builder.lend_value(&mut log));
    let task = builder.task("log", (input.read(), lent.update()), move |(input, log)| {
        runs += 1;
        log.push((runs, input[0]));
    });
    task.unwrap();
    let (runtime, mut graph) = (runtime(2), builder.build().unwrap());
    for value in [10, 20] {
        graph.view_mut(&input).unwrap().fill(value);
        runtime.run(&mut graph).unwrap();
    }
    assert_eq!(graph.value(&lent).unwrap(), &[(1, 10), (2, 20)]);
    graph.value_mut(&lent).unwrap().pop();
    drop(graph);
    assert_eq!(log, [(1, 10)]);
}

#[test]
fn a_graph_runs_whole_after_a_failed_run() {
    let mut builder = Graph::builder();
    let (divisor, result) = (builder.own(array![0]), builder.own(array![0]));
    let check = builder.task("check", divisor.read(), |d| {
        if d[0] == 0 { fail() } else { Ok(()) }
    });
    let after = [check.unwrap(), builder.task("other", (), |()| {}).unwrap()];
    let args = (divisor.read(), result.write());
    let divide = Task::new("divide").after(&after);
    builder
        .task(divide, args, |(d, mut r)| r.fill(12 / d[0]))
        .unwrap();
    let (runtime, mut graph) = (runtime(2), builder.build().unwrap());
    assert_error(runtime.run(&mut graph), TaskFailed, "1 task did not run");
    runtime.run(graph.bind(&divisor, &[4]).unwrap()).unwrap();
    assert_eq!(graph.view(&result).unwrap()[0], 3);
}

#[test]
fn bound_data_may_have_another_layout() {
    let mut builder = Graph::builder();
    let [from, to] = [(); 2].map(|()| builder.own(Array2::zeros((2, 3))));
    let args = (from.slice((1.., 1..)).read(), to.slice((..1, ..2)).write());
    builder
        .task("copy", args, |(from, mut to)| to.assign(&from))
        .unwrap();
    let mut graph = builder.build().unwrap();

    let (input, mut output) = (array![[1, 4], [2, 5], [3, 6]], Array2::zeros((2, 3)));
    let upside_down = output.slice_mut(laneway::ndarray::s![..;-1, ..]);
    let bound = graph.bind(&from, input.t()).unwrap().bind(&to, upside_down);
    runtime(1).run(bound.unwrap()).unwrap();
    assert_eq!(output, array![[0, 0, 0], [5, 6, 0]]);
    assert_eq!(graph.view(&to).unwrap().sum(), 0);
}

#[test]
fn data_that_does_not_suit_the_tasks_is_not_bound() {
    let mut builder = Graph::builder();
    let matrix = builder.own(Array2::<u8>::zeros((2, 2)));
    builder.task("fill", matrix.t().write(), |_| {}).unwrap();
    let mut graph = builder.build().unwrap();

    let (mut square, mut row) = (Array2::zeros((2, 2)), Array2::zeros((1, 2)));
    assert_error(
        graph.bind(&matrix, &mut row),
        Shape,
        "is [2, 2], and the data's [1, 2]",
    );
    assert_error(
        graph.bind(&matrix.slice((..1, ..)), &mut square),
        Shape,
        "whole tensor",
    );
    assert_error(
        graph.bind(&matrix, square.view_mut().reversed_axes()),
        Shape,
        "strides",
    );
    assert_error(graph.bind(&matrix, &square), ReadOnly, "read-only");
    assert!(graph.bind(&matrix, &mut square).is_ok());
}
