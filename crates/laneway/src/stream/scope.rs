//! Scopes and their temporaries.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Pod;
use laneway_trace::Phase;
use ndarray::{Dimension, IntoDimension};

use super::Stream;
use super::heap::{ALIGN, Chunk};
use super::slots::{ANY_TASK, MOST_RINGS};
use crate::data::{Memory, checked_size, row_major};
use crate::infer::Fate;
use crate::{Error, ErrorKind, Tensor};

/// Once closed scopes hold this much per worker, the orchestrator would rather run a task than
/// take fresh memory: there is work enough, and recycled memory is still in the cache.
const RUN_AHEAD_BYTES: usize = 4 << 20;
/// How many busy chunks a quick search for a free one looks past.
const QUICK_SEARCH: usize = 8;

/// A temporary whose scope is open.
pub(super) struct Temporary {
    buffer: u32,
    chunk: Chunk,
}

impl Stream<'_, '_> {
    /// Runs `body` in a scope, which owns the temporaries and the values made in it. Each is
    /// recycled when the scope has closed and its last task has ended. Closing does not wait.
    ///
    /// ```
    /// # use laneway::{Runtime, ndarray::Array1};
    /// let mut sums = Array1::<f32>::zeros(100);
    /// Runtime::new()?.stream(|s| {
    ///     let sums = s.lend(&mut sums);
    ///     for i in 0..100 {
    ///         s.scope(|s| {
    ///             let work = s.scratch::<f32, _>(1000)?;
    ///             s.task("fill", work.write(), move |mut work| work.fill(i as f32))?;
    ///             let args = (work.read(), sums.slice(i..=i).write());
    ///             s.task("sum", args, |(work, mut sum)| sum.fill(work.sum()))
    ///         })?;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(sums[7], 7000.0);
    /// # Ok::<(), laneway::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `body`, or if scopes are nested more than 254 deep.
    pub fn scope<R>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if self.depth + 1 == MOST_RINGS {
            let message = format!(
                "scopes may be nested {} deep, and no deeper",
                MOST_RINGS - 1
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let (outer_temporaries, outer_kept) = (self.temporaries.len(), self.kept.len());
        self.depth += 1;
        self.rings.open(self.depth);
        let result = catch_unwind(AssertUnwindSafe(|| body(self)));
        self.drop_kept(outer_kept);
        for position in outer_temporaries..self.temporaries.len() {
            self.merge_into(self.temporaries[position].buffer);
        }
        self.depth -= 1;
        for Temporary { buffer, chunk } in self.temporaries.drain(outer_temporaries..) {
            let mut users = Vec::new();
            self.buffers.close(buffer);
            self.inference.close(buffer, &mut users);
            self.heap.close(chunk, users);
        }
        result.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// Submits the merges into a buffer that is about to close.
    pub(super) fn merge_into(&mut self, buffer: u32) {
        if self.groups.has_any() {
            self.groups.close_buffer(buffer);
            self.submit_merges();
        }
    }

    /// A temporary of zeros, which lives until the innermost [scope](Self::scope) closes, or
    /// without one until the run ends.
    ///
    /// # Errors
    /// At once, if it would pass the [heap limit](crate::RunOptions::heap_limit) together with the
    /// temporaries of the open scopes. If others are in the way, it waits for them.
    #[track_caller]
    pub fn zeros<T: Pod + Send + Sync, S: IntoDimension>(
        &mut self,
        shape: S,
    ) -> Result<Tensor<T, S::Dim>, Error> {
        self.temporary(shape.into_dimension(), true)
    }

    /// Like [`zeros`](Self::zeros), but holding whatever an earlier temporary left. It is quicker
    /// for a tensor that is written before it is read.
    ///
    /// # Errors
    /// As for `zeros`.
    #[track_caller]
    pub fn scratch<T: Pod + Send + Sync, S: IntoDimension>(
        &mut self,
        shape: S,
    ) -> Result<Tensor<T, S::Dim>, Error> {
        self.temporary(shape.into_dimension(), false)
    }

    #[track_caller]
    fn temporary<T: Pod + Send + Sync, D: Dimension>(
        &mut self,
        shape: D,
        zeroed: bool,
    ) -> Result<Tensor<T, D>, Error> {
        const {
            assert!(
                align_of::<T>() <= ALIGN,
                "a temporary's elements align to 64 at most"
            )
        };
        let bytes = checked_size(&shape).and_then(|len| len.checked_mul(size_of::<T>()));
        let mut chunk = self.allocate(bytes, zeroed).map_err(|error| {
            error.context(format_args!(
                "a temporary of shape {:?} was refused",
                shape.slice()
            ))
        })?;
        let strides = row_major(&shape);
        // Any bytes are a valid `T`, and a `T` has no padding to leave bytes uninitialised.
        let memory = Memory::new(
            chunk.start(),
            shape.slice(),
            bytemuck::cast_slice(strides.slice()),
            true,
        );
        let tensor = self.add_buffer(memory);
        let buffer = tensor.key.index;
        self.temporaries.push(Temporary { buffer, chunk });
        Ok(tensor)
    }

    fn allocate(&mut self, bytes: Option<usize>, zeroed: bool) -> Result<Chunk, Error> {
        let refuse = |message: String| Error::new(ErrorKind::Limit, message);
        let bytes = bytes.ok_or_else(|| refuse("its size is beyond the address space".into()))?;
        let (limit, open) = (self.launch.options.heap_limit, self.heap.open_bytes);
        let Some(room) = (limit - open).checked_sub(bytes) else {
            let needed = bytes as u128 + open as u128;
            return Err(refuse(format!(
                "it takes {bytes} bytes and open scopes hold {open}, so it needs a heap of \
                 {needed} bytes, and the limit is {limit}"
            )));
        };

        self.recycle(QUICK_SEARCH);
        let run_ahead = RUN_AHEAD_BYTES * self.launch.workers;
        let is_far_ahead = |s: &Self| {
            let many = s.heap.draining_chunks() > 2 * s.rings.size();
            (many || s.heap.draining_bytes > run_ahead) && !s.heap.has_free(bytes)
        };
        if self.heap.draining_bytes > room || is_far_ahead(self) {
            let wait = self.begin_wait(Phase::WaitForRoom);
            while !self.recycle_until(|s| s.heap.draining_bytes <= room && !is_far_ahead(s)) {
                if self.help(1 + self.heap.draining_chunks() / 16) {
                    continue;
                }
                if self.heap.draining_bytes <= room {
                    break;
                }
                let (heap, rings) = (&mut self.heap, &self.rings);
                self.worker.rest(|| {
                    self.slots.set_awaited(ANY_TASK);
                    heap.recycle(usize::MAX, |task| rings.fate(task) != Fate::Pending)
                });
            }
            self.end_wait(wait);
        }
        let chunk = self.heap.take(bytes, zeroed, limit);
        chunk.ok_or_else(|| refuse(format!("the system cannot provide {bytes} bytes")))
    }

    fn recycle_until(&mut self, done: impl Fn(&Self) -> bool) -> bool {
        self.recycle(usize::MAX);
        done(self)
    }

    fn recycle(&mut self, patience: usize) {
        self.heap
            .recycle(patience, |task| self.rings.fate(task) != Fate::Pending);
    }
}
