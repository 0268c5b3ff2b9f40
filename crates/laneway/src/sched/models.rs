//! loom models of ready counts, ranges, offers, tickets, sleep, exclusion and outside events.

use std::sync::Arc;
use std::time::Duration;

use loom::thread::{JoinHandle, spawn};

use super::exclusion::{Exclusion, Hold};
use super::offer::Offer;
use super::outside::{Outside, Resume};
use super::range::SharedRange;
use super::ranked::Ranked;
use super::sleep::Sleep;
use super::tickets::{Dispenser, JobTicket};
use super::{Ready, ReadyCount};
use crate::data::{Region, Span};
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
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

#[test]
fn each_item_of_a_loop_is_taken_once() {
    // A thief that takes all can hand the very same range back.
    for (items, loot) in [(2, u32::MAX), (4, 2)] {
        explore(3, move || {
            let ranges = Arc::new([SharedRange::default(), SharedRange::default()]);
            ranges[0].refill(0..items);
            let workers = [0, 1].map(|own| {
                let ranges = ranges.clone();
                spawn(move || {
                    let mut taken = Vec::new();
                    loop {
                        if let Some(chunk) = ranges[own].take_front(|left| left / 2) {
                            taken.extend(chunk);
                        } else if let Some(stolen) = ranges[1 - own].take_back(|_| loot) {
                            ranges[own].refill(stolen);
                        } else {
                            return taken;
                        }
                    }
                })
            });
            let mut taken = join_all(workers).concat();
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter(0..items));
        });
    }
}

#[test]
fn each_job_is_dispensed_once_and_sees_what_came_before_it() {
    explore(3, || {
        let shared = Arc::new((Dispenser::default(), [(); 2].map(|()| Plain::default())));
        // Each thread offers a task, whose number is also its `skip`, and then takes any jobs.
        let workers = [0, 1].map(|task: u32| {
            let shared = shared.clone();
            spawn(move || {
                let (dispenser, inputs) = &*shared;
                inputs[task as usize].set(1);
                let refused = !dispenser.fill(task, 2, task == 1);
                let mut jobs = Vec::from_iter((0..2).filter(|_| refused).map(|job| (task, job)));
                while let Some(JobTicket { task, number, skip }) = dispenser.take() {
                    assert_eq!((inputs[task as usize].get(), skip), (1, task == 1));
                    jobs.push((task, number));
                }
                jobs
            })
        });
        let mut jobs = join_all(workers).concat();
        jobs.sort_unstable();
        assert_eq!(jobs, [(0, 0), (0, 1), (1, 0), (1, 1)]);
    });
}

#[test]
fn a_job_of_low_priority_does_not_overtake_those_in_the_dispenser() {
    explore(3, || {
        let ranked = Arc::new(Ranked::default());
        for (task, priority) in [(0, 0), (1, 1), (2, -1)] {
            // SAFETY: nothing runs it.
            ranked.push_jobs(unsafe { Ready::new(task) }, 1, false, priority, task.into());
        }
        let workers = [(); 2].map(|()| {
            let ranked = ranked.clone();
            spawn(move || ranked.pop_job(i32::MIN).map(|job| job.task))
        });
        let taken = join_all(workers);
        assert!(
            taken.contains(&Some(1)) && !taken.contains(&Some(2)),
            "{taken:?}"
        );
    });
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
fn a_doze_that_runs_out_as_it_is_woken_leaves_no_trace() {
    explore(3, || {
        let shared = Arc::new((Sleep::default(), AtomicUsize::new(0)));
        let (sleep, work) = &*shared;
        let threads = [false, true].map(|is_clock| {
            let shared = shared.clone();
            spawn(move || match is_clock {
                true => shared.0.time_out(),
                false => {
                    shared.1.store(1, Relaxed);
                    shared.0.wake(1);
                }
            })
        });
        sleep.doze_unless(Duration::MAX, || work.load(Relaxed) > 0);
        join_all(threads);

        // A sleeper that was still counted, or a ticket left over, would end this sleep too soon.
        sleep.wake(1);
        let shared = shared.clone();
        let waker = spawn(move || {
            shared.1.store(2, Relaxed);
            shared.0.wake(1);
        });
        sleep.sleep_unless(|| work.load(Relaxed) == 2);
        assert_eq!(work.load(Relaxed), 2);
        waker.join().unwrap();
    });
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

fn ticket(task: usize) -> JobTicket {
    let (task, number, skip) = (task as u32, 0, false);
    JobTicket { task, number, skip }
}

/// The cells that a task commutes on: a range for each of its holds.
type Cells = &'static [(usize, usize)];

/// Each thread begins with some of the `tasks`, and also tries those that it is told to send on.
fn take_turns(tasks: &'static [Cells], threads: usize) {
    let hold = |&(start, end): &(usize, usize)| Hold {
        buffer: 0,
        region: Region([Span::new(start, end)]).widened(),
    };
    explore(2, move || {
        let shared = Arc::new((Exclusion::default(), [(); 2].map(|()| Plain::default())));
        let worker = |first| {
            let shared = shared.clone();
            spawn(move || {
                let ((exclusion, cells), mut ran) = (&*shared, Vec::new());
                let mut queue = Vec::from_iter((first..tasks.len()).step_by(threads).map(ticket));
                while let Some(next) = queue.pop() {
                    let (task, own) = (next.task, tasks[next.task as usize]);
                    let holds = own.iter().map(hold).collect();
                    if exclusion.enter(next, holds, |t| queue.push(t)).is_some() {
                        let own = own.iter().flat_map(|&(start, end)| &cells[start..end]);
                        own.for_each(|cell| cell.set(task));
                        ran.push(task);
                        exclusion.leave(task, |t| queue.push(t));
                    }
                    // A hash chooses their order, and loom needs every run to be the same.
                    queue.sort_by_key(|ticket| ticket.task);
                }
                ran
            })
        };
        let mut ran = join_all(Vec::from_iter((0..threads).map(worker))).concat();
        ran.sort_unstable();
        assert_eq!(ran, Vec::from_iter(0..tasks.len() as u32));
    });
}

#[test]
fn tasks_that_commute_keep_each_other_out_and_none_is_forgotten() {
    const LEFT: (usize, usize) = (0, 1);
    const RIGHT: (usize, usize) = (1, 2);
    // One hold is in the way of others that are not the same.
    take_turns(&[&[(0, 2)], &[LEFT], &[RIGHT]], 3);
    // A task that is sent on from one queue may end up in another.
    take_turns(&[&[LEFT], &[LEFT], &[RIGHT], &[LEFT], &[LEFT, RIGHT]], 3);
}

/// A run with one task, which waits for an event.
#[derive(Default)]
struct Waiting {
    outside: Arc<Outside>,
    sleep: Sleep,
    queued: AtomicUsize,
    /// Written when the run's memory is given back.
    memory: Plain,
}

impl Resume for Waiting {
    fn resume(&self, _: JobTicket) {
        self.queued.fetch_add(1, Release);
        self.sleep.wake(1);
        self.memory.get();
    }
}

impl Waiting {
    /// Polls the task while another thread wakes it, and parks it unless that came first.
    fn poll(&self) -> JoinHandle<()> {
        let waker = self.outside.begin_poll(7);
        let event = spawn(|| waker.wake());
        // SAFETY: the models keep the run until they have joined the event.
        match unsafe { self.outside.park(7, ticket(0), self) } {
            Some(ticket) => self.resume(ticket),
            None => self.sleep.wake(1),
        }
        event
    }

    fn is_queued(&self) -> bool {
        self.queued.load(Acquire) > 0
    }

    /// Waits for the task as a run's caller does, and ends the run.
    fn end(&self, is_stopped: bool) {
        while !self.is_queued() {
            if is_stopped {
                let parked = self.outside.take_parked();
                parked.into_iter().for_each(|ticket| self.resume(ticket));
            }
            let must_look = || is_stopped && self.outside.has_parked();
            self.sleep.sleep_unless(|| self.is_queued() || must_look());
        }
        self.outside.close();
        self.memory.set(1);
    }
}

#[test]
fn an_event_brings_its_task_back_once_and_is_done_with_the_run_before_it_ends() {
    for is_stopped in [false, true] {
        explore(3, move || {
            let run = Waiting::default();
            let event = run.poll();
            run.end(is_stopped);
            event.join().unwrap();
            assert_eq!(run.queued.load(Relaxed), 1);
        });
    }
}

#[test]
fn the_caller_of_a_stopped_run_sees_a_task_that_parks_as_it_falls_asleep() {
    explore(3, || {
        let run = Arc::new(Waiting::default());
        let worker = run.clone();
        let worker = spawn(move || {
            drop(worker.outside.begin_poll(7));
            // SAFETY: this thread is joined before the run is dropped.
            assert!(unsafe { worker.outside.park(7, ticket(0), &*worker) }.is_none());
            worker.sleep.wake(1);
        });
        run.end(true);
        worker.join().unwrap();
    });
}
