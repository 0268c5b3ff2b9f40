//! One task on the QPUs, from its launch to its records.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use laneway::device::Job;

use super::clock::Clock;
use super::driver::Driver;
use super::kernel::Kernel;
use super::memory::Region;
use super::reservation::Reservation;
use super::staging::Staged;
use crate::board::Ended;
use crate::emu::Site;

/// A kernel in GPU memory: the code of its first copy, and that of the others if it differs.
pub(super) type Code = Vec<Arc<Region>>;

pub(super) struct Launch {
    pub job: Job,
    pub reservation: Reservation,
    pub staged: Staged,
    code: Code,
    /// The address of each copy's uniforms, by which an observer knows it.
    uniforms: Vec<u32>,

    /// The slots whose records have yet to come.
    pending_slots: Vec<usize>,
    pub ends: Vec<End>,
    pub launched: u64,
    pub since: Instant,
    /// The run's time limit has passed.
    pub is_halted: bool,
}

/// Where and when a copy ran.
pub(super) struct End {
    pub copy: usize,
    pub qpu: usize,
    pub time: Range<u64>,
}

impl Launch {
    /// Puts the task's descriptors and uniforms in the descriptor table.
    pub fn prepare(
        driver: &Driver,
        job: Job,
        kernel: &Kernel,
        sizes: &[u32],
        code: Code,
        reservation: Reservation,
        staged: Staged,
    ) -> Self {
        let (table, needs) = (driver.table(), kernel.needs);
        for &slot in &reservation.slots {
            table.write_descriptor(slot, job.token());
        }
        let write_uniforms = |(copy, &slot): (u32, &usize)| {
            let bases = (reservation.vpm_rows.start, reservation.semaphores.start);
            let mut uniforms = kernel.uniforms(&staged.values, sizes, copy, bases);
            if !needs.alone && !needs.shares_rows {
                uniforms.insert(0, slot as u32);
            }
            table.write_uniforms(slot, &uniforms)
        };
        Self {
            uniforms: (0..needs.copies)
                .zip(&reservation.slots)
                .map(write_uniforms)
                .collect(),
            pending_slots: reservation.slots.clone(),
            job,
            reservation,
            staged,
            code,

            ends: Vec::new(),
            launched: 0,
            since: Instant::now(),
            is_halted: false,
        }
    }

    /// The addresses of each copy's code and uniforms.
    pub fn programs(&self) -> Vec<(u32, u32)> {
        let code = |copy: usize| self.code[copy.min(self.code.len() - 1)].address();
        let copies = self.uniforms.iter().enumerate();
        copies
            .map(|(copy, &uniforms)| (code(copy), uniforms))
            .collect()
    }

    /// Which copy has these uniforms.
    pub fn copy_with(&self, uniforms: u32) -> Option<usize> {
        self.uniforms.iter().position(|&own| own == uniforms)
    }

    /// The copy that a board's QPU is taken to be running, as it does not say.
    pub fn copy_in_slot(&self, slot: usize) -> Option<usize> {
        (self.reservation.slots.iter().take(self.uniforms.len())).position(|&own| own == slot)
    }

    /// The slot and the QPU of each record that has come and has not been accepted.
    pub fn new_records(&self, driver: &Driver) -> Vec<(usize, usize)> {
        let record =
            |&slot: &usize| Some((slot, driver.table().recorded_by(slot, self.job.token())?));
        self.pending_slots.iter().filter_map(record).collect()
    }

    /// Takes in a record that was seen at `now`. `observed` may say which copy it is and when it ran.
    pub fn accept(
        &mut self,
        (slot, qpu): (usize, usize),
        observed: &mut Vec<Ended>,
        clock: &Clock,
        now: u64,
    ) {
        let is_own =
            |program: &Ended| program.qpu == qpu && self.copy_with(program.uniforms).is_some();
        let program = observed
            .iter()
            .position(is_own)
            .map(|at| observed.remove(at));
        let copy = program
            .as_ref()
            .and_then(|program| self.copy_with(program.uniforms));
        let nanos = program.and_then(|program| program.nanos);
        self.ends.push(End {
            copy: copy.unwrap_or(self.ends.len()),
            qpu,
            time: nanos.map_or(self.launched..now, |nanos| clock.span(nanos)),
        });
        self.pending_slots.retain(|&other| other != slot);
    }

    pub fn has_ended(&self) -> bool {
        self.ends.len() >= self.uniforms.len()
    }

    /// Those of `sites` that are its copies', given the uniforms that each QPU was started with.
    pub fn own_sites<'a>(
        &self,
        sites: &'a [Site],
        running: &[Option<u32>],
    ) -> Vec<(usize, &'a Site)> {
        let own = |site: &'a Site| Some((self.copy_with(running[site.qpu]?)?, site));
        sites.iter().filter_map(own).collect()
    }
}
