//! Threads for jobs that may block, which must not take a worker's place. They are started as they
//! are needed, and last as long as the pool.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use super::sleep::MOST_SPARES;

/// So many jobs may run at once however few workers there are, since they may wait for each other.
const FEWEST_THREADS: usize = 32;

thread_local! {
    static IS_BLOCKING_THREAD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct State {
    queue: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many at the front of the queue are nested.
    nested: usize,
    /// The threads that are in a job that is not nested.
    top_level: usize,
    threads: usize,
    idle: usize,
    is_closing: bool,
}

struct Shared {
    state: Mutex<State>,
    has_job: Condvar,
    most_top_level: usize,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many of the queued jobs may start now.
    fn startable(&self, state: &State) -> usize {
        let room = self.most_top_level - state.top_level;
        state.nested + room.min(state.queue.len() - state.nested)
    }

    fn serve(&self) {
        IS_BLOCKING_THREAD.set(true);
        let mut state = self.lock();
        while !(state.is_closing && state.queue.is_empty()) {
            let Some(job) = (self.startable(&state) > 0)
                .then(|| state.queue.pop_front())
                .flatten()
            else {
                state = (self.has_job.wait(state)).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let top_level = usize::from(state.nested == 0);
            state.nested -= 1 - top_level;
            (state.top_level, state.idle) = (state.top_level + top_level, state.idle - 1);
            drop(state);
            job();
            state = self.lock();
            (state.top_level, state.idle) = (state.top_level - top_level, state.idle + 1);
        }
    }
}

pub struct BlockingPool {
    shared: Arc<Shared>,
    stack_size: usize,
}

impl BlockingPool {
    pub fn new(workers: usize, stack_size: usize) -> Self {
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            has_job: Condvar::new(),
            most_top_level: workers.max(FEWEST_THREADS),
        });
        Self { shared, stack_size }
    }

    /// Queues a job. One that comes from another job or `from_worker` is *nested*: its maker may be
    /// waiting for it, so it goes first and has threads beyond the others' limit.
    pub fn spawn(&self, job: Box<dyn FnOnce() + Send>, from_worker: bool) -> io::Result<()> {
        let mut state = self.shared.lock();
        if from_worker || IS_BLOCKING_THREAD.get() {
            state.queue.push_front(job);
            state.nested += 1;
        } else {
            state.queue.push_back(job);
        }
        if self.shared.startable(&state) > state.idle
            && state.threads < self.shared.most_top_level + MOST_SPARES
        {
            let (shared, thread) = (self.shared.clone(), thread::Builder::new());
            let thread = thread
                .name("laneway-spawned".into())
                .stack_size(self.stack_size);
            match thread.spawn(move || shared.serve()) {
                Ok(_) => (state.threads, state.idle) = (state.threads + 1, state.idle + 1),
                Err(error) if state.threads == 0 => {
                    let (job, _) = (state.queue.pop_back(), state.nested = 0);
                    drop((state, job));
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        drop(state);
        self.shared.has_job.notify_one();
        Ok(())
    }
}

impl Drop for BlockingPool {
    /// Each job holds the pool, so none is left, and the last may be dropping it.
    fn drop(&mut self) {
        self.shared.lock().is_closing = true;
        self.shared.has_job.notify_all();
    }
}
