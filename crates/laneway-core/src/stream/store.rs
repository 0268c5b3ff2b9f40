//! Adding tasks to a stream, and holding the orchestrator back when it is too far ahead.

use std::collections::{HashMap, VecDeque};
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use laneway_format::Phase;
use smallvec::SmallVec;

use super::links::{Links, MOST_EDGES, Predecessor};
use super::needed::Needed;
use super::slab::Slab;
use super::slots::{JOIN, Slot, Slots};
use crate::device;
use crate::error::{Error, KernelError};
use crate::memory::{Bindings, Budget, Chunk, Memory};
use crate::pool::{TICK, Worker};
use crate::record::{LogWriter, Phases, name_of};
use crate::region::{Edge, Node, Nodes, State};
use crate::submit::{Declared, Kernels, Spec, Store, Submitter, TaskId, token};
use crate::sys::clock;
use crate::task::{Class, Driver, Run, RunWaiter, TaskInfo, Visit};

/// The most tasks that may be unfinished, even in a stream that has stalled.
pub const LARGEST_WINDOW: usize = 1 << 20;
/// The default window for each worker.
const WINDOW_PER_WORKER: usize = 1024;
/// Slots are looked over, and so reused while they are in the cache, once so many are taken.
const FEWEST_RECLAIMED: usize = 256;
/// How many closed scopes for each worker may still hold memory before later ones are held back.
pub(super) const SCOPES_AHEAD: usize = 8;
/// Once closed scopes hold this much for each worker, there is work enough, and the orchestrator
/// would rather wait for memory that is still in the cache than take more.
const BYTES_AHEAD: usize = 4 << 20;
/// If no task ends for this long, the tasks may be waiting for the orchestrator itself: for its
/// lock, or for an event that a later task brings.
pub(super) const STALL: Duration = Duration::from_millis(100);
/// The same, while the workers are busy on their cores, which mostly means long kernels.
const BUSY_STALL: Duration = Duration::from_secs(10);

/// What a worker keeps from stream to stream. Between streams it holds no task and no data.
#[derive(Default)]
pub(super) struct Reusable {
    pub slab: Slab,
    pub needed: Needed,
    predecessors: Vec<Predecessor>,
    /// The next local id of each depth of scope but the current one.
    pub serials: Vec<u64>,
}

// SAFETY: the predecessors are read only within the call that lists them.
unsafe impl Send for Reusable {}

/// What few streams need.
#[derive(Default)]
pub(super) struct Scopes {
    pub budget: Budget,
    /// The buffers of the open scopes: temporaries, and what is owned with its bytes.
    pub temporaries: Vec<(u32, Chunk)>,
    pub owned: Vec<(u32, usize, Box<dyn Send>)>,
    /// The tasks that drop the values of the last closed scopes, oldest first.
    pub droppers: VecDeque<Node>,
    /// What stalls have added to the bytes that closed scopes may hold.
    extra_bytes: usize,
}

pub(super) struct Log {
    pub writer: LogWriter,
    pub has_dependencies: bool,
    /// By buffer, for naming one later.
    shapes: HashMap<u32, (u64, SmallVec<[usize; 4]>)>,
}

/// Why a blocked orchestrator looks at its tasks again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wakeup {
    /// It has just begun to wait, or as many tasks have ended as it asked for.
    Progress,
    /// Fewer have, in a while.
    Slow,
    /// None has for a [`STALL`].
    Stall,
    /// None has for a [`BUSY_STALL`].
    LongStall,
}

/// The orchestrator's end of a stream.
pub struct Stream<'run> {
    pub(super) run: &'run Run<'run>,
    pub(super) worker: &'run Worker<'run>,
    pub(super) slots: &'run Slots,
    pub(super) state: Box<Reusable>,
    pub(super) scopes: Option<Box<Scopes>>,
    pub(super) log: Option<Log>,
    pub(super) phases: Phases,
    /// The number of open scopes, which is the ring in tokens, and that ring's next local id.
    pub(super) depth: u8,
    pub(super) serial: u64,
    joins: u64,
    /// How many nodes the workers have to end, each of which is a unit of the run.
    pub(super) units: u64,
    /// How many slots may be taken, and how many now that stalls may have added some.
    window: usize,
    limit: usize,
    /// How many slots are worth waiting for.
    batch: usize,
    reclaim_at: usize,
    /// Whether a spare thread may have stood in for the orchestrator since it last helped.
    pub(super) has_blocked: bool,
}

impl<'run> Stream<'run> {
    #[inline]
    pub(super) fn new(
        run: &'run Run<'run>,
        worker: &'run Worker<'run>,
        slots: &'run Slots,
    ) -> Self {
        let suited = WINDOW_PER_WORKER * run.registry.worker_count().max(2);
        let window = run
            .options
            .window
            .unwrap_or(suited)
            .clamp(1, LARGEST_WINDOW);
        Self {
            run,
            worker,
            slots,
            state: worker.reuse(),
            scopes: None,
            log: run.recording.map(|recording| Log {
                writer: LogWriter::default(),
                has_dependencies: recording.captures_dependencies(),
                shapes: HashMap::new(),
            }),
            phases: Phases::of_orchestrator(run.recording),
            depth: 0,
            serial: 0,
            joins: 0,
            units: 0,
            window,
            limit: window,
            batch: window.div_ceil(4),
            reclaim_at: window.min(FEWEST_RECLAIMED),
            has_blocked: false,
        }
    }

    /// The run.
    #[inline]
    pub fn run(&self) -> &'run Run<'run> {
        self.run
    }

    /// Gives the reserved task a closure that runs once.
    ///
    /// # Safety
    /// As for [`Store::set_closure`].
    #[inline(always)]
    unsafe fn set_closure_once<F>(&mut self, node: Node, kernel: u32, priority: i32, body: F)
    where
        F: FnOnce(&Bindings) -> Result<(), KernelError> + Send,
    {
        let info = TaskInfo {
            token: node.id,
            kernel,
            priority,
        };
        // SAFETY: the slot has just been taken, and the caller promises the rest.
        unsafe { (*self.state.slab.slot(node.slot)).set_closure(info, body) }
    }

    /// Lists the sources of `edges` that have not ended, and returns whether one that has poisons.
    #[inline(always)]
    fn gather(&mut self, edges: impl Iterator<Item = Edge>) -> bool {
        let (
            Reusable {
                slab, predecessors, ..
            },
            mut is_poisoned,
        ) = (&mut *self.state, false);
        for Edge {
            from,
            carries_failure,
        } in edges
        {
            match slab.state(from) {
                State::Done => {}
                State::Poisoned => is_poisoned |= carries_failure,
                State::Pending => {
                    let links = slab.slot(from.slot).cast();
                    // A repeat that this misses only costs an edge.
                    match predecessors
                        .iter_mut()
                        .rev()
                        .take(MOST_EDGES)
                        .find(|it| it.links == links)
                    {
                        Some(known) => known.carries_failure |= carries_failure,
                        None => predecessors.push(Predecessor {
                            links,
                            carries_failure,
                        }),
                    }
                }
            }
        }
        is_poisoned
    }

    /// Makes a node wait for the listed predecessors, and queues it if they have all ended.
    #[inline(always)]
    fn launch(&mut self, node: Node, priority: i32, is_poisoned: bool) {
        let mut first = 0;
        while self.state.predecessors.len() - first > MOST_EDGES {
            self.join_predecessors(first, priority);
            first += MOST_EDGES;
        }
        self.arm(node, first..self.state.predecessors.len(), is_poisoned);
        self.state.predecessors.clear();
    }

    #[inline(always)]
    fn arm(&mut self, node: Node, predecessors: std::ops::Range<usize>, is_poisoned: bool) {
        let slot = self.state.slab.slot(node.slot);
        self.units += 1;
        // SAFETY: the slot has just been taken and filled, and the slab outlasts the run's tasks. If
        // the node is ready, its right is ours.
        unsafe {
            if !Links::arm(
                slot.cast(),
                &self.state.predecessors[predecessors],
                is_poisoned,
            ) {
            } else if (*slot).is_plain() {
                self.worker
                    .push(self.slots.task(slot).job(0, self.run.group()));
                self.run.registry.notify(self.run.group());
            } else {
                self.schedule_any(slot);
            }
        }
    }

    #[inline(never)]
    unsafe fn schedule_any(&self, slot: *const Slot) {
        // SAFETY: the caller has the right to the task.
        unsafe {
            self.slots
                .schedule(slot, &mut Visit::new(self.run, Some(self.worker)))
        };
        self.run
            .devices
            .inspect(|devices| _ = devices.poll(self.run));
    }

    /// Lists a join that stands for as many predecessors as one node can have, from the `first` on.
    #[inline(never)]
    fn join_predecessors(&mut self, first: usize, priority: i32) {
        let join = self.new_join(priority);
        self.arm(join, first..first + MOST_EDGES, false);
        self.state.predecessors.push(Predecessor {
            links: self.state.slab.slot(join.slot).cast(),
            carries_failure: true,
        });
    }

    fn new_join(&mut self, priority: i32) -> Node {
        self.joins += 1;
        let node = self.state.slab.take(JOIN | self.joins);
        let info = TaskInfo {
            token: node.id,
            kernel: 0,
            priority,
        };
        // SAFETY: the slot has just been taken.
        unsafe { (*self.state.slab.slot(node.slot)).set_driver(info, None) };
        node
    }

    /// Frees slots, and waits for more if the window is full.
    #[inline(never)]
    fn make_room(&mut self) {
        let is_full = self.state.slab.taken() >= self.limit;
        if self.state.slab.reclaim() > 0 {
            self.limit = self.window;
        }
        if is_full && self.state.slab.taken() + self.batch > self.limit {
            self.wait_for_room(Self::check_window);
        }
        self.reclaim_at = (2 * self.state.slab.taken())
            .max(FEWEST_RECLAIMED)
            .min(self.limit);
    }

    /// How many more tasks must end before the orchestrator goes on.
    fn check_window(&mut self, wakeup: Wakeup) -> Option<usize> {
        self.state.slab.reclaim();
        let taken = self.state.slab.taken();
        let free = self.limit.saturating_sub(taken);
        if free >= self.batch || free > 0 && wakeup >= Wakeup::Slow {
            // Most of the window may be stuck behind a long task, so that a whole batch never comes.
            let wanted = if free >= self.batch {
                2 * self.batch
            } else {
                free
            };
            self.batch = wanted.min(self.window.div_ceil(4));
            return None;
        }
        if wakeup >= Wakeup::Stall && taken < LARGEST_WINDOW {
            self.limit = taken + self.window.max(MOST_EDGES);
            return None;
        }
        Some((taken + self.batch).saturating_sub(self.limit))
    }

    /// Waits until closed scopes hold no more than `room` bytes, and are not far ahead of the workers.
    /// `bytes` are wanted, and memory that was recycled will do if it `is_temporary`.
    pub(super) fn wait_for_memory(&mut self, bytes: usize, room: usize, is_temporary: bool) {
        let workers = self.run.registry.worker_count();
        let check = |stream: &mut Self, busy: usize, wakeup: Wakeup| {
            let (slab, scopes) = (&stream.state.slab, stream.scopes.get_or_insert_default());
            scopes
                .budget
                .recycle(busy, |node| slab.state(node) != State::Pending);
            let (held, pieces) = (scopes.budget.draining_bytes, scopes.budget.draining_count());
            let is_ahead = (held > BYTES_AHEAD * workers + scopes.extra_bytes
                || pieces > 2 * stream.limit)
                && !(is_temporary && scopes.budget.has_free(bytes))
                && (pieces > SCOPES_AHEAD * workers || stream.run.registry.has_jobs());
            if is_ahead && wakeup >= Wakeup::Stall {
                scopes.extra_bytes += BYTES_AHEAD * workers;
            }
            let must_wait = match held > room {
                true => wakeup < Wakeup::LongStall,
                false => is_ahead && wakeup < Wakeup::Stall,
            };
            must_wait.then_some(1 + pieces / 16)
        };
        if check(self, SCOPES_AHEAD, Wakeup::Progress).is_some() {
            self.wait_for_room(|stream, wakeup| check(stream, usize::MAX, wakeup));
        }
    }

    /// Blocks, and runs no task, until `check` no longer says how many must end first.
    fn wait_for_room(&mut self, mut check: impl FnMut(&mut Self, Wakeup) -> Option<usize>) {
        let (run, worker, progress) = (self.run, self.worker, &self.slots.progress);
        let start = clock::now();
        self.begin_wait(Phase::WaitForRoom);
        let mut looked_at = None::<Instant>;
        // The count of ended tasks, since when it has stood, and the workers' time on cores by then.
        let mut quiet = (usize::MAX, Instant::now(), None);
        let is_done = |will_sleep: bool| {
            let is_slow = will_sleep && looked_at.is_some_and(|at| at.elapsed() >= TICK);
            if looked_at.is_some() && !is_slow && !progress.has_reached_count() {
                return false;
            }
            let (count, mut wakeup) = (progress.start_counting(), Wakeup::Progress);
            if count != quiet.0 {
                quiet = (count, Instant::now(), None);
            }
            if is_slow {
                let (stood, cpu_time) = (quiet.1.elapsed(), run.registry.cpu_time());
                let is_idle = cpu_time.saturating_sub(*quiet.2.get_or_insert(cpu_time)) < stood / 4;
                wakeup = match (stood >= STALL, stood >= BUSY_STALL) {
                    (true, true) if is_idle => Wakeup::LongStall,
                    (true, is_long) if is_idle || is_long => Wakeup::Stall,
                    _ => Wakeup::Slow,
                };
            }
            looked_at = Some(Instant::now());
            let wanted = check(self, wakeup);
            wanted.inspect(|tasks| progress.await_count(count.wrapping_add(*tasks)));
            // The count may have got there before the workers knew of the threshold.
            wanted.is_none()
                || will_sleep && progress.has_reached_count() && {
                    run.wake_caller();
                    false
                }
        };
        RunWaiter::new(run, is_done).block(worker);
        self.has_blocked = true;
        if let Some(log) = self.log.as_mut().filter(|log| log.has_dependencies) {
            log.writer.log.waited_for_room(start, clock::now());
        }
        self.end_wait();
    }

    pub(super) fn begin_wait(&mut self, phase: Phase) {
        if let Some(recording) = self.run.recording {
            // If the wait turns into a stall, its trace should have the tasks involved.
            self.hand_over_log(recording.is_live());
            self.phases.enter(phase, || self.state.slab.taken());
            self.run.note_caller(true);
        }
    }

    pub(super) fn end_wait(&mut self) {
        self.slots.progress.stop_awaiting();
        if self.run.recording.is_some() {
            self.run.note_caller(false);
            self.phases.enter(Phase::Submit, || self.state.slab.taken());
        }
    }

    /// Passes the log on when there is enough of it, or `now`.
    pub(super) fn hand_over_log(&mut self, now: bool) {
        if let (Some(log), Some(recording)) = (&mut self.log, self.run.recording) {
            let piece = if now {
                log.writer.take()
            } else {
                log.writer.take_if_full()
            };
            piece.into_iter().for_each(|piece| recording.log(piece));
        }
    }

    #[inline(never)]
    fn log_task(&mut self, task: &Declared<'_>) {
        let Some(Log {
            writer,
            has_dependencies,
            ..
        }) = &mut self.log
        else {
            return;
        };
        task.spec
            .label
            .inspect(|label| writer.label(task.node.id, label));
        if *has_dependencies {
            task.kernels
                .log(task.node.id, task.spec.priority, Some(clock::now()), writer);
            for claim in task.claims {
                let tensor = task.buffers.origin(claim.buffer).id.serial as u32;
                writer
                    .log
                    .access(tensor, claim.logged_mode(), claim.bounds());
            }
            task.spec
                .after
                .iter()
                .for_each(|id| writer.log.after(id.token()));
        }
        self.hand_over_log(false);
    }
}

impl Submitter<Stream<'_>> {
    /// As [`add_closure`](Self::add_closure), for a closure that runs once.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn add_closure_once<F>(&mut self, spec: &Spec<'_>, body: F) -> TaskId
    where
        F: FnOnce(&Bindings) -> Result<(), KernelError> + Send,
    {
        // SAFETY: the caller's promise.
        self.add(spec, None, |stream, node, kernel| unsafe {
            stream.set_closure_once(node, kernel, spec.priority, body);
        })
    }
}

impl Nodes for Stream<'_> {
    #[inline(always)]
    fn state(&self, node: Node) -> State {
        self.state.slab.known_state(node)
    }

    fn join(&mut self, edges: &[Edge]) -> Node {
        let (node, is_poisoned) = (self.new_join(0), self.gather(edges.iter().copied()));
        self.launch(node, 0, is_poisoned);
        node
    }
}

impl Store for Stream<'_> {
    const RERUNS: bool = false;

    #[inline(always)]
    fn check_open(&self) -> Result<(), Error> {
        match self.run.is_stopped() {
            true => Err(self.run.explain()),
            false => Ok(()),
        }
    }

    fn require(&mut self, class: Class, _: u32) -> Result<(), Error> {
        device::require(self.run, class)
    }

    #[inline(always)]
    fn reserve(&mut self) -> Node {
        if self.state.slab.taken() >= self.reclaim_at {
            self.make_room();
        }
        self.serial += 1;
        self.state.slab.take(token(self.depth, self.serial - 1))
    }

    #[inline(always)]
    unsafe fn set_closure<F>(&mut self, node: Node, kernel: u32, priority: i32, mut body: F)
    where
        F: FnMut(&Bindings) -> Result<(), KernelError> + Send,
    {
        // SAFETY: the caller's promise.
        unsafe { self.set_closure_once(node, kernel, priority, move |bindings| body(bindings)) }
    }

    fn set_driver(
        &mut self,
        node: Node,
        (kernel, _): (u32, Kernels),
        priority: i32,
        driver: Arc<dyn Driver>,
    ) {
        let info = TaskInfo {
            token: node.id,
            kernel,
            priority,
        };
        // SAFETY: the slot has just been taken.
        unsafe { (*self.state.slab.slot(node.slot)).set_driver(info, Some(driver)) }
    }

    #[inline(always)]
    fn commit(&mut self, task: &Declared<'_>) {
        let (node, spec) = (task.node, task.spec);
        spec.label
            .inspect(|label| self.slots.set_label(node.slot, node.id, label));
        if self
            .log
            .as_ref()
            .is_some_and(|log| log.has_dependencies || spec.label.is_some())
        {
            self.log_task(task);
        }
        let mut is_poisoned = self.gather(task.edges.iter().copied());
        if spec.produces || !spec.after.is_empty() {
            // Producers wait their turn, or quick ones would fill memory ahead of a slow consumer.
            let ahead = SCOPES_AHEAD * self.run.registry.worker_count();
            let droppers = self.scopes.as_ref().map(|scopes| &scopes.droppers);
            let turn = droppers
                .filter(|it| spec.produces && it.len() >= ahead)
                .map(|it| (it[0], false));
            let after = spec.after.iter().map(|id| (id.node(), true)).chain(turn);
            is_poisoned |= self.gather(after.map(|(from, carries_failure)| Edge {
                from,
                carries_failure,
            }));
        }
        self.launch(node, spec.priority, is_poisoned);
    }

    #[inline]
    fn note_buffer(
        &mut self,
        buffer: u32,
        serial: u64,
        memory: &Memory,
        location: &'static Location<'static>,
    ) {
        if let Some(log) = self.log.as_mut().filter(|log| log.has_dependencies) {
            log.shapes.insert(buffer, (serial, memory.shape.clone()));
            self.name_buffer(buffer, serial, &name_of(location));
        }
    }

    fn name_buffer(&mut self, buffer: u32, serial: u64, name: &str) {
        if let Some(log) = self.log.as_mut().filter(|log| log.has_dependencies) {
            // The shape of a buffer that was forgotten while it was idle is not known any more.
            let known = log
                .shapes
                .get(&buffer)
                .filter(|(known, _)| *known == serial);
            log.writer
                .log
                .tensor(serial as u32, name, known.map_or(&[], |(_, shape)| shape));
            self.hand_over_log(false);
        }
    }

    fn keep(&mut self, buffer: u32, storage: Box<dyn Send>, bytes: usize) {
        let scopes = self.scopes.get_or_insert_default();
        scopes.owned.push((buffer, bytes, storage));
        let room = self
            .run
            .options
            .heap_limit
            .saturating_sub(scopes.budget.open_bytes + bytes);
        self.wait_for_memory(bytes, room, false);
    }
}
