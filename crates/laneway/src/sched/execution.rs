//! The state that the workers of one run share.

use std::mem::offset_of;
use std::sync::{Arc, OnceLock};
use std::{iter, thread};

use crossbeam_deque::{Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;
use laneway_trace::Lane;

use super::exclusion::Exclusion;
use super::idle::Idle;
use super::offer::Offer;
use super::outside::Outside;
use super::patience::Patience;
use super::pool::{Caller, Visit};
use super::pulse::{Pulse, Steps};
use super::range::SharedRange;
use super::ranked::Ranked;
use super::watchdog::Watchdog;
use super::{CancelToken, Faults, Pool, Ready, Tasks, Worker};
use crate::device::{Crew, Devices, Share, Stations};
use crate::error::TaskName;
use crate::profile::{CoreRecorder, Recording, clock};
use crate::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use crate::sync::{Mutex, lock};
use crate::task::KernelNames;
use crate::work::Work;
use crate::{Error, RunOptions, prefetch};

/// How many roots ahead their works are asked for, which are scattered over the heap.
const SEED_AHEAD: usize = 32;

/// What a run is started with, whatever its front end.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub pool: &'a Pool,
    pub devices: &'a Devices,
    pub workers: usize,
    pub options: &'a RunOptions,
    pub kernels: &'a KernelNames,
    pub recording: Option<&'a Arc<Recording>>,
}

/// How a run ended.
pub(crate) struct Ending<R> {
    /// What the caller made of it.
    pub outcome: R,
    pub tasks: u64,
    pub faults: Faults,
    /// Those of its devices.
    pub lanes: Vec<Lane>,
}

impl<R> Ending<R> {
    pub fn map<S>(self, map: impl FnOnce(R) -> S) -> Ending<S> {
        Ending {
            outcome: map(self.outcome),
            tasks: self.tasks,
            faults: self.faults,
            lanes: self.lanes,
        }
    }
}

/// One worker's place in a run. Each part has its own writers, and so its own cache line.
pub(super) struct Seat {
    /// Whoever holds the lock holds the seat.
    pub desk: CachePadded<Mutex<Desk>>,
    pub pulse: CachePadded<Pulse>,
    pub roots: CachePadded<SharedRange>,
    pub stealer: Stealer<Ready>,
}

/// The part of a seat that only its holder touches.
pub(super) struct Desk {
    pub deque: Deque<Ready>,
    pub recorder: CoreRecorder,
    pub patience: Patience,
    pub ended: u64,
}

pub(crate) struct Execution<'a, T> {
    pub tasks: &'a T,
    pub launch: Launch<'a>,
    pub stations: Stations,
    pub(super) caller: Arc<Caller>,
    pub(super) seats: Box<[Seat]>,
    pub(super) roots: &'a [u32],
    pub(super) ranked: CachePadded<Ranked>,
    pub(super) offer: CachePadded<Offer>,
    pub(super) exclusion: CachePadded<Exclusion>,
    pub(super) outside: OnceLock<Arc<Outside>>,
    pub(super) sinks_left: CachePadded<AtomicUsize>,
    /// The tasks that threads without a seat have ended and reported.
    pub(super) ended_elsewhere: CachePadded<AtomicU64>,
    pub(super) faults: CachePadded<Mutex<Faults>>,
    /// Set by the first failure if the run is to fail fast, and by the time limit.
    failed: AtomicBool,
    cancel: Option<CancelToken>,
    over: AtomicBool,
}

impl<'a, T: Tasks> Execution<'a, T> {
    pub fn new(launch: Launch<'a>, tasks: &'a T) -> Self {
        Self::with_deques(launch, tasks, Deque::new_lifo)
    }

    /// For a stream. A lone worker has no thief to take the oldest tasks, so it does that itself.
    pub fn open_ended(launch: Launch<'a>, tasks: &'a T) -> Self {
        match launch.workers {
            1 => Self::with_deques(launch, tasks, Deque::new_fifo),
            _ => Self::new(launch, tasks),
        }
    }

    fn with_deques(launch: Launch<'a>, tasks: &'a T, deque: fn() -> Deque<Ready>) -> Self {
        let now = clock::now();
        let seat = |lane| {
            let deque = deque();
            Seat {
                stealer: deque.stealer(),
                pulse: CachePadded::default(),
                roots: CachePadded::default(),
                desk: CachePadded::new(Mutex::new(Desk {
                    deque,
                    recorder: CoreRecorder::new(launch.recording, lane),
                    patience: Patience::new(now),
                    ended: 0,
                })),
            }
        };
        Self {
            tasks,
            launch,
            stations: Stations::default(),
            caller: Caller::new(launch.pool),
            seats: (0..launch.workers as u32).map(seat).collect(),
            roots: &[],
            ranked: CachePadded::default(),
            offer: CachePadded::default(),
            exclusion: CachePadded::default(),
            outside: OnceLock::new(),
            sinks_left: CachePadded::default(),
            ended_elsewhere: CachePadded::default(),
            faults: CachePadded::default(),
            failed: AtomicBool::new(false),
            cancel: launch.options.cancel.clone(),
            over: AtomicBool::new(false),
        }
    }

    /// Lets the run's tasks go to these devices.
    pub fn with_stations(mut self, stations: Stations) -> Self {
        self.stations = stations;
        self
    }

    /// Makes a graph's roots ready: those of default priority, and the `ranked` ones. Returns how
    /// many workers they have work for.
    ///
    /// # Safety
    /// They have no predecessors, and none is listed twice.
    pub unsafe fn seed(&mut self, roots: &'a [u32], ranked: &[u32], sinks: usize) -> usize {
        self.roots = roots;
        self.seats[0].roots.refill(0..roots.len() as u32);
        self.sinks_left.store(sinks, Relaxed);
        let (mut queued, mut for_devices) = (roots.len(), Vec::<Vec<_>>::new());
        for (position, &index) in ranked.iter().enumerate() {
            if let Some(&later) = ranked.get(position + SEED_AHEAD) {
                // SAFETY: no task has ended.
                let work = unsafe { self.tasks.work(later) };
                prefetch::for_reading(work.wrapping_byte_add(offset_of!(Work, class)));
            }
            // SAFETY: the caller's promise.
            let task = unsafe { Ready::new(index) };
            match self
                .tasks
                .class(&task)
                .and_then(|class| self.stations.find(class))
            {
                Some(device) => {
                    for_devices.resize_with(for_devices.len().max(device + 1), Vec::new);
                    // SAFETY: it has a class, and so a work.
                    let task = unsafe { self.tasks.waiting(task) };
                    prefetch::push(&mut for_devices[device], task);
                }
                None => queued += self.queue(task, self.tasks.priority(index)),
            }
        }
        for (device, tasks) in for_devices.into_iter().enumerate() {
            self.stations.seed(device, tasks);
        }
        queued
    }

    /// Opens the run to other threads, and has its devices' `ports` driven, while `lead` works in
    /// the first seat. It must see every task end, and must not panic.
    pub fn run<R>(
        self,
        ports: Vec<Share<'_>>,
        lead: impl FnOnce(Worker<'_, T>) -> R,
    ) -> Result<Ending<R>, Error> {
        let host = || {
            let hosted = Crew::drive(&self, ports, |crew| {
                self.launch.pool.host(&self, &self.caller, || {
                    let worker = Worker::new(&self, 0, lock(&self.seats[0].desk));
                    let result = lead(worker.with_crew(crew));
                    self.over.store(true, Relaxed);
                    self.outside.get().inspect(|outside| outside.close());
                    result
                })
            });
            hosted.map_err(|error| Error::from(error).context("cannot start a control thread"))
        };
        let outcome = match Watchdog::new(&self) {
            None => host()?,
            Some(watchdog) => thread::scope(|scope| {
                let _stops_on_drop = watchdog.start(scope)?;
                host()
            })?,
        };
        let in_seats: u64 = self.seats.iter().map(|seat| lock(&seat.desk).ended).sum();
        Ok(Ending {
            outcome,
            tasks: in_seats + self.ended_elsewhere.load(Relaxed),
            faults: std::mem::take(&mut lock(&self.faults)),
            lanes: self.stations.lanes,
        })
    }

    /// Whether every task has ended, and the caller has seen it.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    /// Has the tasks that have not started skipped.
    pub fn stop(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Whether tasks that have not started are to be skipped.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.failed.load(Relaxed) || self.is_cancelled()
    }

    /// Why the run is stopped, or why a task was spoiled.
    #[cold]
    pub fn explain(&self) -> Error {
        lock(&self.faults).explain(self.is_cancelled())
    }

    #[inline]
    pub fn sinks_have_ended(&self) -> bool {
        self.sinks_left.load(Acquire) == 0
    }

    #[inline]
    fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    pub(super) fn steps(&self) -> Steps {
        let steps = self.seats.iter().map(|seat| seat.pulse.steps());
        steps.fold(Steps::default(), |sum, steps| {
            sum.combine(steps, u32::wrapping_add)
        })
    }

    pub(super) fn name(&self, task: u32) -> TaskName {
        self.name_as(task, self.tasks.kernel(task))
    }

    /// A mixed task goes by the one of its kernels that is in question.
    pub(super) fn name_as(&self, task: u32, kernel: u32) -> TaskName {
        let (tasks, names) = (self.tasks, self.launch.kernels);
        let gates = iter::successors(tasks.enclosing(task), |&(gate, _)| tasks.enclosing(gate));
        TaskName {
            within: (gates.map(|(gate, pass)| (names.get(tasks.kernel(gate)), pass))).collect(),
            kernel: names.get(kernel),
            token: self.tasks.token(task),
            label: self.tasks.label(task),
        }
    }
}

impl<T: Tasks> Visit for Execution<'_, T> {
    fn has_work(&self) -> bool {
        let has_work = |seat: &Seat| !seat.stealer.is_empty() || seat.roots.len() > 0;
        !self.ranked.is_empty() || self.offer.has_task() || self.seats.iter().any(has_work)
    }

    fn visit(&self, seat: usize, idle: &mut Idle) {
        let mut choices = [seat].into_iter().chain((1..self.seats.len()).rev());
        let free = |seat: usize| Some((seat, self.seats[seat].desk.try_lock().ok()?));
        let Some((seat, desk)) = choices.find_map(free) else {
            return;
        };
        let mut worker = Worker::new(self, seat, desk);
        while !self.is_over() {
            if worker.help(|| false) {
                idle.reset();
            } else if self.launch.pool.is_crowded() || !idle.snooze() {
                break;
            }
        }
        worker.leave();
    }
}
