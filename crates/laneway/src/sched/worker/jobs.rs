//! A worker's part in tasks that have a [`Work`]: a block, a share of a loop, or a poll.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};

use laneway_trace::format::CoreRecord;

use super::Worker;
use crate::profile::clock;
use crate::sched::pace::Pace;
use crate::sched::tickets::JobTicket;
use crate::sched::{Fault, Ready, Tasks};
use crate::work::{Loop, Part, Resumable, Work};

/// A worker's share of a loop goes into the trace in blocks of this length at least. They grow with
/// the time spent, so that a long loop has few.
const SHORTEST_BLOCK_NS: u64 = 250_000;

/// The job that a worker has in hand.
#[derive(Clone, Copy)]
struct Job<'w> {
    task: u32,
    token: u64,
    work: &'w Work,
    part: &'w Part,
}

impl<T: Tasks> Worker<'_, T> {
    /// Runs jobs for as long as they are first in the shared queue. Returns `None` if there was none,
    /// and otherwise the successor that it kept.
    #[inline(never)]
    pub(super) fn run_jobs(&mut self, enough: &mut dyn FnMut() -> bool) -> Option<Option<Ready>> {
        let ranked = &self.run.ranked;
        let mut job = ranked.pop_job(i32::MIN)?;
        self.desk.recorder.begin_stretch(|| 0);
        let kept = loop {
            let (successor, is_enough) = (self.run_job(job), enough());
            // A lone worker has no thief, so its queued tasks would wait out a whole `repeat`.
            let has_turn = self.run.seats.len() > 1 || self.desk.deque.is_empty();
            if has_turn && !is_enough && !ranked.is_urgent() {
                break successor;
            }
            successor.into_iter().for_each(|task| self.share(task));
            match (!is_enough).then(|| ranked.pop_job(0)).flatten() {
                Some(next) => job = next,
                None => break None,
            }
        };
        self.end_stretch();
        Some(kept)
    }

    /// Returns the successor that it kept, if the task has ended.
    fn run_job(&mut self, mut ticket: JobTicket) -> Option<Ready> {
        let (run, task) = (self.run, ticket.task);
        // SAFETY: the ticket is the right to this job, which keeps the work alive until it ends.
        let (pointer, work) = unsafe { (run.tasks.work(task), &*run.tasks.work(task)) };
        let is_exclusive = !work.holds.is_empty();
        if is_exclusive {
            let holds = work.holds.iter().copied().collect();
            ticket = run
                .exclusion
                .enter(ticket, holds, |next| run.requeue(next))?;
        }

        self.seat.pulse.beat(self.desk.ended, Some(task));
        let (token, skip) = (run.tasks.token(task), ticket.skip || run.is_stopped());
        if skip {
            run.skip_job(task, work);
        }
        // SAFETY: as above.
        let is_pending =
            !skip && unsafe { self.perform(task, token, work, ticket.number) }.is_pending();
        if is_exclusive {
            run.exclusion.leave(task, |next| run.requeue(next));
        }
        let mut successor = None;
        match is_pending {
            true => run.park(ticket, token),
            // SAFETY: this is the job's one end.
            false => successor = unsafe { self.end_job(task, pointer) },
        }
        if !skip {
            self.desk.recorder.finish(token);
        }
        successor
    }

    /// # Safety
    /// The job with that `number` is ours.
    unsafe fn perform(&mut self, task: u32, token: u64, work: &Work, number: u32) -> Poll<()> {
        let kernels = work.parts.len() as u32;
        let part = &work.parts[(number % kernels) as usize];
        let job = Job {
            task,
            token,
            work,
            part,
        };
        if let Some(future) = part.body.as_resumable() {
            // SAFETY: the caller's promise.
            return unsafe { self.poll(job, future, number) };
        }
        if let Some(items) = part.body.as_loop() {
            // SAFETY: as above.
            unsafe { self.share_loop(job, items, number) };
            return Poll::Ready(());
        }
        let (block, start) = (work.block((number / kernels) as u16), self.stamp());
        // SAFETY: as above.
        let fault = Fault::catch(|| unsafe { part.body.run(block) });
        self.conclude(job, block.index.into(), 0, start..self.stamp(), fault);
        Poll::Ready(())
    }

    /// # Safety
    /// The task's one job is ours, and has been polled so many times.
    unsafe fn poll(&mut self, job: Job<'_>, future: &dyn Resumable, polls: u32) -> Poll<()> {
        let outside = self.run.outside.get_or_init(Default::default);
        let waker = outside.begin_poll(job.token);
        let (mut context, mut poll) = (Context::from_waker(&waker), Poll::Ready(()));
        let start = self.stamp();
        let fault = Fault::catch(|| {
            // SAFETY: the caller's promise.
            poll = unsafe { future.poll(&mut context) }?;
            Ok(())
        });
        let flags = if polls > 0 { CoreRecord::RESUMED } else { 0 };
        self.conclude(job, polls, flags, start..self.stamp(), fault);
        poll.map(|()| outside.finish(job.token))
    }

    /// Runs items until none are left to take.
    ///
    /// # Safety
    /// The job with that `number` is ours.
    unsafe fn share_loop(&mut self, job: Job<'_>, items: &dyn Loop, number: u32) {
        let (shares, began) = (items.shares(), clock::now());
        let mut pace = Pace::new(shares.per_seat(self.run.seats.len()));
        let (mut block, mut start, mut end) = (Some(number), began, began);
        let mut block_due = began + block_length(began, began);
        // A loop with no items still shows in the trace, but a job that came too late does not.
        let mut is_unrecorded = shares.is_empty();
        let mut fault = None;
        while fault.is_none() && !job.work.is_spoiled() {
            // SAFETY: the seat and the job are ours.
            let Some(chunk) = (unsafe { shares.take(self.index, &pace) }) else {
                break;
            };
            if self.run.is_stopped() {
                self.run.skip_job(job.task, job.work);
                break;
            }
            if end > block_due {
                let block = block.take().unwrap_or_else(|| shares.next_block());
                self.conclude(job, block, CoreRecord::ELASTIC, start..end, None);
                (start, block_due) = (end, end + block_length(began, end));
            }
            let count = chunk.len();
            // SAFETY: as above, and they were taken from the shares.
            fault = Fault::catch(|| unsafe { items.run_items(chunk) });
            if pace.count(count) {
                let before = std::mem::replace(&mut end, clock::now());
                pace.observe(clock::nanos(end.saturating_sub(before)));
            }
            self.seat.pulse.count_chunk();
            is_unrecorded = true;
        }
        if is_unrecorded {
            let block = block.unwrap_or_else(|| shares.next_block());
            self.conclude(job, block, CoreRecord::ELASTIC, start..self.stamp(), fault);
        }
    }

    /// Records a stretch of the job, and its fault.
    fn conclude(
        &mut self,
        job: Job<'_>,
        block: u32,
        flags: u8,
        time: std::ops::Range<u64>,
        fault: Option<Fault>,
    ) {
        self.desk.recorder.job(CoreRecord {
            token: job.token,
            start: time.start,
            end: time.end,
            kernel: job.part.kernel,
            block: block.try_into().unwrap_or(u16::MAX),
            slot: job.part.slot,
            flags: flags | fault.as_ref().map_or(0, |_| CoreRecord::FAILED),
        });
        if let Some(fault) = fault {
            self.run
                .fail_job(job.task, job.part.kernel, job.work, fault);
        }
    }

    /// # Safety
    /// The job is ours, and has not been counted as ended.
    unsafe fn end_job(&mut self, task: u32, work: *const Work) -> Option<Ready> {
        // SAFETY: the caller's promise.
        let spoiled = unsafe { Work::end(work, 1) }?;
        // SAFETY: whoever ends the last job has the task, and so its work.
        let (ready, body) = unsafe { (Ready::new(task), &(&*work).parts[0].body) };
        if spoiled {
            // The task has failed already, so a destructor's panic adds nothing.
            std::mem::forget(catch_unwind(AssertUnwindSafe(|| body.abandon())));
        }
        let spoiled = !self.run.release_work(&ready) || spoiled;
        self.complete(self.run.tasks, ready, spoiled)
    }

    fn stamp(&self) -> u64 {
        match self.desk.recorder.is_on() {
            true => clock::now(),
            false => 0,
        }
    }
}

/// In ticks, for a block that begins at `start`, in a job that `began` earlier.
fn block_length(began: u64, start: u64) -> u64 {
    clock::ticks(SHORTEST_BLOCK_NS).max(start.saturating_sub(began) / 8)
}
