//! The commands that move through the run, and what they say when they stop.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::args::Args;
use super::inferior::Inferior;
use super::listing::{Lister, show_position};
use super::place::place;
use super::points::Points;
use super::timeline::Tick;
use super::values::Printer;
use super::{CommandError, Result};
use crate::Expansion;
use crate::emu::Progress;
use crate::emu::machine::due;
use crate::isa::{BRANCH_DELAY, INSTRUCTION_BYTES, Instruction, addr};

/// Instructions after which a command gives control back, in case a loop is endless.
const PATIENCE: u64 = 100_000_000;

/// Why the QPUs have stopped short, and which of them to turn to.
struct Stop {
    qpu: usize,
    reason: String,
}

/// Whose breakpoints count. QPUs run side by side, so another's would end every step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Heed {
    All,
    Own,
}

/// What a command that moves needs.
pub(super) struct Runner<'a> {
    pub inferior: &'a mut Inferior,
    pub points: &'a mut Points,
    pub lister: &'a mut Lister,
    pub printer: &'a Printer,
    pub interrupted: &'a AtomicBool,
}

impl Runner<'_> {
    pub fn step(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let mut left = args.count()?;
        self.inferior.turn_to_a_running_qpu();
        let stop = self.run_until(Heed::Own, out, |_| {
            left -= 1;
            left == 0
        })?;
        self.announce(stop, out)
    }

    pub fn next(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let mut left = args.count()?;
        self.inferior.turn_to_a_running_qpu();
        let (mut macro_call, mut link) = (self.outermost_macro_call(), self.link_of_call());
        let stop = self.run_until(Heed::Own, out, |runner| {
            if link.is_some_and(|link| link != runner.inferior.qpu().pc) {
                return false;
            }
            link = runner.link_of_call();
            let before = std::mem::replace(&mut macro_call, runner.outermost_macro_call());
            left -= u64::from(before.is_none() || before != macro_call);
            left == 0
        })?;
        self.announce(stop, out)
    }

    pub fn until(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let offsets = place(self.inferior, args.text)?;
        self.inferior.turn_to_a_running_qpu();
        let is_there =
            |runner: &Self| offsets.contains(&runner.inferior.offset(runner.inferior.qpu().pc));
        let stop = self.run_until(Heed::Own, out, is_there)?;
        self.announce(stop, out)
    }

    pub fn resume(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        for _ in 0..args.count()? {
            let before = self.inferior.timeline.now.time;
            let stop = self.run_until(Heed::All, out, |_| false)?;
            self.announce(stop, out)?;
            let is_stuck = self.inferior.emulator().progress() != Progress::Running;
            if is_stuck
                || self.inferior.timeline.now.time == before
                || self.interrupted.load(Relaxed)
            {
                break;
            }
        }
        Ok(())
    }

    pub fn start(&mut self, out: &mut dyn Write) -> Result {
        self.inferior.timeline.go_back_to(0);
        self.announce(None, out)
    }

    pub fn rerun(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        self.inferior.timeline.go_back_to(0);
        self.resume(args, out)
    }

    pub fn reverse_step(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        let (qpu, count) = (self.inferior.focus, args.count()?);
        let executed = self.inferior.timeline.now.executed(qpu);
        let available = executed - self.inferior.timeline.start().executed(qpu);
        let wanted = executed - count.min(available);
        self.inferior
            .timeline
            .go_back(|moment| moment.executed(qpu) >= wanted);
        self.announce((count > available).then(|| self.at_start()), out)
    }

    /// Replays the stretch after each snapshot, the latest first, until one holds a stop.
    pub fn reverse_continue(&mut self, out: &mut dyn Write) -> Result {
        let mut end = self.inferior.timeline.now.time.saturating_sub(1);
        let (time, stop) = loop {
            if end == 0 {
                break (0, self.at_start());
            } else if self.interrupted.load(Relaxed) {
                break (end, self.stop("Interrupted."));
            }
            self.inferior.timeline.rewind(|moment| moment.time < end);
            self.points.reread_watchpoints(self.inferior);
            let (begin, mut latest) = (self.inferior.timeline.now.time, None);
            while self.inferior.timeline.now.time < end
                && let Some(tick) = self.inferior.timeline.tick()
            {
                let stop = self.stop_after(&tick, Heed::All);
                latest = stop
                    .map(|stop| (self.inferior.timeline.now.time, stop))
                    .or(latest);
            }
            match latest {
                Some(found) => break found,
                None => end = begin,
            }
        };
        self.inferior.timeline.go_back_to(time);
        self.announce(Some(stop), out)
    }

    pub fn choose_qpu(&mut self, args: Args<'_>, out: &mut dyn Write) -> Result {
        match args.text.parse() {
            _ if args.text.is_empty() => {}
            Ok(qpu) if qpu < self.inferior.qpus => self.inferior.focus = qpu,
            _ => refuse!(
                "there is no QPU `{}` here: they are 0 to {}",
                args.text,
                self.inferior.qpus - 1
            ),
        }
        self.announce(None, out)
    }

    /// Runs all QPUs, and asks `is_done` after each instruction of the one in focus.
    fn run_until(
        &mut self,
        heed: Heed,
        out: &mut dyn Write,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> Result<Option<Stop>> {
        self.points.reread_watchpoints(self.inferior);
        let patience = PATIENCE.min(self.inferior.emulator().step_limit);
        for _ in 0..patience {
            if self.interrupted.load(Relaxed) {
                return Ok(Some(self.stop("Interrupted.")));
            }
            let Some(tick) = self.inferior.timeline.tick() else {
                return Ok(self.deadlock());
            };
            for printed in &tick.printed {
                say!(out, "{printed}");
            }
            for warning in tick.warnings.iter().filter(|w| !w.concern.is_hazard()) {
                say!(out, "warning: {warning}");
            }
            if let Some(stop) = self.stop_after(&tick, heed) {
                return Ok(Some(stop));
            }
            let moved = heed == Heed::Own && tick.ran && tick.qpu == self.inferior.focus;
            if moved && (!self.inferior.is_running(self.inferior.focus) || is_done(self)) {
                return Ok(None);
            }
        }
        Ok(Some(self.stop(format!(
            "Paused after {patience} steps; is a loop endless?"
        ))))
    }

    fn stop_after(&mut self, tick: &Tick, heed: Heed) -> Option<Stop> {
        let hazards = tick.warnings.iter().filter(|w| w.concern.is_hazard());
        let mut reasons: Vec<_> = hazards.map(|hazard| format!("hazard: {hazard}")).collect();
        reasons.extend(tick.fault.as_ref().map(ToString::to_string));
        if tick.ran {
            self.points
                .note_broken_rules(self.inferior, tick, &mut reasons);
            self.points
                .note_changes(self.inferior, tick, self.printer.columns, &mut reasons);
            if heed == Heed::All || tick.qpu == self.inferior.focus {
                self.points
                    .note_breakpoints(self.inferior, tick.qpu, &mut reasons);
            }
        }
        (!reasons.is_empty()).then(|| Stop {
            qpu: tick.qpu,
            reason: reasons.join("\n"),
        })
    }

    fn deadlock(&mut self) -> Option<Stop> {
        self.inferior.turn_to_a_running_qpu();
        let is_stalled = self.inferior.emulator().progress() == Progress::Stalled;
        is_stalled.then(|| self.stop(self.inferior.emulator().deadlock().to_string()))
    }

    fn at_start(&self) -> Stop {
        self.stop("This is the start of the run.")
    }

    fn stop(&self, reason: impl Into<String>) -> Stop {
        Stop {
            qpu: self.inferior.focus,
            reason: reason.into(),
        }
    }

    fn announce(&mut self, stop: Option<Stop>, out: &mut dyn Write) -> Result {
        if let Some(Stop { qpu, reason }) = stop {
            self.inferior.focus = qpu;
            say!(out, "{reason}");
        }
        self.lister.restart();
        show_position(self.inferior, out)?;
        self.printer.show_displays(self.inferior, out)
    }

    /// Tells one macro call from another.
    fn outermost_macro_call(&self) -> Option<*const Expansion> {
        let location = self
            .inferior
            .program
            .location(self.inferior.offset(self.inferior.qpu().pc))?;
        let expansions = location.expansions().map(|(expansion, _)| expansion);
        let calls = expansions.filter(|expansion| matches!(expansion, Expansion::Macro(_)));
        calls.last().map(std::ptr::from_ref)
    }

    /// In the last delay slot of a branch that has saved a link, the address to come back to.
    fn link_of_call(&self) -> Option<u32> {
        let qpu = self.inferior.qpu();
        let branch = qpu.pc.wrapping_sub(BRANCH_DELAY * INSTRUCTION_BYTES);
        let word = u64::from_le_bytes(self.inferior.emulator().memory.get(branch)?);
        let Ok(Instruction::Branch(branch)) = Instruction::decode(word) else {
            return None;
        };
        let links = branch
            .link_dests()
            .iter()
            .any(|dest| dest.addr != addr::NONE);
        (links && qpu.due & due::BRANCH != 0).then(|| qpu.pc.wrapping_add(INSTRUCTION_BYTES))
    }
}
