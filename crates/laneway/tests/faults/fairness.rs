//! Priorities hold across runs, equal runs share the workers, and nothing starves.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use laneway::{Error, Submit, Task};

use crate::harness::*;
use crate::support::*;

const BACKLOG: usize = 1000;
/// The workers other than the thread that starts a run.
const POOL: usize = 3;

/// How many tasks of a run with a backlog start before `tasks` tasks of a later run are all running.
///
/// Both orchestrators block until then, which leaves every choice to the pool.
fn backlog_started_before(tasks: usize, backlog_priority: i32, priority: i32) -> usize {
    let (runtime, started, seen) = (
        runtime(POOL + 1),
        Counter::default(),
        AtomicUsize::new(usize::MAX),
    );
    let (is_busy, is_submitted, all_running) =
        (Latch::new(POOL + 1), Latch::new(1), Latch::new(tasks));
    let backlog = |()| {
        started.bump();
        is_busy.arrive();
        is_submitted.wait();
        if seen.load(SeqCst) == usize::MAX {
            sleep_ms(1);
        }
    };
    let arrivals = AtomicUsize::new(0);
    let later = |()| {
        if arrivals.fetch_add(1, SeqCst) + 1 == tasks {
            seen.store(started.get(), SeqCst);
        }
        all_running.meet();
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let run = runtime.stream(|s| {
                for _ in 0..BACKLOG {
                    s.task(Task::new("backlog").priority(backlog_priority), (), backlog)?;
                }
                is_busy.arrive();
                all_running.wait();
                Ok(())
            });
            run.unwrap();
        });
        eventually(|| (started.get() >= POOL).then_some(()));
        is_busy.wait();
        let run = runtime.stream(|s| {
            for _ in 0..tasks {
                s.task(Task::new("later").priority(priority), (), later)?;
            }
            is_submitted.arrive();
            all_running.wait();
            Ok(())
        });
        run.unwrap();
    });
    seen.into_inner()
}

#[test]
fn a_run_of_higher_priority_gets_every_worker_that_comes_free() {
    isolated(|| {
        for (low, high) in [(0, 10), (-10, 0), (-10, 10), (1, 2)] {
            let started = backlog_started_before(POOL, low, high);
            assert!(
                started <= 4 * POOL,
                "{started} of priority {low} went before {high}"
            );
        }
    });
}

#[test]
fn a_run_gets_a_worker_beside_the_backlog_of_an_equal_run() {
    isolated(|| {
        for priority in [0, 3] {
            let started = backlog_started_before(1, priority, priority);
            assert!(
                started < BACKLOG / 2,
                "{started} went first at priority {priority}"
            );
        }
    });
}

/// Submits `count` loops that repeat until `stop` is set. Each arrives at `running` once.
fn repeat_until<'env>(
    to: &mut impl Submit<'env>,
    count: usize,
    running: &'env Latch,
    stop: &'env AtomicBool,
) -> Result<(), Error> {
    for _ in 0..count {
        let mut is_first = true;
        let pass = move |()| {
            if std::mem::take(&mut is_first) {
                running.arrive();
            }
        };
        to.repeat(
            "spin",
            |g| g.task("pass", (), pass).map(drop),
            |()| stop.load(SeqCst),
        )?;
    }
    Ok(())
}

#[test]
fn endless_repeats_do_not_starve_a_task_of_their_run() {
    isolated(|| {
        for (mode, workers) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 2)]) {
            let (running, stop) = (Latch::new(0), AtomicBool::new(false));
            run_as!(mode, runtime(workers), |to| {
                // Whichever end of the queue the workers take from, they meet loops first.
                repeat_until(to, workers, &running, &stop)?;
                let ready = to.task("prepare", (), |()| {})?;
                to.task(Task::new("stop").after(&[ready]), (), |()| {
                    stop.store(true, SeqCst)
                })?;
                repeat_until(to, workers, &running, &stop)
            })
            .unwrap();
            assert!(stop.into_inner());
        }
    });
}

#[test]
fn endless_repeats_do_not_starve_another_run() {
    isolated(|| {
        let (runtime, running, stop) = (runtime(2), Latch::new(2), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                runtime
                    .stream(|s| repeat_until(s, 2, &running, &stop))
                    .unwrap()
            });
            running.wait();
            // The caller can run only one of the two.
            let both = Latch::new(2);
            run_tasks(&runtime, 2, &|_| both.meet());
            stop.store(true, SeqCst);
        });
    });
}
