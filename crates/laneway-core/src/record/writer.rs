//! The thread that writes the files of runs in progress.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::file::TraceFile;
use super::stream::Stream;

/// A killed run loses about this much.
const PERIOD: Duration = Duration::from_millis(10);

/// A run takes its stream back to finish it, so no run's end depends on the writer's other files.
pub(super) type StreamSlot = Mutex<Option<Stream>>;

#[derive(Default)]
pub(super) struct FileWriter {
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    /// Those in progress, and those that have ended in this period.
    streams: Vec<Weak<StreamSlot>>,
    thread: Option<JoinHandle<()>>,
    is_parked: bool,
    is_stopped: bool,
    /// The handle that the last run left.
    idle_file: Option<TraceFile>,
}

impl FileWriter {
    /// Has `stream` written in each period. While runs follow each other, that wakes no thread.
    pub fn add(self: &Arc<Self>, stream: &Arc<StreamSlot>) -> io::Result<()> {
        let mut state = self.lock();
        if state.thread.is_none() {
            let (writer, builder) = (self.clone(), thread::Builder::new());
            let builder = builder.name("laneway-writer".into());
            state.thread = Some(builder.spawn(move || writer.run())?);
        }
        state.streams.pop_if(|last| last.strong_count() == 0);
        state.streams.push(Arc::downgrade(stream));
        if std::mem::take(&mut state.is_parked) {
            self.woken.notify_one();
        }
        Ok(())
    }

    /// Exchanges the handle that is kept between runs.
    pub fn swap_idle_file(&self, file: Option<TraceFile>) -> Option<TraceFile> {
        std::mem::replace(&mut self.lock().idle_file, file)
    }

    /// Ends the thread, if there is one.
    pub fn stop(&self) {
        let mut state = self.lock();
        state.is_stopped = true;
        if let Some(thread) = state.thread.take() {
            drop(state);
            self.woken.notify_one();
            let _ = thread.join();
        }
    }

    fn run(&self) {
        loop {
            let mut state = self.lock();
            state.is_parked = state.streams.is_empty();
            let state =
                (self.woken).wait_while(state, |state| state.is_parked && !state.is_stopped);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let waited = (self.woken).wait_timeout_while(state, PERIOD, |state| !state.is_stopped);
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.is_stopped {
                return;
            }
            state.streams.retain(|stream| stream.strong_count() > 0);
            let streams = state.streams.clone();
            drop(state);
            for slot in streams.iter().filter_map(Weak::upgrade) {
                if let Ok(Some(stream)) = slot.lock().as_deref_mut() {
                    stream.advance(Instant::now() + PERIOD);
                }
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
