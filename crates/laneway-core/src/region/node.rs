//! What a tracker knows of tasks, and what it tells their store.

/// How a task uses a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Reads the elements.
    Read,
    /// Writes some of the elements, and leaves the others as they were.
    Write,
    /// Reads and writes the elements.
    Update,
    /// Replaces all of the elements, so that an earlier failure to write them does not matter.
    Discard,
    /// Updates the elements, in any order with the tasks next to it that do the same.
    Commute,
    /// Contributes to the elements, at the same time as the tasks next to it that do the same.
    Reduce,
}

/// A task or a join node. Only its store gives the fields a meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Node {
    /// Unique among nodes, and in no particular order.
    pub id: u64,
    /// Where the store keeps the node. Never `u32::MAX`.
    pub slot: u32,
}

/// A node to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The node that must end first.
    pub from: Node,
    /// Whether the waiter is poisoned if `from` is.
    pub carries_failure: bool,
}

/// What has become of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The node may not have ended.
    Pending,
    /// The node has succeeded.
    Done,
    /// The node has ended by failing or by being cancelled.
    Poisoned,
}

/// The store of the nodes that a tracker refers to.
pub trait Nodes {
    /// The state of `node`. Must be cheap, and may say `Pending` of a node that has ended.
    fn state(&self, node: Node) -> State;

    /// Makes a node that ends when all of `edges` have, and is poisoned if one that carries failure
    /// is. The list may hold duplicates and nodes that have ended.
    fn join(&mut self, edges: &[Edge]) -> Node;
}
