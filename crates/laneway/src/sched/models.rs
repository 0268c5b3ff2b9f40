//! loom models of the ready count, root ranges, offers and sleep.

use std::sync::Arc;

use loom::thread::{JoinHandle, spawn};

use super::offer::Offer;
use super::range::SharedRange;
use super::sleep::Sleep;
use super::{Ready, ReadyCount};
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::model::{Plain, explore};

fn join_all<T>(threads: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    let join = |thread: JoinHandle<T>| thread.join().unwrap();
    threads.into_iter().map(join).collect()
}

/// Ends three predecessors at once, and returns whether their successor was spoiled.
fn release_three(count: &Arc<ReadyCount>, spoiled: [bool; 3]) -> bool {
    let results = Arc::new([(); 3].map(|()| Plain::default()));
    let predecessors = [0, 1, 2].map(|index| {
        let (count, results) = (count.clone(), results.clone());
        spawn(move || {
            results[index].set(1);
            count.release(spoiled[index]).then(|| {
                assert!(results.iter().all(|result| result.get() == 1));
                count.fire(3)
            })
        })
    });
    let firings: Vec<_> = join_all(predecessors).into_iter().flatten().collect();
    assert_eq!(firings.len(), 1);
    firings[0]
}

#[test]
fn the_last_predecessor_alone_fires_and_sees_what_the_others_did() {
    for spoiled in [false, true] {
        explore(3, move || {
            let count = Arc::new(ReadyCount::new(3));
            assert_eq!(release_three(&count, [false, spoiled, false]), spoiled);
            // It is as good as new for the graph's next run.
            assert_eq!([(); 3].map(|()| count.release(false)), [false, false, true]);
            assert!(!count.is_spoiled());
        });
    }
}

#[test]
fn each_root_is_taken_once() {
    for roots in [1, 3] {
        explore(3, move || {
            let ranges = Arc::new([SharedRange::default(), SharedRange::default()]);
            ranges[0].refill(0..roots);
            // As a worker does: its own roots, and then half of the other's.
            let workers = [0, 1].map(|own| {
                let ranges = ranges.clone();
                spawn(move || {
                    let steal = || {
                        let loot = ranges[1 - own].steal_half()?;
                        ranges[own].refill(loot.start + 1..loot.end);
                        Some(loot.start)
                    };
                    let next = || ranges[own].take_first().or_else(steal);
                    std::iter::from_fn(next).collect::<Vec<_>>()
                })
            });
            let mut taken = join_all(workers).concat();
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter(0..roots));
        });
    }
}

/// Each of `sleepers` needs one piece of work. loom reports one that never wakes as a deadlock.
fn feed(sleepers: usize, batch: usize) {
    explore(4 / sleepers, move || {
        let (sleep, work) = (Arc::new(Sleep::default()), Arc::new(AtomicUsize::new(0)));
        let sleeper = |_| {
            let (sleep, work) = (sleep.clone(), work.clone());
            spawn(move || {
                while work
                    .fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1))
                    .is_err()
                {
                    sleep.sleep_unless(|| work.load(Relaxed) > 0);
                }
            })
        };
        let threads: Vec<_> = (0..sleepers).map(sleeper).collect();
        for _ in 0..sleepers / batch {
            work.fetch_add(batch, Relaxed);
            sleep.wake(batch);
        }
        join_all(threads);
    });
}

#[test]
fn a_sleeper_misses_no_wake_up() {
    feed(1, 1);
}

#[test]
fn two_sleepers_are_woken_one_by_one_or_together() {
    feed(2, 1);
    feed(2, 2);
}

#[test]
fn an_offered_task_goes_to_one_worker_with_what_came_before_it() {
    explore(3, || {
        let shared = Arc::new((Offer::default(), Plain::default()));
        shared.0.request();
        let workers = [true, false, false].map(|gives| {
            let shared = shared.clone();
            spawn(move || {
                let (offer, result) = &*shared;
                if gives {
                    result.set(1);
                    // SAFETY: it is the only one, and nothing runs it.
                    assert!(offer.give(unsafe { Ready::new(7) }).is_none());
                }
                offer.take().map(|task| (task.index(), result.get()))
            })
        });
        let taken: Vec<_> = join_all(workers).into_iter().flatten().collect();
        assert_eq!(taken, [(7, 1)]);
    });
}
