//! The longest chain of tasks.

use crate::Nanos;
use crate::analysis::{Analysis, Caveat};

/// The chain of edges with the most kernel time. No number of cores ends the run sooner.
///
/// A task with several blocks or slots counts with its longest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CriticalPath {
    /// The kernel time along it.
    pub length: Nanos,
    /// The tokens of its tasks, first to last.
    pub tasks: Vec<u64>,
    /// Each kernel's part of it, largest first.
    pub kernels: Vec<KernelShare>,
}

/// One kernel's part of the critical path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelShare {
    /// The kernel.
    pub name: String,
    /// How many of the path's tasks run it.
    pub count: u64,
    /// Their time.
    pub total: Nanos,
}

impl Analysis<'_> {
    /// Finds the critical path.
    ///
    /// # Errors
    ///
    /// If the trace has no times or no dependencies.
    pub fn critical_path(&self) -> Result<CriticalPath, Caveat> {
        let length = self.critical_length()?;
        let chains = self.chains();
        let mut shares = vec![(0, Nanos::ZERO); self.kernel_names().len()];
        let mut tasks = Vec::new();
        let ends_path = |&index: &usize| chains[index] == length && self.times[index].ran();
        let mut next = (0..chains.len()).rfind(ends_path).map(|last| last as u32);
        while let Some(index) = next {
            let times = &self.times[index as usize];
            tasks.push(times.token);
            if times.ran() {
                let (count, total) = &mut shares[times.kernel as usize];
                (*count, *total) = (*count + 1, *total + times.duration);
            }
            let edges = self
                .task(index)
                .edges_in()
                .iter()
                .filter(|edge| self.order().keeps(edge));
            next = edges
                .map(|edge| edge.from)
                .max_by_key(|&from| chains[from as usize]);
        }
        tasks.reverse();

        let mut kernels: Vec<_> = (self.kernel_names().zip(shares))
            .filter(|&(_, (count, _))| count > 0)
            .map(|(name, (count, total))| KernelShare {
                name: name.into(),
                count,
                total,
            })
            .collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total));
        Ok(CriticalPath {
            length,
            tasks,
            kernels,
        })
    }

    pub(super) fn critical_length(&self) -> Result<Nanos, Caveat> {
        self.require_dependencies()?;
        if self.lanes().iter().all(|lane| lane.spans().is_empty()) {
            return Err(Caveat::NoTimes);
        }
        Ok(self.chains().iter().copied().max().unwrap_or_default())
    }

    /// For each task, the length of the longest chain that ends with it.
    fn chains(&self) -> &[Nanos] {
        self.derived
            .chains
            .get_or_init(|| self.earliest_ends(|_| Nanos::ZERO))
    }
}
