//! Infers edges from the accesses to one buffer.

use super::node::{Edge, Mode, Node, Nodes, State};
use super::span::{Span, overlap};

/// The users of a box whose elements all have the same history.
#[derive(Clone, Default)]
struct Cell {
    region: Vec<Span>,
    writers: Vec<Node>,
    readers: Vec<Node>,
    group: Vec<Node>,
    group_mode: Option<Mode>,
}

impl Cell {
    fn conflicts(&self, mode: Mode, task: Option<Node>, edges: &mut Vec<Edge>) {
        let mut wait = |list: &[Node], carries_failure| {
            let others = list.iter().filter(|&&from| Some(from) != task);
            edges.extend(others.map(|&from| Edge {
                from,
                carries_failure,
            }));
        };
        if self.group_mode.is_some_and(|open| open != mode) {
            return wait(&self.group, mode != Mode::Discard);
        }
        wait(&self.writers, mode != Mode::Discard);
        if mode != Mode::Read {
            wait(&self.readers, false);
        }
    }

    fn note(&mut self, task: Node, mode: Mode) {
        if self.group_mode.take_if(|open| *open != mode).is_some() {
            self.writers = std::mem::take(&mut self.group);
            self.readers.clear();
        }
        match mode {
            Mode::Read => self.readers.push(task),
            Mode::Commute | Mode::Reduce => {
                self.group_mode = Some(mode);
                self.group.push(task);
            }
            _ => {
                self.writers = vec![task];
                self.readers.clear();
            }
        }
    }
}

/// Removes from `region` what lies outside `cut`, and returns those parts.
fn trim(region: &mut [Span], cut: &[Span]) -> Vec<Vec<Span>> {
    let mut parts = Vec::new();
    for (axis, cut) in cut.iter().enumerate() {
        let Span { start, end } = region[axis];
        for outside in [Span::new(start, cut.start), Span::new(cut.end, end)] {
            if outside.start < outside.end {
                region[axis] = outside;
                parts.push(region.to_vec());
            }
        }
        region[axis] = Span::new(start.max(cut.start), end.min(cut.end));
    }
    parts
}

/// The dependency tracker of one buffer. All of its accesses have the same rank.
#[derive(Default)]
pub struct Tracker {
    cells: Vec<Cell>,
}

impl Tracker {
    /// Notes one access of `task`, and appends what it must wait for.
    pub fn record(
        &mut self,
        task: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        self.sweep(nodes);
        let mut unused = vec![region.to_vec()];
        for index in 0..self.cells.len() {
            if !overlap(&self.cells[index].region, region) {
                continue;
            }
            for region in trim(&mut self.cells[index].region, region) {
                self.cells.push(Cell {
                    region,
                    ..self.cells[index].clone()
                });
            }
            let cell = &mut self.cells[index];
            cell.conflicts(mode, Some(task), edges);
            cell.note(task, mode);
            for mut part in std::mem::take(&mut unused) {
                if overlap(&part, &cell.region) {
                    unused.extend(trim(&mut part, &cell.region));
                } else {
                    unused.push(part);
                }
            }
        }
        for region in unused {
            let mut cell = Cell {
                region,
                ..Cell::default()
            };
            cell.note(task, mode);
            self.cells.push(cell);
        }
    }

    /// Appends what such an access would wait for, and notes nothing.
    pub fn conflicts(
        &mut self,
        region: &[Span],
        mode: Mode,
        _nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        for cell in self
            .cells
            .iter()
            .filter(|cell| overlap(&cell.region, region))
        {
            cell.conflicts(mode, None, edges);
        }
    }

    /// Appends nodes whose end implies that of every user of the buffer, and forgets everything.
    pub fn close(&mut self, _nodes: &impl Nodes, edges: &mut Vec<Edge>) {
        for cell in self.cells.drain(..) {
            cell.conflicts(Mode::Discard, None, edges);
        }
    }

    /// Forgets everything. The next access may have another rank.
    pub fn clear(&mut self) {
        self.cells.clear();
    }

    /// Whether [`clear`](Self::clear) would lose nothing.
    pub fn is_idle(&mut self, nodes: &impl Nodes) -> bool {
        self.sweep(nodes);
        self.cells.is_empty()
    }

    fn sweep(&mut self, nodes: &impl Nodes) {
        self.cells.retain_mut(|cell| {
            cell.writers
                .retain(|&node| nodes.state(node) != State::Done);
            cell.group.retain(|&node| nodes.state(node) != State::Done);
            cell.readers
                .retain(|&node| nodes.state(node) == State::Pending);
            cell.writers.len() + cell.group.len() + cell.readers.len() > 0
        });
    }
}
