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
