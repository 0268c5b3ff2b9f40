//! What a program asks to have recorded.

use std::path::PathBuf;

use super::flight::Flight;
use super::level::Level;

/// How a run is recorded.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` means [`Level::Off`] in memory, and [`Level::Kernels`] for any other destination.
    pub level: Option<Level>,
    /// Whether the tasks' regions and edges are logged.
    pub dependencies: bool,
    /// What reports call the run.
    pub title: String,
    /// Where the trace goes.
    pub destination: Destination,
    /// The bytes of records that the run may hold. A flight recorder has its own limit.
    pub memory: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            level: None,
            dependencies: false,
            title: String::new(),
            destination: Destination::Memory,
            memory: 256 << 20,
        }
    }
}

/// Where a trace goes.
#[derive(Clone, Debug, Default)]
pub enum Destination {
    /// The trace stays in memory. Past the limit, the oldest records are dropped.
    #[default]
    Memory,
    /// The file is written as the run goes. Past the limit, the newest records are dropped.
    File(PathBuf),
    /// The latest records stay in memory, and are saved when they matter.
    Flight(Flight),
}
