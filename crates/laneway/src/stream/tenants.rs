//! Freeing the subgraphs that a stream has done with, so that a long one can have any number.

use super::Stream;
use crate::graph::Tenancy;
use crate::infer::Fate;
use crate::task::TaskRef;

#[derive(Default)]
pub(super) struct Tenants {
    /// Those that may get more uses.
    open: Vec<Tenancy>,
    /// The guests of the others, each with the tasks whose end is that of its last use.
    leaving: Vec<(Vec<u32>, Vec<TaskRef>)>,
    /// Sweeps come further apart the more they leave, so their cost per subgraph is constant.
    until_sweep: usize,
}

impl Stream<'_, '_> {
    pub(super) fn add_tenant(&mut self, tenancy: Tenancy) {
        match self.tenants.until_sweep.checked_sub(1) {
            Some(left) => self.tenants.until_sweep = left,
            None => self.sweep_tenants(),
        }
        self.tenants.open.push(tenancy);
    }

    fn sweep_tenants(&mut self) {
        let Tenants {
            open,
            leaving,
            until_sweep,
        } = &mut self.tenants;
        for Tenancy { hidden, guests, .. } in open.extract_if(.., |it| !it.has_handles()) {
            let mut users = Vec::new();
            self.buffers.close(hidden);
            self.inference.close(hidden, &mut users);
            leaving.push((guests, users));
        }
        let has_ended = |&task: &TaskRef| self.rings.fate(task) != Fate::Pending;
        let left = leaving.extract_if(.., |(_, users)| users.iter().all(has_ended));
        // SAFETY: every use claims the hidden value, and with no handle there can be no more. The
        // guests inside are used only by it.
        let remove = |first| unsafe { self.guests.remove(first) };
        let guests = Vec::from_iter(left.flat_map(|(guests, _)| guests).map(remove));
        *until_sweep = (open.len() + leaving.len()) / 2;
        // Last, since the destructors are the user's, and may panic.
        drop(guests);
    }
}
