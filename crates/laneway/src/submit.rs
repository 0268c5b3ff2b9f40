//! What streams and graph builders have in common.

use laneway_core::error::KernelError;
use laneway_core::graph::{Passes, Subgraph};
use laneway_core::submit::{Store, TaskId};
use laneway_core::task::Block;
use ndarray::{Array, Dimension};

use crate::builder::Builder;
use crate::data::{Args, Domain, Lend, Tensor, Value, ViewsOf};
use crate::graph::{Graph, GraphBuilder};
use crate::kernel::{Call, KernelOutput, Mixed};
use crate::outcome::Error;
use crate::subgraph::Links;
use crate::task::Task;

mod sealed {
    use super::{Builder, Store};

    pub trait AsBuilder<'env> {
        type Store: Store;

        fn as_builder(&mut self) -> &mut Builder<'env, Self::Store>;
    }

    impl<'env, S: Store> AsBuilder<'env> for Builder<'env, S> {
        type Store = S;

        #[inline(always)]
        fn as_builder(&mut self) -> &mut Self {
            self
        }
    }
}

impl<'env, S: Store> Submit<'env> for Builder<'env, S> {}

/// All that can be added to both a [`Stream`](crate::Stream) and a [`GraphBuilder`]. Data and plain tasks need no
/// import, but are here too, so that one function can describe work for either.
///
/// ```
/// use laneway::{Error, Graph, Runtime, Submit};
///
/// fn double<'env>(to: &mut impl Submit<'env>, data: &'env mut [i32]) -> Result<(), Error> {
///     let data = to.lend(data);
///     for i in 0..data.dim() {
///         to.task("double", data.slice(i..=i).update(), |mut x| x *= 2)?;
///     }
///     Ok(())
/// }
///
/// let (runtime, mut data) = (Runtime::new()?, [1, 2, 3]);
/// runtime.stream(|s| double(s, &mut data))?;
///
/// let mut builder = Graph::builder();
/// double(&mut builder, &mut data)?;
/// runtime.run(&mut builder.build()?)?;
/// assert_eq!(data, [4, 8, 12]);
/// # Ok::<(), Error>(())
/// ```
pub trait Submit<'env>: sealed::AsBuilder<'env> {
    /// See [`Builder::lend`].
    #[track_caller]
    fn lend<L: Lend<'env>>(&mut self, data: L) -> Tensor<L::Elem, L::Dim> {
        self.as_builder().lend(data)
    }

    /// See [`Builder::lend_value`].
    #[track_caller]
    fn lend_value<T: Send>(&mut self, value: &'env mut T) -> Value<T> {
        self.as_builder().lend_value(value)
    }

    /// See [`Builder::own`].
    #[track_caller]
    fn own<T: Send + Sync + 'env, D: Dimension + 'env>(
        &mut self,
        array: Array<T, D>,
    ) -> Tensor<T, D> {
        self.as_builder().own(array)
    }

    /// See [`Builder::own_value`].
    #[track_caller]
    fn own_value<T: Send + 'env>(&mut self, value: T) -> Value<T> {
        self.as_builder().own_value(value)
    }

    /// See [`Builder::name`].
    fn name<T, D: Dimension>(
        &mut self,
        tensor: &impl AsRef<Tensor<T, D>>,
        name: &str,
    ) -> Result<(), Error> {
        self.as_builder().name(tensor, name)
    }

    /// See [`Stream::task`](crate::Stream::task). The kernel must be able to run many times, as in a graph.
    #[inline]
    fn task<'a, A, F, R>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> R + Send + 'env,
        R: KernelOutput,
    {
        self.as_builder().add_task(&task.into().0, args, kernel)
    }

    /// Adds a task whose kernel returns a value, which later tasks take like one that was lent. It is
    /// [owned](Self::own_value) by this front end, and a graph replaces it in each run.
    ///
    /// ```
    /// use laneway::Runtime;
    ///
    /// let run = Runtime::new()?.stream(|s| {
    ///     let text = s.produce("fetch", (), |()| Ok(String::from("21")))?;
    ///     let number = s.produce("parse", text.read(), |text| Ok(2 * text.parse::<i32>()?))?;
    ///     s.wait(number.read()).copied()
    /// })?;
    /// assert_eq!(run.into_output(), 42);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// In a stream, this first waits while 8 closed scopes for each worker have values left to drop.
    ///
    /// # Errors
    /// As for [`task`](Self::task).
    #[track_caller]
    fn produce<'a, A, F, T>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> Result<T, KernelError> + Send + 'env,
        T: Send + 'env,
    {
        self.as_builder().add_producer(task.into().0, args, kernel)
    }

    /// Adds a task that an outside event completes. Its kernel starts something, such as I/O, and
    /// returns a future of the value. The workers poll that when it is woken, and run other tasks
    /// in between. What depends on the task's arguments or its value waits until the future is done.
    ///
    /// ```
    /// use futures_channel::oneshot;
    /// use laneway::Runtime;
    ///
    /// Runtime::new()?.stream(|s| {
    ///     let manifest = s.produce_async("read", (), |()| {
    ///         let (done, result) = oneshot::channel();
    ///         std::thread::spawn(|| done.send(std::fs::read_to_string("Cargo.toml")));
    ///         async { Ok(result.await??) }
    ///     })?;
    ///     s.task("check", manifest.read(), |text| assert!(text.contains("[package]")))?;
    ///     Ok(())
    /// })?;
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// The future cannot keep the kernel's views, and is dropped if the run is stopped or its
    /// orchestrator fails. One that needs an executor's context, as Tokio's sockets do, must be
    /// spawned there: await its handle.
    ///
    /// # Errors
    /// As for [`task`](Self::task), or if the task is only [for a device](Task::on).
    #[track_caller]
    fn produce_async<'a, A, F, U, T>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        kernel: F,
    ) -> Result<Value<T>, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> U + Send + 'env,
        U: Future<Output = Result<T, KernelError>> + Send + 'env,
        T: Send + 'env,
    {
        self.as_builder().add_future(&task.into().0, args, kernel)
    }

    /// Adds a parallel loop over a range or over [tiles](Tensor::tiles), as one task. The workers
    /// size their shares by how long items take, and take over each other's if the work is uneven.
    ///
    /// Over a range, each call of `kernel` gets a stretch of it, and that part of every
    /// [split](crate::Write::split) argument. Over tiles, it gets one [`Tile`](crate::Tile), and that
    /// tile of every [tiled](crate::Tiles::update) argument. Other arguments are read whole, or
    /// [reduced](Tensor::reduce).
    ///
    /// ```
    /// use laneway::{Runtime, Submit, ndarray::{Array1, Array2}};
    ///
    /// let (mut m, mut sums) = (Array2::<usize>::zeros((4, 6)), Array1::zeros(4));
    /// Runtime::new()?.stream(|s| {
    ///     let (m, sums) = (s.lend(&mut m), s.lend(&mut sums));
    ///     let tiles = m.tiles((2, 2));
    ///     s.for_each("fill", tiles, tiles.write(), |at, mut tile| tile.fill(at.index.0))?;
    ///
    ///     let args = (m.read().split(0), sums.write().split(0));
    ///     s.for_each("sum", 0..4, args, |_, (rows, mut sums)| {
    ///         sums.iter_mut().zip(rows.rows()).for_each(|(sum, row)| *sum = row.sum());
    ///     })?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(sums.to_vec(), [0, 0, 6, 6]);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// A worker takes its share of a range in some 32 stretches or more, so that heavy items can be
    /// shared wherever they lie. A kernel that is dear to set up does better on tiles. A loop that
    /// reduces is cut into stretches by its length alone, so that its result is always the same.
    ///
    /// After a call has failed, no more begin. [On a device](Task::on), the loop is spread over up to
    /// 64 equal blocks.
    ///
    /// # Errors
    /// As for [`task`](Self::task); if a written argument is neither divided nor reduced; or if a
    /// divided one has another number of parts than the loop.
    fn for_each<'a, D, A, F, R>(
        &mut self,
        task: impl Into<Task<'a>>,
        domain: D,
        args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        D: Domain + 'env,
        A: Args + 'env,
        F: for<'v> Fn(D::Part, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        self.as_builder()
            .add_loop(&task.into().0, domain, args, kernel)
    }

    /// Adds a task whose kernel runs once for each of `blocks`, on as many cores as are free. Unlike
    /// a [loop](Self::for_each)'s, its division is the same in every run and on every device.
    ///
    /// Blocks run at once, so each written argument must say how it [splits](crate::Write::split).
    /// One that is read may split too, or else every block gets all of it.
    ///
    /// ```
    /// # use laneway::{Runtime, Submit, ndarray::{Array1, Array2}};
    /// let (m, v, mut out) = (Array2::<f32>::ones((10, 3)), Array1::ones(3), Array1::zeros(10));
    /// Runtime::new()?.stream(|s| {
    ///     let (m, v, out) = (s.lend(&m), s.lend(&v), s.lend(&mut out));
    ///     let args = (m.read().split(0), v.read(), out.write().split(0));
    ///     s.spread("product", 4, args, |_, (m, v, mut out)| out.assign(&m.dot(&v)))?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(out.sum(), 30.0);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`task`](Self::task); if there are no blocks or more than 65,535; or if several would
    /// write an argument that is not split.
    fn spread<'a, A, F, R>(
        &mut self,
        task: impl Into<Task<'a>>,
        blocks: usize,
        args: A,
        kernel: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        self.as_builder()
            .add_spread(&task.into().0, blocks, args, kernel)
    }

    /// Adds a task whose kernels start together on one cluster of a device. With
    /// [`or_cpu`](Task::or_cpu) and no such cluster they run on the workers, and then perhaps one
    /// after another.
    ///
    /// # Errors
    /// As for [`spread`](Self::spread), with the arguments of all kernels taken as one task's.
    fn mixed<'a>(
        &mut self,
        task: impl Into<Task<'a>>,
        kernels: Mixed<'env>,
    ) -> Result<TaskId, Error> {
        self.as_builder().add_mixed(&task.into().0, kernels)
    }

    /// Adds a task that calls a device's own kind of kernel, on the type of core that the program names.
    ///
    /// # Errors
    /// As for [`spread`](Self::spread), or if the program refuses its arguments.
    fn call<'a>(&mut self, task: impl Into<Task<'a>>, call: Call) -> Result<TaskId, Error> {
        let core = &mut self.as_builder().core;
        Ok(core.add_call(&task.into().0, call.program, &call.arguments, call.blocks)?)
    }

    /// Records the tasks that `body` adds, and infers their edges once. They run each time that the
    /// result is [replayed](Self::replay). `body` may use this front end's tensors, and lend others.
    /// What it returns, such as its last task's id, is dropped.
    ///
    /// ```
    /// use laneway::{Runtime, Submit};
    ///
    /// let mut x = [1, 10];
    /// Runtime::new()?.stream(|s| {
    ///     let x = s.lend(&mut x);
    ///     let step = s.record(|g| {
    ///         g.task("double", x.slice(..1).update(), |mut x| x *= 2)?;
    ///         g.task("decrease", x.slice(1..).update(), |mut x| x -= 1)?;
    ///         Ok(())
    ///     })?;
    ///     (0..3).try_for_each(|_| s.replay("step", &step).map(drop))
    /// })?;
    /// assert_eq!(x, [8, 7]);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `body`; a cycle; a task that [calls](Self::call) a device's program; or, in a
    /// stream, a task that no core can run.
    fn record<B>(
        &mut self,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<B, Error>,
    ) -> Result<Subgraph, Error> {
        self.as_builder()
            .add_subgraph(Passes::Once, |inner| body(inner).map(drop))
    }

    /// Takes over a finished graph, to [replay](Self::replay) it here. It keeps its own data, but
    /// for the tensors that `link` joins to this front end's.
    ///
    /// ```
    /// use laneway::{Graph, Runtime, Submit, ndarray::Array1};
    ///
    /// let mut builder = Graph::builder();
    /// let pair = builder.own(Array1::zeros(2));
    /// builder.task("swap", pair.update(), |mut pair| pair.swap(0, 1))?;
    /// let swap = builder.build()?;
    ///
    /// let mut x = [1, 2, 3];
    /// Runtime::new()?.stream(|s| {
    ///     let x = s.lend(&mut x);
    ///     let swap = s.embed(swap, |links| links.link(&pair, &x.slice(1..)))?;
    ///     s.replay("swap the last two", &swap)
    /// })?;
    /// assert_eq!(x, [1, 3, 2]);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `link`, and as for [`record`](Self::record).
    fn embed(
        &mut self,
        graph: Graph<'env>,
        link: impl FnOnce(&mut Links<'_, 'env>) -> Result<(), Error>,
    ) -> Result<Subgraph, Error> {
        self.as_builder().add_embedded(graph, link)
    }

    /// Runs a subgraph as one task. In each tensor, its argument is the smallest box that holds all
    /// that its tasks touch, and is updated if any of them writes there. Uses of one subgraph run
    /// in turn. If one of its tasks fails, what depends on any part of it is cancelled, and so are its
    /// later uses.
    ///
    /// A priority of `task` orders only the start. The tasks inside have their own, and their own cores.
    ///
    /// # Errors
    /// If the subgraph is another run's or graph's, or uses a temporary whose scope has closed; or
    /// if `task` is only [for a device](Task::on).
    fn replay<'a>(
        &mut self,
        task: impl Into<Task<'a>>,
        subgraph: &Subgraph,
    ) -> Result<TaskId, Error> {
        self.as_builder().add_replay(&task.into().0, subgraph)
    }

    /// Runs the tasks that `body` adds, and then `until`, over and over until that returns `true`.
    /// The workers do this by themselves, as one [replayed](Self::replay) task.
    ///
    /// `body` returns the arguments of `until`, which may be values that its own tasks produce.
    ///
    /// ```
    /// use laneway::{Graph, Runtime, Submit};
    ///
    /// let mut x = 1;
    /// let mut builder = Graph::builder();
    /// let handle = builder.lend_value(&mut x);
    /// builder.repeat(
    ///     "grow",
    ///     |g| {
    ///         g.task("triple", handle.update(), |x| *x *= 3)?;
    ///         let square = g.produce("square", handle.read(), |x| Ok(x * x))?;
    ///         Ok(square.read())
    ///     },
    ///     |&square| square > 10_000,
    /// )?;
    /// Runtime::new()?.run(&mut builder.build()?)?;
    /// assert_eq!(x, 243);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`record`](Self::record), [`replay`](Self::replay) and [`task`](Self::task), or if an
    /// argument of `until` is [reduced](Tensor::reduce).
    fn repeat<'a, A, F>(
        &mut self,
        task: impl Into<Task<'a>>,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<A, Error>,
        until: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> bool + Send + 'env,
    {
        self.as_builder().add_repeat(&task.into().0, body, until)
    }

    /// Runs `condition` on views of `args`, and the tasks that `body` adds only if it returns
    /// `true`. Later tasks wait as for a [replayed](Self::replay) task, and run either way.
    ///
    /// # Errors
    /// As for [`record`](Self::record), [`replay`](Self::replay) and [`task`](Self::task).
    fn branch<'a, A, F, B>(
        &mut self,
        task: impl Into<Task<'a>>,
        args: A,
        condition: F,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<B, Error>,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> bool + Send + 'env,
    {
        self.as_builder()
            .add_branch(&task.into().0, args, condition, |inner| {
                body(inner).map(drop)
            })
    }
}
