//! How often each subgraph ran, and how long its passes took.

use std::collections::BTreeMap;

use crate::Nanos;
use crate::analysis::Analysis;

/// The passes of the subgraphs of one name, each from its first start to its last end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SubgraphStats {
    pub name: String,
    /// How often one was begun. A branch that was not taken does not count.
    pub uses: u64,
    pub passes: u64,
    pub total: Nanos,
    pub median: Nanos,
    pub longest: Nanos,
    /// The number of the longest pass.
    pub longest_pass: u32,
}

impl Analysis<'_> {
    /// Largest total first.
    pub(super) fn subgraph_stats(&self) -> Vec<SubgraphStats> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for pass in &self.passes().in_order {
            let name = self.task(pass.launch).kernel_name();
            let passes = by_name.entry(name).or_default();
            passes.push((pass.end - pass.start, pass.number));
        }
        let stats = by_name.into_iter().map(|(name, passes)| {
            let mut times: Vec<_> = passes.iter().map(|&(time, _)| time).collect();
            let (longest, longest_pass) = passes.iter().copied().max().unwrap_or_default();
            SubgraphStats {
                name: name.into(),
                uses: passes.iter().filter(|&&(_, number)| number == 1).count() as u64,
                passes: passes.len() as u64,
                total: times.iter().copied().sum(),
                median: Nanos::median(&mut times),
                longest,
                longest_pass,
            }
        });
        let mut stats: Vec<_> = stats.collect();
        stats.sort_by_key(|subgraph| std::cmp::Reverse(subgraph.total));
        stats
    }
}
