//! Making subgraphs and using them, in a stream or a graph.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laneway_core::error::{self as core, ErrorKind};
use laneway_core::graph::{self, Passes, Subgraph};
use laneway_core::memory::Buffers;
use laneway_core::submit::{Spec, Store, TaskId};
use ndarray::Dimension;

use crate::builder::Builder;
use crate::data::{Args, Tensor, ViewsOf};
use crate::graph::{Graph, GraphBuilder};
use crate::outcome::Error;

const NOT_FOR_DEVICES: &str = "it is a subgraph, whose tasks each say where they run";

/// Joins the tensors of a graph that is being [embedded](crate::Submit::embed) to outer ones.
pub struct Links<'a, 'env> {
    outer: &'a mut Buffers,
    inner: &'a Graph<'env>,
    links: &'a mut graph::Links,
}

impl Links<'_, '_> {
    /// Puts `outer`, which may be a part of a tensor, in the place of the whole tensor `inner`.
    ///
    /// # Errors
    /// As for [`Graph::bind`]; if `inner` is linked already; or if `outer` overlaps another link and
    /// one of them is written.
    pub fn link<T, D: Dimension + 'static>(
        &mut self,
        inner: &Tensor<T, D>,
        outer: &Tensor<T, D>,
    ) -> Result<(), Error> {
        Ok(self.links.link(
            &self.inner.core,
            inner.view(),
            self.outer,
            outer.view(),
            size_of::<T>(),
        )?)
    }
}

impl fmt::Debug for Links<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Links").finish_non_exhaustive()
    }
}

impl<'env, S: Store> Builder<'env, S> {
    pub(crate) fn add_subgraph(
        &mut self,
        passes: Passes,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<(), Error>,
    ) -> Result<Subgraph, Error> {
        let mut inner = GraphBuilder::new(Some(&self.core.tables.buffers));
        let owner = inner.core.tables.buffers.owner();
        body(&mut inner)?;
        Ok(self.core.record(inner.core, owner, passes)?)
    }

    pub(crate) fn add_embedded(
        &mut self,
        graph: Graph<'env>,
        link: impl FnOnce(&mut Links<'_, 'env>) -> Result<(), Error>,
    ) -> Result<Subgraph, Error> {
        let mut links = graph::Links::default();
        link(&mut Links {
            outer: &mut self.core.tables.buffers,
            inner: &graph,
            links: &mut links,
        })?;
        Ok(self.core.embed(graph.core, links)?)
    }

    pub(crate) fn add_replay(
        &mut self,
        spec: &Spec<'_>,
        subgraph: &Subgraph,
    ) -> Result<TaskId, Error> {
        spec.require_workers(NOT_FOR_DEVICES)?;
        Ok(self.core.replay(spec, subgraph, None)?)
    }

    pub(crate) fn add_repeat<A, F>(
        &mut self,
        spec: &Spec<'_>,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<A, Error>,
        mut until: F,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> bool + Send + 'env,
    {
        // Its merges would come after it, and the condition must be what ends a pass.
        if A::REDUCES {
            let message = "the condition of a `repeat` cannot reduce, but it can update";
            return Err(core::Error::new(ErrorKind::Unsupported, message)
                .refusing(spec.kernel)
                .into());
        }
        let condition = Arc::new(AtomicBool::new(false));
        let subgraph = self.add_subgraph(Passes::Until(condition.clone()), |inner| {
            let args = body(inner)?;
            let (name, sinks) = ([spec.kernel, " (until)"].concat(), inner.core.sinks());
            let decide = move |views: ViewsOf<'_, A>| condition.store(until(views), Relaxed);
            inner
                .add_task(
                    &Spec {
                        after: &sinks,
                        ..Spec::new(&name)
                    },
                    args,
                    decide,
                )
                .map(drop)
        })?;
        self.add_replay(spec, &subgraph)
    }

    pub(crate) fn add_branch<A, F>(
        &mut self,
        spec: &Spec<'_>,
        args: A,
        mut holds: F,
        body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<(), Error>,
    ) -> Result<TaskId, Error>
    where
        A: Args + 'env,
        F: for<'v> FnMut(ViewsOf<'v, A>) -> bool + Send + 'env,
    {
        spec.require_workers(NOT_FOR_DEVICES)?;
        let condition = Arc::new(AtomicBool::new(false));
        let subgraph = self.add_subgraph(Passes::If(condition.clone()), body)?;
        let name = [spec.kernel, " (if)"].concat();
        let decide = move |views: ViewsOf<'_, A>| condition.store(holds(views), Relaxed);
        let test = Spec {
            after: spec.after,
            priority: spec.priority,
            ..Spec::new(&name)
        };
        let first = self.add_task(&test, args, decide)?;
        Ok(self.core.replay(
            &Spec {
                after: &[first],
                ..*spec
            },
            &subgraph,
            Some(first),
        )?)
    }
}
