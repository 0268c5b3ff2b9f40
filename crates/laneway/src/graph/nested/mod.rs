//! Graphs inside a run: replayed, repeated, or run on a condition.
//!
//! Such a graph is a *guest*. Its tasks are scheduled by the run itself, like any others, so they
//! share its workers, devices, trace and failure rules. The front end gets two empty tasks for each
//! use, which both claim all that the guest touches:
//!
//! 1. The *gate* stays unfinished while the guest runs, so those claims cover the guest's tasks.
//! 2. The claims include a write of a hidden value of the guest's own, so that uses never overlap.
//! 3. The task after the gate is there for the trace, in which it follows the guest's last tasks.

mod compose;
mod composed;
mod guest;
mod guests;
mod ledger;
mod links;
mod solo;
mod subgraph;

pub(crate) use compose::{branch, embed, record, repeat, replay};
pub(crate) use composed::Composed;
pub(crate) use guests::Guests;
pub use links::Links;
pub(crate) use solo::Solo;
pub use subgraph::Subgraph;
pub(crate) use subgraph::Tenancy;

/// The ring in the tokens of guests' tasks. Each pass takes new ones.
pub(crate) const GUEST_RING: usize = 255;
