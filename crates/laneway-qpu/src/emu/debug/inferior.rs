//! The run that is being debugged, and the names for its parts.

use super::Notation;
use super::timeline::Timeline;
use crate::Program;
use crate::emu::Emulator;
use crate::emu::machine::due;
use crate::emu::machine::qpu::Qpu;
use crate::emu::memory::PHYSICAL;
use crate::isa::{BRANCH_DELAY, THREAD_DELAY};

#[derive(Debug)]
pub(super) struct Inferior {
    pub timeline: Timeline,
    pub program: Program,
    /// The program's bus address.
    pub code: u32,
    pub buffers: Vec<NamedBuffer>,
    /// The QPUs that were given a program.
    pub qpus: usize,
    /// The QPU that commands are about.
    pub focus: usize,
}

#[derive(Debug)]
pub(super) struct NamedBuffer {
    pub name: String,
    pub address: u32,
    pub size: u32,
    pub notation: Notation,
}

impl Inferior {
    pub fn emulator(&self) -> &Emulator {
        &self.timeline.now.emulator
    }

    pub fn qpu(&self) -> &Qpu {
        &self.emulator().machine.qpus[self.focus]
    }

    pub fn is_running(&self, qpu: usize) -> bool {
        self.emulator().machine.running[qpu].is_some()
    }

    /// How far into the program a bus address is, or a huge number.
    pub fn offset(&self, address: u32) -> u32 {
        address.wrapping_sub(self.code) & PHYSICAL
    }

    pub fn label(&self, text: &str) -> Option<u32> {
        self.program
            .label(text.strip_prefix("r:").unwrap_or(text).trim_matches(':'))
    }

    pub fn name_place(&self, offset: u32) -> String {
        let place = match self.program.location(offset) {
            Some(location) => location.to_string(),
            None => format!("offset {offset:#x}"),
        };
        match self
            .program
            .labels()
            .iter()
            .find(|label| label.address == offset)
        {
            Some(label) => format!("{place} <{}>", label.name),
            None => place,
        }
    }

    pub fn instructions(&self, qpu: usize) -> u64 {
        self.timeline.now.executed(qpu) - self.timeline.start().executed(qpu)
    }

    /// Where a QPU is, and what it waits for.
    pub fn standing(&self, qpu: usize) -> String {
        let running = self.emulator().deadlock();
        let Some(site) = running.sites().iter().find(|site| site.qpu == qpu) else {
            return format!("QPU {qpu} has ended");
        };
        let wait = site.waiting.map(|wait| format!(" waits on {wait}"));
        format!("QPU {qpu} at {}{}", site.place, wait.unwrap_or_default())
    }

    /// What earlier instructions have left to happen, and how many instructions come first.
    pub fn pending(&self) -> Vec<(u32, String)> {
        let qpu = self.qpu();
        let mut pending = Vec::new();
        for later in (0..BRANCH_DELAY).filter(|_| self.is_running(self.focus)) {
            let is_due = |event| qpu.due & due::after(later, event) != 0;
            let slot = |slots: u32| format!("delay slot {} of {slots}", slots - later);
            let mut note = |what| pending.push((later + 1, what));
            if is_due(due::END) {
                note(format!("{} before the thread ends", slot(THREAD_DELAY)));
            }
            if is_due(due::BRANCH) {
                let target = self.name_place(self.offset(qpu.branch_target));
                note(format!(
                    "{} before the jump to {target}",
                    slot(BRANCH_DELAY)
                ));
            }
            if is_due(due::SFU) {
                note(format!("{} before the SFU fills r4", slot(2)));
            }
        }
        pending
    }

    pub fn buffer_at(&self, address: u32) -> Option<(&NamedBuffer, u32)> {
        let offset = |buffer: &NamedBuffer| address.wrapping_sub(buffer.address) & PHYSICAL;
        let buffer = self
            .buffers
            .iter()
            .find(|buffer| offset(buffer) < buffer.size)?;
        Some((buffer, offset(buffer)))
    }

    pub fn name_address(&self, address: u32) -> String {
        match self.buffer_at(address) {
            Some((buffer, 0)) => format!("{address:#010x} <{}>", buffer.name),
            Some((buffer, offset)) => format!("{address:#010x} <{}+{offset}>", buffer.name),
            None => format!("{address:#010x}"),
        }
    }

    pub fn turn_to_a_running_qpu(&mut self) {
        let mut candidates = std::iter::once(self.focus).chain(0..self.qpus);
        self.focus = candidates
            .find(|&qpu| self.is_running(qpu))
            .unwrap_or(self.focus);
    }
}
