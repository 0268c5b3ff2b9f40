//! The slots that a stream's tasks live in, and the edges between them.
//!
//! 1. A slot whose state is `DONE` or `SPOILED` is the orchestrator's, to fill.
//! 2. From then on the state is the head of a list of edges to the task's successors. Only the
//!    orchestrator adds to it, and the swap that ends the task takes all of it. So an edge is
//!    either added and released, or refused because the task has ended.
//! 3. An edge is stored in the successor's slot, which stays in use until the edge is released.
//!    So whoever ends a task is done with its slot at the swap, and reads an edge before
//!    releasing it.
//! 4. The body is reached only by the orchestrator under rule 1, and then by the holder of the
//!    task's [`Ready`].

use std::sync::OnceLock;

use crossbeam_utils::CachePadded;

use crate::infer::Fate;
use crate::sched::{Ready, ReadyCount, Retired, Tasks};
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use crate::sync::{Mutex, UnsafeCell, between_seq_cst, lock};
use crate::task::{Closure, Invoke};
use crate::work::{ROUTED, Work};
use crate::{KernelError, prefetch};

pub(crate) const LARGEST_RING: usize = 1 << 20;
/// Tokens have eight bits for the ring, and subgraphs have the last.
pub(super) const MOST_RINGS: usize = if cfg!(laneway_loom) {
    1
} else {
    crate::graph::GUEST_RING
};
const INLINE_EDGES: usize = if cfg!(laneway_loom) { 1 } else { 8 };
const NO_GATE: u32 = u32::MAX;
const MOST_SPARE_BYTES: usize = 8 << 20;

// A link is a successor's slot and the number of one of its edges, or else one of these.
const END: u64 = u64::MAX - 2;
const DONE: u64 = u64::MAX - 1;
const SPOILED: u64 = u64::MAX;

// What the orchestrator may be asleep for: one slot's task, or else one of these.
const NO_TASK: u32 = u32::MAX;
pub(super) const ANY_TASK: u32 = u32::MAX - 1;

/// What few tasks need.
#[derive(Default)]
struct Extra {
    edges: Vec<u64>,
    /// With its task's token, so that the next task need not clear it.
    label: Option<(u64, Box<str>)>,
}

/// Releasing a task with up to four predecessors touches only its first cache line.
#[repr(C, align(64))]
pub(super) struct Slot {
    state: AtomicU64,
    token: AtomicU64,
    pending: ReadyCount,
    kernel: AtomicU32,
    priority: AtomicI32,
    /// The first index of the guest that the task is the gate of.
    gate: AtomicU32,
    /// For each edge to this task, the next link in its predecessor's list.
    edges: [AtomicU64; INLINE_EDGES],
    extra: Mutex<Option<Box<Extra>>>,
    body: UnsafeCell<Body>,
}

#[repr(C)]
struct Body {
    invoke: Invoke<()>,
    closure: Closure<25>,
}

#[cfg(all(target_os = "linux", not(laneway_loom)))]
const _: () = assert!(size_of::<Slot>() == 320);

// SAFETY: bodies are `Send`, and one thread at a time reaches each (rule 4).
unsafe impl Sync for Slot {}

impl Slot {
    fn new() -> Self {
        Self {
            state: AtomicU64::new(DONE),
            token: AtomicU64::new(0),
            pending: ReadyCount::new(0),
            kernel: AtomicU32::new(0),
            priority: AtomicI32::new(0),
            gate: AtomicU32::new(NO_GATE),
            edges: std::array::from_fn(|_| AtomicU64::new(END)),
            extra: Mutex::new(None),
            body: UnsafeCell::new(Body {
                invoke: |_, _| Ok(()),
                closure: Closure::empty(),
            }),
        }
    }

    #[inline(always)]
    pub fn fate(&self) -> Fate {
        match self.state.load(Acquire) {
            DONE => Fate::Done,
            SPOILED => Fate::Spoiled,
            _ => Fate::Pending,
        }
    }

    /// Fetches what a small task will write.
    #[inline(always)]
    pub fn prefetch(&self) {
        let start = std::ptr::from_ref(self).cast::<u8>();
        (0..4).for_each(|line| prefetch::for_writing(start.wrapping_add(64 * line)));
    }

    /// Puts a task in the slot. It does nothing until it is [launched](Slots::launch).
    ///
    /// # Safety
    /// The caller is the orchestrator, and has seen the slot's last task end. What `body` borrows
    /// stays alive until this one has.
    #[inline(always)]
    pub unsafe fn fill<F>(&self, token: u64, kernel: u32, priority: i32, body: F)
    where
        F: FnOnce() -> Result<(), KernelError> + Send,
    {
        self.occupy(token, kernel, priority);
        self.body.with_mut(|room| {
            // SAFETY: rule 1.
            let room = unsafe { &mut *room };
            room.invoke = room.closure.set_once(move |()| body());
        });
    }

    /// # Safety
    /// As for [`fill`](Self::fill).
    pub unsafe fn fill_with_work(&self, token: u64, kernel: u32, work: Box<Work>) {
        self.occupy(token, kernel, ROUTED);
        self.body.with_mut(|room| {
            // SAFETY: rule 1.
            let room = unsafe { &mut *room };
            room.invoke = room.closure.set_box(work);
        });
    }

    #[inline(always)]
    fn occupy(&self, token: u64, kernel: u32, priority: i32) {
        self.state.store(END, Relaxed);
        self.token.store(token, Relaxed);
        self.kernel.store(kernel, Relaxed);
        self.set_gate(None);
        self.priority.store(priority, Relaxed);
    }

    pub fn clear_label(&self) {
        if let Some(extra) = &mut *lock(&self.extra) {
            extra.label = None;
        }
    }

    /// For the orchestrator, before it launches the task.
    #[inline(always)]
    pub fn set_gate(&self, guest: Option<u32>) {
        self.gate.store(guest.unwrap_or(NO_GATE), Relaxed);
    }

    pub fn set_label(&self, token: u64, label: &str) {
        lock(&self.extra).get_or_insert_default().label = Some((token, label.into()));
    }

    #[inline(always)]
    fn next_link(&self, edge: usize) -> u64 {
        match self.edges.get(edge) {
            Some(link) => link.load(Relaxed),
            None => self.spilled_link(edge - INLINE_EDGES),
        }
    }

    #[inline(always)]
    fn set_next_link(&self, edge: usize, next: u64) {
        match self.edges.get(edge) {
            Some(link) => link.store(next, Relaxed),
            None => self.spill_link(edge - INLINE_EDGES, next),
        }
    }

    #[cold]
    fn spilled_link(&self, index: usize) -> u64 {
        let extra = lock(&self.extra);
        let link = extra.as_ref().and_then(|extra| extra.edges.get(index));
        link.copied().unwrap_or(END)
    }

    #[cold]
    fn spill_link(&self, index: usize, next: u64) {
        let mut extra = lock(&self.extra);
        let edges = &mut extra.get_or_insert_default().edges;
        edges.truncate(index);
        edges.resize(index + 1, next);
    }
}

/// Rings that a runtime keeps from stream to stream, so that a short one starts quickly.
#[derive(Default)]
pub(crate) struct SpareRings(Mutex<Vec<Box<[Slot]>>>);

impl SpareRings {
    /// A ring in which every task has ended.
    fn take(&self, size: usize) -> Box<[Slot]> {
        let mut spares = lock(&self.0);
        let spare = spares.iter().rposition(|ring| ring.len() == size);
        let spare = spare.map(|index| spares.remove(index));
        drop(spares);
        spare.unwrap_or_else(|| (0..size).map(|_| Slot::new()).collect())
    }

    fn give(&self, rings: impl Iterator<Item = Box<[Slot]>>) {
        let mut spares = lock(&self.0);
        spares.extend(rings);
        let mut bytes: usize = spares.iter().map(|ring| size_of_val(&**ring)).sum();
        while bytes > MOST_SPARE_BYTES {
            bytes -= size_of_val(&*spares.remove(0));
        }
    }
}

pub(super) struct Slots<'a> {
    /// The ring for tasks outside any scope, whose slots' numbers are their positions.
    outermost: Box<[Slot]>,
    /// One per further depth, made when it is first needed.
    inner: [OnceLock<Box<[Slot]>>; MOST_RINGS - 1],
    /// A slot's number is its ring, and then this many bits of position.
    position_bits: u32,
    spares: &'a SpareRings,
    awaited: CachePadded<AtomicU32>,
}

impl<'a> Slots<'a> {
    pub fn new(spares: &'a SpareRings, ring_size: usize) -> Self {
        Self {
            outermost: spares.take(ring_size),
            position_bits: ring_size.next_power_of_two().ilog2(),
            inner: [const { OnceLock::new() }; MOST_RINGS - 1],
            spares,
            awaited: CachePadded::new(AtomicU32::new(NO_TASK)),
        }
    }

    /// The number of a ring's first slot, and the ring. If it is new, all its tasks have ended.
    pub fn open_ring(&self, ring: usize) -> (u32, &[Slot]) {
        let slots = match ring.checked_sub(1) {
            None => &self.outermost,
            Some(inner) => self.inner[inner].get_or_init(|| self.spares.take(self.outermost.len())),
        };
        ((ring as u32) << self.position_bits, slots)
    }

    #[inline(always)]
    pub fn get(&self, slot: u32) -> &Slot {
        self.outermost
            .get(slot as usize)
            .unwrap_or_else(|| self.get_inner(slot))
    }

    fn get_inner(&self, slot: u32) -> &Slot {
        let ring = slot >> self.position_bits;
        let slots = self.inner[ring as usize - 1]
            .get()
            .expect("a task's ring is open");
        &slots[(slot - (ring << self.position_bits)) as usize]
    }

    /// Makes the task in `slot` wait for those in the slots `earlier`, and returns it if they have
    /// all ended. With `spoiled`, it will not run.
    ///
    /// # Safety
    /// The caller is the orchestrator, and has just filled the slot, whose number is `task`.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        task: u32,
        slot: &Slot,
        earlier: &[&Slot],
        spoiled: bool,
    ) -> Option<Ready> {
        slot.pending.arm(earlier.len() as u32, spoiled);
        let mut is_ready = earlier.is_empty();
        for (edge, predecessor) in earlier.iter().enumerate() {
            let (list, link) = (&predecessor.state, u64::from(task) << 32 | edge as u64);
            let added = list.fetch_update(Release, Acquire, |head| {
                (head <= END).then(|| {
                    slot.set_next_link(edge, head);
                    link
                })
            });
            if let Err(ending) = added {
                is_ready = slot.pending.release(ending == SPOILED);
            }
        }
        // SAFETY: the task has no edges, or its count has just run out here.
        is_ready.then(|| unsafe { Ready::new(task) })
    }

    /// Says whose end must wake the orchestrator. It looks at the slots once more before sleeping,
    /// and a task that ends looks here afterwards, so one of them sees the other.
    pub fn set_awaited(&self, task: u32) {
        self.awaited.store(task, SeqCst);
        crate::sync::atomic::fence(SeqCst);
    }

    pub fn stop_awaiting(&self) {
        // Every worker reads this line, so do not write it for nothing.
        if self.awaited.load(Relaxed) != NO_TASK {
            self.awaited.store(NO_TASK, Relaxed);
        }
    }

    /// Each successor on a list, whose edge is not needed any more once it has been seen.
    #[inline(always)]
    fn walk(&self, mut link: u64) -> impl Iterator<Item = (u32, &Slot)> {
        std::iter::from_fn(move || {
            let task = (link < END).then_some((link >> 32) as u32)?;
            let slot = self.get(task);
            link = slot.next_link(link as u32 as usize);
            Some((task, slot))
        })
    }
}

impl Drop for Slots<'_> {
    fn drop(&mut self) {
        let inner = self.inner.iter_mut().map_while(OnceLock::take);
        self.spares
            .give(inner.chain([std::mem::take(&mut self.outermost)]));
    }
}

impl Tasks for Slots<'_> {
    #[inline(always)]
    fn token(&self, task: u32) -> u64 {
        self.get(task).token.load(Relaxed)
    }

    #[inline(always)]
    fn kernel(&self, task: u32) -> u32 {
        self.get(task).kernel.load(Relaxed)
    }

    fn label(&self, task: u32) -> Option<String> {
        let extra = lock(&self.get(task).extra);
        let (token, label) = extra.as_ref()?.label.as_ref()?;
        (*token == self.token(task)).then(|| label.to_string())
    }

    #[inline(always)]
    fn priority(&self, task: u32) -> i32 {
        self.get(task).priority.load(Relaxed)
    }

    #[inline(always)]
    unsafe fn work(&self, task: u32) -> *const Work {
        let slot = self.get(task);
        match slot.priority.load(Relaxed) {
            // SAFETY: only a work has that priority, and nobody writes the body before it ends.
            ROUTED => slot
                .body
                .with_mut(|body| unsafe { (*body).closure.contents() }),
            _ => std::ptr::null(),
        }
    }

    #[inline(always)]
    fn gate(&self, task: u32) -> Option<u32> {
        Some(self.get(task).gate.load(Relaxed)).filter(|&guest| guest != NO_GATE)
    }

    fn successors(&self, task: u32) -> Vec<u32> {
        // A list that changes under us could lead in a circle.
        let mut seen = std::collections::HashSet::new();
        let list = self.walk(self.get(task).state.load(Acquire));
        list.map(|(task, _)| task)
            .take_while(|&task| seen.insert(task))
            .collect()
    }

    #[inline(always)]
    fn begin(&self, task: &Ready) -> bool {
        self.get(task.index()).pending.is_spoiled()
    }

    #[inline(always)]
    unsafe fn call(&self, task: &Ready, skip: bool) -> Result<(), KernelError> {
        self.get(task.index()).body.with_mut(|body| {
            // SAFETY: rule 4. The body is used once, and `fill`'s caller keeps its borrows alive.
            unsafe {
                let Body { invoke, closure } = &mut *body;
                if skip {
                    closure.discard(*invoke);
                    return Ok(());
                }
                closure.call(*invoke, &())
            }
        })
    }

    #[inline(always)]
    fn retire(&self, task: Ready, spoiled: bool, mut release: impl FnMut(Ready)) -> Retired {
        let ending = if spoiled { SPOILED } else { DONE };
        let successors = self.get(task.index()).state.swap(ending, SeqCst);
        for (successor, slot) in self.walk(successors) {
            if slot.pending.release(spoiled) {
                // SAFETY: its count, which has one for each edge to it, has just run out.
                release(unsafe { Ready::new(successor) });
            }
        }
        between_seq_cst();
        match self.awaited.load(SeqCst) {
            awaited if awaited == ANY_TASK || awaited == task.index() => Retired::Awaited,
            _ => Retired::Unnoticed,
        }
    }
}
