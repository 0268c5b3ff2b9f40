//! The state of the twelve QPUs and what they share.
//!
//! A [`Machine`] is plain data: a clone of it and of memory is a complete snapshot.

pub(crate) mod dma;
pub(crate) mod due;
mod event;
pub(crate) mod fifo;
pub(crate) mod op;
pub(crate) mod qpu;
pub(crate) mod reg;
pub(crate) mod thread;
pub(crate) mod trail;
pub(crate) mod vpm;

use std::collections::VecDeque;
use std::ops::Range;

use super::memory::Memory;
use super::raster::tile::TileBuffer;
pub(crate) use super::report::NOBODY;
use super::{QPUS, Wait};
pub(crate) use event::{Event, Lock};
use fifo::Deferred;
use qpu::Qpu;
use vpm::Vpm;

pub(crate) const SEMAPHORE_MAX: u8 = 15;

/// Translated code works on these fields in place.
#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Shared {
    pub vpm: Vpm,
    pub deferred: Deferred,
    pub semaphores: [u8; 16],
    pub mutex_holder: u8,
    /// A bit for each QPU that has interrupted the host.
    pub interrupts: u16,
    /// The physical addresses that the latest DMA store spans.
    pub last_store: Range<u32>,
    pub tile: TileBuffer,
}

impl Shared {
    /// Whether a QPU that waits for `wait` must go on waiting.
    #[inline]
    pub fn blocks(&self, wait: Wait) -> bool {
        let count = |number| self.semaphores[usize::from(number)];
        match wait {
            Wait::SemaphoreEmpty { number } => count(number) == 0,
            Wait::SemaphoreFull { number } => count(number) == SEMAPHORE_MAX,
            Wait::Mutex { .. } => self.mutex_holder != NOBODY,
            Wait::Scoreboard { batch } => self.tile.is_locked(batch),
            // Only the waiting QPU itself could have ended these.
            Wait::LookupResult { .. } | Wait::LookupRoom { .. } | Wait::VpmRead => true,
        }
    }
}

/// A program that has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finished {
    /// The QPU that ran it.
    pub qpu: usize,
    /// The address of its code, as launched.
    pub code: u32,
    /// The address of its uniforms, as launched.
    pub uniforms: u32,
    /// How many instructions it ran.
    pub instructions: u64,
    /// When it ran, in instruction slots of four clocks, with no time for stalls. It starts after
    /// every program that had ended when it was launched.
    pub slots: Range<u64>,
    /// When it started and ended by the [clock](crate::emu::Emulator::clock) of a timed emulator.
    pub clocks: Option<Range<u64>>,
}

/// Whatever follows programs from their launch to their end.
pub(crate) trait Watcher {
    /// The earliest clock at which a program that is launched now can start.
    fn launch_clock(&self) -> u64;

    /// `qpu` has started a program that was launched at `clock`.
    fn started(&mut self, qpu: &Qpu, clock: u64);

    /// `qpu`'s program has ended. Gives its clocks, if they are counted.
    fn ended(&mut self, qpu: &Qpu) -> Option<Range<u64>>;
}

/// A request to run a program.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub code: u32,
    pub uniforms: u32,
    /// The machine's clock when it was made.
    pub time: u64,
    /// The same by the timing model, if there is one.
    pub clock: u64,
}

/// A program that a QPU is running.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Running {
    pub launch: Launch,
    start: u64,
    /// The QPU's instruction count when it started.
    executed_before: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    pub qpus: Vec<Qpu>,
    pub shared: Box<Shared>,
    pub running: [Option<Running>; QPUS],
    pub queue: VecDeque<Launch>,
    /// The latest programs to end, oldest first.
    pub finished: VecDeque<Finished>,
    /// How many programs have ever ended.
    pub ended: u64,
    /// When each QPU's last program ended, in instruction slots.
    clocks: [u64; QPUS],
}

impl Machine {
    /// How many ended programs are remembered for a host that does not collect them.
    const HISTORY: usize = 1 << 16;

    pub fn new() -> Self {
        Self {
            qpus: (0..QPUS as u8).map(Qpu::new).collect(),
            shared: Box::new(Shared {
                vpm: Vpm::new(),
                deferred: Deferred::NONE,
                semaphores: [0; 16],
                mutex_holder: NOBODY,
                interrupts: 0,
                last_store: 0..0,
                tile: TileBuffer::new(),
            }),
            running: [None; QPUS],
            queue: VecDeque::new(),
            finished: VecDeque::new(),
            ended: 0,
            clocks: [0; QPUS],
        }
    }

    /// Queues a program. It starts at once on the first idle QPU, if there is one.
    pub fn launch(&mut self, code: u32, uniforms: u32, watcher: &mut impl Watcher) {
        let time = self.clocks.into_iter().fold(0, u64::max);
        self.queue.push_back(Launch {
            code,
            uniforms,
            time,
            clock: watcher.launch_clock(),
        });
        if let Some(idle) = self.running.iter().position(Option::is_none) {
            self.start_next(idle, watcher);
        }
    }

    fn start_next(&mut self, number: usize, watcher: &mut impl Watcher) {
        let Some(launch) = self.queue.pop_front() else {
            return;
        };
        let qpu = &mut self.qpus[number];
        qpu.start(launch.code, launch.uniforms);
        self.running[number] = Some(Running {
            launch,
            start: launch.time.max(self.clocks[number]),
            executed_before: qpu.executed,
        });
        watcher.started(qpu, launch.clock);
    }

    /// Records that a QPU's program has ended, and gives it the next in the queue.
    pub fn finish(&mut self, number: usize, watcher: &mut impl Watcher) {
        let Some(running) = self.running[number].take() else {
            return;
        };
        let qpu = &self.qpus[number];

        let instructions = qpu.executed - running.executed_before;
        self.clocks[number] = running.start + instructions;
        if self.finished.len() == Self::HISTORY {
            self.finished.pop_front();
        }
        self.finished.push_back(Finished {
            qpu: number,
            code: running.launch.code,
            uniforms: running.launch.uniforms,
            instructions,
            slots: running.start..self.clocks[number],
            clocks: watcher.ended(qpu),
        });
        self.ended += 1;
        self.start_next(number, watcher);
    }

    /// Reads what all [`Deferred`] lookups ask for.
    pub fn complete_lookups(&mut self, memory: &Memory) {
        if self.shared.deferred.is_any() {
            self.shared.deferred = Deferred::NONE;
            let fifos = self.qpus.iter_mut().flat_map(|qpu| &mut qpu.lookups);
            fifos.for_each(|fifo| fifo.complete(memory));
        }
    }

    /// Stops every program and frees the mutex and the semaphores.
    pub fn reset(&mut self) {
        self.running = [None; QPUS];
        self.queue.clear();
        self.shared.semaphores = [0; 16];
        self.shared.mutex_holder = NOBODY;
        self.shared.interrupts = 0;
    }

    /// The QPUs that have a program.
    pub fn busy(&self) -> impl Iterator<Item = &Qpu> {
        let qpus = self.qpus.iter().zip(&self.running);
        qpus.filter_map(|(qpu, running)| running.is_some().then_some(qpu))
    }

    /// Whether a QPU has a program and is not known to be waiting.
    #[inline]
    pub fn can_run(&self, number: usize) -> bool {
        let waiting = self.qpus[number].waiting;
        self.running[number].is_some() && waiting.is_none_or(|wait| !self.shared.blocks(wait))
    }

    /// Instructions that all QPUs have ever run.
    pub fn executed(&self) -> u64 {
        self.qpus.iter().map(|qpu| qpu.executed).sum()
    }
}
