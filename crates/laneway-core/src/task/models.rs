//! loom models of the protocols under tasks.

use std::iter;
use std::ptr::null;
use std::sync::Arc;

use loom::thread::{self, JoinHandle};
use smallvec::smallvec;

use super::commute::{self, CommuteLocks, Hold};
use super::count::Count;
use super::futures::PendingFutures;
use super::lanes::Lanes;
use super::shares::Shares;
use super::units::Units;
use crate::pool::{Group, Job};
use crate::region::Span;
use crate::sys::Parker;
use crate::sys::sync::atomic::{AtomicU32, Ordering::Relaxed};
use crate::sys::sync::model::{Plain, explore};

/// Calls `body` on so many threads, with the number of each, and returns the results.
fn on_threads<S, R>(count: usize, shared: &Arc<S>, body: fn(&S, usize) -> R) -> Vec<R>
where
    S: Send + Sync + 'static,
    R: 'static,
{
    let spawn = |number| {
        let shared = shared.clone();
        thread::spawn(move || body(&shared, number))
    };
    let others: Vec<JoinHandle<R>> = (1..count).map(spawn).collect();
    let first = body(shared, 0);
    let others = others.into_iter().map(|thread| thread.join().unwrap());
    iter::once(first).chain(others).collect()
}

fn job(index: usize) -> Job {
    Job {
        target: null(),
        index,
        part: 0,
        group: Group::ROOT,
    }
}

#[test]
fn one_predecessor_is_the_last_and_sees_what_the_others_did() {
    explore(3, || {
        let shared = Arc::new((Count::new(3), <[Plain; 3]>::default()));
        let were_last = on_threads(3, &shared, |(count, data), number| {
            data[number].set(1);
            let is_last = count.release(number == 1);
            assert!(!is_last || count.rearm(3) && data.iter().all(|data| data.get() == 1));
            is_last
        });
        assert_eq!(were_last.iter().filter(|&&is_last| is_last).count(), 1);
        assert!(!shared.0.is_poisoned());
    });
}

#[test]
fn a_caller_wakes_when_all_visits_have_left_and_sees_what_they_did() {
    explore(3, || {
        let shared = Arc::new((Units::default(), Parker::default(), <[Plain; 2]>::default()));
        shared.0.add(2, 0);
        on_threads(3, &shared, |(units, caller, data), number| {
            if let Some(task) = data.get(number) {
                units.add(0, 1);
                task.set(1);
                // SAFETY: they are the task's unit and this visit.
                return unsafe { Units::release(units, 1, 1) }.then(|| caller.unpark());
            }
            while !units.are_none() {
                caller.park(None);
            }
            data.iter().for_each(|data| data.set(data.get() + 1));
            None
        });
        assert!(shared.2.iter().all(|data| data.get() == 2));
    });
}

fn dealt(items: u32, workers: usize) -> Arc<Shares> {
    let mut shares = Shares::default();
    shares.deal(items, workers);
    Arc::new(shares)
}

#[test]
fn participants_take_each_item_once() {
    explore(2, || {
        let taken = on_threads(2, &dealt(4, 2), |shares, number| match number {
            0 => Vec::from_iter(iter::from_fn(|| shares.take_one(0))),
            _ => Vec::from_iter(iter::from_fn(|| shares.take(1, |_| 2)).flatten()),
        });
        let mut taken = taken.concat();
        taken.sort_unstable();
        assert_eq!(taken, [0, 1, 2, 3]);
    });
}

/// Each item is so long that its participant never comes back.
#[test]
fn no_participant_leaves_while_an_item_is_moving() {
    explore(3, || {
        let take = |shares: &Shares, number| shares.take_one(number as u32);
        assert!(
            on_threads(3, &dealt(3, 3), take)
                .iter()
                .all(Option::is_some)
        );
    });
}

#[test]
fn a_task_does_not_end_while_the_watchdog_looks_at_it() {
    explore(4, || {
        let mut lanes = Lanes::default();
        lanes.reserve(1);
        let shared = Arc::new((lanes, <[Plain; 2]>::default()));
        on_threads(2, &shared, |(lanes, tasks), number| {
            let (_, lane) = lanes.iter().next().unwrap();
            if number == 1 {
                let look = |_, index: usize| assert_eq!(tasks[index].get(), 1);
                lane.beat().and_then(|beat| lanes.inspect(lane, beat, look));
                return;
            }
            for (index, task) in tasks.iter().enumerate() {
                task.set(1);
                lane.begin(null(), index);
                lanes.end(lane);
                task.set(2);
            }
        });
    });
}

#[test]
fn a_lane_has_one_holder_at_a_time() {
    explore(4, || {
        let mut lanes = Lanes::default();
        lanes.reserve(2);
        let shared = Arc::new((lanes, <[Plain; 2]>::default()));
        on_threads(2, &shared, |(lanes, records), _| {
            let (number, lane) = lanes.hold(0);
            records[number].set(records[number].get() + 1);
            lane.release();
        });
        assert_eq!(shared.1.iter().map(Plain::get).sum::<u32>(), 2);
    });
}

#[test]
fn tasks_that_commute_all_run_and_exclude_each_other() {
    const BOXES: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];
    explore(2, || {
        let locks = Arc::<CommuteLocks>::default();
        let holds = BOXES.map(|(start, end)| {
            let (locks, region) = (locks.clone(), smallvec![Span { start, end }]);
            [Hold { locks, region }]
        });
        let shared = Arc::new((holds, <[Plain; 2]>::default()));
        on_threads(3, &shared, |(holds, data), number| {
            let mut queue = vec![number];
            while let Some(task) = queue.pop() {
                let entered = commute::enter(&holds[task], (job(task), 0));
                let retry = entered.err().unwrap_or_else(|| {
                    let elements = &data[BOXES[task].0..BOXES[task].1];
                    elements.iter().for_each(|it| it.set(it.get() + 1));
                    commute::leave(&holds[task])
                });
                queue.extend(retry.iter().map(|(job, _)| job.index));
            }
        });
        assert!(shared.1.iter().all(|data| data.get() == 2));
    });
}

#[test]
fn a_pending_future_is_queued_once_whenever_it_is_woken_or_abandoned() {
    for ways in [[true, true], [true, false], [false, false]] {
        explore(3, move || {
            let queued = Arc::new(AtomicU32::new(0));
            let counter = queued.clone();
            let requeue = Box::new(move |_, _| _ = counter.fetch_add(1, Relaxed));
            let futures = Arc::new(PendingFutures::new(requeue));
            let waker = futures.begin_poll(7);
            let shared = Arc::new((futures, waker, ways));
            on_threads(3, &shared, |(futures, waker, ways), number| {
                match ways.get(number) {
                    Some(true) => waker.wake_by_ref(),
                    Some(false) => futures.abandon(),
                    None => futures.park(7, (job(0), 0)),
                }
            });
            assert_eq!(queued.load(Relaxed), 1);
        });
    }
}
