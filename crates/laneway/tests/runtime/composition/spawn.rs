use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};

use laneway::{CancelToken, Error, ErrorKind, Graph, Run, RunOptions, Runtime};
use pollster::block_on;

use crate::support::*;

fn endless(runtime: &Runtime) -> Result<Run, Error> {
    runtime.stream(|s| {
        loop {
            s.task("spin", (), |()| {})?;
        }
    })
}

#[test]
fn the_future_is_pending_until_the_run_ends_and_hands_the_graph_back() {
    let (mut builder, go) = (Graph::builder(), Arc::new(Latch::new(1)));
    let (x, gate) = (builder.own_value(1), go.clone());
    builder
        .task("add", x.update(), move |x| (gate.wait(), *x += 1).1)
        .unwrap();
    let mut graph = builder.build().unwrap();
    let mut job = pin!(runtime(1).spawn(|runtime| runtime.run(&mut graph).map(|_| graph)));
    assert!(
        job.as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    go.arrive();
    assert_eq!(*block_on(job).unwrap().value(&x).unwrap(), 2);
}

#[test]
fn dropping_the_future_cancels_its_runs_whatever_their_options() {
    let (runtime, (sender, errors)) = (runtime(2), mpsc::channel());
    drop(runtime.spawn(move |runtime| {
        let own = RunOptions::new().cancel_token(CancelToken::new());
        for runtime in [
            runtime,
            &runtime.with_options(RunOptions::new()),
            &runtime.with_options(own),
        ] {
            sender.send(endless(runtime).unwrap_err().kind()).unwrap();
        }
        Ok(())
    }));
    assert_eq!(Vec::from_iter(errors), [ErrorKind::Cancelled; 3]);
    runtime.stream(|s| run_some(s, 10)).unwrap();
}

#[test]
fn the_runtimes_own_token_still_cancels() {
    let token = CancelToken::new();
    let job = runtime_with(1, RunOptions::new().cancel_token(token.clone())).spawn(endless);
    token.cancel();
    assert_error(block_on(job), ErrorKind::Cancelled, "cancelled");
}

#[test]
fn a_panic_of_the_job_reaches_whoever_awaits_it() {
    let job = runtime(1).spawn(|_| -> Result<(), _> { unwind("on purpose") });
    let payload = catch_unwind(AssertUnwindSafe(|| block_on(job))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"on purpose"));
}

#[test]
fn a_task_can_await_another_run_though_its_own_has_the_devices() {
    let builder = Runtime::builder().workers(1);
    let runtime = builder.device(laneway::chip::Chip::new(1)).build().unwrap();
    let run = runtime.stream(|s| {
        let tasks = s.produce_async("inner", (), |()| async {
            let inner = runtime.spawn(|runtime| runtime.stream(|s| run_some(s, 10)));
            Ok(inner.await?.task_count())
        })?;
        assert_eq!(*s.wait(tasks.read())?, 10);
        Ok(())
    });
    run.unwrap();
}
