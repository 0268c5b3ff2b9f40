//! The one builder of tasks, over either store.

use std::marker::PhantomData;
use std::sync::Arc;

use laneway_core::error::{self as core, KernelError};
use laneway_core::memory::{Bindings, Memory, Owned, Returned};
use laneway_core::submit::{Extent, Kernel, Spec, Store, Submitter, TaskId};
use laneway_core::task::{Awaiting, Block, Body, Division};
use laneway_format::CoreType;
use ndarray::{Array, Dimension};

use crate::data::{self, Args, Call, Domain, Lend, List, Tensor, Value, ViewsOf};
use crate::kernel::{Each, Future as FutureBody, KernelOutput, Mixed, Single, Spread};
use crate::outcome::Error;

/// Adds data and tasks to a stream or a graph. It goes by the names [`Stream`](crate::Stream) and
/// [`GraphBuilder`](crate::GraphBuilder). Whatever is lent to it, or borrowed by its tasks, lives for
/// `'env`.
///
/// [`Submit`](crate::Submit) adds loops, values, subgraphs and tasks for devices.
#[repr(transparent)]
pub struct Builder<'env, S> {
    pub(crate) core: Submitter<S>,
    pub(crate) env: Env<'env>,
}

/// Invariant, so that nothing shorter-lived can be lent; and with a destructor, so that the compiler
/// keeps `'env` alive for those of the kernels.
pub(crate) type Env<'env> = PhantomData<(fn(&'env ()) -> &'env (), Box<dyn Send + 'env>)>;

// In the `unsafe` blocks below, the claims are those of the arguments that were just accepted, and
// everything lives for `'env`, within which a stream ends and a graph is dropped.
impl<'env, S: Store> Builder<'env, S> {
    /// Lends an array, view, slice or `Vec`, with no copy, until the stream ends or the graph is
    /// dropped. What is lent by `&mut` may be written. Lend once, and narrow the handle.
    ///
    /// # Panics
    /// If it has more than 255 axes.
    #[inline]
    #[track_caller]
    pub fn lend<L: Lend<'env>>(&mut self, data: L) -> Tensor<L::Elem, L::Dim> {
        if let Some(directory) = data.directory() {
            self.core.note_directory(directory);
        }
        let memory = data.into_memory();
        // SAFETY: those are the types of what was lent.
        unsafe { Tensor::whole(self.core.lend(&memory), &memory) }
    }

    /// Lends a value of any type, for tasks to take as a whole. One that is only read needs no
    /// lending: let the kernels capture a reference.
    #[inline]
    #[track_caller]
    pub fn lend_value<T: Send>(&mut self, value: &'env mut T) -> Value<T> {
        let memory = Memory::new(std::ptr::from_mut(value), &[], &[], true);
        // SAFETY: that is the type of what was lent.
        Value(unsafe { Tensor::whole(self.core.lend(&memory), &memory) })
    }

    /// Hands over an array. A graph keeps it. A stream drops it once the innermost
    /// [scope](crate::Stream::scope) has closed and the tasks that use that scope's own data have
    /// ended, or without one when the run ends.
    ///
    /// If earlier scopes still hold much memory, a stream first waits for some of their tasks.
    #[track_caller]
    pub fn own<T, D>(&mut self, array: Array<T, D>) -> Tensor<T, D>
    where
        T: Send + Sync + 'env,
        D: Dimension + 'env,
    {
        // SAFETY: those are the array's types.
        unsafe { self.keep(data::owned_array(array)) }
    }

    /// Hands over a value of any type, which lasts as an [owned](Self::own) array does.
    #[track_caller]
    pub fn own_value<T: Send + 'env>(&mut self, value: T) -> Value<T> {
        // SAFETY: that is the value's type.
        Value(unsafe { self.keep(Owned::value(value)) })
    }

    /// Names a tensor or a value in the trace. Otherwise it goes by the file and line that made it.
    ///
    /// # Errors
    /// If it is another run's or graph's, or its scope has closed.
    pub fn name<T, D: Dimension>(
        &mut self,
        tensor: &impl AsRef<Tensor<T, D>>,
        name: &str,
    ) -> Result<(), Error> {
        Ok(self.core.name(&tensor.as_ref().place.origin, name)?)
    }

    /// # Safety
    /// The memory has the axes of a `D`, and holds `T`s whenever a task gets it.
    #[track_caller]
    unsafe fn keep<T, D: Dimension>(&mut self, owned: Owned<'env>) -> Tensor<T, D> {
        // SAFETY: see above, and the caller's promise.
        unsafe {
            let (place, memory) = self.core.keep(owned);
            Tensor::whole(place, &memory)
        }
    }

    /// Checks a task whose calls divide an `extent` and are so many `leaves`, and locates its arguments.
    #[inline(always)]
    pub(crate) fn accept<A: Args>(
        &mut self,
        spec: &Spec<'_>,
        args: &mut A,
        extent: Option<Extent>,
        leaves: usize,
    ) -> Result<A::Located, core::Error> {
        self.core.accept(
            spec,
            &mut List(args),
            extent,
            A::REDUCES.then_some(leaves as u64),
        )?;
        let buffers = &mut self.core.tables.buffers;
        // This tells the compiler, which then leaves out the other store's way.
        assert!(buffers.bindings().is_relative() == S::RERUNS);
        Ok(args.locate(buffers))
    }

    /// Adds a task that is one call of a kernel that can run many times.
    #[inline(always)]
    pub(crate) fn add_task<A, F, R>(
        &mut self,
        spec: &Spec<'_>,
        mut args: A,
        mut kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        if spec.core_type != CoreType::Cpu || data::commutes(&mut args) {
            return self.add_single(spec, args, kernel);
        }
        let located = self.accept(spec, &mut args, None, 1)?;
        // SAFETY: see above. The task is ordered against every claim that conflicts with its own.
        unsafe {
            let body = move |bindings: &Bindings| {
                data::call::<A>(&located, Call::whole(bindings), |views| {
                    kernel(views).into_result()
                })
            };
            Ok(self.core.add_closure(spec, body))
        }
    }

    /// Adds a task of one call that commutes, or is for a device.
    pub(crate) fn add_single<A, F, R>(
        &mut self,
        spec: &Spec<'_>,
        mut args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        let located = self.accept(spec, &mut args, None, 1)?;
        // SAFETY: see above. The body has one block.
        unsafe {
            self.add_body(
                spec,
                Single::<A, F>::new(located, kernel),
                Division::Blocks(1),
            )
        }
    }

    pub(crate) fn add_spread<A, F, R>(
        &mut self,
        spec: &Spec<'_>,
        blocks: usize,
        mut args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        let located = self.accept(spec, &mut args, Some(Extent::Blocks(blocks)), blocks)?;
        let body = Spread::<A, F>::new(located, kernel, blocks as u16);
        // SAFETY: see above.
        unsafe { self.add_body(spec, body, Division::Blocks(blocks as u16)) }
    }

    pub(crate) fn add_loop<D, A, F, R>(
        &mut self,
        spec: &Spec<'_>,
        domain: D,
        mut args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        D: Domain + 'env,
        A: Args + 'env,
        F: for<'v> Fn(D::Part, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        let (extent, indices) = (domain.extent(), domain.indices_per_item(&mut args));
        let items = extent.count().div_ceil(indices);
        let located = self.accept(spec, &mut args, Some(extent), items)?;
        let body = Each::<D, A, F> {
            domain,
            indices,
            located,
            kernel,
        };
        // SAFETY: see above.
        unsafe { self.add_body(spec, body, Division::Elastic { items, indices }) }
    }

    pub(crate) fn add_mixed(
        &mut self,
        spec: &Spec<'_>,
        mut mixed: Mixed<'env>,
    ) -> Result<TaskId, Error> {
        let blocks = mixed.blocks;
        self.core.accept(
            spec,
            mixed.arguments(),
            Some(Extent::Blocks(blocks)),
            Some(blocks as u64),
        )?;
        let kernels = mixed.locate(&mut self.core.tables.buffers);
        // SAFETY: see above.
        Ok(unsafe {
            self.core
                .add_work(spec, kernels, Division::Blocks(blocks as u16))
        }?)
    }

    /// # Safety
    /// As for `Submitter::add_work`.
    unsafe fn add_body(
        &mut self,
        spec: &Spec<'_>,
        body: impl Body + 'env,
        division: Division,
    ) -> Result<TaskId, Error> {
        let kernel = Kernel {
            name: spec.kernel,
            core_type: spec.core_type,
            body: Box::new(body),
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { self.core.add_work(spec, [kernel], division) }?)
    }

    #[track_caller]
    pub(crate) fn add_producer<A, F, T>(
        &mut self,
        spec: Spec<'_>,
        args: A,
        mut kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> Result<T, KernelError> + Send + 'env,
        T: Send + 'env,
    {
        self.core.store.make_room_for_value();
        let (room, value) = self.room_for::<T>();
        self.add_task(&spec, (args, room.write()), move |(views, room)| {
            kernel(views).map(|value| room.set(value))
        })?;
        Ok(value)
    }

    #[track_caller]
    pub(crate) fn add_future<A, F, U, T>(
        &mut self,
        spec: &Spec<'_>,
        args: A,
        kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> U + Send + 'env,
        U: Future<Output = Result<T, KernelError>> + Send + 'env,
        T: Send + 'env,
    {
        spec.require_workers("its kernel returns a future, which only the workers can poll")?;
        let (room, value) = self.room_for::<T>();
        let (args, room) = self.accept(spec, &mut (args, room.write()), None, 1)?;
        let driver = Awaiting::new(FutureBody::<A, F, U, T>::new(args, room, kernel));
        // SAFETY: see above.
        unsafe { self.core.add_driver(spec, Arc::new(driver)) };
        Ok(value)
    }

    /// The empty room for what a task returns, and the value that it will hold. The value must reach
    /// user code only once a task has been added that writes the room, and succeeds only by filling it.
    #[track_caller]
    fn room_for<T: Send + 'env>(&mut self) -> (Value<Returned<T>>, Value<T>) {
        // SAFETY: a `Returned<T>` starts with its `T`, which is there for every later claim.
        unsafe {
            let (place, memory) = self.core.keep(Owned::room_for::<T>());
            (
                Value(Tensor::whole(place, &memory)),
                Value(Tensor::whole(place, &memory)),
            )
        }
    }
}
