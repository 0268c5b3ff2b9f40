//! `info`: the parts of the machine that are more than a register.

use std::io::Write;

use super::args::{self, Args};
use super::inferior::Inferior;
use super::listing::{show_instruction, show_position};
use super::points::Points;
use super::subject::fold;
use super::values::Printer;
use super::{Notation, Result};
use crate::dis::setup::describe;

use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::{NOBODY, vpm};
use crate::emu::monitor::probes;
use crate::isa::{File, INSTRUCTION_BYTES};
use crate::program::DataReg;

/// How many uniforms ahead to show.
const UNIFORMS: u32 = 8;

type Handler = fn(&Info<'_>, Args<'_>, &mut dyn Write) -> Result;

const TOPICS: &[(&[&str], Handler)] = &[
    (&["registers", "r", "all-registers"], |info, args, out| {
        info.registers(args, out)
    }),
    (&["flags"], |info, _, out| info.show("flags", None, out)),
    (&["delay", "delay-slots", "pending"], |info, args, out| {
        info.delay(args, out)
    }),
    (&["fifos", "tmu", "uniforms"], |info, args, out| {
        info.fifos(args, out)
    }),
    (&["vpm", "dma"], |info, args, out| info.vpm(args, out)),
    (&["sync", "semaphores", "mutex"], |info, args, out| {
        info.sync(args, out)
    }),
    (&["qpus", "threads"], |info, args, out| info.qpus(args, out)),
    (&["buffers"], |info, args, out| info.buffers(args, out)),
    (&["breakpoints", "b", "watchpoints"], |info, _, out| {
        info.points.show(out)
    }),
];

pub(super) fn topics() -> impl Iterator<Item = &'static str> {
    TOPICS.iter().map(|(names, _)| names[0])
}

/// All that `info` can tell of.
pub(super) struct Info<'a> {
    pub inferior: &'a Inferior,
    pub printer: &'a Printer,
    pub points: &'a Points,
}

impl Info<'_> {
    fn show(&self, text: &str, notation: Option<Notation>, out: &mut dyn Write) -> Result {
        self.printer.show(self.inferior, text, notation, out)
    }

    pub fn topic(&self, outer: Args<'_>, out: &mut dyn Write) -> Result {
        let (topic, mut args) = args::split(outer.text);
        if args.format.is_empty() {
            args.format = outer.format;
        }
        if !topic.is_empty() {
            let index = args::choose("topic", topic, TOPICS.iter().map(|&(names, _)| names))?;
            return TOPICS[index].1(self, args, out);
        }
        show_position(self.inferior, out)?;
        self.registers(args, out)?;
        self.delay(args, out)?;
        self.fifos(args, out)
    }

    /// The registers named, or else all but the file registers that are zero.
    fn registers(&self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let notation = args.notation()?;
        if !args.text.is_empty() {
            return (args.text.split_whitespace())
                .try_for_each(|name| self.show(name, notation, out));
        }
        for register in DataReg::all() {
            let lanes = probes::lanes(self.inferior.qpu(), register);
            let mut aliases = self.inferior.program.register_names.iter();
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

    fn delay(&self, _: Args<'_>, out: &mut dyn Write) -> Result {
        let pending = self.inferior.pending();
        if pending.is_empty() {
            say!(out, "No delay slots are pending.");
        }
        for (slots, what) in pending {
            say!(out, "Pending: {what}");
            for slot in 0..slots {
                show_instruction(
                    self.inferior,
                    self.inferior
                        .qpu()
                        .pc
                        .wrapping_add(slot * INSTRUCTION_BYTES),
                    out,
                )?;
            }
        }
        Ok(())
    }

    fn fifos(&self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let (qpu, notation) = (self.inferior.qpu(), args.notation()?);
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
        let uniforms =
            (0..UNIFORMS).map_while(|index| self.inferior.emulator().memory.get(address(index)));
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
    fn vpm(&self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let notation = args.notation()?;
        if !args.text.is_empty() {
            let mut rows = args.text.split_whitespace();
            return rows.try_for_each(|row| self.show(&format!("vpm[{row}]"), notation, out));
        }
        let is_used = |&row: &usize| {
            self.inferior
                .emulator()
                .vpm_row(row)
                .iter()
                .any(|&word| word != 0)
        };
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
        let (ports, dma) = (&self.inferior.qpu().vpm, &self.inferior.qpu().dma);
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

    fn sync(&self, _: Args<'_>, out: &mut dyn Write) -> Result {
        self.show("sem", None, out)?;
        match self.inferior.emulator().machine.shared.mutex_holder {
            NOBODY => say!(out, "The mutex is free."),
            holder => say!(out, "QPU {holder} holds the mutex."),
        }
        Ok(())
    }

    fn qpus(&self, _: Args<'_>, out: &mut dyn Write) -> Result {
        for qpu in 0..self.inferior.qpus {
            let mark = if qpu == self.inferior.focus { '*' } else { ' ' };
            say!(
                out,
                "{mark} {} (ran {})",
                self.inferior.standing(qpu),
                self.inferior.instructions(qpu)
            );
        }
        Ok(())
    }

    fn buffers(&self, _: Args<'_>, out: &mut dyn Write) -> Result {
        say!(
            out,
            "{:#010x} {:>10} bytes  the program",
            self.inferior.code,
            size_of_val(self.inferior.program.words())
        );
        for buffer in &self.inferior.buffers {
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
            say!(out, "{}", fold(&cells, self.printer.columns, margin));
        }
        Ok(())
    }
}
