//! The table of memory that a stream or graph can reach.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndarray::Dimension;
use smallvec::SmallVec;

use super::inherited::{Estate, Inherited, Restore};
use super::{MAX_RANK, Region, Span, Tensor};
use crate::task::Owner;
use crate::{Error, ErrorKind};

/// Where a tensor's elements lie.
#[derive(Clone)]
pub struct Memory {
    /// The element whose indices are all zero.
    pub(crate) first: *mut u8,
    pub(crate) shape: Box<[usize]>,
    /// In elements.
    pub(crate) strides: Box<[isize]>,
    pub(crate) writable: bool,
    /// For what a task returns: whether it ever has.
    pub(crate) presence: Option<NonNull<bool>>,
}

// SAFETY: this only describes memory, whose elements are reached under the bounds on `Args`.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub(crate) fn new<T>(
        first: *const T,
        shape: &[usize],
        strides: &[isize],
        writable: bool,
    ) -> Self {
        Self {
            first: first.cast_mut().cast(),
            shape: shape.into(),
            strides: strides.into(),
            writable,
            presence: None,
        }
    }

    /// A region that holds the elements at offsets `first` and `last`, and those between them: in
    /// index space if `boxed`, and otherwise in memory.
    pub(crate) fn region_between(&self, first: isize, last: isize, boxed: bool) -> Region {
        let mut region = Region::POINT;
        for (span, &len) in region.0.iter_mut().zip(&self.shape) {
            span.end = len;
        }
        let step = |axis: usize| self.strides[axis].unsigned_abs();
        let mut axes: SmallVec<[usize; MAX_RANK]> = (0..self.shape.len()).collect();
        axes.retain(|axis| self.shape[*axis] > 1);
        axes.sort_unstable_by_key(|&axis| step(axis));

        let (mut extent, mut lowest) = (0, 0);
        for &axis in &axes {
            if step(axis) <= extent {
                // The axes interleave, so an offset does not tell its indices.
                return region;
            }
            extent += step(axis) * (self.shape[axis] - 1);
            lowest += self.strides[axis].min(0) * (self.shape[axis] - 1) as isize;
        }

        let mut offsets = [first, last].map(|offset| (offset - lowest) as usize);
        for &axis in axes.iter().rev() {
            let [a, b] = offsets.map(|offset| match self.strides[axis] < 0 {
                true => self.shape[axis] - 1 - offset / step(axis),
                false => offset / step(axis),
            });
            offsets = offsets.map(|offset| offset % step(axis));
            if let Some(span) = region.0.get_mut(axis) {
                *span = Span::new(a.min(b), a.max(b) + 1);
            }
            if a != b && !boxed {
                break;
            }
        }
        region
    }
}

/// What a handle knows of its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    id: u64,
    pub index: u32,
    owner: Owner,
}

impl Key {
    /// No other buffer of the process ever has it.
    pub fn id(self) -> u64 {
        self.id
    }
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(CLOSED + 1);
    NEXT.fetch_add(1, Relaxed)
}

/// A lent tensor or a temporary.
#[derive(Clone)]
pub(crate) struct Buffer {
    id: u64,
    /// The tensor's id in the dependency log.
    pub serial: u32,
    pub memory: Memory,
}

const CLOSED: u64 = 0;

/// The buffers of one stream or graph.
#[derive(Clone)]
pub struct Buffers {
    pub(crate) owner: Owner,
    /// Unlike the owner, it never wraps.
    identity: u64,
    /// The buffers with indices below `first` are its host's.
    inherited: Inherited,
    first: u32,
    entries: Vec<Buffer>,
    vacant: Vec<u32>,
    added: u32,
    is_heir: bool,
}

impl Buffers {
    pub(crate) fn new() -> Self {
        Self {
            owner: Owner::new(),
            identity: new_id(),
            inherited: Inherited::nothing(),
            first: 0,
            entries: Vec::new(),
            vacant: Vec::new(),
            added: 0,
            is_heir: false,
        }
    }

    /// Calls `build` with a table for a subgraph, in which this one's handles are valid too.
    /// It must [settle](Self::settle) that table in order to keep it.
    pub(crate) fn bequeath<R>(&mut self, build: impl FnOnce(Self) -> R) -> R {
        let (first, added) = (self.len(), self.added);
        let estate = Arc::new(Estate::new(std::mem::replace(self, Self::new())));
        let inherited = Inherited::Open(estate.clone());
        let _restore = Restore {
            place: self,
            estate: Some(estate),
        };
        build(Self {
            inherited,
            first,
            added,
            is_heir: true,
            ..Self::new()
        })
    }

    /// Sets ids in the dependency log aside for a guest's buffers, and returns what to add to their
    /// own. A table that was [bequeathed](Self::bequeath) has counted on from this one.
    pub(crate) fn take_serials(&mut self, guest: &Self) -> u32 {
        let shift = if guest.is_heir { 0 } else { self.added };
        self.added = guest.added.wrapping_add(shift);
        shift
    }

    /// Of its host's buffers, keeps those that it was asked for.
    pub(crate) fn settle(&mut self) {
        self.inherited.settle();
    }

    /// The lowest index that is not its host's.
    pub(crate) fn first(&self) -> u32 {
        self.first
    }

    pub(crate) fn identity(&self) -> u64 {
        self.identity
    }

    pub(crate) fn key(&self, index: u32) -> Key {
        Key {
            id: self.at(index).id,
            index,
            owner: self.owner,
        }
    }

    /// The memory of each buffer that is not its host's, by its id.
    pub(crate) fn memories(&self) -> impl Iterator<Item = (u64, Memory)> {
        self.entries
            .iter()
            .map(|buffer| (buffer.id, buffer.memory.clone()))
    }

    /// Puts other memory behind the handles of those buffers that `memories` has.
    pub(crate) fn refresh(&mut self, memories: &HashMap<u64, Memory>) {
        for buffer in self.inherited.settled_mut().chain(&mut self.entries) {
            memories
                .get(&buffer.id)
                .inspect(|&memory| buffer.memory.clone_from(memory));
        }
    }

    /// Adds `memory`, which holds `T`s along the axes of a `D`.
    pub(crate) fn add<T, D: Dimension>(&mut self, memory: Memory) -> Tensor<T, D> {
        let fresh = self.len();
        assert!(fresh < u32::MAX, "fewer than 2^32 tensors");
        let key = Key {
            id: new_id(),
            index: self.vacant.pop().unwrap_or(fresh),
            owner: self.owner,
        };
        let tensor = Tensor::whole(key, &memory);
        let buffer = Buffer {
            id: key.id,
            serial: self.added,
            memory,
        };
        self.added = self.added.wrapping_add(1);
        match self.entries.get_mut((key.index - self.first) as usize) {
            Some(vacant) => *vacant = buffer,
            None => self.entries.push(buffer),
        }
        tensor
    }

    /// Makes every handle to a buffer invalid.
    pub(crate) fn close(&mut self, index: u32) {
        self.entries[(index - self.first) as usize].id = CLOSED;
        self.vacant.push(index);
    }

    /// Puts other memory behind a buffer's handles.
    pub(crate) fn replace(&mut self, index: u32, memory: Memory) {
        self.entries[(index - self.first) as usize].memory = memory;
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Result<&Buffer, Error> {
        match self.find(key.index) {
            Some(buffer) if buffer.id == key.id => Ok(buffer),
            _ => Err(self.invalid(key)),
        }
    }

    #[inline]
    pub(crate) fn at(&self, index: u32) -> &Buffer {
        self.find(index)
            .expect("the index is of a handle that was checked")
    }

    #[inline]
    pub(super) fn find(&self, index: u32) -> Option<&Buffer> {
        let own = self.entries.get(index.wrapping_sub(self.first) as usize);
        own.or_else(|| self.inherited.get(index))
    }

    pub(crate) fn len(&self) -> u32 {
        self.first + self.entries.len() as u32
    }

    #[cold]
    fn invalid(&self, key: Key) -> Error {
        let message = match key.owner == self.owner {
            true => "a temporary is used after its scope has closed",
            false => "a tensor belongs to another run or graph, or to the inside of a subgraph",
        };
        Error::new(ErrorKind::InvalidHandle, message)
    }
}
