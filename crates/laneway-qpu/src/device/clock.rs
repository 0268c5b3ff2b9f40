//! Times for records, as a QPU has no clock.

use std::ops::Range;
use std::time::Instant;

use laneway::device::host_ticks;
use laneway::trace::TimeSource;

use crate::board::Timebase;

/// The host's clock, read when a program is launched and when its record is seen; or else a timing
/// model's, in nanoseconds. The model's is set to the host's whenever the QPUs have had to wait for
/// work, and then runs at a Pi's speed, however long the emulator takes.
pub(super) struct Clock {
    pub source: TimeSource,
    origin: Instant,
    /// What to add to the model's time.
    offset: Option<i64>,
    has_waited: bool,
}

impl Clock {
    pub fn new(timebase: Timebase) -> Self {
        Self {
            source: match timebase {
                Timebase::Hardware => TimeSource::Host,
                Timebase::Emulated => TimeSource::Emulator,
                Timebase::Model { .. } => TimeSource::Model,
            },
            origin: Instant::now(),
            offset: None,
            has_waited: true,
        }
    }

    /// What [`laneway::device::Port::clock`] gives.
    pub fn read(&self) -> Option<u64> {
        (self.source == TimeSource::Model).then(|| self.origin.elapsed().as_nanos() as u64)
    }

    /// A turn of the control loop has passed with no work for the QPUs.
    pub fn note_idle(&mut self) {
        self.has_waited = true;
    }

    /// No trace has times of this clock, so the next need not begin after the last.
    pub fn restart(&mut self) {
        self.offset = None;
    }

    /// The time of a launch.
    pub fn launch(&mut self, timebase: Timebase) -> u64 {
        if let Timebase::Model { nanos } = timebase
            && std::mem::take(&mut self.has_waited)
        {
            let behind = self.origin.elapsed().as_nanos() as i64 - nanos as i64;
            self.offset = self.offset.max(Some(behind));
        }
        self.now(timebase)
    }

    pub fn now(&self, timebase: Timebase) -> u64 {
        match timebase {
            Timebase::Model { nanos } => self.time_of(nanos),
            _ => host_ticks(),
        }
    }

    /// When a program ran, given the model's times for it.
    pub fn span(&self, nanos: Range<u64>) -> Range<u64> {
        self.time_of(nanos.start)..self.time_of(nanos.end)
    }

    fn time_of(&self, nanos: u64) -> u64 {
        nanos.saturating_add_signed(self.offset.unwrap_or(0))
    }
}
