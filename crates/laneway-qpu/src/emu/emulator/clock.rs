//! What a timed emulator has counted.

use super::{Emulator, Progress};
use crate::emu::schedule::Schedule;
use crate::emu::timing::{Model, Profile, Timing};

impl Emulator {
    /// Clocks that have passed, if the emulator is [timed](super::Builder::timed). They stand still
    /// while all QPUs are idle.
    pub fn clock(&self) -> Option<u64> {
        self.monitor.timing.as_ref().map(|timing| timing.now())
    }

    /// The model that times the emulator, if any.
    pub fn model(&self) -> Option<&Model> {
        self.monitor.timing.as_ref().map(|timing| timing.model())
    }

    /// Where all clocks so far have gone, if the emulator is [timed](super::Builder::timed).
    pub fn profile(&self) -> Option<Profile> {
        self.monitor.timing.as_ref().map(|timing| timing.profile())
    }

    /// Starts to count a Pi 2's clocks, if it does not already and no program is running. A seeded
    /// emulator cannot, as the clocks would decide the order of its QPUs.
    pub(crate) fn start_timing(&mut self) {
        if self.monitor.timing.is_none() && self.progress() == Progress::Idle && !self.is_seeded() {
            self.monitor.timing = Some(Box::new(Timing::new(Model::default(), false)));
            // What was translated so far leaves no trail for the model.
            self.executor = self.executor.clone();
        }
    }

    pub(crate) fn is_seeded(&self) -> bool {
        matches!(self.schedule, Schedule::Shuffled(_))
    }

    /// The host takes this many clocks before it launches anything more.
    pub(crate) fn host_takes(&mut self, clocks: impl FnOnce(&Model) -> u32) {
        if let Some(timing) = &mut self.monitor.timing {
            timing.host_takes(clocks(timing.model()).into());
        }
    }

    /// What one of the sources of V3D's performance counters has ever counted.
    pub(crate) fn performance_count(&self, source: u32) -> u64 {
        self.monitor
            .timing
            .as_ref()
            .map_or(0, |timing| timing.performance_count(source))
    }
}
