//! Runs the `.print` and `.expect` directives of the programs in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

use crate::Program;
use crate::emu::machine::due;
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::memory::PHYSICAL;
use crate::emu::{Fault, Notation, Problem, QPUS, Site};
use crate::isa::{INSTRUCTION_BYTES, Instruction, LANES};
use crate::program::{DataReg, Expected, Probe, Wanted};
use crate::source_map::Location;
use crate::text::printable;

/// What a `.print` showed. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// The QPU, and the directive's place.
    pub site: Site,
    /// The directive's text, if any, and the register's name.
    pub caption: String,
    /// The register.
    pub lanes: [u32; LANES],
    /// How the directive asks for them to be shown.
    pub notation: Notation,
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Site { qpu, place, .. }, caption) = (&self.site, printable(&self.caption));
        let lanes = self.notation.show_all(&self.lanes);
        write!(f, "QPU {qpu} at {place}: {caption} = {lanes}")
    }
}

/// Where prints go.
#[derive(Clone)]
pub(in crate::emu) struct Printer(pub Arc<dyn Fn(&Printed) + Send + Sync>);

impl Default for Printer {
    fn default() -> Self {
        Self(Arc::new(|printed| {
            // If this fails, there is nowhere left to say so.
            let _ = std::io::stderr().write_all(format!("{printed}\n").as_bytes());
        }))
    }
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Printer")
    }
}

/// How a QPU has come to its next instruction.
#[derive(Clone, Copy, Debug, Default)]
struct Arrival {
    /// Its instruction count when its probes last ran. One that stalls is tried more than once.
    probed_at: Option<u64>,
    by_jump_to_label: bool,
    /// Its latest branch went through a register, as a return does.
    returning: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Probes {
    /// By the physical address of the instruction that they come before.
    placed: BTreeMap<u32, Vec<Arc<(Probe, Site)>>>,
    arrivals: [Arrival; QPUS],
    pub(in crate::emu) printer: Printer,
    /// What the pending [`Problem::Expectation`] stands for.
    failure: Option<Fault>,
}

impl Probes {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    pub fn attach(&mut self, address: u32, program: &Program) {
        self.forget(address, program.words().len() as u32 * INSTRUCTION_BYTES);
        for probe in &program.probes {
            let address = address.wrapping_add(probe.address);
            let site = Site::in_source(0, address, Location::new(&program.map, probe.origin));
            let here = self.placed.entry(address & PHYSICAL).or_default();
            here.push(Arc::new((probe.clone(), site)));
        }
    }

    pub fn forget(&mut self, address: u32, len: u32) {
        (self.placed).retain(|at, _| at.wrapping_sub(address) & PHYSICAL > len);
    }

    /// Runs the probes before `instruction`, unless they have run already.
    #[cold]
    pub fn before(&mut self, qpu: &Qpu, instruction: &Instruction) -> Result<(), Problem> {
        let arrival = &mut self.arrivals[usize::from(qpu.number)];
        if arrival.probed_at.replace(qpu.executed) == Some(qpu.executed) {
            return Ok(());
        }
        let jumps = qpu.due & due::BRANCH != 0 && !arrival.returning;
        let jumped = std::mem::replace(&mut arrival.by_jump_to_label, jumps);
        if let Instruction::Branch(branch) = instruction {
            arrival.returning = branch.adds_register;
        }
        self.run(qpu, |probe| !(jumped && probe.before_label))
    }

    /// Runs the probes that follow a program's last instruction, up to the next label.
    pub fn after_end(&mut self, qpu: &Qpu) -> Result<(), Problem> {
        self.run(qpu, |probe| probe.before_label)
    }

    pub fn start(&mut self, qpu: &Qpu) {
        self.arrivals[usize::from(qpu.number)] = Arrival::default();
    }

    pub fn failure(&self) -> Option<&Fault> {
        self.failure.as_ref()
    }

    fn run(&mut self, qpu: &Qpu, applies: impl Fn(&Probe) -> bool) -> Result<(), Problem> {
        let mut outcome = Ok(());
        let here = self.placed.get(&(qpu.pc & PHYSICAL)).into_iter().flatten();
        for (probe, site) in here.map(|both| &**both).filter(|(probe, _)| applies(probe)) {
            let site = || Site {
                qpu: qpu.number.into(),
                ..site.clone()
            };
            let Some(expected) = &probe.expected else {
                (self.printer.0)(&Printed {
                    site: site(),
                    caption: probe.caption.clone(),
                    lanes: lanes(qpu, probe.register),
                    notation: probe.notation,
                });
                continue;
            };
            if outcome.is_ok()
                && let Some(message) = mismatch(qpu, probe, expected)
            {
                self.failure = Some(Fault::expectation(message, site()));
                outcome = Err(Problem::Expectation);
            }
        }
        outcome
    }
}

pub(in crate::emu) fn lanes(qpu: &Qpu, register: DataReg) -> [u32; LANES] {
    match register {
        DataReg::Accumulator(number) => qpu.reg(reg::R0 + number).0,
        DataReg::File(register) => qpu.reg(reg::file(register)).0,
    }
}

fn mismatch(qpu: &Qpu, probe: &Probe, expected: &Expected) -> Option<String> {
    let found = lanes(qpu, probe.register);
    let wanted = match expected.value {
        Wanted::Lanes(lanes) => lanes,
        Wanted::SameAs(register) => lanes(qpu, register),
    };
    let (caption, notation) = (&probe.caption, probe.notation);
    let agree = |a, b| {
        let distance = (f32::from_bits(a) - f32::from_bits(b)).abs();
        a == b || (notation == Notation::Float && distance <= expected.tolerance)
    };
    let lane = (0..LANES).find(|&lane| !agree(found[lane], wanted[lane]))?;
    Some(format!(
        "`.expect` failed: lane {lane} of {caption} is {}, not {}\n  found:    {}\n  expected: {}",
        notation.show(found[lane]),
        notation.show(wanted[lane]),
        notation.show_all(&found),
        notation.show_all(&wanted),
    ))
}
