//! One task on the QPUs, from its launch to its records.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use laneway::device::Job;

use super::clock::Clock;
use super::driver::Driver;
use super::kernel::Kernel;
use super::memory::Region;
use super::room::Room;
use super::staging::Staged;
use crate::emu::{Finished, Site};

/// A kernel in GPU memory: the code of its first copy, and that of the others if it differs.
pub(super) type Code = Vec<Arc<Region>>;

pub(super) struct Flight {
    pub job: Job,
    pub room: Room,
    pub staged: Staged,
    code: Code,
    /// The address of each copy's uniforms, by which the emulator knows it.
    uniforms: Vec<u32>,
    /// The copies that the emulator has seen end.
    finished: Vec<Finished>,
    /// The slots whose records have yet to come.
    unsigned: Vec<usize>,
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

impl Flight {
    /// Puts the task's tickets and uniforms on the desk.
    pub fn prepare(
        driver: &Driver,
        job: Job,
        kernel: &Kernel,
        sizes: &[u32],
        code: Code,
        room: Room,
        staged: Staged,
    ) -> Self {
        let (desk, needs) = (driver.desk(), kernel.needs);
        for &slot in &room.slots {
            desk.issue_ticket(slot, job.token());
        }
        let write_uniforms = |(copy, &slot): (u32, &usize)| {
            let bases = (room.vpm_rows.start, room.semaphores.start);
            let mut uniforms = kernel.uniforms(&staged.values, sizes, copy, bases);
            if !needs.alone && !needs.shares_band {
                uniforms.insert(0, slot as u32);
            }
            desk.write_uniforms(slot, &uniforms)
        };
        Self {
            uniforms: (0..needs.copies)
                .zip(&room.slots)
                .map(write_uniforms)
                .collect(),
            unsigned: room.slots.clone(),
            job,
            room,
            staged,
            code,
            finished: Vec::new(),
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
        (self.room.slots.iter().take(self.uniforms.len())).position(|&own| own == slot)
    }

    /// Reads the records that have come. `finished` is the emulator's news, if there is one.
    pub fn read_records(
        &mut self,
        driver: &Driver,
        finished: Option<&[Finished]>,
        clock: &Clock,
        now: u64,
    ) {
        for program in finished.into_iter().flatten() {
            if self.copy_with(program.uniforms).is_some() {
                self.finished.push(program.clone());
            }
        }
        for slot in self.unsigned.clone() {
            let Some(qpu) = driver.desk().signed_by(slot, self.job.token()) else {
                continue;
            };
            // A record comes a few instructions before the end, which is when its times are known.
            let program = self.finished.iter().position(|program| program.qpu == qpu);
            let program = program.map(|at| self.finished.remove(at));
            if finished.is_some() && program.is_none() {
                continue;
            }
            let copy = program.as_ref().and_then(|p| self.copy_with(p.uniforms));
            let clocks = program.and_then(|program| program.clocks);
            self.ends.push(End {
                copy: copy.unwrap_or(self.ends.len()),
                qpu,
                time: clocks.map_or(self.launched..now, |clocks| clock.span(clocks)),
            });
            self.unsigned.retain(|&other| other != slot);
        }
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
