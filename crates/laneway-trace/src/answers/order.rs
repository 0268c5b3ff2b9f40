//! The order of the tasks along their edges, and when each became ready.

use crate::Nanos;
use crate::analysis::{Analysis, Edge, Task};

/// Puts every task after its producers.
pub(crate) struct Order {
    /// Empty if that is the order of submission, as in every stream.
    tasks: Vec<u32>,
    /// The inverse of `tasks`.
    places: Vec<u32>,
    len: u32,
    /// No run has a cycle, but a made-up trace may. It is cut where it is first met.
    pub has_cycle: bool,
}

impl Order {
    /// A depth-first search through producers, with its own stack.
    fn new(analysis: &Analysis<'_>) -> Self {
        const UNSEEN: u32 = u32::MAX;
        const OPEN: u32 = u32::MAX - 1;

        let len = analysis.times.len() as u32;
        let mut order = Self {
            tasks: Vec::new(),
            places: Vec::new(),
            len,
            has_cycle: false,
        };
        if analysis.edges().iter().all(|edge| edge.from < edge.to) {
            return order;
        }
        order.places = vec![UNSEEN; len as usize];
        let mut stack = Vec::new();
        for root in 0..len {
            let mut next = Some(root);
            loop {
                match next.map(|task| (task, &mut order.places[task as usize])) {
                    Some((task, place @ &mut UNSEEN)) => {
                        *place = OPEN;
                        stack.push((task, analysis.task(task).edges_in().iter()));
                    }
                    Some((_, place)) => order.has_cycle |= *place == OPEN,
                    None => {
                        let (task, _) = stack.pop().expect("its producers just ran out");
                        order.places[task as usize] = order.tasks.len() as u32;
                        order.tasks.push(task);
                    }
                }
                let Some((_, producers)) = stack.last_mut() else {
                    break;
                };
                next = producers.next().map(|edge| edge.from);
            }
        }
        order
    }

    pub fn tasks(&self) -> impl Iterator<Item = u32> {
        (0..self.len).map(|place| self.tasks.get(place as usize).copied().unwrap_or(place))
    }

    /// False for the edges at which cycles were cut.
    #[inline]
    pub fn keeps(&self, edge: &Edge) -> bool {
        !self.has_cycle || self.places[edge.from as usize] < self.places[edge.to as usize]
    }
}

impl Analysis<'_> {
    pub(crate) fn order(&self) -> &Order {
        self.derived.order.get_or_init(|| Order::new(self))
    }

    /// For each task, when it had been submitted and its producers had ended, as far as is known.
    #[inline]
    pub(crate) fn ready_times(&self) -> &[Nanos] {
        self.derived.ready_times.get_or_init(|| {
            let ready = self.tasks().map(|task| {
                let ends = task
                    .edges_in()
                    .iter()
                    .map(|edge| self.times[edge.from as usize].end);
                let ready = ends.fold(task.submitted().unwrap_or_default(), Nanos::max);
                task.start().map_or(ready, |start| ready.min(start))
            });
            ready.collect()
        })
    }

    /// For each task, when it would end with unlimited cores. `end_of` says that of a task whose
    /// producers end at a given time, and is asked about those first.
    pub(super) fn earliest_ends(
        &self,
        mut end_of: impl FnMut(Task<'_>, Nanos) -> Nanos,
    ) -> Vec<Nanos> {
        self.earliest_ends_knowing(|task, ready, _| end_of(task, ready))
    }

    /// The same, where `end_of` also sees the ends so far.
    pub(super) fn earliest_ends_knowing(
        &self,
        mut end_of: impl FnMut(Task<'_>, Nanos, &[Nanos]) -> Nanos,
    ) -> Vec<Nanos> {
        let mut ends = vec![Nanos::ZERO; self.times.len()];
        for task in self.order().tasks().map(|index| self.task(index)) {
            // An edge that cuts a cycle comes from a task whose end is still zero.
            let producers = task.edges_in().iter().map(|edge| ends[edge.from as usize]);
            let ready = producers.fold(Nanos::ZERO, Nanos::max);
            ends[task.index() as usize] = end_of(task, ready, &ends);
        }
        ends
    }
}
