//! One run of the machine, which can be wound back.
//!
//! The order of the QPUs never depends on the commands, so a moment is just a count of ticks.
//! Going back is replaying from a snapshot. Those are kept densest near the present.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::emu::machine::due;
use crate::emu::machine::op::Op;
use crate::emu::schedule::{Schedule, random_turn};
use crate::emu::{Emulator, Fault, FaultKind, Printed, Progress, QPUS, Warning};

/// Ticks between snapshots, at least, and the bytes of them that a tick may cost.
const SHORTEST_INTERVAL: u32 = 1 << 13;
const BYTES_PER_TICK: u32 = 64;
/// Each snapshot takes as much address space as GPU memory does.
const MOST_SNAPSHOTS: u32 = if usize::BITS < 64 { 3 } else { 32 };
const SNAPSHOT_BYTES: u32 = 512 << 20;

#[derive(Clone, Debug)]
pub(super) struct Moment {
    pub emulator: Emulator,
    pub time: u64,
    /// Whose turn it is, and for how many more instructions.
    turn: (usize, u64),
    /// It has stopped at a `bkpt`, and goes past it next.
    at_breakpoint: bool,
}

/// One QPU's try at one instruction.
pub(super) struct Tick {
    pub qpu: usize,
    pub address: u32,
    /// Whether the instruction ran, and did not have to wait or stop.
    pub ran: bool,
    /// The physical addresses that it stored to.
    pub stored: Range<u32>,
    pub printed: Vec<Printed>,
    pub warnings: Vec<Warning>,
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub(super) struct Timeline {
    pub now: Moment,
    /// In order. The first is the start, and none is later than `now`.
    snapshots: Vec<Moment>,
    interval: u64,
    capacity: usize,
    printed: Arc<Mutex<Vec<Printed>>>,
}

impl Timeline {
    pub fn new(mut emulator: Emulator) -> Self {
        let printed = Arc::<Mutex<Vec<_>>>::default();
        let sink = printed.clone();
        emulator.on_print(move |line| sink.lock().expect(NO_PANIC).push(line.clone()));
        let bytes = emulator.memory.allocated().max(1);
        let now = Moment {
            emulator,
            time: 0,
            turn: (QPUS - 1, 0),
            at_breakpoint: false,
        };
        Self {
            snapshots: vec![now.clone()],
            now,
            interval: (bytes / BYTES_PER_TICK).max(SHORTEST_INTERVAL).into(),
            capacity: (SNAPSHOT_BYTES / bytes).clamp(2, MOST_SNAPSHOTS) as usize,
            printed,
        }
    }

    pub fn start(&self) -> &Moment {
        &self.snapshots[0]
    }

    /// `None` if no QPU can go on. An instruction that can never run leaves everything as it was.
    pub fn tick(&mut self) -> Option<Tick> {
        let time = self.now.time;
        let mut tick = self.now.tick()?;
        if !self.now.emulator.monitor.probes.is_empty() {
            tick.printed = std::mem::take(&mut self.printed.lock().expect(NO_PANIC));
        }
        let can_be_passed = |kind| matches!(kind, FaultKind::Breakpoint | FaultKind::Expectation);
        if (tick.fault.as_ref()).is_some_and(|fault| !can_be_passed(fault.kind())) {
            self.go_back_to(time);
        } else if self.now.time.is_multiple_of(self.interval) {
            self.take_snapshot();
        }
        Some(tick)
    }

    /// Restores the latest snapshot that `fits`, or else the start.
    pub fn rewind(&mut self, fits: impl Fn(&Moment) -> bool) {
        let latest = self.snapshots.iter().rposition(fits).unwrap_or(0);
        self.snapshots.truncate(latest + 1);
        self.now = self.snapshots[latest].clone();
    }

    /// Goes to the first moment that is `reached`, as the present and all between must be.
    pub fn go_back(&mut self, reached: impl Fn(&Moment) -> bool) {
        self.rewind(|moment| !reached(moment));
        while !reached(&self.now) {
            self.tick().expect("a replay goes as the run did");
        }
    }

    pub fn go_back_to(&mut self, time: u64) {
        self.go_back(|moment| moment.time >= time);
    }

    fn take_snapshot(&mut self) {
        self.snapshots.push(self.now.clone());
        if self.snapshots.len() <= self.capacity {
            return;
        }
        // Drop the one that leaves the smallest gap for its age.
        let time = |index: usize| self.snapshots[index].time as f64;
        let loss = |&i: &usize| (time(i + 1) - time(i - 1)) / (self.now.time as f64 - time(i));
        let inner = 1..self.snapshots.len() - 1;
        if let Some(index) = inner.min_by(|a, b| loss(a).total_cmp(&loss(b))) {
            self.snapshots.remove(index);
        }
    }
}

const NO_PANIC: &str = "nothing panics while it holds the prints";

impl Moment {
    pub fn executed(&self, qpu: usize) -> u64 {
        self.emulator.machine.qpus[qpu].executed
    }

    fn tick(&mut self) -> Option<Tick> {
        if self.emulator.progress() != Progress::Running {
            return None;
        }
        let qpu = self.whose_turn();
        let (address, before) = (self.emulator.machine.qpus[qpu].pc, self.executed(qpu));
        let jumps = self.emulator.machine.qpus[qpu].due & due::BRANCH != 0;
        let ended = self.emulator.machine.ended;
        self.emulator.monitor.passes_breakpoint = self.at_breakpoint;
        let fault = self.emulator.step(qpu).err();
        self.emulator.monitor.passes_breakpoint = false;

        let ran = self.executed(qpu) != before;
        self.at_breakpoint = (fault.as_ref()).is_some_and(|f| f.kind() == FaultKind::Breakpoint);
        self.turn.1 -= u64::from(ran);
        // A timed turn lasts until a jump, or the end of the program, as it does in a run.
        if self.emulator.monitor.timing.is_some() {
            if self.emulator.machine.ended != ended {
                self.turn.1 = 0;
            } else if !jumps {
                self.turn.1 = self.turn.1.max(1);
            }
        }
        self.time += 1;
        Some(Tick {
            qpu,
            address,
            ran,
            stored: std::mem::take(&mut self.emulator.machine.shared.last_store),
            printed: Vec::new(),
            warnings: self.emulator.take_warnings(),
            fault,
        })
    }

    fn whose_turn(&mut self) -> usize {
        let (machine, (last, left)) = (&self.emulator.machine, self.turn);
        let goes_on = left > 0 && machine.can_run(last);
        if let Some(timing) = &mut self.emulator.monitor.timing {
            let qpu = &machine.qpus[last];
            let word = self.emulator.memory.get(qpu.pc).map(u64::from_le_bytes);
            let op = word.and_then(|word| Op::decode(word).ok());
            if !goes_on || op.is_some_and(|op| timing.is_ahead(qpu, &op)) {
                self.turn = timing.next_turn(machine);
            }
        } else if !goes_on {
            self.turn = if let Schedule::Shuffled(state) = &mut self.emulator.schedule {
                random_turn(state, machine)
            } else {
                let mut others = (1..=QPUS).map(|step| (last + step) % QPUS);
                (others.find(|&qpu| machine.can_run(qpu)).unwrap_or(last), 1)
            };
        }
        self.turn.0
    }
}
