//! How much is recorded.

/// How much the profiler records. Each level adds to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// 0: nothing.
    #[default]
    Off,
    /// 1: when each kernel started and ended.
    Kernels,
    /// 2: when the scheduler dispatched each task, and when it had finished with it.
    Dispatch,
    /// 3: the scheduler's phases and queue depths.
    Scheduler,
    /// 4: the orchestrator's phases and the occupancy of its rings.
    Orchestrator,
}

impl Level {
    /// The level with this number, if there is one.
    pub fn from_number(number: u8) -> Option<Self> {
        use Level::*;
        let levels = [Off, Kernels, Dispatch, Scheduler, Orchestrator];
        levels.get(usize::from(number)).copied()
    }
}
