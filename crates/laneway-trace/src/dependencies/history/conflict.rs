//! What a history is asked, and what it answers.

use crate::AccessMode;

/// One access.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    /// `None` for the orchestrator, whose look at a region leaves no mark.
    pub task: Option<u32>,
    pub mode: AccessMode,
}

impl Use {
    pub fn writes(self) -> bool {
        self.mode != AccessMode::Read
    }
}

/// What an earlier task did to an element that a later one touches.
#[derive(Clone, Copy)]
pub(crate) enum Conflict {
    Writer,
    Reader,
}
