//! Ways to run one QPU for one turn. They differ only in speed.

mod decoded;
mod fast;
#[cfg_attr(
    not(all(target_arch = "x86_64", target_pointer_width = "64")),
    path = "no_native.rs"
)]
mod native;
mod reference;
mod simd;
mod threads;

use super::interpreter::{Core, Flow};
use super::machine::Machine;
use super::machine::op::Op;
use super::memory::Memory;
use super::monitor::Monitor;
use super::{Error, Problem, QPUS};
use fast::Fast;
pub use simd::Simd;

/// How instructions are run. Every engine gives the same results, bit for bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// [`Predecoded`](Self::Predecoded), and on x86-64 what runs often is translated to native code.
    #[default]
    Fast,
    /// Decodes each instruction once, and runs its lanes on host SIMD.
    Predecoded,
    /// Decodes at every step and does floats in integer arithmetic. It defines the behaviour.
    Reference,
}

/// Which engine to make, and what it may use of the host.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub engine: Engine,
    pub simd: Simd,
    pub threads: Option<usize>,
}

/// When a turn ends, besides when its QPU stalls or its program ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// At the first jump once it has had its instructions. Every loop has a jump.
    Shared,
    /// The same, or before an instruction that another QPU could notice.
    Private,
    /// As soon as it has had its instructions.
    Exact,
    /// As [`Shared`](Self::Shared), or when the timing model finds it ahead of the others.
    Timed,
}

#[derive(Clone, Copy, Debug)]
struct Turn {
    mode: Mode,
    /// The QPU's instruction count once it has had its instructions.
    end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TurnEnd {
    Spent,
    /// The QPU must wait, or a private turn has met a shared instruction.
    Paused,
    Ended,
    /// The turn goes on once all deferred lookups are complete.
    Interrupted,
}

impl Turn {
    /// Whether the turn is over before `op`.
    #[inline(always)]
    fn pauses_at(self, core: &Core<'_>, op: &Op) -> bool {
        match (self.mode, &core.monitor.timing) {
            (Mode::Private, _) => op.shared,
            (Mode::Timed, Some(timing)) => timing.is_ahead(core.qpu, op),
            _ => false,
        }
    }

    /// Whether the turn is over, after an instruction with this outcome.
    #[inline(always)]
    fn after(self, core: &mut Core<'_>, flow: Flow) -> Option<TurnEnd> {
        match flow {
            Flow::Ended => Some(TurnEnd::Ended),
            Flow::Stalled(wait) => {
                core.qpu.waiting = Some(wait);
                Some(TurnEnd::Paused)
            }
            Flow::Next if self.mode != Mode::Exact => None,
            _ => (core.qpu.executed >= self.end).then_some(TurnEnd::Spent),
        }
    }
}

/// A problem, and the QPU that has it.
pub(super) struct Halt {
    pub qpu: usize,
    pub problem: Problem,
}

/// All that a run changes.
pub(super) struct World<'a> {
    pub machine: &'a mut Machine,
    pub memory: &'a mut Memory,
    pub monitor: &'a mut Monitor,
}

impl World<'_> {
    /// Runs one instruction with the reference interpreter.
    pub fn step(&mut self, qpu: usize) -> Result<TurnEnd, Halt> {
        let turn = self.turn(qpu, Mode::Exact, 1);
        self.run(qpu, |core| reference::run(core, turn))
    }

    fn turn(&self, qpu: usize, mode: Mode, length: u64) -> Turn {
        let end = self.machine.qpus[qpu].executed + length;
        Turn { mode, end }
    }

    #[inline]
    fn run(
        &mut self,
        qpu: usize,
        engine: impl FnOnce(&mut Core<'_>) -> Result<TurnEnd, Problem>,
    ) -> Result<TurnEnd, Halt> {
        let mut core = Core {
            qpu: &mut self.machine.qpus[qpu],
            shared: &mut self.machine.shared,
            memory: self.memory,
            monitor: self.monitor,
        };
        core.qpu.waiting = None;
        let end = engine(&mut core).map_err(|problem| Halt { qpu, problem })?;
        if end == TurnEnd::Ended {
            let expected = self.monitor.probes.after_end(&self.machine.qpus[qpu]);
            self.machine.finish(qpu, self.monitor);
            expected.map_err(|problem| Halt { qpu, problem })?;
        }
        Ok(end)
    }
}

/// An engine with its caches.
#[derive(Clone, Debug)]
pub(super) struct Executor(Option<Box<Fast>>);

impl Executor {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self(match settings.engine {
            Engine::Reference => None,
            _ => Some(Box::new(Fast::new(settings)?)),
        }))
    }

    /// Catches up with whatever the host has written over code.
    pub fn revalidate(&mut self, memory: &Memory) {
        if let Some(fast) = &mut self.0 {
            fast.revalidate(memory);
        }
    }

    #[inline]
    pub fn turn(
        &mut self,
        world: &mut World<'_>,
        qpu: usize,
        mode: Mode,
        length: u64,
    ) -> Result<TurnEnd, Halt> {
        let turn = world.turn(qpu, mode, length);
        self.run(world, qpu, turn)
    }

    /// Gives a private turn to each QPU whose bit is set, and says which of them used it up.
    pub fn private_turns(
        &mut self,
        world: &mut World<'_>,
        qpus: u16,
        length: u64,
    ) -> Result<u16, Halt> {
        let turns: [_; QPUS] = std::array::from_fn(|qpu| {
            let wanted = qpus >> qpu & 1 != 0 && world.machine.can_run(qpu);
            wanted.then(|| world.turn(qpu, Mode::Private, length))
        });
        let mut spent = match &mut self.0 {
            Some(fast) => fast.run_ahead(world, &turns),
            None => 0,
        };
        for (qpu, turn) in turns.into_iter().enumerate() {
            if let Some(turn) = turn
                && spent >> qpu & 1 == 0
                && self.run(world, qpu, turn)? == TurnEnd::Spent
            {
                spent |= 1 << qpu;
            }
        }
        Ok(spent)
    }

    #[inline]
    fn run(&mut self, world: &mut World<'_>, qpu: usize, turn: Turn) -> Result<TurnEnd, Halt> {
        loop {
            let end = world.run(qpu, |core| match &mut self.0 {
                Some(fast) => fast.run(core, turn),
                None => reference::run(core, turn),
            })?;
            if end != TurnEnd::Interrupted {
                return Ok(end);
            }
            world.machine.complete_lookups(world.memory);
        }
    }
}
