//! An index of boxes.
//!
//! The index is a crit-bit tree over the interleaved bits of each box's first and last indices.
//! Boxes of like place and shape share a subtree, whatever the order in which they came, and the
//! tree needs no balancing. A branch knows when all of its boxes overlap a region, so for boxes that
//! belong to nodes it can answer with one join node, which it keeps for the next such search.

use smallvec::SmallVec;

use super::node::{Edge, JOIN_AT, Node, Nodes, join_all};
use super::span::{MAX_RANK, Region, Span};
use super::steps::count_steps;

/// The values of all entries with the same box.
pub(super) type Values<V> = SmallVec<[V; 1]>;

/// The extremes of a subtree's boxes along one axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    /// From the lowest start to the highest end.
    hull: Span,
    /// From the highest start to the lowest end, and so often backwards.
    core: Span,
}

impl Bounds {
    fn of(span: Span) -> Self {
        Self {
            hull: span,
            core: span,
        }
    }

    #[inline]
    fn union(self, other: Self) -> Self {
        Self {
            hull: Span::new(
                self.hull.start.min(other.hull.start),
                self.hull.end.max(other.hull.end),
            ),
            core: Span::new(
                self.core.start.max(other.core.start),
                self.core.end.min(other.core.end),
            ),
        }
    }

    /// Whether a box of the subtree may overlap `span`.
    #[inline]
    pub fn may_overlap(&self, span: &Span) -> bool {
        self.hull.overlaps(span)
    }

    /// Whether a box of the subtree may lie inside `span`.
    #[inline]
    pub fn may_lie_in(&self, span: &Span) -> bool {
        span.start <= self.core.start && self.core.end <= span.end
    }

    fn may_equal(&self, span: &Span) -> bool {
        self.may_lie_in(span) && self.hull.start <= span.start && span.end <= self.hull.end
    }
}

/// One bit of one coordinate of a box. A greater bit is tested nearer the root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bit {
    position: u8,
    axis: u8,
    of_end: bool,
}

impl Bit {
    #[inline]
    fn of(self, region: &[Span]) -> usize {
        let span = region[usize::from(self.axis)];
        let index = if self.of_end {
            span.end - 1
        } else {
            span.start
        };
        (index >> self.position) & 1
    }

    /// The greatest bit in which the box of a leaf differs from `region`.
    fn first_difference(leaf: &[Bounds], region: &[Span]) -> Option<Self> {
        let mut first = None;
        for (axis, (Bounds { hull, .. }, span)) in (0..).zip(leaf.iter().zip(region)) {
            for (of_end, bits) in [
                (false, hull.start ^ span.start),
                (true, (hull.end - 1) ^ (span.end - 1)),
            ] {
                first = first.max(bits.checked_ilog2().map(|bit| Self {
                    position: bit as u8,
                    axis,
                    of_end,
                }));
            }
        }
        first
    }
}

enum Vertex<V> {
    Leaf(Values<V>),
    Branch {
        bit: Bit,
        children: [usize; 2],
        /// A value that stands for all of those below, until they change.
        summary: Option<V>,
    },
}

/// Boxes of one rank, which may overlap, each with a value.
pub struct BoxIndex<V> {
    root: Option<usize>,
    rank: usize,
    vertices: Vec<Vertex<V>>,
    /// For each vertex, the bounds along each axis.
    bounds: Vec<Bounds>,
    unused: Vec<usize>,
}

impl<V> Default for BoxIndex<V> {
    fn default() -> Self {
        Self {
            root: None,
            rank: 0,
            vertices: Vec::new(),
            bounds: Vec::new(),
            unused: Vec::new(),
        }
    }
}

impl<V: Copy + PartialEq> BoxIndex<V> {
    /// Adds a box.
    pub fn insert(&mut self, region: &[Span], value: V) {
        let Some(root) = self.root else {
            self.rank = region.len();
            self.vertices.clear();
            self.bounds.clear();
            self.unused.clear();
            self.root = Some(self.add_leaf(region, value));
            return;
        };
        let mut nearest = root;
        while let Vertex::Branch { bit, children, .. } = &self.vertices[nearest] {
            nearest = children[bit.of(region)];
        }
        let difference = Bit::first_difference(self.bounds(nearest), region);

        let (mut parent, mut at) = (None, root);
        while let Vertex::Branch {
            bit,
            children,
            summary,
        } = &mut self.vertices[at]
            && Some(*bit) > difference
        {
            count_steps(1);
            *summary = None;
            if difference.is_some() {
                for (bounds, &span) in self.bounds[at * self.rank..].iter_mut().zip(region) {
                    *bounds = bounds.union(Bounds::of(span));
                }
            }
            let side = bit.of(region);
            (parent, at) = (Some((at, side)), children[side]);
        }
        let Some(bit) = difference else {
            if let Vertex::Leaf(values) = &mut self.vertices[at] {
                values.push(value);
            }
            return;
        };
        let mut children = [at; 2];
        children[bit.of(region)] = self.add_leaf(region, value);
        let branch = self.add_vertex();
        self.set_branch(branch, bit, children);
        match parent.map(|(parent, side)| (&mut self.vertices[parent], side)) {
            Some((Vertex::Branch { children, .. }, side)) => children[side] = branch,
            _ => self.root = Some(branch),
        }
    }

    /// Removes one box with this region and value, if there is one.
    pub fn remove(&mut self, region: &[Span], value: V) {
        self.edit(region, Bounds::may_equal, |_, values| {
            if let Some(index) = values.iter().position(|&other| other == value) {
                values.swap_remove(index);
            }
        });
    }

    /// Visits the value of each box that overlaps `region`, once.
    pub fn for_each_overlapping(&mut self, region: &[Span], mut visit: impl FnMut(V)) {
        self.edit(region, Bounds::may_overlap, |_, values| {
            values.iter().copied().for_each(&mut visit)
        });
    }

    /// Whether there are no boxes.
    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// About the number of different boxes.
    pub(super) fn size(&self) -> usize {
        (self.vertices.len() - self.unused.len()).div_ceil(2)
    }

    /// Lets `edit` remove values from each box that passes `test` on every axis of `region`. Every
    /// box passes for a region with no axes.
    pub(super) fn edit(
        &mut self,
        region: &[Span],
        test: impl Fn(&Bounds, &Span) -> bool,
        mut edit: impl FnMut(LeafBox<'_>, &mut Values<V>),
    ) {
        let passes = |bounds: &[Bounds]| {
            bounds
                .iter()
                .zip(region)
                .all(|(bounds, span)| test(bounds, span))
        };
        if let Some(root) = self.root
            && passes(self.bounds(root))
            && let Some(new_root) = self.edit_below(root, &passes, &mut edit)
        {
            self.root = new_root;
        }
    }

    /// Returns nothing if the subtree is as it was, and otherwise its new root, if it has one.
    fn edit_below(
        &mut self,
        at: usize,
        passes: &impl Fn(&[Bounds]) -> bool,
        edit: &mut impl FnMut(LeafBox<'_>, &mut Values<V>),
    ) -> Option<Option<usize>> {
        count_steps(1);
        let rest = match self.vertices[at] {
            Vertex::Leaf(ref mut values) => {
                let before = values.len();
                edit(LeafBox(&self.bounds[at * self.rank..][..self.rank]), values);
                if !values.is_empty() {
                    return (values.len() != before).then_some(Some(at));
                }
                values.shrink_to_fit();
                None
            }
            Vertex::Branch { bit, children, .. } => {
                let (mut left, mut changed) = (children.map(Some), false);
                for (left, child) in left.iter_mut().zip(children) {
                    if passes(self.bounds(child))
                        && let Some(new_child) = self.edit_below(child, passes, edit)
                    {
                        (*left, changed) = (new_child, true);
                    }
                }
                match left {
                    _ if !changed => return None,
                    [Some(low), Some(high)] => {
                        self.set_branch(at, bit, [low, high]);
                        return Some(Some(at));
                    }
                    [low, high] => low.or(high),
                }
            }
        };
        self.unused.push(at);
        Some(rest)
    }

    #[inline]
    fn bounds(&self, vertex: usize) -> &[Bounds] {
        &self.bounds[vertex * self.rank..][..self.rank]
    }

    fn add_vertex(&mut self) -> usize {
        self.unused.pop().unwrap_or_else(|| {
            self.vertices.push(Vertex::Leaf(Values::new()));
            self.bounds
                .extend_from_slice(&[Bounds::default(); MAX_RANK][..self.rank]);
            self.vertices.len() - 1
        })
    }

    fn add_leaf(&mut self, region: &[Span], value: V) -> usize {
        let leaf = self.add_vertex();
        self.vertices[leaf] = Vertex::Leaf(Values::from_buf([value]));
        for (bounds, &span) in self.bounds[leaf * self.rank..].iter_mut().zip(region) {
            *bounds = Bounds::of(span);
        }
        leaf
    }

    #[inline]
    fn set_branch(&mut self, at: usize, bit: Bit, children: [usize; 2]) {
        self.vertices[at] = Vertex::Branch {
            bit,
            children,
            summary: None,
        };
        for axis in 0..self.rank {
            let [low, high] = children.map(|child| self.bounds[child * self.rank + axis]);
            self.bounds[at * self.rank + axis] = low.union(high);
        }
    }
}

/// The box of a leaf.
pub(super) struct LeafBox<'a>(&'a [Bounds]);

impl LeafBox<'_> {
    pub fn region(&self) -> Region {
        self.0.iter().map(|bounds| bounds.hull).collect()
    }
}

impl BoxIndex<Node> {
    /// Appends edges that together come from exactly the nodes whose boxes overlap `region`. Join
    /// nodes pass on failure if the index holds writers, and `carries_failure` is for the edges.
    pub(super) fn wait_for_overlapping(
        &mut self,
        region: &[Span],
        are_writers: bool,
        carries_failure: bool,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        let mut stack: SmallVec<[usize; 32]> = SmallVec::new();
        let mut found = SmallVec::new();
        let mut next = self.root;
        while let Some(at) = next.take().or_else(|| stack.pop()) {
            count_steps(1);
            let axes = self.bounds(at).iter().zip(region);
            if !axes
                .clone()
                .all(|(bounds, span)| bounds.hull.overlaps(span))
            {
                continue;
            }
            if let Vertex::Branch { children, .. } = self.vertices[at]
                && !axes
                    .clone()
                    .all(|(bounds, span)| bounds.core.overlaps(span))
            {
                next = Some(children[0]);
                stack.push(children[1]);
                continue;
            }
            // A large subtree is likely to be searched for whole again, so it gets one node.
            if self.summarise(at, are_writers, nodes, &mut found) && found.len() > 1 {
                self.join(at, 0, are_writers, nodes, &mut found);
            }
            found
                .iter()
                .for_each(|node| node.add_edge(carries_failure, nodes, edges));
            found.clear();
        }
    }

    /// Appends fewer than [`JOIN_AT`] nodes that stand for a subtree. Returns whether any of them is
    /// a summary.
    fn summarise(
        &mut self,
        at: usize,
        are_writers: bool,
        nodes: &mut impl Nodes,
        found: &mut Found,
    ) -> bool {
        count_steps(1);
        match self.vertices[at] {
            Vertex::Leaf(ref mut values) => {
                if values.len() >= JOIN_AT {
                    *values =
                        Values::from_buf([join_all(values.iter().copied(), are_writers, nodes)]);
                }
                values.iter().for_each(|&node| found.push(node));
                false
            }
            Vertex::Branch {
                summary: Some(summary),
                ..
            } => {
                found.push(summary);
                true
            }
            Vertex::Branch { children, .. } => {
                let start = found.len();
                let large = children.map(|child| self.summarise(child, are_writers, nodes, found));
                let many = found.len() - start >= JOIN_AT;
                if many {
                    self.join(at, start, are_writers, nodes, found);
                }
                many || large != [false; 2]
            }
        }
    }

    /// Replaces the nodes of `found` from `start` on by one, which becomes the summary of a branch.
    fn join(
        &mut self,
        at: usize,
        start: usize,
        are_writers: bool,
        nodes: &mut impl Nodes,
        found: &mut Found,
    ) {
        let join = join_all(found.drain(start..), are_writers, nodes);
        found.push(join);
        if let Vertex::Branch { summary, .. } = &mut self.vertices[at] {
            *summary = Some(join);
        }
    }
}

type Found = SmallVec<[Node; 4 * JOIN_AT]>;
