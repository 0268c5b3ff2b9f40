//! The orchestrator as a worker: while it waits for a slot, for data or for the end.

use laneway_trace::Phase;

use super::Stream;
use super::slots::{ANY_TASK, Slot};
use crate::infer::Fate;
use crate::profile::clock;
use crate::reduce::Loans;
use crate::task::TaskRef;
use crate::{Args, Error, ErrorKind, ViewsOf};

/// A wait that has begun.
#[must_use]
pub(super) struct Wait {
    /// When, if it is for room and there is a log. One for data is logged with its regions.
    logged_since: Option<u64>,
}

impl<'run> Stream<'run, '_> {
    /// Waits for the submitted tasks that conflict with `args`, and returns views of them, to
    /// branch on a result or to change it. The calling thread runs tasks meanwhile.
    ///
    /// Nothing can be submitted while the views exist, but earlier tasks go on running.
    ///
    /// ```
    /// # use laneway::Runtime;
    /// let mut error = 1.0;
    /// Runtime::new()?.stream(|s| {
    ///     let error = s.lend_value(&mut error);
    ///     while *s.wait(error.read())? > 0.01 {
    ///         s.task("improve", error.update(), |error| *error /= 2.0)?;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(error, 1.0 / 128.0);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// If one of those tasks failed or was cancelled, or a task with these arguments would be
    /// refused, or one of them is [reduced](crate::Tensor::reduce).
    pub fn wait<A: Args>(&mut self, args: A) -> Result<ViewsOf<'_, A>, Error> {
        let claimed = self.claims.gather(&args, &self.buffers);
        claimed.map_err(|error| error.context("a wait was refused"))?;
        if self.claims.reduce() {
            let message = "a wait was refused: only a task can reduce";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.claims.keep_order();
        if self.groups.has_any() {
            self.follow_merges();
        }
        if let Some(writes) = &mut self.writes {
            writes.count(self.claims.list(), None);
        }
        self.wait_for_claims()?;
        // SAFETY: every task that conflicts has ended. While `self` is borrowed no other can be
        // submitted, and no scope can close. Nothing is lent, since nothing reduces.
        Ok(unsafe { A::open(args.locate(&self.buffers), &mut Loans::default()) })
    }

    fn wait_for_claims(&mut self) -> Result<(), Error> {
        self.earlier.clear();
        self.inference
            .conflicts(self.claims.list(), &mut self.earlier);
        let all_succeeded = self.wait_for_earlier();
        if let Some(capture) = self.capture.as_mut().filter(|capture| capture.dependencies) {
            let now = clock::now_in_order();
            for claim in self.claims.list() {
                let tensor = self.buffers.at(claim.buffer).serial;
                capture
                    .recorder
                    .log
                    .waited(tensor, claim.mode, claim.bounds(), now);
            }
        }
        self.hand_over_log(false);
        if all_succeeded {
            Ok(())
        } else {
            Err(self.worker.run.explain())
        }
    }

    /// Waits for every task.
    pub(super) fn drain(&mut self) {
        self.groups.close_all();
        self.submit_merges();
        self.hand_over_log(true);
        self.earlier = self.rings.occupants().collect();
        self.wait_for_earlier();
    }

    /// Waits for the tasks in `self.earlier`, and returns whether they all succeeded.
    fn wait_for_earlier(&mut self) -> bool {
        let mut all_succeeded = true;
        let wait = self.begin_wait(Phase::WaitForData);
        // The latest first: by the time it ends most others have, so we are seldom woken for nothing.
        self.earlier.sort_unstable();
        while let Some(task) = self.earlier.pop() {
            let (slots, rings) = (self.slots, &self.rings);
            let has_ended = || rings.fate(task) != Fate::Pending;
            while !has_ended() {
                if !self.worker.help(has_ended) {
                    self.worker.rest(|| {
                        slots.set_awaited(task.slot);
                        has_ended()
                    });
                }
            }
            all_succeeded &= rings.fate(task) == Fate::Done;
        }
        self.end_wait(wait);
        all_succeeded
    }

    /// Claims a slot in a ring that has none known to be free.
    #[cold]
    pub(super) fn wait_for_slot(&mut self) -> (TaskRef, &'run Slot) {
        let depth = self.depth;
        // Looking for free slots takes time, so make it worth while.
        let batch = self.rings.size().div_ceil(2);
        let mut free = self.rings.reclaim(depth);
        if free < batch {
            let wait = self.begin_wait(Phase::WaitForRoom);
            loop {
                if !self.help(batch - free) {
                    if free > 0 {
                        break;
                    }
                    self.worker.rest(|| {
                        self.slots.set_awaited(ANY_TASK);
                        self.rings.reclaim(depth) > 0
                    });
                }
                free = self.rings.reclaim(depth);
                if free > 0 {
                    break;
                }
            }
            self.end_wait(wait);
        }
        self.rings.claim(depth).expect("a slot was just freed")
    }

    /// Runs up to `tasks` tasks, and returns whether there were any to run.
    pub(super) fn help(&mut self, tasks: usize) -> bool {
        let mut ran = 0;
        while ran < tasks
            && self.worker.help(|| {
                ran += 1;
                ran >= tasks
            })
        {}
        ran > 0
    }

    pub(super) fn begin_wait(&mut self, phase: Phase) -> Wait {
        // If the wait turns into a stall, its trace should have the tasks involved.
        if self
            .launch
            .recording
            .is_some_and(|recording| recording.is_live())
        {
            self.hand_over_log(true);
        }
        self.enter(phase);
        let is_captured = self.capture.as_ref().is_some_and(|it| it.dependencies);
        Wait {
            logged_since: (is_captured && phase == Phase::WaitForRoom).then(clock::now),
        }
    }

    pub(super) fn end_wait(&mut self, wait: Wait) {
        if let (Some(start), Some(capture)) = (wait.logged_since, &mut self.capture) {
            capture.recorder.log.waited_for_room(start, clock::now());
        }
        self.slots.stop_awaiting();
        self.worker.pause();
        self.enter(Phase::Submit);
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.phases
            .enter(phase, || self.rings.occupancy(self.depth));
    }
}
