//! What a tracker knows of tasks, and what it tells their store.

/// The fewest nodes that are worth a join node, which costs about as much as that many edges.
pub(super) const JOIN_AT: usize = 8;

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

impl Mode {
    /// The modes whose consecutive accesses form a group.
    pub(super) const GROUPS: [Self; 2] = [Self::Commute, Self::Reduce];

    #[inline]
    pub(super) fn is_exclusive(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::Discard)
    }

    /// The place of the mode in [`GROUPS`](Self::GROUPS).
    #[inline]
    pub(super) fn group(self) -> Option<usize> {
        Self::GROUPS.iter().position(|&mode| mode == self)
    }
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

impl Node {
    pub(super) const NONE: Self = Self {
        id: 0,
        slot: u32::MAX,
    };

    #[inline]
    pub(super) fn is_none(self) -> bool {
        self.slot == u32::MAX
    }

    /// Whether an edge from the node could still delay or poison anything.
    #[inline]
    pub(super) fn matters(self, carries_failure: bool, nodes: &impl Nodes) -> bool {
        match nodes.state(self) {
            State::Pending => true,
            State::Done => false,
            State::Poisoned => carries_failure,
        }
    }

    /// Appends an edge from the node, unless the edge would have no effect.
    #[inline(always)]
    pub(super) fn add_edge(self, carries_failure: bool, nodes: &impl Nodes, edges: &mut Vec<Edge>) {
        if self.matters(carries_failure, nodes) {
            edges.push(Edge {
                from: self,
                carries_failure,
            });
        }
    }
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
    /// The task that is being recorded is `Pending`.
    fn state(&self, node: Node) -> State;

    /// Makes a node that ends when all of `edges` have, and is poisoned if one that carries failure
    /// is. The list may hold duplicates and nodes that have ended.
    fn join(&mut self, edges: &[Edge]) -> Node;
}

/// One node that stands for all of `sources`, of which there is at least one. Makes a join node
/// only if several of them still matter.
pub(super) fn join_all(
    sources: impl IntoIterator<Item = Node>,
    carries_failure: bool,
    nodes: &mut impl Nodes,
) -> Node {
    let mut edges = smallvec::SmallVec::<[Edge; 2 * JOIN_AT]>::new();
    let mut ended = Node::NONE;
    for from in sources {
        if from.matters(carries_failure, nodes) {
            edges.push(Edge {
                from,
                carries_failure,
            });
        } else {
            ended = from;
        }
    }
    match *edges {
        [] => ended,
        [only] => only.from,
        _ => nodes.join(&edges),
    }
}
