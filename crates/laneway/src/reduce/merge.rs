//! The task that adds a group's copies to the data.

use std::iter::zip;
use std::sync::Arc;

use ndarray::{ArrayViewMut, Dimension};

use super::Reducer;
use super::copies::Copies;
use crate::data::Portion;
use crate::work::{Arguments, Body, Located};
use crate::{Block, KernelError, Tensor, Write};

pub(super) struct Merge<T: Send + Sync, D: Dimension, R> {
    pub target: Located<Write<Tensor<T, D>>>,
    /// Members point to it, which a `Box` would not allow.
    pub copies: Arc<Copies<T, R>>,
}

impl<T: Send + Sync, D: Dimension, R: Reducer<T>> Body for Merge<T, D, R> {
    fn arguments(&mut self) -> &mut dyn Arguments {
        &mut self.target
    }

    unsafe fn run(&self, _: Block) -> Result<(), KernelError> {
        let merge = |(total, part): (&mut T, T)| self.copies.reducer.merge(total, part);
        let merge_all = |mut target: ArrayViewMut<'_, T, D>| {
            self.copies.drain(|copy| match target.as_slice_mut() {
                Some(target) => zip(target, copy).for_each(&merge),
                None => zip(&mut target, copy).for_each(&merge),
            });
        };
        // SAFETY: the task's one job is ours.
        unsafe { self.target.call(&Portion::WHOLE, merge_all) };
        Ok(())
    }

    /// What a failed run has gathered must not reach the graph's next.
    fn abandon(&self) {
        // They are dropped once every copy is empty, since a destructor may panic.
        let mut parts = Vec::new();
        self.copies.drain(|copy| parts.extend(copy));
    }
}
