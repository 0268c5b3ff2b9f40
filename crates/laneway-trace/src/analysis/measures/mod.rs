//! Measures that several answers need, each worked out on first use.

mod chains;
mod contention;
mod lower_bound;
mod occupancy;
mod overhead;
mod readiness;

use std::sync::OnceLock;

pub(crate) use contention::Holder;
pub(crate) use lower_bound::LowerBound;
pub(crate) use overhead::LONG_GAP;

use crate::Nanos;
use crate::dependencies::Maxima;

#[derive(Default)]
pub(super) struct Measures {
    last_to_end: OnceLock<Maxima>,
    last_to_fail: OnceLock<Maxima>,
    ready_times: OnceLock<Vec<Nanos>>,
    runnable_times: OnceLock<Vec<Nanos>>,
    contention: OnceLock<Option<contention::Contention>>,
    chains: OnceLock<Vec<Nanos>>,
    lower_bound: OnceLock<LowerBound>,
    task_overhead: OnceLock<Nanos>,
    submission: OnceLock<overhead::Submission>,
    pools: OnceLock<Vec<occupancy::Pool>>,
}
