//! `RuntimeBuilder::stack_size` sets the room that every kernel has.

use laneway::{RunOptions, Runtime};

use crate::harness::*;
use crate::support::*;

fn with_stacks(workers: usize, bytes: usize) -> Runtime {
    Runtime::builder()
        .workers(workers)
        .stack_size(bytes)
        .build()
        .unwrap()
}

#[test]
fn a_larger_size_holds_on_every_worker_and_on_the_caller() {
    isolated(|| {
        let (runtime, all, reached) = (with_stacks(3, 24 * MIB), Latch::new(3), Counter::default());
        on_small_stack(|| {
            run_tasks(&runtime, 3, &|_| {
                all.meet();
                use_stack(23 * MIB, &|| reached.bump());
            });
        });
        assert_eq!(reached.get(), 3);
    });
}

#[test]
fn a_larger_size_holds_on_a_spare_thread() {
    isolated(|| {
        // With one worker and a full window, only a spare thread can run a task.
        let runtime = with_stacks(1, 24 * MIB).with_options(RunOptions::new().ring_size(1));
        let reached = Counter::default();
        run_tasks(&runtime, 3, &|_| use_stack(23 * MIB, &|| reached.bump()));
        assert_eq!(reached.get(), 3);
    });
}

#[test]
fn a_smaller_size_holds_at_any_depth() {
    isolated(|| {
        let (runtime, reached) = (with_stacks(2, MIB), Counter::default());
        for depth in [1, 30, 100, 1000] {
            nest(&runtime, depth, &|| {
                use_stack(MIB - 128 * KIB, &|| reached.bump())
            });
        }
        assert_eq!(reached.get(), 4);
    });
}
