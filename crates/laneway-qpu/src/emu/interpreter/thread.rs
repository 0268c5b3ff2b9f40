//! Starting the one or two threads of a fragment program, and switching between them.

use std::mem;

use super::{Core, Flow};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::thread::{HALF_FILE, Parked, Switches, Thread, Threads, W, Z};
use crate::emu::raster::rectangle::Batch;
use crate::emu::raster::tile::TileBuffer;

/// Makes the program that `qpu` has just started a fragment program, for one batch or two.
pub(in crate::emu) fn start(
    qpu: &mut Qpu,
    tile: &mut TileBuffer,
    (first, second): (Batch, Option<Batch>),
    threaded: bool,
) {
    (*qpu.reg_mut(W), *qpu.reg_mut(Z)) = (first.w, first.z);
    let running = Thread::new(first, tile);
    let parked = second.map(|batch| {
        (*qpu.reg_mut(W + HALF_FILE), *qpu.reg_mut(Z + HALF_FILE)) = (batch.w, batch.z);
        Parked {
            thread: Thread::new(batch, tile),
            pc: qpu.pc,
            uniform_address: qpu.uniform_address,
            lookups: qpu.lookups.clone(),
            requests: qpu.requests.clone(),
        }
    });
    qpu.fragment = Some(Box::new(Threads {
        running,
        parked,
        threaded,
        is_second: false,
        turns: 0,
    }));
}

impl Core<'_> {
    /// Ends the running thread, or switches away from it, now that the delay slots have run.
    #[inline(never)]
    pub fn leave_thread(&mut self, ends: bool) -> Flow {
        let qpu = &mut *self.qpu;
        let Some(mut threads) = qpu.fragment.take() else {
            return Flow::Ended;
        };
        threads.turns = threads.turns.wrapping_add(1);
        if ends {
            self.shared.tile.unlock(threads.running.number);
        }
        // Past its last switch a thread wants the tile buffer, where the older must come first.
        let running = threads.running.number;
        let is_due = |other: &Thread| other.number < running || other.switches != Switches::All;
        match &mut threads.parked {
            None if ends => return Flow::Ended,
            Some(parked) if ends || is_due(&parked.thread) => {
                mem::swap(&mut threads.running, &mut parked.thread);
                exchange(qpu, parked);
                threads.is_second ^= true;
            }
            _ => {}
        }
        if ends {
            threads.parked = None;
        }
        qpu.fragment = Some(threads);
        Flow::Jumped
    }
}

/// The accumulators and flags stay, for the other thread to overwrite.
fn exchange(qpu: &mut Qpu, parked: &mut Parked) {
    mem::swap(&mut qpu.pc, &mut parked.pc);
    mem::swap(&mut qpu.uniform_address, &mut parked.uniform_address);
    mem::swap(&mut qpu.lookups, &mut parked.lookups);
    mem::swap(&mut qpu.requests, &mut parked.requests);
    // The second thread sees file addresses with bit 4 inverted.
    for file in qpu.regs[..usize::from(reg::R0)].chunks_mut(reg::FILE_B.into()) {
        file.rotate_left(HALF_FILE.into());
    }
    qpu.just_written = [reg::NONE; 2];
    (qpu.due, qpu.sfu.popped) = (0, qpu.sfu.pushed);
}
