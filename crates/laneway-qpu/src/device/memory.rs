//! Blocks of GPU memory, mapped for the host.
//!
//! Each use has a block of its own, so the emulator catches a store that runs off a tensor.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::board::{Block, Board, Error};

/// With this many blocks, the unused ones go back before another is allocated.
const TRIM_AT: usize = 2048;

/// A mapped block. It must not outlive the board.
#[derive(Debug)]
pub(super) struct Region {
    block: Block,
    host: NonNull<u32>,
}

// SAFETY: the mapping belongs to no thread, and its words are written only under the driver's lock,
// through a `GpuBuffer`'s `&mut`, or by the upload of a replica that no task has yet.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub fn address(&self) -> u32 {
        self.block.address()
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.host.as_ptr().cast()
    }

    fn size(&self) -> usize {
        self.block.size() as usize
    }

    /// Writes aligned words one by one, which is all that a Pi's mapping allows.
    pub fn write(&self, offset: u32, words: &[u32]) {
        let first = self.words_at(offset, words.len());
        for (index, &word) in words.iter().enumerate() {
            // SAFETY: `words_at` has checked the range.
            unsafe { first.add(index).write_volatile(word) };
        }
    }

    pub fn read(&self, offset: u32, words: &mut [u32]) {
        let first = self.words_at(offset, words.len());
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: `words_at` has checked the range.
            *word = unsafe { first.add(index).read_volatile() };
        }
    }

    fn words_at(&self, offset: u32, count: usize) -> *mut u32 {
        let first = offset as usize / 4;
        assert!(first + count <= self.size() / 4);
        self.host.as_ptr().wrapping_add(first)
    }
}

/// Every block that the driver has. One that only the pool holds is unused.
#[derive(Debug, Default)]
pub(super) struct Pool(Vec<Arc<Region>>);

impl Pool {
    /// Room for `bytes`, with any contents. Tiles are alike, and a call to the firmware is slow.
    pub fn reuse(&mut self, board: &mut dyn Board, bytes: usize) -> Result<Arc<Region>, Error> {
        let size = block_size(bytes);
        let fits = |region: &&Arc<Region>| region.block.size() == size && is_unused(region);
        match self.0.iter().find(fits) {
            Some(region) => Ok(region.clone()),
            None => self.allocate(board, bytes),
        }
    }

    /// `bytes` zeros.
    pub fn allocate(&mut self, board: &mut dyn Board, bytes: usize) -> Result<Arc<Region>, Error> {
        if self.0.len() >= TRIM_AT {
            self.trim(board);
        }
        let size = block_size(bytes);
        let block = board.allocate(size).or_else(|_| {
            self.trim(board);
            board.allocate(size)
        })?;
        match board.map(block.address(), size as usize) {
            Ok(host) => {
                let host = host.cast();
                let region = Arc::new(Region { block, host });
                self.0.push(region.clone());
                Ok(region)
            }
            // SAFETY: nobody has seen the block.
            Err(error) => unsafe { board.free(block) }.and(Err(error)),
        }
    }

    /// The bus address of a place in the host's memory, if that is in one of the blocks.
    pub fn bus_address(&self, pointer: *const u8) -> Option<u32> {
        self.0.iter().find_map(|region| {
            let offset = pointer.addr().wrapping_sub(region.as_ptr().addr());
            (offset < region.size()).then(|| region.address() + offset as u32)
        })
    }

    /// Gives the unused blocks back to `board`, whose they are.
    pub fn trim(&mut self, board: &mut dyn Board) {
        let unused = self.0.extract_if(.., |region| is_unused(region));
        for Region { block, host } in unused.filter_map(Arc::into_inner) {
            // SAFETY: whatever a QPU or the host can still reach is held by somebody.
            unsafe {
                board.unmap(host.cast(), block.size() as usize);
                // There is nothing more to do for a block that the firmware will not take.
                let _ = board.free(block);
            }
        }
    }
}

fn is_unused(region: &Arc<Region>) -> bool {
    Arc::strong_count(region) == 1
}

/// Whole words. What no `u32` can count is more than any board has.
fn block_size(bytes: usize) -> u32 {
    let size = u32::try_from(bytes.max(1)).ok();
    (size.and_then(|size| size.checked_next_multiple_of(4))).unwrap_or(!3)
}
