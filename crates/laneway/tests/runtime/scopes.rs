//! Scopes, and the heap that their temporaries come from.

use std::collections::HashSet;

use laneway::{Error, ErrorKind, Run, RunOptions, Stream};

use crate::support::*;

const KIB: usize = 1024;

fn with_heap<'env>(
    workers: usize,
    bytes: usize,
    orchestrator: impl FnOnce(&mut Stream<'_, 'env>) -> Result<(), Error>,
) -> Run {
    let runtime = runtime_with(workers, RunOptions::new().heap_limit(bytes));
    runtime.stream(orchestrator).unwrap()
}

/// A scope whose tasks find a temporary zeroed, fill it, and find it still filled.
fn use_temporary(s: &mut Stream<'_, '_>, bytes: usize) -> Result<(), Error> {
    s.scope(|s| {
        let work = s.zeros::<u8, _>(bytes)?;
        s.task("fill", work.update(), |mut work| work += 1)?;
        s.task("check", work.read(), |work| {
            assert!(work.iter().all(|&byte| byte == 1))
        })
        .map(drop)
    })
}

#[test]
fn temporaries_are_recycled_and_aligned() {
    let mut addresses = HashSet::new();
    with_heap(1, usize::MAX, |s| {
        // Holding on to memory keeps the system's allocator from passing for the heap.
        let mut ballast = Vec::new();
        (0..20).try_for_each(|_| {
            ballast.push(vec![1u8; KIB + 64]);
            s.scope(|s| {
                let work = s.scratch::<u8, _>(KIB)?;
                addresses.insert(s.wait(work.read())?.as_ptr().addr());
                Ok(())
            })
        })
    });
    assert_eq!(addresses.len(), 1);
    assert!(addresses.iter().all(|address| address % 64 == 0));
}

#[test]
fn a_temporary_outlives_its_scope_for_as_long_as_tasks_use_it() {
    let (started, others_done) = (Latch::new(2), Latch::new(1));
    with_heap(2, 2 * KIB, |s| {
        s.scope(|s| {
            let held = s.zeros::<u8, _>(KIB)?;
            s.task("hold", held.update(), |mut held| {
                held.fill(7);
                started.meet();
                others_done.wait();
                assert!(held.iter().all(|&byte| byte == 7));
            })
        })?;
        started.meet();
        (0..20).try_for_each(|_| use_temporary(s, KIB))?;
        others_done.arrive();
        Ok(())
    });
}

#[test]
fn long_lived_outer_data_never_blocks_inner_recycling() {
    let run = with_heap(2, 3 * KIB, |s| {
        s.zeros::<u8, _>(KIB)?;
        s.scope(|s| {
            s.zeros::<u8, _>(KIB)?;
            (0..50).try_for_each(|_| use_temporary(s, KIB))
        })
    });
    assert_eq!(run.task_count(), 100);
}

#[test]
fn a_temporary_that_exactly_fits_is_granted() {
    let run = with_heap(1, 1000, |s| {
        use_temporary(s, 300)?;
        s.zeros::<u8, _>(600)?;
        (0..3).try_for_each(|_| use_temporary(s, 400))
    });
    assert_eq!(run.task_count(), 8);
}

#[test]
fn the_whole_heap_is_granted_after_a_part_was_used() {
    let run = with_heap(2, 1000, |s| {
        [500, 1000, 1, 0, 1000]
            .into_iter()
            .try_for_each(|bytes| use_temporary(s, bytes))
    });
    assert_eq!(run.task_count(), 10);
}

#[test]
fn a_full_heap_makes_the_orchestrator_wait() {
    let ended = Counter::default();
    with_heap(1, 2 * KIB, |s| {
        (1..=20).try_for_each(|granted| {
            s.scope(|s| {
                let work = s.scratch::<u8, _>(KIB)?;
                assert!(granted - ended.get() <= 2);
                s.task("use", work.write(), |_| ended.bump()).map(drop)
            })
        })
    });
}

#[test]
fn a_request_that_no_waiting_could_satisfy_fails_at_once() {
    let ended = Counter::default();
    with_heap(1, 1000, |s| {
        let held = s.zeros::<u8, _>(600)?;
        s.task("pending", held.write(), |_| ended.bump())?;
        let needs = "needs a heap of 1004 bytes, and the limit is 1000";
        assert_error(s.zeros::<f32, _>(101), ErrorKind::Limit, needs);
        assert_error(
            s.zeros::<f32, _>((usize::MAX, 2)),
            ErrorKind::Limit,
            "address space",
        );
        assert_eq!(ended.get(), 0);
        use_temporary(s, 400)
    });
}

#[test]
fn a_scope_may_hold_more_tasks_than_its_ring() {
    let mut total = 0;
    let runtime = runtime_with(2, RunOptions::new().ring_size(2));
    runtime
        .stream(|s| s.scope(|s| count_up(s, &mut total, 100)))
        .unwrap();
    assert_eq!(total, 100);
}

#[test]
fn scopes_nest_254_deep() {
    fn nest(s: &mut Stream<'_, '_>, deepest_token: &mut u64) -> Result<(), Error> {
        *deepest_token = s.task("level", (), |()| {})?.token();
        s.scope(|s| nest(s, deepest_token))
    }
    let mut token = 0;
    let result = runtime_with(1, RunOptions::new().ring_size(1)).stream(|s| nest(s, &mut token));
    assert_error(result, ErrorKind::Limit, "nested 254 deep");
    assert_eq!(token, 254 << 32);
}
