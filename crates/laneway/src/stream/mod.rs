//! Stream mode: tasks run while the orchestrator is still submitting.

mod front_end;
mod heap;
#[cfg(all(test, laneway_loom))]
mod models;
mod rings;
mod routed;
mod scope;
mod slots;
mod tenants;
#[cfg(all(test, not(laneway_loom)))]
mod tests;
mod values;
mod waiting;

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::{fmt, thread};

use heap::Heap;
use laneway_trace::Phase;
use ndarray::Dimension;
use rings::Rings;
use scope::Temporary;
pub(crate) use slots::{LARGEST_RING, SpareRings};
use slots::{Slot, Slots};
use tenants::Tenants;
use values::{Kept, once};

use crate::data::{self, Buffers, Claims, Memory, commutes};
use crate::graph::{Composed, Guests};
use crate::infer::{Fate, Inference, deduplicate};
use crate::profile::{DependencyRecorder, Phases, clock, name_of};
use crate::reduce::Groups;
use crate::sched::{Ending, Execution, Launch, Tasks, Worker};
use crate::sync::abort_on_panic;
use crate::task::{Interner, TaskRef};
use crate::work::{Class, Draft, ROUTED, Work, Writes};
use crate::{
    Args, CoreType, Error, KernelError, KernelOutput, Lend, Task, TaskId, Tensor, Value, ViewsOf,
};

/// The orchestrator's end of a [stream](crate::Runtime::stream). Whatever is lent to it, or
/// borrowed by its tasks, lives for `'env`.
///
/// [`Submit`](crate::Submit) adds loops, subgraphs and tasks for devices.
pub struct Stream<'run, 'env> {
    launch: Launch<'run>,
    slots: &'run Slots<'run>,
    guests: &'run Guests,
    worker: Worker<'run, Composed<'run, Slots<'run>>>,
    rings: Rings<'run>,
    /// The number of open scopes, which is the ring in use.
    depth: usize,
    buffers: Buffers,
    temporaries: Vec<Temporary>,
    kept: Vec<Kept<'env>>,
    tenants: Tenants,
    heap: Heap,
    groups: Groups,
    inference: Inference,
    kernels: Interner,
    has_labels: bool,
    capture: Option<Capture>,
    /// If the run has devices.
    writes: Option<Writes>,
    /// Whether there is either of those.
    is_observed: bool,
    phases: Phases,
    // What is known of the task that is being submitted.
    claims: Claims,
    /// Where its claims are while a merge goes first.
    claims_aside: Claims,
    earlier: Vec<TaskRef>,
    unfinished: Vec<&'run Slot>,
    /// Both invariant: `'run` so that no two streams can be swapped, and `'env` so that nothing
    /// shorter-lived can be lent.
    lifetimes: PhantomData<(Invariant<'run>, Invariant<'env>)>,
}

type Invariant<'a> = fn(&'a ()) -> &'a ();

/// What goes into the trace from this thread: labels, and `dependencies` if they are captured.
struct Capture {
    recorder: DependencyRecorder,
    dependencies: bool,
}

/// Runs a stream to its end. The outcome is the orchestrator's, which may be a panic.
pub(crate) fn run<'env>(
    launch: Launch<'_>,
    spares: &SpareRings,
    kernels: Interner,
    orchestrator: impl for<'run> FnOnce(&mut Stream<'run, 'env>) -> Result<(), Error>,
) -> Result<Ending<thread::Result<Result<(), Error>>>, Error> {
    let slots = Slots::new(spares, launch.options.ring_size);
    let guests = Guests::default();
    let tasks = Composed::new(&slots, &guests, launch.recording);
    let mut lease = launch.devices.lease();
    let (stations, ports) = lease.open(launch)?;
    let has_devices = !stations.is_empty();
    let execution = Execution::open_ended(launch, &tasks).with_stations(stations);
    execution.run(ports, |worker| {
        let mut stream = Stream {
            launch,
            slots: &slots,
            guests: &guests,
            worker,
            rings: Rings::new(&slots),
            depth: 0,
            buffers: Buffers::new(),
            temporaries: Vec::new(),
            kept: Vec::new(),
            tenants: Tenants::default(),
            heap: Heap::default(),
            groups: Groups::default(),
            inference: Inference::default(),
            kernels,
            has_labels: false,
            capture: launch.recording.map(|recording| Capture {
                recorder: DependencyRecorder::default(),
                dependencies: recording.captures_dependencies(),
            }),
            writes: has_devices.then(Writes::default),
            is_observed: has_devices || launch.recording.is_some(),
            phases: Phases::of_orchestrator(launch.recording),
            claims: Claims::default(),
            claims_aside: Claims::default(),
            earlier: Vec::new(),
            unfinished: Vec::new(),
            lifetimes: PhantomData,
        };
        stream.rings.open(0);
        stream.enter(Phase::Submit);
        let outcome = catch_unwind(AssertUnwindSafe(|| orchestrator(&mut stream)));
        if launch.options.fail_fast && !matches!(outcome, Ok(Ok(()))) {
            stream.worker.run.stop();
        }
        // The user never owns the stream, so nothing that they do can skip this.
        stream.drain();
        if stream.has_labels {
            stream.rings.clear_labels();
        }
        let kept = std::mem::take(&mut stream.kept);
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(kept)));
        outcome.and_then(|result| dropped.map(|()| result))
    })
}

impl<'run, 'env> Stream<'run, 'env> {
    /// Lends an array, view, slice or `Vec` to the run, with no copy. What is lent by `&mut` may be
    /// written. The run keeps about 200 bytes per call, so lend once and slice the handle.
    #[track_caller]
    pub fn lend<L: Lend<'env>>(&mut self, data: L) -> Tensor<L::Elem, L::Dim> {
        self.add_buffer(data.into_memory())
    }

    /// Lends a value of any type, for tasks to take as a whole. One that is only read needs no
    /// lending: let the kernels capture a reference.
    #[track_caller]
    pub fn lend_value<T: Send>(&mut self, value: &'env mut T) -> Value<T> {
        Value(self.add_buffer(Memory::of_value(value)))
    }

    /// Names a tensor or a value in the trace. Otherwise it goes by the file and line that made it.
    ///
    /// # Errors
    /// If it is not this run's, or its scope has closed.
    pub fn name<T, D: Dimension>(
        &mut self,
        tensor: &impl AsRef<Tensor<T, D>>,
        name: &str,
    ) -> Result<(), Error> {
        let tensor = tensor.as_ref();
        self.buffers.get(tensor.key)?;
        self.log_tensor(tensor.key.index, name);
        Ok(())
    }

    /// Submits a task. `kernel` gets views of `args` once the earlier tasks that conflict with them
    /// have ended, and is dropped unused if one of those failed or was cancelled.
    ///
    /// If the ring is full, this runs tasks or sleeps until there is room.
    ///
    /// # Errors
    /// The task is refused if two of its arguments overlap and one is written, if it writes what
    /// was lent read-only, or if a handle is another run's or its scope has closed; or if no core
    /// can run it. Also fails once the run has been cancelled, or is failing fast.
    #[inline]
    pub fn task<'a, A, F, R>(
        &mut self,
        task: impl Into<Task<'a>>,
        mut args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnOnce(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        let task = task.into();
        let is_for_device = task.core_type != CoreType::Cpu && !self.falls_back(&task);
        if is_for_device || commutes(&mut args) {
            let core_type = if is_for_device {
                task.core_type
            } else {
                CoreType::Cpu
            };
            let draft = Draft::single(core_type, args, once::<A, R>(kernel));
            return self.submit_draft(task, draft);
        }
        self.check_edges(&task)?;
        let claimed = self.claims.gather(&args, &self.buffers);
        claimed.map_err(|error| task.refused(error))?;
        if A::REDUCES {
            // SAFETY: the claims are those of the arguments.
            unsafe { self.admit_to_groups(task.kernel, |mut visit| args.leaves(&mut visit)) };
        } else if self.groups.has_any() {
            self.follow_merges();
        }

        let raw = args.locate(&self.buffers);
        // SAFETY: the task is ordered against every claim that conflicts with its own, and memory
        // is neither returned nor recycled before its users have ended.
        let body = move || unsafe { data::call::<A, R>(raw, kernel) }.into_result();
        // SAFETY: the claims are the body's, and it lives for `'env`.
        Ok(unsafe { self.launch_body(&task, body) })
    }

    /// # Safety
    /// `self.claims` cover what `body` touches, and it lives for `'env`.
    #[inline(always)]
    unsafe fn launch_body(
        &mut self,
        task: &Task<'_>,
        body: impl FnOnce() -> Result<(), KernelError> + Send,
    ) -> TaskId {
        let name = self.kernels.id(task.kernel);
        // A slot that is claimed and not launched would never end.
        abort_on_panic(|| {
            let (new, slot) = self.claim_slot();
            // SAFETY: the slot is free, and `'env` outlasts the run.
            unsafe { slot.fill(new.token, name, task.priority, body) };
            // SAFETY: it has just been filled.
            unsafe { self.launch(task, new, slot, name) };
            TaskId::new(new, self.buffers.owner)
        })
    }

    /// Refuses a task if the run is stopping, or if it is to follow a task of another.
    #[inline(always)]
    fn check_edges(&self, task: &Task<'_>) -> Result<(), Error> {
        if self.worker.run.is_stopped() {
            return Err(self.worker.run.explain());
        }
        let check = |&id| self.buffers.owner.check(id).map(drop);
        task.after
            .iter()
            .try_for_each(check)
            .map_err(|error| task.refused(error))
    }

    #[inline(always)]
    fn claim_slot(&mut self) -> (TaskRef, &'run Slot) {
        self.rings
            .claim(self.depth)
            .unwrap_or_else(|| self.wait_for_slot())
    }

    /// Gives the task its edges, and queues it if it needs none.
    ///
    /// # Safety
    /// Its slot has just been filled, and `self.claims` are its claims.
    unsafe fn launch(&mut self, task: &Task<'_>, new: TaskRef, slot: &Slot, kernel: u32) {
        if let Some(label) = task.label {
            slot.set_label(new.token, label);
            self.has_labels = true;
        }
        if self.is_observed {
            // SAFETY: the task has not been launched.
            let work = (task.priority == ROUTED).then(|| unsafe { &*self.slots.work(new.slot) });
            self.observe(task, work, new.token, kernel);
        }

        let known_fate = |task| self.rings.known_fate(task);
        self.earlier.clear();
        self.inference
            .record(new, self.claims.list(), &known_fate, &mut self.earlier);
        task.after
            .iter()
            .for_each(|id| self.earlier.push(id.task()));
        deduplicate(&mut self.earlier);

        let mut spoiled = false;
        self.unfinished.clear();
        for &earlier in &self.earlier {
            let mut fate = self.rings.known_fate(earlier);
            if fate == Fate::Pending {
                let slot = self.slots.get(earlier.slot);
                fate = slot.fate();
                if fate == Fate::Pending {
                    self.unfinished.push(slot);
                }
            }
            spoiled |= fate == Fate::Spoiled;
        }
        // SAFETY: the caller's promise.
        let ready = unsafe { self.slots.launch(new.slot, slot, &self.unfinished, spoiled) };
        self.worker.submitted(ready);
    }

    #[track_caller]
    fn add_buffer<T, D: Dimension>(&mut self, memory: Memory) -> Tensor<T, D> {
        let tensor = self.buffers.add(memory);
        if self
            .capture
            .as_ref()
            .is_some_and(|capture| capture.dependencies)
        {
            self.log_tensor(tensor.key.index, &name_of(Location::caller()));
        }
        tensor
    }

    fn log_tensor(&mut self, buffer: u32, name: &str) {
        if let Some(capture) = self.capture.as_mut().filter(|capture| capture.dependencies) {
            capture.recorder.tensor(buffer, name, &self.buffers);
            self.hand_over_log(false);
        }
    }

    /// Whether a task for a device is to run as any other, for want of one.
    fn falls_back(&self, task: &Task<'_>) -> bool {
        task.or_cpu
            && self
                .worker
                .run
                .stations
                .find(Class::closure(task.core_type))
                .is_none()
    }

    fn observe(&mut self, task: &Task<'_>, work: Option<&Work>, token: u64, kernel: u32) {
        if let Some(writes) = &mut self.writes {
            let program = work.filter(|work| work.class.is_program());
            writes.count(
                self.claims.list(),
                program.map(|work| work.parts[0].core_type),
            );
        }
        let Some(Capture {
            recorder,
            dependencies,
        }) = &mut self.capture
        else {
            return;
        };
        if let Some(label) = task.label {
            recorder.label(token, label);
        }
        if *dependencies {
            match work {
                Some(work) => recorder.work(token, work, Some(clock::now())),
                None => recorder.task(token, kernel, task.priority, Some(clock::now())),
            }
            self.claims
                .list()
                .iter()
                .for_each(|claim| recorder.claim(claim, &self.buffers));
            task.after
                .iter()
                .for_each(|id| recorder.log.after(id.token()));
        }
        self.hand_over_log(false);
    }

    /// Passes the log on when there is enough of it, or `now`.
    #[inline]
    fn hand_over_log(&mut self, now: bool) {
        if let (Some(Capture { recorder, .. }), Some(recording)) =
            (&mut self.capture, self.launch.recording)
            && let Some(piece) = if now {
                recorder.take()
            } else {
                recorder.take_if_full()
            }
        {
            recording.log(piece);
        }
    }
}

impl fmt::Debug for Stream<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("depth", &self.depth)
            .finish_non_exhaustive()
    }
}
