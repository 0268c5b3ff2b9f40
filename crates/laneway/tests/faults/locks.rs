//! A kernel may hold a lock across a nested run, since a waiter takes no unrelated work.

use std::sync::{Mutex, OnceLock, RwLock};
use std::thread;

use crate::harness::*;
use crate::support::*;

#[test]
fn a_kernel_may_hold_a_mutex_across_a_nested_run() {
    isolated(|| {
        for runtime in [1, 2, 4].map(runtime) {
            let sections = Mutex::new(0);
            for run_outer in [run_loop, run_tasks] {
                run_outer(&runtime, 24, &|_| {
                    let mut sections = sections.lock().unwrap();
                    run_loop(&runtime, 4, &|i| sleep_ms(i as u64 % 2));
                    *sections += 1;
                });
            }
            assert_eq!(sections.into_inner().unwrap(), 48);
        }
    });
}

#[test]
fn a_loop_may_initialise_a_once_lock_with_a_nested_loop() {
    isolated(|| {
        let (runtime, items) = (runtime(4), Counter::default());
        for _ in 0..20 {
            let table = OnceLock::new();
            let fill = |_| {
                sleep_ms(1);
                items.bump();
            };
            run_loop(&runtime, 64, &|_| {
                *table.get_or_init(|| run_loop(&runtime, 8, &fill))
            });
        }
        assert_eq!(items.get(), 20 * 8);
    });
}

#[test]
fn a_reader_finishes_its_run_while_every_worker_waits_to_write() {
    const WORKERS: usize = 4;
    isolated(|| {
        let (runtime, state, blocked) = (runtime(WORKERS), RwLock::new(0), Latch::new(WORKERS));
        thread::scope(|scope| {
            let _reading = state.read().unwrap();
            scope.spawn(|| {
                run_tasks(&runtime, 16, &|_| {
                    blocked.arrive();
                    *state.write().unwrap() += 1;
                });
            });
            blocked.wait();
            assert_eq!(sum_below(&runtime, 1000), 499_500);
        });
        assert_eq!(state.into_inner().unwrap(), 16);
    });
}
