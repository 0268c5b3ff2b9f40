//! A task's entries in the log, which are decoded again whenever they are wanted.

use laneway_format::log::{Decoder, Entry, Region};

use crate::AccessMode;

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

/// Where in the log a task's entries begin.
pub(crate) struct LoggedTask {
    pub(super) chunk: u32,
    pub(super) offset: u32,
}

impl LoggedTask {
    /// Decodes the task's kernel ids and its accesses.
    pub fn decode<'a>(
        &self,
        log: &'a [Box<[u8]>],
    ) -> ([i32; 3], impl Iterator<Item = Access> + use<'a>) {
        let mut decoder = Decoder::new(&log[self.chunk as usize][self.offset as usize..]);
        let Some(Entry::Task { kernel_ids, .. }) = decoder.next() else {
            unreachable!("the scan found a task here");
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
