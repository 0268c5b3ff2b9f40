//! One thread that makes the periodic calls of all runs. It starts when it is first needed.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::sys::sync::ignore_panic;

/// Something to be called now and then.
pub trait Tick: Sync {
    /// Called on the timer's thread, about once a period or more often.
    fn tick(&self);
}

/// Not really `'static`: [`Timer::during`] outlasts every call.
#[derive(Clone, Copy)]
struct Target(*const (dyn Tick + 'static));

// SAFETY: a `Tick` is `Sync`.
unsafe impl Send for Target {}

#[derive(Default)]
struct State {
    /// Each with a number that counts up, and its period.
    entries: Vec<(u64, Duration, Target)>,
    added: u64,
    /// How long the thread sleeps, unless that is for ever. It stays for one round after its entry
    /// has gone, so a series of short runs never has to wake the thread.
    period: Option<Duration>,
    /// The entry that is being called.
    busy: Option<u64>,
    thread: Option<JoinHandle<()>>,
    is_closing: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, limit: Duration) -> MutexGuard<'a, State> {
        let woken = self.changed.wait_timeout(state, limit);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    fn serve(&self) {
        let (mut state, mut last_round, mut added) = (self.lock(), Instant::now(), 0);
        while !state.is_closing {
            let due = state.period.unwrap_or(Duration::MAX);
            if let Some(left) = due.checked_sub(last_round.elapsed()) {
                state = self.wait(state, left);
                continue;
            }
            let mut next = 0;
            while let Some(&(number, _, target)) = state.entries.iter().find(|it| it.0 >= next) {
                (state.busy, next) = (Some(number), number + 1);
                drop(state);
                // SAFETY: `during` does not return while its entry is busy.
                ignore_panic(|| unsafe { &*target.0 }.tick());
                state = self.lock();
                state.busy = None;
                self.changed.notify_all();
            }
            let has_had_news = std::mem::replace(&mut added, state.added) != state.added;
            let shortest = state.entries.iter().map(|entry| entry.1).min();
            state.period = shortest.or(state.period.filter(|_| has_had_news));
            last_round = Instant::now();
        }
    }
}

/// The thread, and what it has to call.
#[derive(Default)]
pub struct Timer(Arc<Shared>);

impl Timer {
    /// Has `target` called about once a `period` while `body` runs, which must not unwind.
    ///
    /// # Errors
    /// If the thread cannot be started. `body` is not called then.
    pub fn during<R>(
        &self,
        period: Duration,
        target: &dyn Tick,
        body: impl FnOnce() -> R,
    ) -> io::Result<R> {
        let (shared, mut state) = (&self.0, self.0.lock());
        if state.thread.is_none() {
            let (shared, thread) = (shared.clone(), thread::Builder::new());
            state.thread = Some(
                thread
                    .name("laneway-timer".into())
                    .spawn(move || shared.serve())?,
            );
        }
        // SAFETY: only the lifetime changes, and the entry is removed below.
        let target =
            unsafe { std::mem::transmute::<*const (dyn Tick + '_), *const dyn Tick>(target) };
        let number = state.added;
        state.added += 1;
        state.entries.push((number, period, Target(target)));
        if state.period.is_none_or(|current| period < current) {
            state.period = Some(period);
            shared.changed.notify_all();
        }
        drop(state);

        let result = body();

        let mut state = shared.lock();
        state.entries.retain(|entry| entry.0 != number);
        while state.busy == Some(number) {
            state = shared.wait(state, Duration::MAX);
        }
        Ok(result)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        let thread = state.thread.take();
        state.is_closing = true;
        drop(state);
        self.0.changed.notify_all();
        // Every call ends within a run, which has the pool, so this is never the timer's thread.
        thread.into_iter().for_each(|thread| _ = thread.join());
    }
}
