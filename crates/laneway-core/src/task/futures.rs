//! A run's tasks that wait for an outside event, and the wakers that bring them back.
//!
//! A waker may outlive its run and the pool, and be called from any thread. It queues a job only
//! under the lock and only for a task that is parked, which keeps the run going. The run takes the
//! lock once more before it ends, so no waker is still on its way out.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::commute::Queued;
use crate::pool::{Job, YIELD};
use crate::sys::sync::{Mutex, lock};

/// Queues a job with its priority. The number spreads calls over the pool's shards.
pub type Requeue = Box<dyn Fn(usize, Queued) + Send>;

struct State {
    /// By token, and whether each has been woken since its poll began.
    polling: HashMap<u64, bool>,
    parked: HashMap<u64, (Queued, Instant)>,
    is_abandoned: bool,
    /// `None` once the run has ended.
    requeue: Option<Requeue>,
}

impl State {
    fn requeue(&self, token: u64, job: Queued) {
        self.requeue
            .iter()
            .for_each(|requeue| requeue(token as usize, job));
    }
}

pub struct PendingFutures(Mutex<State>);

struct TaskWaker {
    futures: Arc<PendingFutures>,
    token: u64,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.futures.0);
        if let Some(is_woken) = state.polling.get_mut(&self.token) {
            *is_woken = true;
        } else if let Some((job, _)) = state.parked.remove(&self.token) {
            state.requeue(self.token, job);
        }
    }
}

impl PendingFutures {
    pub fn new(requeue: Requeue) -> Self {
        Self(Mutex::new(State {
            polling: HashMap::new(),
            parked: HashMap::new(),
            is_abandoned: false,
            requeue: Some(requeue),
        }))
    }

    /// The waker for a poll, after which the task must [finish](Self::finish) or [park](Self::park).
    pub fn begin_poll(self: &Arc<Self>, token: u64) -> Waker {
        lock(&self.0).polling.insert(token, false);
        let futures = self.clone();
        Arc::new(TaskWaker { futures, token }).into()
    }

    pub fn finish(&self, token: u64) {
        lock(&self.0).polling.remove(&token);
    }

    /// Keeps the job until the task is woken or abandoned.
    pub fn park(&self, token: u64, job: Queued) {
        let mut state = lock(&self.0);
        match state.polling.remove(&token) == Some(true) || state.is_abandoned {
            // The future may be yielding, so everything else goes first.
            true => state.requeue(token, (job.0, YIELD)),
            false => _ = state.parked.insert(token, (job, Instant::now())),
        }
    }

    /// Queues every task that is parked, now or later, to be skipped.
    pub fn abandon(&self) {
        let mut state = lock(&self.0);
        state.is_abandoned = true;
        for (token, (job, _)) in std::mem::take(&mut state.parked) {
            state.requeue(token, job);
        }
    }

    pub fn is_abandoned(&self) -> bool {
        lock(&self.0).is_abandoned
    }

    /// Shows each parked job and how long it has waited. None of them can be done meanwhile.
    pub fn inspect(&self, mut look: impl FnMut(&Job, Duration)) {
        for ((job, _), since) in lock(&self.0).parked.values() {
            look(job, since.elapsed());
        }
    }

    /// For a run whose tasks have all ended.
    pub fn close(&self) {
        lock(&self.0).requeue = None;
    }
}
