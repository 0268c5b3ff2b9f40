//! Each QPU's clock, and what holds it up.

mod replay;

use std::collections::VecDeque;
use std::ops::Range;

use super::counts::Caches;
use super::dma::DmaEngine;
use super::memory::Memory;
use super::resource::Resource;
use super::slice::{QPUS_PER_SLICE, Slice};
use super::tally::{Tally, Uses};
use super::timeline::{Interval, Timeline};
use super::{Accesses, LINE, Model, Profile, SLOT, Stall};
use crate::emu::QPUS;
use crate::emu::machine::dma::{Direction, Transfer};
use crate::emu::machine::op::Op;
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::{Event, Lock, Machine, SEMAPHORE_MAX};
use crate::isa::LANES;
pub(crate) use replay::Departure;

/// Slots that a QPU may run ahead of the others, on instructions that they cannot notice.
const SLACK: u64 = 64;
/// The most slots in a turn, among others and alone.
const LONGEST_TURN: u64 = 1 << 9;
const LONE_TURN: u64 = 1 << 14;
/// Vectors that a QPU can have on their way to the VPM.
const VPM_WRITE_FIFO: u64 = 2;
/// How far ahead of their use uniforms are fetched: the two slots after a change of address.
const UNIFORM_PREFETCH: u64 = 2 * SLOT;
const NO_LINE: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
struct Thread {
    /// When its latest instruction ends.
    clock: u64,
    /// When and where its program started.
    started: u64,
    entry: u32,
    /// The cache lines that it is reading.
    code_line: u32,
    uniform_line: u32,
    /// Where the tally keeps its line of code, and its latest instruction.
    tally_line: usize,
    tally_place: usize,
    swaps_tmus: bool,
    /// When each outstanding lookup's result is ready, and the TMU that is being loaded from.
    lookups: [VecDeque<u64>; 2],
    loading: u8,
    vpm_readable: u64,
    vpm_written: u64,
    /// When its latest load and its latest store are done.
    dma_done: [u64; 2],
}

#[derive(Clone, Debug, Default)]
struct Semaphore {
    /// When each of its counts can be taken, oldest first.
    counts: VecDeque<u64>,
    /// When it last stopped being full.
    room: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    model: Model,
    /// The latest clock that the host can know of.
    now: u64,
    /// When the host can next launch a program, if that is later.
    host_free: u64,
    /// The clock of the next QPU in line, past which the running one may use nothing shared.
    horizon: u64,
    /// Whether the running QPU has done what another may be waiting for.
    woke_others: bool,
    threads: [Thread; QPUS],
    slices: [Slice; QPUS / QPUS_PER_SLICE],
    memory: Memory,
    vpm: Resource,
    engines: [DmaEngine; 2],
    semaphores: [Semaphore; 16],
    mutex_free: u64,
    uniforms_read: u64,
    lookups: u64,
    pub tally: Tally,
    timeline: Option<Timeline>,
}

impl Timing {
    pub fn new(model: Model, keeps_timeline: bool) -> Self {
        Self {
            model,
            timeline: keeps_timeline.then(Timeline::default),
            ..Self::default()
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// When a running QPU can start its next instruction.
    pub fn clock_of(&self, qpu: usize) -> u64 {
        self.threads[qpu].clock
    }

    pub fn host_takes(&mut self, clocks: u64) {
        self.host_free = self.launch_clock() + clocks;
    }

    /// The earliest start of a program that the host launches now.
    pub fn launch_clock(&self) -> u64 {
        self.now.max(self.host_free)
    }

    pub fn start(&mut self, qpu: &Qpu, launched: u64) {
        let number = usize::from(qpu.number);
        let thread = &mut self.threads[number];
        let clock = thread.clock.max(launched);
        *thread = Thread {
            clock,
            started: clock,
            entry: qpu.pc,
            code_line: NO_LINE,
            uniform_line: NO_LINE,
            swaps_tmus: number % QPUS_PER_SLICE >= 2,
            ..Thread::default()
        };
    }

    /// Gives the clocks of the program that has ended.
    pub fn finish(&mut self, qpu: usize) -> Range<u64> {
        let thread = &self.threads[qpu];
        let clocks = thread.started..thread.clock;
        self.now = (thread.dma_done.into_iter()).fold(self.now.max(clocks.end), u64::max);
        if let Some(timeline) = &mut self.timeline {
            let name = timeline.name(self.tally.name(thread.entry));
            timeline.qpus[qpu].push(Interval::new(clocks.clone(), name));
        }
        clocks
    }

    /// The host has stopped every program.
    pub fn reset(&mut self) {
        self.now = (self.threads.iter().map(|thread| thread.clock)).fold(self.now, u64::max);
        self.semaphores = Default::default();
    }

    pub fn clear_caches(&mut self) {
        self.slices.iter_mut().for_each(Slice::clear_caches);
        self.memory.l2.clear();
        self.tally.code_may_have_changed();
        for thread in &mut self.threads {
            (thread.code_line, thread.uniform_line) = (NO_LINE, NO_LINE);
        }
    }

    /// Starts the turn of the QPU that is furthest behind, of those that can run. One must.
    /// Gives its number and how many instructions it has.
    pub fn next_turn(&mut self, machine: &Machine) -> (usize, u64) {
        // A clock and a QPU's number in one word, so that ties go to the lower number.
        let (mut first, mut second) = (u64::MAX, u64::MAX);
        for (qpu, thread) in self.threads.iter().enumerate() {
            if machine.can_run(qpu) {
                let key = thread.clock << 4 | qpu as u64;
                (first, second) = (first.min(key), second.min(first.max(key)));
            }
        }
        self.now = self.now.max(first >> 4);
        (self.horizon, self.woke_others) = (second >> 4, false);
        let length = match second {
            u64::MAX => LONE_TURN,
            _ => LONGEST_TURN.min(((second - first) >> 4) / SLOT + SLACK),
        };
        ((first & 15) as usize, length)
    }

    /// Whether others must catch up before `qpu` runs `op`.
    #[inline(always)]
    pub fn is_ahead(&self, qpu: &Qpu, op: &Op) -> bool {
        self.woke_others || op.shared && self.threads[usize::from(qpu.number)].clock > self.horizon
    }

    #[inline(always)]
    pub fn observe(&mut self, qpu: &Qpu, event: &Event<'_>) {
        let number = usize::from(qpu.number);
        match *event {
            Event::Instruction(op) => self.issue(number, qpu.pc, op),
            Event::Uniform(address) => self.read_uniform(number, address),
            Event::Lookup { tmu, addresses } => self.look_up(number, tmu, &addresses.0),
            Event::LookupLoaded => self.load_result(number),
            Event::VpmReadSetup => self.set_up_vpm_read(number),
            Event::VpmRead(_) => self.read_vpm(number),
            Event::VpmWrite(_) => self.write_vpm(number),
            Event::Dma(transfer) => self.start_dma(number, transfer),
            Event::DmaWait(direction) => self.wait_for_dma(number, direction),
            Event::Acquire(lock) => self.acquire(number, lock),
            Event::Release(lock) => self.release(number, lock),
            _ => {}
        }
    }

    /// When the current instruction starts, as far as is known yet.
    #[inline(always)]
    fn issued(&self, qpu: usize) -> u64 {
        self.threads[qpu].clock - SLOT
    }

    /// Holds the current instruction until `ready`.
    #[inline(always)]
    fn stall(&mut self, qpu: usize, cause: Stall, ready: u64) {
        let clocks = ready.saturating_sub(self.issued(qpu));
        if clocks > 0 {
            let thread = &mut self.threads[qpu];
            thread.clock += clocks;
            self.tally.stall(thread.tally_place, cause, clocks);
        }
    }

    #[inline(always)]
    fn issue(&mut self, qpu: usize, pc: u32, op: &Op) {
        let (place, enters_line) = self.locate(qpu, pc);
        let uses = self.tally.execute(place, pc, || Some(*op));
        let thread = &mut self.threads[qpu];
        (thread.clock, thread.tally_place) = (thread.clock + SLOT, place);
        self.begin(qpu, pc, enters_line, uses);
    }

    /// Where the tally keeps the instruction at `pc`, and whether the QPU comes from another line.
    #[inline(always)]
    fn locate(&mut self, qpu: usize, pc: u32) -> (usize, bool) {
        let thread = &mut self.threads[qpu];
        let enters_line = thread.code_line != pc / LINE;
        if enters_line {
            (thread.code_line, thread.tally_line) = (pc / LINE, self.tally.line(pc));
        }
        (thread.tally_line + Tally::in_line(pc), enters_line)
    }

    /// What an instruction does that no event tells.
    #[inline(always)]
    fn begin(&mut self, qpu: usize, pc: u32, enters_line: bool, uses: Uses) {
        if enters_line {
            self.fetch_code(qpu, pc);
        }
        if uses.sfu {
            self.use_sfu(qpu);
        }
        if uses.no_swap {
            self.threads[qpu].swaps_tmus = false;
        }
        if let Some(tmu) = uses.loads {
            self.threads[qpu].loading = tmu;
        }
    }

    #[inline]
    fn fetch_code(&mut self, qpu: usize, pc: u32) {
        let now = self.issued(qpu);
        let cache = &mut self.slices[qpu / QPUS_PER_SLICE].code;
        let ready = cache.read(pc, now, || self.memory.fetch(&self.model, pc, now));
        self.stall(qpu, Stall::Code, ready);
    }

    fn use_sfu(&mut self, qpu: usize) {
        let (now, vector) = (self.issued(qpu), self.model.sfu_vector);
        let done = self.slices[qpu / QPUS_PER_SLICE].sfu.book(now, vector);
        self.stall(qpu, Stall::Sfu, done - u64::from(vector));
    }

    #[inline(always)]
    fn read_uniform(&mut self, qpu: usize, address: u32) {
        self.uniforms_read += 1;
        if self.threads[qpu].uniform_line != address / LINE {
            self.fetch_uniforms(qpu, address);
        }
    }

    fn fetch_uniforms(&mut self, qpu: usize, address: u32) {
        self.threads[qpu].uniform_line = address / LINE;
        let asked = self.issued(qpu).saturating_sub(UNIFORM_PREFETCH);
        let uniforms = &mut self.slices[qpu / QPUS_PER_SLICE].uniforms;
        let ready = uniforms.read(&self.model, &mut self.memory, address, asked);
        self.stall(qpu, Stall::Uniform, ready);
    }

    fn look_up(&mut self, qpu: usize, tmu: u8, addresses: &[u32; LANES]) {
        let now = self.issued(qpu);
        let thread = &mut self.threads[qpu];
        let unit = usize::from(tmu ^ u8::from(thread.swaps_tmus));
        let unit = &mut self.slices[qpu / QPUS_PER_SLICE].tmus[unit];
        let ready = unit.look_up(&self.model, &mut self.memory, addresses, now);
        thread.lookups[usize::from(tmu)].push_back(ready);
        self.lookups += 1;
    }

    fn load_result(&mut self, qpu: usize) {
        let thread = &mut self.threads[qpu];
        if let Some(ready) = thread.lookups[usize::from(thread.loading)].pop_front() {
            self.stall(qpu, Stall::Tmu, ready);
        }
    }

    fn set_up_vpm_read(&mut self, qpu: usize) {
        self.threads[qpu].vpm_readable = self.issued(qpu) + u64::from(self.model.vpm_latency);
    }

    fn read_vpm(&mut self, qpu: usize) {
        let (thread, vector) = (&self.threads[qpu], self.model.vpm_vector);
        let asked = self.issued(qpu).max(thread.vpm_readable);
        let read = self.vpm.book(asked, vector);
        self.stall(qpu, Stall::Vpm, read - u64::from(vector));
    }

    fn write_vpm(&mut self, qpu: usize) {
        let vector = self.model.vpm_vector;
        let asked = self.issued(qpu).max(self.threads[qpu].vpm_written);
        let written = self.vpm.book(asked, vector);
        self.threads[qpu].vpm_written = written;
        let room = written.saturating_sub((VPM_WRITE_FIFO + 1) * u64::from(vector));
        self.stall(qpu, Stall::Vpm, room);
    }

    fn start_dma(&mut self, qpu: usize, transfer: &Transfer) {
        let direction = transfer.direction();
        self.wait_for_dma(qpu, direction);
        let asked = self.issued(qpu).max(self.threads[qpu].vpm_written);
        let engine = &mut self.engines[direction as usize];
        let (busy, done) = engine.run(&self.model, &mut self.memory.outside, transfer, asked);
        self.threads[qpu].dma_done[direction as usize] = done;
        if let Some(timeline) = &mut self.timeline {
            timeline.engines[direction as usize].push(Interval::new(busy, qpu as u32));
        }
    }

    fn wait_for_dma(&mut self, qpu: usize, direction: Direction) {
        let cause = match direction {
            Direction::Load => Stall::DmaLoad,
            Direction::Store => Stall::DmaStore,
        };
        self.stall(qpu, cause, self.threads[qpu].dma_done[direction as usize]);
    }

    fn acquire(&mut self, qpu: usize, lock: Lock) {
        let Lock::Semaphore(number) = lock else {
            return self.stall(qpu, Stall::Mutex, self.mutex_free);
        };
        let counts = &mut self.semaphores[usize::from(number)].counts;
        let was_full = counts.len() == usize::from(SEMAPHORE_MAX);
        let ready = counts.pop_front().unwrap_or(0);
        self.stall(qpu, Stall::Semaphore, ready);
        if was_full {
            self.semaphores[usize::from(number)].room = self.wake_others(qpu);
        }
    }

    fn release(&mut self, qpu: usize, lock: Lock) {
        match lock {
            Lock::Mutex => self.mutex_free = self.wake_others(qpu),
            Lock::Semaphore(number) => {
                let number = usize::from(number);
                self.stall(qpu, Stall::Semaphore, self.semaphores[number].room);
                let ready = self.wake_others(qpu);
                self.semaphores[number].counts.push_back(ready);
            }
        }
    }

    /// Ends the turn, since a QPU that is further behind may now be able to run, and says from when.
    fn wake_others(&mut self, qpu: usize) -> u64 {
        self.woke_others = true;
        self.issued(qpu) + u64::from(self.model.lock_latency)
    }

    fn caches(&self, instructions: u64) -> Caches {
        let misses = |of: fn(&Slice) -> u64| self.slices.iter().map(of).sum();
        let of = |total: u64, misses: u64| Accesses {
            hits: total - misses,
            misses,
        };
        let tmu_misses = misses(|slice| slice.tmus.iter().map(|t| t.cache.accesses.misses).sum());
        Caches {
            code: of(instructions, misses(|slice| slice.code.accesses.misses)),
            uniforms: of(
                self.uniforms_read,
                misses(|s| s.uniforms.cache.accesses.misses),
            ),
            tmu: of(self.lookups * LANES as u64, tmu_misses),
            l2: self.memory.l2.accesses,
        }
    }

    pub fn profile(&self) -> Profile {
        let total = self.tally.total();
        Profile {
            model: self.model,
            clocks: self.now,
            caches: self.caches(total.executions),
            total,
            instructions: self.tally.instructions().cloned().collect(),
            timeline: self.timeline.clone(),
        }
    }

    /// Sources that are not listed count parts of the 3D pipeline, which user programs leave idle.
    pub fn performance_count(&self, source: u32) -> u64 {
        let total = self.tally.total();
        let caches = self.caches(total.executions);
        match source {
            13 => (QPUS as u64 * self.now).saturating_sub(total.clocks()),
            14 => total.clocks(),
            16 => SLOT * total.executions,
            17 => total.stalled(Stall::Tmu),
            20 => caches.code.hits,
            21 => caches.code.misses,
            22 => caches.uniforms.hits,
            23 => caches.uniforms.misses,
            24 => self.lookups * LANES as u64 / 4,
            25 => caches.tmu.misses,
            26 => total.stalled(Stall::DmaStore),
            27 => total.stalled(Stall::DmaLoad),
            28 => caches.l2.hits,
            29 => caches.l2.misses,
            _ => 0,
        }
    }
}
