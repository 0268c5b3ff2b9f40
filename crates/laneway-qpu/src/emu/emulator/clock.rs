//! What a timed emulator has counted.

use super::Emulator;
use crate::emu::timing::{Model, Profile};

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

    /// The host takes this many clocks before it launches anything more.
    pub(crate) fn host_takes(&mut self, clocks: impl FnOnce(&Model) -> u32) {
        if let Some(timing) = &mut self.monitor.timing {
            timing.host_takes(clocks(timing.model()).into());
        }
    }

    /// What one of the sources of V3D's performance counters has ever counted.
    pub(crate) fn performance_count(&self, source: u32) -> Option<u64> {
        Some(self.monitor.timing.as_ref()?.performance_count(source))
    }
}
