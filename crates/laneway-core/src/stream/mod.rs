//! The store whose tasks run while the orchestrator is still submitting.
//!
//! | Module | Holds |
//! |---|---|
//! | `links`, `progress` | the concurrent protocols: edges, and waking the orchestrator |
//! | `slots` | the tasks, as workers see them |
//! | `slab`, `needed` | the tasks, as the orchestrator alone knows them |
//! | `store` | adding a task, within the window |
//! | `scopes`, `orchestrator` | temporaries and values; `wait`, and the run as a whole |

mod links;
#[cfg(all(test, laneway_loom))]
mod models;
mod needed;
mod orchestrator;
mod progress;
mod scopes;
mod slab;
mod slots;
mod store;

pub use orchestrator::run;
pub use scopes::OpenScope;
pub use store::{LARGEST_WINDOW, Stream};
