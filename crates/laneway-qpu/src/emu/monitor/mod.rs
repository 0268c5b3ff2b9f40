//! Everything that watches a run without being part of the machine.

mod hazards;
mod notes;
pub(super) mod probes;
pub(super) mod stale;
mod taint;

use std::ops::Range;

use super::Concern;
use super::machine::qpu::Qpu;
use super::machine::{Event, Watcher};
use super::timing::Timing;
use hazards::Hazards;
use notes::Notes;
use probes::Probes;
use stale::StaleCaches;
use taint::Taint;

#[derive(Clone, Debug, Default)]
pub(crate) struct Monitor {
    pub notes: Notes,
    pub probes: Probes,
    /// Set by the debugger, to go on from a `bkpt`.
    pub passes_breakpoint: bool,
    pub allows_stray_stores: bool,
    pub taint: Taint,
    pub stale: Option<Box<StaleCaches>>,
    pub hazards: Option<Box<Hazards>>,
    pub timing: Option<Box<Timing>>,
}

impl Monitor {
    /// Whether anything needs events. Translated code gives none, so it is not used then.
    /// The timing model takes events too, but can do with a trail instead.
    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        self.hazards.is_some() || !self.probes.is_empty() || self.taint.is_active()
    }

    #[inline(always)]
    pub fn observe(&mut self, qpu: &Qpu, event: &Event<'_>) {
        if let Event::Start = event {
            self.probes.start(qpu);
        }
        if self.taint.is_active()
            && let Some(concern) = self.taint.observe(qpu, event)
        {
            self.notes.add(qpu, concern);
        }
        if let Some(timing) = &mut self.timing {
            timing.observe(qpu, event);
        }
        if let Some(hazards) = &mut self.hazards {
            hazards.observe(qpu, event, &mut self.notes);
        }
    }

    pub fn warn(&mut self, qpu: &Qpu, concern: Concern) {
        self.notes.add(qpu, concern);
    }

    /// The host has emptied V3D's caches.
    pub fn caches_cleared(&mut self) {
        if let Some(hazards) = &mut self.hazards {
            hazards.caches_cleared();
        }
        if let Some(timing) = &mut self.timing {
            timing.clear_caches();
        }
    }

    /// The host has stopped all QPUs, or seen that they are idle.
    pub fn host_synchronised(&mut self) {
        self.taint.stop_all();
        if let Some(hazards) = &mut self.hazards {
            hazards.host_synchronised();
        }
    }

    /// The host has filled the first `rows` of the VPM, and the rest hold nothing of use.
    pub fn vpm_filled(&mut self, rows: usize) {
        if let Some(hazards) = &mut self.hazards {
            hazards.vpm_filled(rows);
        }
    }

    /// Other code may now come to lie in the `len` bytes at `address`.
    pub fn forget_code(&mut self, address: u32, len: u32) {
        self.probes.forget(address, len);
        self.notes.forget(address, len);
        self.taint.forget(address, len);
        if let Some(timing) = &mut self.timing {
            timing.tally.forget_code(address, len);
        }
    }
}

impl Watcher for Monitor {
    fn launch_clock(&self) -> u64 {
        self.timing
            .as_ref()
            .map_or(0, |timing| timing.launch_clock())
    }

    fn started(&mut self, qpu: &Qpu, clock: u64) {
        if let Some(timing) = &mut self.timing {
            timing.start(qpu, clock);
        }
        self.observe(qpu, &Event::Start);
    }

    fn ended(&mut self, qpu: &Qpu) -> Option<Range<u64>> {
        self.observe(qpu, &Event::End);
        self.timing
            .as_mut()
            .map(|timing| timing.finish(qpu.number.into()))
    }
}
