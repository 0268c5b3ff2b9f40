//! What an instruction may do in a fragment program, during a texture lookup, and outside both.
//!
//! Where the hardware's behaviour is unknown, the run stops here before the instruction begins.

use super::Core;
use crate::emu::machine::op::{Input, Op, Port, Source, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::thread::{HALF_FILE, Stage, Switches, Thread, Threads};
use crate::emu::machine::{due, reg};
use crate::emu::{Problem, Wait};
use crate::isa::{Instruction, Signal};

impl Core<'_> {
    /// Refuses `op` if it breaks a rule, and says whether it must wait for the scoreboard.
    #[inline(never)]
    pub fn admit(&mut self, op: &Op) -> Result<Option<Wait>, Problem> {
        texture_rules(self.qpu, op)?;
        let pending = self.qpu.due;
        let Some(threads) = &mut self.qpu.fragment else {
            return outside_rules(op).map(|()| None);
        };
        let thread = &threads.running;
        register_rules(threads, op)?;
        switch_rules(threads, pending, op)?;
        varying_rules(thread, op)?;
        if !uses_scoreboard(op) {
            return Ok(None);
        }
        tile_rules(thread, op)?;
        let batch = thread.number;
        if self.shared.tile.is_locked(batch) {
            return Ok(Some(Wait::Scoreboard { batch }));
        }
        threads.running.stage = thread.stage.max(Stage::HoldsScoreboard);
        Ok(None)
    }
}

fn forbid(broken: bool, what: &'static str) -> Result<(), Problem> {
    match broken {
        true => Err(Problem::Undefined(what)),
        false => Ok(()),
    }
}

fn writes(op: &Op, port: Port) -> bool {
    op.targets().contains(&Target::Fragment(port))
}

fn loads_colour(op: &Op) -> bool {
    let signal = op.instruction.signal();
    matches!(signal, Signal::LoadColour | Signal::LoadColourEnd)
}

fn uses_scoreboard(op: &Op) -> bool {
    let writes_tile = [Port::Stencil, Port::Z, Port::Colour].map(|port| writes(op, port));
    writes_tile.contains(&true)
        || loads_colour(op)
        || op.instruction.signal() == Signal::ScoreboardWait
}

fn texture_rules(qpu: &Qpu, op: &Op) -> Result<(), Problem> {
    let is_texture_write = |target| match target {
        Target::Lookup(tmu) => qpu.requests[usize::from(tmu)].is_open(),
        _ => matches!(target, Target::Texture(..)),
    };
    let targets = op.targets();
    if !targets.into_iter().any(is_texture_write) {
        return Ok(());
    }
    forbid(
        op.sources.contains(&Source::Uniform),
        "a uniform read beside a texture write, which takes a uniform itself",
    )?;
    forbid(
        (targets.iter()).all(|target| matches!(target, Target::Lookup(_) | Target::Texture(..))),
        "two TMU writes in one instruction",
    )
}

/// The scoreboard's signals do nothing here: programs for the host's queue often end with one.
fn outside_rules(op: &Op) -> Result<(), Problem> {
    let what = if op.instruction.signal().switches_thread() {
        "a thread switch outside a fragment program"
    } else if op.sources.contains(&Source::Fragment(Input::Varying)) {
        "a varying outside a fragment program"
    } else if (op.sources.iter()).any(|source| matches!(source, Source::Fragment(_))) {
        "a pixel's position or flags outside a fragment program"
    } else if loads_colour(op) || (op.targets().iter()).any(|t| matches!(t, Target::Fragment(_))) {
        "the tile buffer outside a fragment program"
    } else {
        return Ok(());
    };
    Err(Problem::Unmodelled(what))
}

fn register_rules(threads: &Threads, op: &Op) -> Result<(), Problem> {
    let is_other_half = |index: u8| threads.threaded && index < reg::R0 && index & HALF_FILE != 0;
    let (mut vpm, mut other_half) = (false, false);
    for (source, target) in op.sources.into_iter().zip(op.targets()) {
        vpm |= matches!(source, Source::Vpm | Source::Dma(_));
        vpm |= matches!(target, Target::Vpm | Target::Setup(_) | Target::Dma(_));
        other_half |= matches!(source, Source::Register(index) if is_other_half(index));
        other_half |= matches!(target, Target::Register(index) if is_other_half(index));
    }
    forbid(vpm, "the VPM or DMA in a fragment program")?;
    forbid(
        other_half,
        "a file register above 15 in a threaded program, where it is the other thread's",
    )?;
    forbid(
        (op.targets().iter()).all(|target| matches!(target, Target::Fragment(_))),
        "two tile buffer writes in one instruction",
    )
}

fn switch_rules(threads: &Threads, pending: u32, op: &Op) -> Result<(), Problem> {
    let (thread, signal) = (&threads.running, op.instruction.signal());
    let is_pending = |event| pending & (event | due::after(1, event)) != 0;
    let branches = matches!(op.instruction, Instruction::Branch(_));
    forbid(
        is_pending(due::SWITCH)
            && (branches
                || signal.ends_thread()
                || signal.switches_thread()
                || uses_scoreboard(op)),
        "a branch, switch, end or tile buffer access in a thread switch's two delay slots",
    )?;
    forbid(
        thread.switches == Switches::Some && (signal.ends_thread() || uses_scoreboard(op)),
        "an end or a tile buffer access after `thrsw`: a thread's last switch must be `lthrsw`",
    )?;
    if !signal.switches_thread() {
        return Ok(());
    }
    forbid(
        !threads.threaded,
        "a switch in a program that is not threaded",
    )?;
    forbid(is_pending(due::END), "a thread switch after `thrend`")?;
    forbid(thread.switches == Switches::All, "a switch after `lthrsw`")?;
    forbid(
        thread.stage != Stage::Started || uses_scoreboard(op),
        "a thread switch after the scoreboard has been taken",
    )
}

fn varying_rules(thread: &Thread, op: &Op) -> Result<(), Problem> {
    let reads = op.sources.contains(&Source::Fragment(Input::Varying));
    let any_left = !thread.batch.varyings.is_empty();
    forbid(
        reads && !any_left,
        "a read of more varyings than the program is given",
    )?;
    forbid(
        reads && (op.targets().iter()).any(|t| matches!(t, Target::R5All | Target::R5Quads)),
        "a write to r5 beside a varying read, which fills r5 itself",
    )?;
    forbid(
        op.instruction.signal().ends_thread() && any_left,
        "the program ends before it has read all the varyings that it is given",
    )
}

fn tile_rules(thread: &Thread, op: &Op) -> Result<(), Problem> {
    let stage = thread.stage;
    forbid(
        stage == Stage::Unlocked,
        "a tile buffer access after `sbdone`",
    )?;
    forbid(
        writes(op, Port::Z) && stage >= Stage::WroteZ,
        "a Z write after another, or after the colour write",
    )?;
    let (colour_written, writes_colour) = (stage == Stage::WroteColour, writes(op, Port::Colour));
    if colour_written && writes_colour || loads_colour(op) && (colour_written || writes_colour) {
        return Err(Problem::Unmodelled(
            "a colour load or write with or after a fragment's colour write",
        ));
    }
    Ok(())
}
