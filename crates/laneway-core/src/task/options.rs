//! The settings of a run.

use std::sync::Arc;
use std::time::Duration;

use super::cancel::CancelToken;
use super::stall::Stall;
use crate::record::{Destination, Settings};

/// A callback, and the time that goes with it.
type Timed<F> = Option<(Duration, Arc<F>)>;

/// The typed layer's `RunOptions` documents each field.
#[derive(Clone)]
#[allow(missing_docs, reason = "see above")]
pub struct Options {
    pub record: Settings,
    pub cancel: Option<CancelToken>,
    pub fail_fast: bool,
    pub watchdog: Timed<dyn Fn(&Stall) + Send + Sync>,
    pub progress: Timed<dyn Fn(u64) + Send + Sync>,
    pub time_limit: Option<Duration>,
    /// `None` for one that suits the number of workers.
    pub window: Option<usize>,
    pub heap_limit: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            record: Settings::default(),
            cancel: None,
            fail_fast: false,
            watchdog: None,
            progress: None,
            time_limit: None,
            window: None,
            heap_limit: usize::try_from(4u64 << 30).unwrap_or(1 << 30),
        }
    }
}

impl Options {
    /// How long a kernel may run before it is reported.
    #[inline]
    pub fn stall_limit(&self) -> Option<Duration> {
        let has_flight_recorder = matches!(self.record.destination, Destination::Flight(_));
        let own = self.watchdog.as_ref().map(|(limit, _)| *limit);
        own.or(has_flight_recorder.then_some(Duration::from_secs(10)))
    }
}
