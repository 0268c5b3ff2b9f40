//! What the emulator knows about a run, for a driver's traces and messages.

use crate::Program;
use crate::board::{Ended, Observer, Timebase};
use crate::emu::{Emulator, Finished, QPUS, Site, Warning};

fn nanos(emulator: &Emulator, clocks: u64) -> Option<u64> {
    Some(emulator.model()?.time(clocks).as_nanos() as u64)
}

impl Observer for Emulator {
    fn code_loaded(&mut self, address: u32, program: &Program) {
        self.attach_source(address, program);
    }

    fn timebase(&self) -> Timebase {
        let nanos = self.clock().and_then(|clocks| nanos(self, clocks));
        nanos.map_or(Timebase::Emulated, |nanos| Timebase::Model { nanos })
    }

    fn take_ended(&mut self) -> Vec<Ended> {
        let finished = self.take_finished();
        let ended = |program: Finished| Ended {
            qpu: program.qpu,
            uniforms: program.uniforms,
            nanos: (program.clocks)
                .and_then(|at| Some(nanos(self, at.start)?..nanos(self, at.end)?)),
        };
        finished.into_iter().map(ended).collect()
    }

    fn running(&self) -> Option<[Option<u32>; QPUS]> {
        Some(self.running_uniforms())
    }

    fn sites(&self) -> Vec<Site> {
        self.busy_sites()
    }

    fn instructions(&self) -> Option<[u64; QPUS]> {
        Some(Emulator::instructions(self))
    }

    fn take_warnings(&mut self) -> Vec<Warning> {
        Emulator::take_warnings(self)
    }
}
