//! Times for records, as a QPU has no clock.

use std::ops::Range;
use std::time::Instant;

use laneway::device::host_ticks;
use laneway::trace::TimeSource;

use crate::emu::Emulator;

pub(super) enum Clock {
    /// The host's, read when a program is launched and when its record is seen.
    Host(TimeSource),
    /// The timing model's, in nanoseconds. It is set to the host's whenever the QPUs have had to
    /// wait for work, and then runs at a Pi's speed, however long the emulator takes.
    Model {
        origin: Instant,
        megahertz: u32,
        /// What to add to the model's time.
        offset: Option<i64>,
        has_waited: bool,
    },
}

impl Clock {
    pub fn of(emulator: Option<&Emulator>) -> Self {
        match emulator.map(Emulator::model) {
            None => Self::Host(TimeSource::Host),
            Some(None) => Self::Host(TimeSource::Emulator),
            Some(Some(model)) => Self::Model {
                origin: Instant::now(),
                megahertz: model.megahertz,
                offset: None,
                has_waited: true,
            },
        }
    }

    pub fn source(&self) -> TimeSource {
        match self {
            Self::Host(source) => *source,
            Self::Model { .. } => TimeSource::Model,
        }
    }

    /// What [`laneway::device::Port::clock`] gives.
    pub fn read(&self) -> Option<u64> {
        match self {
            Self::Host(_) => None,
            Self::Model { origin, .. } => Some(origin.elapsed().as_nanos() as u64),
        }
    }

    /// A turn of the control loop has passed with no work for the QPUs.
    pub fn note_idle(&mut self) {
        if let Self::Model { has_waited, .. } = self {
            *has_waited = true;
        }
    }

    /// The time of a launch.
    pub fn launch(&mut self, emulator: Option<&Emulator>) -> u64 {
        if let Self::Model {
            origin,
            offset,
            has_waited,
            ..
        } = self
            && std::mem::take(has_waited)
        {
            let model = emulator.and_then(model_nanos).unwrap_or(0);
            *offset = (*offset).max(Some(origin.elapsed().as_nanos() as i64 - model as i64));
        }
        self.now(emulator)
    }

    pub fn now(&self, emulator: Option<&Emulator>) -> u64 {
        let clocks = emulator.and_then(Emulator::clock);
        clocks.map_or_else(host_ticks, |clocks| self.time_of(clocks))
    }

    /// When a program ran, given the model's clocks for it.
    pub fn span(&self, clocks: Range<u64>) -> Range<u64> {
        self.time_of(clocks.start)..self.time_of(clocks.end)
    }

    fn time_of(&self, clocks: u64) -> u64 {
        match *self {
            Self::Host(_) => host_ticks(),
            Self::Model {
                megahertz, offset, ..
            } => nanos(clocks, megahertz).saturating_add_signed(offset.unwrap_or(0)),
        }
    }
}

/// The time that a timed emulator has counted.
pub(super) fn model_nanos(emulator: &Emulator) -> Option<u64> {
    Some(nanos(emulator.clock()?, emulator.model()?.megahertz))
}

fn nanos(clocks: u64, megahertz: u32) -> u64 {
    clocks * 1000 / u64::from(megahertz)
}
