//! No core reaches borrowed memory after the loan has ended.
//!
//! Each test frees what it lent as soon as the compiler lets it, so that valgrind sees a late use.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laneway::{CancelToken, Error, ErrorKind, Graph, RunOptions, Stream};

use crate::support::*;

/// Ends an orchestrator by `leave`, while one task is running and 20 more wait for it. Returns how
/// many of them ran, and what the stream came to.
fn leave_early(
    options: RunOptions,
    leave: impl FnOnce(&mut Stream<'_, '_>) -> Result<(), Error>,
) -> (u64, std::thread::Result<Result<(), Error>>) {
    struct Leaving<'a>(&'a Latch);
    impl Drop for Leaving<'_> {
        fn drop(&mut self) {
            self.0.arrive();
        }
    }

    let runtime = runtime_with(2, options);
    let (mut lent, captured) = (vec![0u64; 16], Box::new(1));
    let (started, left, dropped) = (Latch::new(2), Latch::new(1), Counter::default());
    let orchestrate = AssertUnwindSafe(|| {
        let run = runtime.stream(|s| {
            let (_leaving, lent, captured) = (Leaving(&left), s.lend(&mut lent), &*captured);
            s.scope(|s| {
                let work = s.zeros::<u64, _>(16)?;
                s.task(
                    "first",
                    (work.write(), lent.update()),
                    |(mut work, mut lent)| {
                        started.meet();
                        left.wait();
                        work.fill(1);
                        lent += 1;
                    },
                )?;
                for _ in 0..20 {
                    let guard = OnDrop(&dropped);
                    s.task(
                        "later",
                        (work.read(), lent.update()),
                        move |(work, mut lent)| {
                            let _guard = guard;
                            lent.scaled_add(*captured, &work);
                        },
                    )?;
                }
                started.meet();
                leave(s)
            })
        });
        run.map(drop)
    });
    let outcome = catch_unwind(orchestrate);
    let ran = lent[15];
    drop((lent, captured));
    assert_eq!(dropped.get(), 20);
    (ran, outcome)
}

#[test]
fn an_orchestrator_that_returns_early_waits_for_its_tasks() {
    let (ran, outcome) = leave_early(RunOptions::new(), |_| Err(Error::other("enough")));
    assert_error(outcome.unwrap(), ErrorKind::Other, "enough");
    assert_eq!(ran, 21);
}

#[test]
fn an_orchestrator_that_panics_waits_for_its_tasks() {
    let (ran, outcome) = leave_early(RunOptions::new(), |_| unwind("enough"));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"enough"));
    assert_eq!(ran, 21);
}

#[test]
fn a_cancelled_run_waits_for_its_kernels_and_drops_the_rest() {
    let token = CancelToken::new();
    let (ran, outcome) = leave_early(RunOptions::new().cancel_token(token.clone()), |_| {
        token.cancel();
        Ok(())
    });
    assert_error(
        outcome.unwrap(),
        ErrorKind::Cancelled,
        "20 tasks did not run",
    );
    assert_eq!(ran, 1);
}

#[test]
#[allow(
    clippy::forget_non_drop,
    forgetting_references,
    reason = "one day they may have one"
)]
fn no_destructor_is_needed_to_end_a_loan() {
    let runtime = runtime(2);
    let mut data = vec![0u32; 16];
    let result = runtime.stream(|s| {
        let data = s.lend(&mut data);
        forget(s.wait(data.write())?);
        for _ in 0..50 {
            s.task("add", data.update(), |mut data| data += 1)?;
        }
        forget(s);
        Ok(())
    });
    forget(result);
    assert_eq!(data, [50; 16]);

    let mut builder = Graph::builder();
    let lent = builder.lend(&mut data);
    builder
        .task("add", lent.update(), |mut data| data += 1)
        .unwrap();
    let mut graph = builder.build().unwrap();
    let mut other = vec![0; 16];
    forget(graph.bind(&lent, &mut other).unwrap());
    drop(other);
    runtime.run(&mut graph).unwrap();
    forget(graph);
    assert_eq!(data, [51; 16]);
    drop(data);
    runtime.stream(|s| run_some(s, 10)).unwrap();
}

#[test]
fn a_binding_ends_with_its_run() {
    let (runtime, mut builder) = (runtime(2), Graph::builder());
    let own = builder.own(laneway::ndarray::Array1::<u32>::zeros(16));
    builder
        .task("add", own.update(), |mut data| data += 1)
        .unwrap();
    let mut graph = builder.build().unwrap();
    let mut other = vec![10; 16];
    runtime.run(graph.bind(&own, &mut other).unwrap()).unwrap();
    assert_eq!(other, [11; 16]);
    drop(other);
    runtime.run(&mut graph).unwrap();
    assert_eq!(graph.view(&own).unwrap().sum(), 16);
}

#[test]
fn a_panic_that_is_caught_still_closes_its_scope() {
    let run = runtime(1).stream(|s| {
        let mut escaped = None;
        let scope = AssertUnwindSafe(|| {
            s.scope::<()>(|s| {
                let work = *escaped.insert(s.zeros::<u8, _>(64)?);
                s.task("fill", work.write(), |mut work| work.fill(1))?;
                unwind("in a scope")
            })
        });
        assert!(catch_unwind(scope).is_err());
        assert_error(
            s.wait(escaped.unwrap().read()),
            ErrorKind::InvalidHandle,
            "closed",
        );
        assert_eq!(s.task("outside", (), |()| {})?.token(), 0);
        Ok(())
    });
    assert_eq!(run.unwrap().task_count(), 2);
}

#[test]
fn kernels_of_any_size_and_alignment_are_dropped_once() {
    #[derive(Clone, Copy)]
    #[repr(align(128))]
    struct Aligned(u8);

    fn submit<'env, T: Copy + Send + 'env>(
        to: &mut impl laneway::Submit<'env>,
        cargo: T,
        check: fn(&T) -> bool,
        dropped: &'env Counter,
    ) -> Result<(), Error> {
        let failed = to.task("fail", (), |()| fail())?;
        // One runs, and one is cancelled.
        for after in [&[][..], &[failed]] {
            let guard = OnDrop(dropped);
            to.task(laneway::Task::new("carry").after(after), (), move |()| {
                let _ = &guard;
                assert!(check(&cargo));
            })?;
        }
        Ok(())
    }

    for mode in MODES {
        let dropped = Counter::default();
        let result = run_as!(mode, runtime(2), |to| {
            submit(to, (), |()| true, &dropped)?;
            submit(to, [7u8; 4096], |bytes| *bytes == [7; 4096], &dropped)?;
            let is_whole = |x: &Aligned| x.0 == 7 && std::ptr::from_ref(x).is_aligned();
            submit(to, Aligned(7), is_whole, &dropped)
        });
        assert_error(
            result,
            ErrorKind::TaskFailed,
            "2 more tasks failed; 3 tasks did not run",
        );
        assert_eq!(dropped.get(), 6);
    }
}

#[test]
fn a_nested_run_borrows_its_tasks_views_and_locals() {
    let (runtime, mut data) = (runtime(2), vec![0; 8]);
    let run = runtime.stream(|s| {
        let data = s.lend(&mut data);
        for half in [data.slice(..4), data.slice(4..)] {
            s.task("outer", half.update(), |half| {
                let local = Box::new(5);
                runtime.stream(|s| {
                    let half = s.lend(half);
                    for i in 0..4 {
                        s.task("inner", half.slice(i..).update(), |mut tail| tail += *local)?;
                    }
                    Ok(())
                })?;
                Ok(())
            })?;
        }
        Ok(())
    });
    run.unwrap();
    assert_eq!(data, [5, 10, 15, 20, 5, 10, 15, 20]);
}
