//! From the dependency log to edges.
//!
//! The log is read twice. [`survey`] lists its tasks and learns how each tensor is cut up; then
//! [`infer`] plays the accesses in order against each tensor's history. Accesses are never stored:
//! a task's are decoded again when somebody asks for them.

mod box_tree;
mod grid;
mod history;
mod holds;
mod infer;
mod layout;
mod survey;

use std::fmt;

pub(crate) use holds::Holds;
pub(crate) use infer::{Edges, infer};
pub use laneway_format::log::Region;
use laneway_format::log::{Decoder, Entry};
use survey::LoggedTask;
pub(crate) use survey::{Attributes, Survey};

use crate::AccessMode;

/// Task `to` could not start before task `from` had ended.
///
/// Two tasks have at most one edge for each tensor, and one explicit edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The producer's [index](crate::analysis::Task::index).
    pub from: u32,
    /// The consumer's index.
    pub to: u32,
    /// Why. Where several reasons hold, the first in [`EdgeKind`]'s order.
    pub kind: EdgeKind,
    tensor: u32,
}

impl Edge {
    /// The id of the tensor on which the tasks conflict, unless the edge is explicit.
    pub fn tensor(&self) -> Option<u32> {
        (self.kind != EdgeKind::Explicit).then_some(self.tensor)
    }
}

/// Why one task follows another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum EdgeKind {
    /// It reads what the other wrote.
    ReadAfterWrite,
    /// It overwrites what the other wrote.
    WriteAfterWrite,
    /// It changes what the other read.
    WriteAfterRead,
    /// The program said so.
    Explicit,
}

impl EdgeKind {
    /// `raw`, `waw`, `war` or `explicit`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadAfterWrite => "raw",
            Self::WriteAfterWrite => "waw",
            Self::WriteAfterRead => "war",
            Self::Explicit => "explicit",
        }
    }
}

impl fmt::Display for EdgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ReadAfterWrite => "read after write",
            Self::WriteAfterWrite => "write after write",
            Self::WriteAfterRead => "write after read",
            Self::Explicit => "explicit edge",
        })
    }
}

/// A region that a task touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The tensor's id.
    pub tensor: u32,
    /// What the task does there.
    pub mode: AccessMode,
    /// Where.
    pub region: Region,
}

impl LoggedTask {
    /// Decodes the task's kernel ids and its accesses.
    pub fn decode<'a>(
        &self,
        log: &'a [Box<[u8]>],
    ) -> ([i32; 3], impl Iterator<Item = Access> + use<'a>) {
        let mut decoder = Decoder::new(&log[self.chunk as usize][self.offset as usize..]);
        let Some(Entry::Task { kernel_ids, .. }) = decoder.next() else {
            unreachable!("the survey found a task here");
        };
        let accesses = std::iter::from_fn(move || {
            loop {
                match decoder.next()? {
                    Entry::Task { .. } => return None,
                    Entry::Access { tensor, mode } | Entry::Hold { tensor, mode } => {
                        return Some(Access {
                            tensor,
                            mode,
                            region: *decoder.region(),
                        });
                    }
                    _ => {}
                }
            }
        });
        (kernel_ids, accesses)
    }
}
