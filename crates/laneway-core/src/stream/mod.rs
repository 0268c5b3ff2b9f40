//! The store whose tasks run while the orchestrator is still submitting.
//!
//! | Module | Holds |
//! |---|---|
//! | `links`, `progress` | the concurrent protocols: edges, and waking the orchestrator |
//! | `slots` | the tasks, as workers see them |
//! | `slab`, `needed` | the tasks, as the orchestrator alone knows them |
//! | `store`, `limits`, `room` | adding a task, and waiting for room to do so |
//! | `scopes`, `orchestrator` | temporaries and values; `wait`, and the run as a whole |

mod limits;
mod links;
#[cfg(all(test, laneway_loom))]
mod models;
mod needed;
mod orchestrator;
mod progress;
mod room;
mod scopes;
mod slab;
mod slots;
mod store;

pub use limits::LARGEST_WINDOW;
pub use orchestrator::run;
pub use scopes::OpenScope;
pub use store::Stream;
