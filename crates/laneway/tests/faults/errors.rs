//! An orchestrator that fails loses no error, and does not wait for what cannot end.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laneway::{CancelToken, Error, ErrorKind, KernelError, RunOptions, Stream};

use crate::harness::*;
use crate::support::*;

#[test]
fn an_error_from_another_run_is_reported_with_the_failures_of_this_one() {
    let runtime = runtime(2);
    let result = runtime.stream(|s| {
        s.task("outer", (), |()| Err("a side issue".into()))?;
        runtime
            .stream(|s| s.task("inner", (), |()| Err("the real cause".into())))
            .map(drop)
    });
    let error = assert_error(result, ErrorKind::TaskFailed, "the real cause");
    assert!(error.to_string().contains("a side issue"), "{error}");
    let mut messages = Vec::from_iter(error.failures().iter().map(|failure| failure.message()));
    messages.sort_unstable();
    assert_eq!(messages, ["a side issue", "the real cause"]);
}

#[test]
fn the_cancellation_of_another_run_is_reported_with_the_failures_of_this_one() {
    let (runtime, token) = (runtime(2), CancelToken::new());
    token.cancel();
    let cancelled = runtime.with_options(RunOptions::new().cancel_token(token));
    let result = runtime.stream(|s| {
        s.task("outer", (), |()| fail())?;
        cancelled.stream(|s| s.task("inner", (), |()| {})).map(drop)
    });
    let error = assert_error(result, ErrorKind::Cancelled, "on purpose");
    assert_eq!(error.failures().len(), 1);
}

#[test]
fn a_failure_that_the_orchestrator_passes_on_is_reported_once() {
    let result = runtime(2).stream(|s| {
        let value = s.own_value(0);
        s.task("fail", value.write(), |_| fail())?;
        s.wait(value.read()).map(drop)
    });
    let error = result.unwrap_err();
    assert_eq!(error.failures().len(), 1);
    assert_eq!(
        error.to_string().matches("on purpose").count(),
        1,
        "{error}"
    );
}

/// Submits a future that never ends, a task that needs its value, and one that does not.
fn ask_in_vain<'env>(
    s: &mut Stream<'_, 'env>,
    dropped: &'env Counter,
    ran: &'env Counter,
) -> Result<(), Error> {
    let guard = OnDrop(dropped);
    let reply = s.produce_async("ask", (), move |()| async move {
        let _guard = guard;
        pending::<Result<u8, KernelError>>().await
    })?;
    s.task("use", reply.read(), |_| -> () {
        unreachable!("there is no reply")
    })?;
    s.task("apart", (), |()| ran.bump()).map(drop)
}

#[test]
fn an_orchestrators_error_drops_the_pending_futures() {
    isolated(|| {
        // With the delay, a second worker has polled the future by the time of the error.
        for (workers, delay) in [(1, 0), (2, 0), (2, 30)] {
            let (dropped, ran) = (Counter::default(), Counter::default());
            let result = runtime(workers).stream(|s| {
                ask_in_vain(s, &dropped, &ran)?;
                sleep_ms(delay);
                Err::<(), _>(Error::other("gave up"))
            });
            assert_error(result, ErrorKind::Other, "gave up");
            assert_eq!((dropped.get(), ran.get()), (1, 1));
        }
    });
}

#[test]
fn an_orchestrators_panic_drops_the_pending_futures() {
    isolated(|| {
        for (workers, delay) in [(1, 0), (2, 0), (2, 30)] {
            let (runtime, dropped, ran) =
                (runtime(workers), Counter::default(), Counter::default());
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                runtime.stream::<()>(|s| {
                    ask_in_vain(s, &dropped, &ran)?;
                    sleep_ms(delay);
                    unwind("a bug")
                })
            }));
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"a bug"));
            assert_eq!(dropped.get(), 1);
            assert_eq!(sum_below(&runtime, 100), 4950);
        }
    });
}

#[test]
fn an_orchestrators_error_reads_in_order_with_its_source() {
    #[derive(Debug)]
    struct InFile(std::fmt::Error);
    impl std::fmt::Display for InFile {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("in.txt")
        }
    }
    impl std::error::Error for InFile {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    let read = |has_failure: bool| {
        let result = runtime(1).stream(|s| {
            s.produce_async("never", (), |()| pending::<Result<(), KernelError>>())?;
            s.task("bad", (), |()| if has_failure { fail() } else { Ok(()) })?;
            Err::<(), _>(Error::other(InFile(std::fmt::Error)))
        });
        let error: &dyn std::error::Error = &result.unwrap_err();
        let chain = std::iter::successors(Some(error), |error| error.source());
        Vec::from_iter(chain.map(ToString::to_string)).join(": ")
    };
    let own = format!("in.txt: {}", std::fmt::Error);
    assert_eq!(read(false), own);
    assert!(read(true).starts_with(&format!("{own}; also, task 1")));
}
