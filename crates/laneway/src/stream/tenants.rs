//! Freeing the subgraphs that a stream has done with, so that a long one can have any number.

use super::Stream;
use crate::graph::Tenancy;
use crate::infer::Fate;
use crate::task::TaskRef;

#[derive(Default)]
pub(super) struct Tenants {
    /// Oldest first. Once it has no handle, each has the tasks whose end is that of its last use.
    all: Vec<(Tenancy, Option<Vec<TaskRef>>)>,
    /// Sweeps come further apart the more they leave, so their cost per subgraph is constant.
    until_sweep: usize,
}

impl Stream<'_, '_> {
    pub(super) fn add_tenant(&mut self, tenancy: Tenancy) {
        self.tenants.all.push((tenancy, None));
        match self.tenants.until_sweep.checked_sub(1) {
            Some(left) => self.tenants.until_sweep = left,
            None => self.sweep_tenants(),
        }
    }

    fn sweep_tenants(&mut self) {
        let Tenants { all, until_sweep } = &mut self.tenants;
        // Newest first, since a guest holds the handles of the older ones that it replays.
        for (tenancy, users) in all.iter_mut().rev().filter(|(it, _)| !it.has_handles()) {
            let users = users.get_or_insert_with(|| {
                let mut users = Vec::new();
                self.buffers.close(tenancy.hidden);
                self.inference.close(tenancy.hidden, &mut users);
                users
            });
            if users
                .iter()
                .all(|&task| self.rings.fate(task) != Fate::Pending)
            {
                // SAFETY: every use claims the hidden value, and with no handle there can be no
                // more. The guests inside are used only by it.
                let remove = |first| unsafe { self.guests.remove(first) };
                // All go before any is dropped, since the user's destructors may panic.
                drop(Vec::from_iter(tenancy.guests.drain(..).map(remove)));
            }
        }
        all.retain(|(tenancy, _)| !tenancy.guests.is_empty());
        *until_sweep = all.len() / 2;
    }
}
