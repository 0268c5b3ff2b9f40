//! The commands that read traces.

pub mod diff;
pub mod export;
pub mod report;
pub mod view;
