//! A stream's window slides, keeps many workers fed, and causes no hang.

use std::sync::{Barrier, Mutex};

use futures_channel::oneshot;
use laneway::{Error, RunOptions, Stream};

use crate::harness::*;
use crate::support::*;

#[test]
fn a_lock_that_kernels_need_may_be_held_while_submitting() {
    isolated(|| {
        let small = RunOptions::new().ring_size(8);
        for (workers, options, tasks) in [
            (1, small.clone(), 20),
            (2, small, 20),
            (2, RunOptions::new(), 3000),
        ] {
            let count = Mutex::new(0);
            let run = runtime_with(workers, options).stream(|s| {
                let _held = count.lock().unwrap();
                (0..tasks).try_for_each(|_| {
                    s.task("add", (), |()| *count.lock().unwrap() += 1)
                        .map(drop)
                })
            });
            run.unwrap();
            assert_eq!(count.into_inner().unwrap(), tasks);
        }
    });
}

#[test]
fn a_future_may_be_completed_by_a_task_more_than_a_window_later() {
    isolated(|| {
        for workers in [1, 2] {
            let (mut total, (reply, answer)) = (0, oneshot::channel());
            let run = runtime_with(workers, RunOptions::new().ring_size(8)).stream(|s| {
                let total = s.lend_value(&mut total);
                let answer = s.produce_async("ask", (), |()| async { Ok(answer.await?) })?;
                for _ in 0..20 {
                    s.task("add", (answer.read(), total.update()), |(n, total)| {
                        *total += *n
                    })?;
                }
                s.task("reply", (), |()| reply.send(2).unwrap())
            });
            run.unwrap();
            assert_eq!(total, 40);
        }
    });
}

/// No task ends until every worker has one, so a single starved worker stops the stream.
#[test]
fn sixty_four_workers_stay_fed_through_several_windows() {
    const WORKERS: usize = 64;
    const WINDOW: usize = 4 * WORKERS;
    isolated(|| {
        let (all_busy, rounds) = (Barrier::new(WORKERS), Counter::default());
        let runtime = runtime_with(WORKERS, RunOptions::new().ring_size(WINDOW));
        run_tasks(&runtime, 5 * WINDOW, &|_| {
            if all_busy.wait().is_leader() {
                rounds.bump();
            }
        });
        assert_eq!(rounds.get(), 5 * WINDOW / WORKERS);
    });
}

#[test]
fn submission_resumes_while_most_of_the_window_is_in_flight() {
    const WINDOW: usize = 512;
    isolated(|| {
        let (in_flight, mut counts) = (Gauge::default(), Vec::new());
        let run = runtime_with(8, RunOptions::new().ring_size(WINDOW)).stream(|s| {
            for _ in 0..6 * WINDOW {
                let task = in_flight.enter();
                s.task("sleep", (), move |()| {
                    sleep_ms(2);
                    drop(task);
                })?;
                counts.push(in_flight.alive());
            }
            Ok(())
        });
        run.unwrap();
        // The best window counts, since a busy machine may wake the orchestrator late.
        let lows = Vec::from_iter(
            counts
                .chunks(WINDOW)
                .skip(1)
                .map(|counts| *counts.iter().min().unwrap()),
        );
        assert!(
            lows.iter().any(|&low| low > WINDOW / 2),
            "{lows:?} of {WINDOW}"
        );
    });
}

#[test]
fn one_window_serves_all_depths_of_scope() {
    const WINDOW: usize = 8;
    fn descend<'env>(
        s: &mut Stream<'_, 'env>,
        depth: usize,
        in_flight: &'env Gauge,
    ) -> Result<(), Error> {
        for _ in 0..WINDOW {
            let task = in_flight.enter();
            s.task("step", (), move |()| drop(task))?;
        }
        match depth {
            0 => Ok(()),
            _ => s.scope(|s| descend(s, depth - 1, in_flight)),
        }
    }
    isolated(|| {
        let (runtime, in_flight) = (
            runtime_with(1, RunOptions::new().ring_size(WINDOW)),
            Gauge::default(),
        );
        runtime.stream(|s| descend(s, 60, &in_flight)).unwrap();
        // A pause of the whole machine may widen the window.
        assert!(
            in_flight.peak() <= 10 * WINDOW,
            "{} in flight",
            in_flight.peak()
        );
    });
}

#[test]
fn scopes_may_wait_for_an_event_that_a_later_producer_brings() {
    isolated(|| {
        let run = runtime(2).stream(|s| {
            let mut replies = Vec::new();
            for _ in 0..40 {
                let (reply, answer) = oneshot::channel();
                replies.push(reply);
                s.scope(|s| s.produce_async("ask", (), |()| async { Ok(answer.await?) }))?;
            }
            let reply_all = |()| Ok(replies.into_iter().flat_map(|it| it.send(())).count());
            let replied = s.produce("reply", (), reply_all)?;
            s.wait(replied.read()).copied()
        });
        assert_eq!(run.unwrap().into_output(), 40);
    });
}

/// With a stall for each temporary, this would take a quarter of an hour.
#[test]
fn thousands_of_temporaries_may_wait_for_the_orchestrator() {
    isolated(|| {
        let (reply, answer) = oneshot::channel();
        let run = runtime(2).stream(|s| {
            let answer = s.produce_async("ask", (), |()| async { Ok(answer.await?) })?;
            for _ in 0..4000 {
                s.scope(|s| {
                    let parts = [(); 3].map(|()| s.scratch::<u8, _>(16).unwrap().write());
                    s.task("fill", (answer.read(), parts), |_| {})
                })?;
            }
            Ok(reply.send(()))
        });
        assert_eq!(run.unwrap().task_count(), 4001);
    });
}

#[test]
fn a_nested_stream_keeps_its_window_while_all_other_threads_want_its_lock() {
    const WINDOW: usize = 64;
    isolated(|| {
        let (lock, in_flight) = (Mutex::new(()), Gauge::default());
        let runtime = runtime_with(2, RunOptions::new().ring_size(WINDOW));
        run_tasks(&runtime, 8, &|_| {
            let _held = lock.lock().unwrap();
            let run = runtime.stream(|s| {
                (0..40 * WINDOW).try_for_each(|_| {
                    let task = in_flight.enter();
                    s.task("step", (), move |()| drop(task)).map(drop)
                })
            });
            run.unwrap();
        });
        assert!(in_flight.peak() < 20 * WINDOW, "{}", in_flight.peak());
    });
}

#[test]
fn one_worker_runs_one_kernel_at_a_time_to_the_end_of_a_stream() {
    let running = Gauge::default();
    run_tasks(&runtime_with(1, RunOptions::new().ring_size(2)), 3, &|_| {
        let _running = running.enter();
        sleep_ms(250);
    });
    assert_eq!(running.peak(), 1);
}
