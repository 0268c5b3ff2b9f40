//! `info`: the parts of the machine that are more than a register.

use std::io::Write;

use super::Handler;
use super::args::{self, Args};
use super::values::fold;
use super::{Debugger, Notation, Result};
use crate::dis::setup::describe;
use crate::emu::machine::due;
use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::{NOBODY, vpm};
use crate::emu::monitor::probes;
use crate::isa::{BRANCH_DELAY, File, INSTRUCTION_BYTES, THREAD_DELAY};
use crate::program::DataReg;

/// How many uniforms ahead to show.
const UNIFORMS: u32 = 8;

const TOPICS: &[(&[&str], Handler)] = &[
    (
        &["registers", "r", "all-registers"],
        Debugger::info_registers,
    ),
    (&["flags"], |debugger, _, out| {
        debugger.show("flags", None, out)
    }),
    (&["delay", "delay-slots", "pending"], Debugger::info_delay),
    (&["fifos", "tmu", "uniforms"], Debugger::info_fifos),
    (&["vpm", "dma"], Debugger::info_vpm),
    (&["sync", "semaphores", "mutex"], Debugger::info_sync),
    (&["qpus", "threads"], Debugger::info_qpus),
    (&["buffers"], Debugger::info_buffers),
    (&["breakpoints", "b", "watchpoints"], |debugger, _, out| {
        debugger.points.show(out)
    }),
];

pub(super) fn topics() -> impl Iterator<Item = &'static str> {
    TOPICS.iter().map(|(names, _)| names[0])
}

impl Debugger {
    pub(super) fn info(&mut self, outer: Args<'_>, out: &mut dyn Write) -> Result {
        let (topic, mut args) = args::split(outer.text);
        if args.format.is_empty() {
            args.format = outer.format;
        }
        if !topic.is_empty() {
            let index = args::choose("topic", topic, TOPICS.iter().map(|&(names, _)| names))?;
            return TOPICS[index].1(self, args, out);
        }
        self.show_position(out)?;
        self.info_registers(args, out)?;
        self.info_delay(args, out)?;
        self.info_fifos(args, out)
    }

    /// The registers named, or else all but the file registers that are zero.
    fn info_registers(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let notation = args.notation()?;
        if !args.text.is_empty() {
            return (args.text.split_whitespace())
                .try_for_each(|name| self.show(name, notation, out));
        }
        for register in DataReg::all() {
            let lanes = probes::lanes(self.qpu(), register);
            let mut aliases = self.program.register_names.iter();
            let heading = match aliases.find(|&&(_, named)| named == register) {
                Some((alias, _)) => format!("{alias} ({register}) ="),
                None => format!("{register} ="),
            };
            if matches!(register, DataReg::Accumulator(_)) || lanes.iter().any(|&lane| lane != 0) {
                self.show_vector(&heading, &lanes, notation, out)?;
            }
        }
        self.show("flags", None, out)
    }

    fn info_delay(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        let pending = self.pending();
        if pending.is_empty() {
            say!(out, "No delay slots are pending.");
        }
        for (slots, what) in pending {
            say!(out, "Pending: {what}");
            for slot in 0..slots {
                self.show_instruction(self.qpu().pc.wrapping_add(slot * INSTRUCTION_BYTES), out)?;
            }
        }
        Ok(())
    }

    /// What earlier instructions have left to happen, and how many instructions come first.
    pub(super) fn pending(&self) -> Vec<(u32, String)> {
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

    fn info_fifos(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let (qpu, notation) = (self.qpu(), args.notation()?);
        let [tmu0, tmu1] = &qpu.lookups;
        let float = notation.or(Some(Notation::Float));
        for (name, fifo, notation) in [
            ("TMU0", tmu0, notation),
            ("TMU1", tmu1, notation),
            ("SFU", &qpu.sfu, float),
        ] {
            say!(out, "{name} FIFO: {} waiting", fifo.len());
            for place in 0..fifo.len() {
                let result = &fifo.slots[(fifo.popped.wrapping_add(place) % Fifo::DEPTH) as usize];
                self.show_vector(&format!("  {place} ="), &result.0, notation, out)?;
            }
        }
        match qpu.vpm.reads_left + qpu.vpm.queued_count {
            0 => say!(out, "VPM read FIFO: 0 waiting"),
            count => {
                let setup = qpu.vpm.read & 0xf_ffff | (qpu.vpm.reads_left & 15) << 20;
                say!(
                    out,
                    "VPM read FIFO: {count} waiting; next {}",
                    describe(File::A, setup)
                );
            }
        }
        let address = |index| qpu.uniform_address.wrapping_add(4 * index);
        let uniforms = (0..UNIFORMS).map_while(|index| self.emulator().memory.get(address(index)));
        let uniforms: Vec<_> = uniforms.map(u32::from_le_bytes).collect();
        match notation
            .unwrap_or(Notation::Hex)
            .show_all(&uniforms)
            .as_str()
        {
            "" => say!(out, "Next uniforms: none"),
            shown => say!(out, "Next uniforms: {shown}"),
        }
        Ok(())
    }

    /// The rows named, or else those that are not zero; and this QPU's setups.
    fn info_vpm(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let notation = args.notation()?;
        if !args.text.is_empty() {
            let mut rows = args.text.split_whitespace();
            return rows.try_for_each(|row| self.show(&format!("vpm[{row}]"), notation, out));
        }
        let is_used = |&row: &usize| self.emulator().vpm_row(row).iter().any(|&word| word != 0);
        let rows: Vec<_> = (0..vpm::ROWS).filter(is_used).collect();
        for row in &rows {
            self.show(&format!("vpm[{row}]"), notation, out)?;
        }
        say!(
            out,
            "{} of the VPM's {} rows are zero.",
            vpm::ROWS - rows.len(),
            vpm::ROWS
        );
        let (ports, dma) = (&self.qpu().vpm, &self.qpu().dma);
        let loads = [dma.load, dma.load_pitch].map(|word| (File::A, word));
        let stores = [ports.write, dma.store, dma.store_stride].map(|word| (File::B, word));
        for (port, word) in stores
            .into_iter()
            .chain(loads)
            .filter(|&(_, word)| word != 0)
        {
            say!(out, "Next {}", describe(port, word));
        }
        Ok(())
    }

    fn info_sync(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        self.show("sem", None, out)?;
        match self.emulator().machine.shared.mutex_holder {
            NOBODY => say!(out, "The mutex is free."),
            holder => say!(out, "QPU {holder} holds the mutex."),
        }
        Ok(())
    }

    fn info_qpus(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        for qpu in 0..self.qpus {
            let mark = if qpu == self.focus { '*' } else { ' ' };
            say!(
                out,
                "{mark} {} (ran {})",
                self.standing(qpu),
                self.instructions(qpu)
            );
        }
        Ok(())
    }

    fn info_buffers(&mut self, _: Args<'_>, out: &mut dyn Write) -> Result {
        say!(
            out,
            "{:#010x} {:>10} bytes  the program",
            self.code,
            size_of_val(self.program.words())
        );
        for buffer in &self.buffers {
            say!(
                out,
                "{:#010x} {:>10} bytes  {}",
                buffer.address,
                buffer.size,
                buffer.name
            );
        }
        Ok(())
    }

    /// A vector in a summary, where one that is the same in all lanes takes little room.
    fn show_vector(
        &self,
        heading: &str,
        lanes: &[u32],
        notation: Option<Notation>,
        out: &mut dyn Write,
    ) -> Result {
        let cells: Vec<_> = lanes
            .iter()
            .map(|&lane| notation.unwrap_or(Notation::Int).show(lane))
            .collect();
        if cells.iter().all(|cell| *cell == cells[0]) {
            say!(out, "{heading} {} in all lanes", cells[0]);
        } else {
            let margin = |index| {
                if index == 0 {
                    heading.to_owned()
                } else {
                    " ".repeat(heading.len())
                }
            };
            say!(out, "{}", fold(&cells, self.columns, margin));
        }
        Ok(())
    }
}
