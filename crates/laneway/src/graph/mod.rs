//! Graph mode: build once, run many times.

mod binding;
mod builder;
mod cycle;
mod declared;
mod edges;
mod front_end;
mod nested;
mod nodes;
mod routed;

use std::fmt;
use std::marker::PhantomData;

pub use binding::BoundGraph;
pub use builder::GraphBuilder;
use declared::Declared;
use ndarray::{ArrayView, ArrayViewMut, Dimension};
pub(crate) use nested::{
    Composed, GUEST_RING, Guests, Solo, Tenancy, branch, embed, record, repeat, replay,
};
pub use nested::{Links, Subgraph};
use nodes::Nodes;

use crate::data::{Buffers, Claims};
use crate::reduce::Loans;
use crate::task::Interner;
use crate::{Args, Error, ErrorKind, Lend, Tensor, Value, ViewsOf};

/// Tasks and edges that were checked once, and can be [run](crate::Runtime::run) any number of
/// times with no allocation per task.
///
/// ```
/// use laneway::{Graph, Runtime, ndarray::{Array1, array}};
///
/// let mut builder = Graph::builder();
/// let x = builder.own(array![1.0, 2.0]);
/// let sum = builder.own(Array1::zeros(2));
/// builder.task("add", (x.read(), sum.update()), |(x, mut sum)| sum += &x)?;
/// let mut graph = builder.build()?;
///
/// let runtime = Runtime::new()?;
/// runtime.run(&mut graph)?;
/// graph.view_mut(&x)?.fill(10.0);
/// runtime.run(&mut graph)?;
/// runtime.run(graph.bind(&x, &[100.0, 200.0])?)?;
/// assert_eq!(graph.view(&sum)?, array![111.0, 212.0]);
/// # Ok::<(), laneway::Error>(())
/// ```
pub struct Graph<'env> {
    nodes: Nodes,
    roots: Vec<u32>,
    ranked_roots: Vec<u32>,
    sinks: usize,
    kernels: Interner,
    declared: Declared,
    buffers: Buffers,
    guests: Guests,
    /// Whether its works or its guests may point to data that was bound for an earlier run.
    is_rebound: bool,
    /// Its destructor also makes the compiler keep `'env` alive for those of the nodes.
    owned: Vec<Box<dyn Send + 'env>>,
    /// Invariant, so that nothing shorter-lived can be lent.
    env: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl<'env> Graph<'env> {
    /// A builder with no tasks.
    pub fn builder() -> GraphBuilder<'env> {
        GraphBuilder::new(Self {
            nodes: Nodes::default(),
            roots: Vec::new(),
            ranked_roots: Vec::new(),
            sinks: 0,
            kernels: Interner::default(),
            declared: Declared::default(),
            buffers: Buffers::new(),
            guests: Guests::default(),
            is_rebound: false,
            owned: Vec::new(),
            env: PhantomData,
        })
    }

    /// The number of tasks.
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.nodes.len()
    }

    /// Whether there are no tasks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads a tensor, or a part of one, between runs.
    ///
    /// # Errors
    /// If it is not this graph's.
    pub fn view<T: Send + Sync, D: Dimension + 'static>(
        &self,
        tensor: &Tensor<T, D>,
    ) -> Result<ArrayView<'_, T, D>, Error> {
        // SAFETY: writing takes a `&mut` of the graph.
        unsafe { self.open(tensor.read()) }
    }

    /// Changes a tensor, or a part of one, between runs.
    ///
    /// # Errors
    /// If it is not this graph's, or was lent read-only.
    pub fn view_mut<T: Send + Sync, D: Dimension + 'static>(
        &mut self,
        tensor: &Tensor<T, D>,
    ) -> Result<ArrayViewMut<'_, T, D>, Error> {
        // SAFETY: the view keeps the graph borrowed exclusively.
        unsafe { self.open(tensor.update()) }
    }

    /// Reads a value between runs.
    ///
    /// # Errors
    /// If it is not this graph's, or its [task](crate::Submit::produce) has never succeeded.
    pub fn value<T: Send + Sync>(&self, value: &Value<T>) -> Result<&T, Error> {
        self.view(value.as_ref()).map(ArrayView::into_scalar)
    }

    /// Changes a value between runs.
    ///
    /// # Errors
    /// As for [`value`](Self::value).
    pub fn value_mut<T: Send>(&mut self, value: &Value<T>) -> Result<&mut T, Error> {
        // SAFETY: the reference keeps the graph borrowed exclusively.
        unsafe { self.open(value.update()) }
    }

    /// Puts `data` in the place of a whole `tensor`, for the one run that the result is passed to.
    /// The data may have another layout.
    ///
    /// # Errors
    /// If the tensor is not this graph's or the shapes differ; if tasks write the tensor and the
    /// data is read-only; or if the layouts differ and tasks use the tensor transposed, reshaped or
    /// without one of its axes.
    pub fn bind<'a, T, D, L>(
        &'a mut self,
        tensor: &Tensor<T, D>,
        data: L,
    ) -> Result<BoundGraph<'a, 'env>, Error>
    where
        D: Dimension,
        L: Lend<'a, Elem = T>,
    {
        BoundGraph::from(self).bind(tensor, data)
    }

    /// # Safety
    /// No view that conflicts with `args` exists while the result does, and they do not reduce.
    unsafe fn open<A: Args>(&self, args: A) -> Result<ViewsOf<'_, A>, Error> {
        let mut claims = Claims::default();
        claims.gather(&args, &self.buffers)?;
        for claim in claims.list() {
            let presence = self.buffers.at(claim.buffer).memory.presence;
            // SAFETY: the graph owns the flag, and only a run writes it.
            if presence.is_some_and(|is_present| unsafe { !is_present.read() }) {
                let message = "the task that returns the value has not succeeded in any run";
                return Err(Error::new(ErrorKind::Absent, message));
            }
        }
        // SAFETY: the memory lives as long as the graph, which is not running while it is borrowed.
        Ok(unsafe { A::open(args.locate(&self.buffers), &mut Loans::default()) })
    }
}

impl fmt::Debug for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Graph");
        fields.field("tasks", &self.len()).finish_non_exhaustive()
    }
}
