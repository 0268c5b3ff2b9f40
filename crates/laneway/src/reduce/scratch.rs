//! One thread's partial results in one task. Merging consecutive leaves here takes no lock.

use std::iter;
use std::ops::Range;

use super::partials::{Part, Partials, Subtree};
use super::reducers::Reducer;

pub struct Scratch<T, R> {
    /// Null for an empty argument.
    partials: *const Partials<T, R>,
    /// Those that the thread has made since its last jump.
    leaves: Range<u64>,
    /// The parts of the largest subtrees that make up those leaves, from left to right, and then
    /// the part that a call has been given.
    stack: Vec<T>,
    is_open: bool,
}

impl<T, R: Reducer<T>> Scratch<T, R> {
    #[inline(always)]
    pub fn new(partials: *const Partials<T, R>) -> Self {
        Self {
            partials,
            leaves: 0..0,
            stack: Vec::new(),
            is_open: false,
        }
    }

    /// The part for the call that makes a `leaf`.
    ///
    /// # Safety
    /// The partial results are alive. The scratch is left alone for `'v`.
    #[inline(always)]
    pub unsafe fn open<'v>(&mut self, leaf: u64) -> &'v mut [T] {
        // SAFETY: the caller's promise.
        let Some(partials) = (unsafe { self.partials.as_ref() }) else {
            return &mut [];
        };
        let identity = || partials.method.reducer.identity();
        if partials.method.is_shared {
            if self.stack.is_empty() {
                self.stack = partials.shared_part();
            }
        } else {
            if leaf != self.leaves.end {
                self.flush(partials);
                self.leaves = leaf..leaf;
            }
            self.is_open = true;
            match partials.len {
                1 => self.stack.push(identity()),
                len => self.stack.extend(iter::repeat_with(identity).take(len)),
            }
        }
        let top = self.stack.len() - partials.len;
        // SAFETY: the caller's promise.
        unsafe { &mut *std::ptr::from_mut(&mut self.stack[top..]) }
    }

    /// Takes in the part of a call that has succeeded. With `is_last`, there may have been no call.
    ///
    /// # Safety
    /// The partial results are alive, and the call's part is no longer in use.
    #[inline(always)]
    pub unsafe fn commit(&mut self, is_last: bool) {
        // SAFETY: the caller's promise.
        let Some(partials) = (unsafe { self.partials.as_ref() }) else {
            return;
        };
        if partials.method.is_shared {
            if is_last && !self.stack.is_empty() {
                partials.release(std::mem::take(&mut self.stack));
            }
            return;
        }
        if std::mem::take(&mut self.is_open) {
            self.leaves.end += 1;
            for _ in 0..self.last_height() {
                self.merge_top(partials);
            }
        }
        if is_last {
            self.flush(partials);
        }
    }

    /// That of the largest subtree which ends with the last leaf.
    #[inline(always)]
    fn last_height(&self) -> u32 {
        let Range { start, end } = self.leaves;
        end.trailing_zeros().min((end - start).ilog2())
    }

    #[inline(always)]
    fn merge_top(&mut self, partials: &Partials<T, R>) {
        if partials.len == 1
            && let Some(right) = self.stack.pop()
            && let Some(left) = self.stack.last_mut()
        {
            return partials.method.reducer.merge(left, right);
        }
        let right = self.pop(partials.len);
        let left = self.stack.len() - partials.len;
        partials.merge(&mut self.stack[left..], right);
    }

    #[inline(never)]
    fn flush(&mut self, partials: &Partials<T, R>) {
        while !self.leaves.is_empty() {
            let height = self.last_height();
            self.leaves.end -= 1 << height;
            let first = self.leaves.end;
            partials.insert(Subtree { first, height }, self.pop(partials.len));
        }
    }

    fn pop(&mut self, len: usize) -> Part<T> {
        match self.stack.len() - len {
            0 if len > 1 => std::mem::take(&mut self.stack).into(),
            top => self.stack.drain(top..).collect(),
        }
    }
}
