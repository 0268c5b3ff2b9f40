//! Making guests and using them, in the same way for both front ends.

use std::sync::atomic::Ordering::Relaxed;

use ndarray::Ix0;

use super::guest::{Guest, Passes, Verdict};
use super::links::Link;
use super::{Links, Subgraph, Tenancy};
use crate::data::{Claim, Claims, Memory};
use crate::front_end::{Permit, require_workers};
use crate::{Args, Error, ErrorKind, Graph, GraphBuilder, Submit, Task, TaskId, Tensor, ViewsOf};

const NOT_FOR_DEVICES: &str = "it is a subgraph, whose tasks each say where they run";

pub(crate) fn replay<'env>(
    host: &mut (impl Submit<'env> + ?Sized),
    task: Task<'_>,
    subgraph: &Subgraph,
) -> Result<TaskId, Error> {
    require_workers(&task, NOT_FOR_DEVICES)?;
    let end = [task.kernel, " (end)"].concat();
    host.gate(Permit(()), task, &end, None, subgraph)
}

pub(crate) fn record<'env>(
    host: &mut (impl Submit<'env> + ?Sized),
    body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<(), Error>,
) -> Result<Subgraph, Error> {
    record_with(host, Passes::Once, body)
}

pub(crate) fn repeat<'env, A, F>(
    host: &mut (impl Submit<'env> + ?Sized),
    task: Task<'_>,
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
        return Err(task.refused(Error::new(ErrorKind::Unsupported, message)));
    }
    let verdict = Verdict::default();
    let subgraph = record_with(host, Passes::Until(verdict.clone()), |inner| {
        let args = body(inner)?;
        inner.close_groups()?;
        let (name, sinks) = (format!("{} (until)", task.kernel), inner.sinks());
        let decide = move |views: ViewsOf<'_, A>| verdict.store(until(views), Relaxed);
        inner
            .task(Task::new(&name).after(&sinks), args, decide)
            .map(drop)
    })?;
    host.replay(task, &subgraph)
}

pub(crate) fn branch<'env, A, F>(
    host: &mut (impl Submit<'env> + ?Sized),
    task: Task<'_>,
    args: A,
    mut condition: F,
    body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<(), Error>,
) -> Result<TaskId, Error>
where
    A: Args + 'env,
    F: for<'v> FnMut(ViewsOf<'v, A>) -> bool + Send + 'env,
{
    require_workers(&task, NOT_FOR_DEVICES)?;
    let verdict = Verdict::default();
    let subgraph = record_with(host, Passes::If(verdict.clone()), body)?;
    let [name, end] = ["if", "end"].map(|part| format!("{} ({part})", task.kernel));
    let decide = move |views: ViewsOf<'_, A>| verdict.store(condition(views), Relaxed);
    let first = host.task(
        Task::new(&name).after(task.after).priority(task.priority),
        args,
        decide,
    )?;
    host.gate(
        Permit(()),
        task.after(&[first]),
        &end,
        Some(first),
        &subgraph,
    )
}

pub(crate) fn embed<'env>(
    host: &mut (impl Submit<'env> + ?Sized),
    graph: Graph<'env>,
    link: impl FnOnce(&mut Links<'_, 'env>) -> Result<(), Error>,
) -> Result<Subgraph, Error> {
    let mut links = Links {
        outer: host.parts(Permit(())).0,
        inner: &graph,
        claims: Claims::default(),
        links: Vec::new(),
    };
    link(&mut links)?;
    let (claims, links) = (links.claims.list().to_vec(), links.links);
    adopt(host, graph, claims, links, Passes::Once)
}

fn record_with<'env>(
    host: &mut (impl Submit<'env> + ?Sized),
    passes: Passes,
    body: impl FnOnce(&mut GraphBuilder<'env>) -> Result<(), Error>,
) -> Result<Subgraph, Error> {
    let graph = host.parts(Permit(())).0.bequeath(|buffers| {
        let identity = buffers.identity();
        let mut inner = GraphBuilder::within(buffers);
        body(&mut inner)?;
        // Another builder may hold pointers that the claims below would not cover.
        if inner.graph.buffers.identity() != identity {
            return Err(Error::new(
                ErrorKind::InvalidHandle,
                "a subgraph's builder was replaced",
            ));
        }
        let mut graph = inner.freeze()?;
        graph.buffers.settle();
        Ok(graph)
    })?;
    let claims = graph.declared.claims.iter().map(|&(_, claim)| claim);
    let shared = claims
        .filter(|claim| claim.buffer < graph.buffers.first())
        .collect();
    adopt(host, graph, shared, Vec::new(), passes)
}

/// Makes `graph`, and the guests that it has, the host's. `claims` are on the host's buffers.
fn adopt<'env>(
    host: &mut (impl Submit<'env> + ?Sized),
    mut graph: Graph<'env>,
    mut claims: Vec<Claim>,
    links: Vec<Link>,
    passes: Passes,
) -> Result<Subgraph, Error> {
    for nodes in graph.guests.nodes().chain([&graph.nodes]) {
        nodes
            .works
            .classes()
            .try_for_each(|class| match class.is_program() {
                // A device would not see that its copy of a tensor has gone stale between two passes.
                true => Err(Error::new(
                    ErrorKind::NoCore,
                    "a subgraph cannot call a device's program",
                )),
                false => host.require(class),
            })?;
    }

    let (buffers, kernels, guests) = host.parts(Permit(()));
    let first_serial = buffers.take_serials(&graph.buffers);
    let hidden: Tensor<(), Ix0> =
        buffers.add(Memory::new(std::ptr::dangling::<()>(), &[], &[], true));
    let mut own = Claims::default();
    own.gather(&hidden.update(), buffers)?;
    claims.extend(own.list());
    let id = graph.buffers.identity();

    let names = graph.kernels.names().since(0);
    let new_ids: Vec<_> = names.iter().map(|name| kernels.id(name)).collect();
    let linked = links
        .iter()
        .map(|link| (link.outer.id(), buffers.at(link.outer.index).memory.clone()))
        .collect();
    let is_stale = !links.is_empty() || graph.is_rebound;
    let mut family = std::mem::take(&mut graph.guests);
    // SAFETY: both front ends drop their guests within `'env`.
    family.add(unsafe { Guest::new(id, graph, links, passes) })?;
    if is_stale {
        family.locate(linked)?;
    }
    let mut firsts = Vec::new();
    for mut guest in family.take_all() {
        guest.nodes.renumber_kernels(&new_ids);
        guest.first_serial = guest.first_serial.wrapping_add(first_serial);
        firsts.push(guests.add(guest)?);
    }
    let subgraph = Subgraph::new(id, claims, buffers);
    host.house(Tenancy::new(&subgraph, hidden.key.index, firsts));
    Ok(subgraph)
}
