//! Kernels that fail or panic, and runs that are stopped.

use laneway::ErrorKind::{Cancelled, TaskFailed};
use laneway::{CancelToken, RunOptions, Task};

use crate::support::*;

#[test]
fn the_error_names_the_kernel_and_the_task() {
    let runtime = runtime(2);
    for mode in MODES {
        let result = run_as!(mode, runtime, |to| {
            to.task("fine", (), |()| {})?;
            to.task(Task::new("parse").label("row 7"), (), |()| {
                Ok("x".parse::<u8>().map(drop)?)
            })
            .map(drop)
        });
        let text = r#"task 1 "row 7" (kernel `parse`) failed: invalid digit"#;
        let error = assert_error(result, TaskFailed, text);
        let [failure] = error.failures() else {
            panic!("{error}")
        };
        assert_eq!(
            (failure.task().kernel(), failure.task().token()),
            ("parse", 1)
        );
        assert_eq!(failure.task().label(), Some("row 7"));
        assert!(failure.error().unwrap().is::<std::num::ParseIntError>());

        // This task gets the slot that had the label.
        let result = run_as!(mode, runtime, |to| {
            to.task("fine", (), |()| {})?;
            to.task("crash", (), |()| unwind("boom")).map(drop)
        });
        assert_error(result, TaskFailed, "task 1 (kernel `crash`) panicked: boom");
    }
}

#[test]
fn a_failure_cancels_tasks_that_come_long_after_it() {
    let (mut data, mut total) = ([0, 0], 0);
    let result = runtime_with(2, RunOptions::new().ring_size(2)).stream(|s| {
        let data = s.lend(&mut data);
        let (bad, good) = (data.slice(..1), data.slice(1..));
        let failed = s.task("bad", bad.write(), |_| fail())?;
        assert_error(s.wait(bad.read()), TaskFailed, "`bad`");
        count_up(s, &mut total, 300)?;
        s.task("by region", bad.update(), |mut bad| bad += 1)?;
        s.task(Task::new("by edge").after(&[failed]), (), |()| fail())?;
        s.task("unrelated", good.update(), |mut good| good += 1)
            .map(drop)
    });
    assert_error(
        result,
        TaskFailed,
        "failed: on purpose; 2 tasks did not run",
    );
    assert_eq!((data, total), ([0, 1], 300));
}

#[test]
fn a_spoiled_region_is_remembered_among_thousands() {
    let mut data = vec![0; 2000];
    let result = runtime_with(1, RunOptions::new().ring_size(4)).stream(|s| {
        let data = s.lend(&mut data);
        s.task("bad", data.slice(..1).write(), |_| fail())?;
        for i in (1..2000).chain([0]) {
            s.task("set", data.slice(i..=i).write(), |mut item| item.fill(1))?;
        }
        Ok(())
    });
    assert_error(result, TaskFailed, "1 task did not run");
    assert_eq!((data[0], data.iter().sum()), (0, 1999));
}

#[test]
fn failing_fast_stops_unrelated_tasks() {
    for mode in MODES {
        let (runtime, mut total) = (runtime_with(1, RunOptions::new().fail_fast(true)), 0);
        let result = run_as!(mode, runtime, |to| {
            count_up(to, &mut total, 10)?;
            to.task(Task::new("bad").priority(1), (), |()| fail())
                .map(drop)
        });
        assert_error(result, TaskFailed, "10 tasks did not run");
        assert_eq!(total, 0);
        run_as!(mode, runtime, |to| count_up(to, &mut total, 10)).unwrap();
        assert_eq!(total, 10);
    }
}

#[test]
fn cancelling_lets_the_running_kernel_finish_and_starts_no_other() {
    for mode in MODES {
        let (token, mut total) = (CancelToken::new(), 0);
        let runtime = runtime_with(1, RunOptions::new().cancel_token(token.clone()));
        let result = run_as!(mode, runtime, |to| {
            let total = to.lend_value(&mut total);
            (0..10).try_for_each(|_| {
                let task = to.task("count", total.update(), |total| {
                    if *total == 2 {
                        token.cancel();
                    }
                    *total += 1;
                });
                task.map(drop)
            })
        });
        let error = assert_error(result, Cancelled, "7 tasks did not run");
        assert!(error.kind() == laneway::ErrorKind::Cancelled && error.failures().is_empty());
        assert_eq!(total, 3);
    }
}

#[test]
fn another_thread_can_cancel_a_long_stream() {
    let (token, running) = (CancelToken::new(), Latch::new(2));
    let runtime = runtime_with(2, RunOptions::new().cancel_token(token.clone()));
    std::thread::scope(|threads| {
        let canceller = threads.spawn(|| {
            running.meet();
            token.cancel();
        });
        let result = runtime.stream(|s| {
            s.task("step", (), |()| running.meet())?;
            canceller.join().unwrap();
            assert_error(s.task("step", (), |()| {}), Cancelled, "cancelled");
            s.task("step", (), |()| {}).map(drop)
        });
        assert_eq!(
            assert_error(result, Cancelled, "cancelled")
                .run()
                .unwrap()
                .task_count(),
            1
        );
    });
}

#[test]
fn all_failures_are_counted_and_a_thousand_kept() {
    let result =
        runtime(2).stream(|s| (0..1200).try_for_each(|_| s.task("bad", (), |()| fail()).map(drop)));
    let error = assert_error(result, TaskFailed, "1199 more tasks failed");
    assert_eq!(error.failures().len(), 1000);
}

#[test]
fn panics_in_destructors_are_failures_too() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            unwind("in a destructor");
        }
    }
    let runtime = runtime(1);
    let result = runtime.stream(|s| {
        let first = s.task("payload", (), |()| {
            std::panic::resume_unwind(Box::new(Bomb))
        })?;
        let bomb = Bomb;
        s.task(Task::new("cancelled").after(&[first]), (), move |()| {
            drop(bomb)
        })
        .map(drop)
    });
    let error = assert_error(result, TaskFailed, "`payload`) panicked");
    assert_eq!(error.failures()[1].message(), "in a destructor");
    runtime.stream(|s| run_some(s, 10)).unwrap();
}
