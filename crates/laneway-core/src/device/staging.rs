//! Keeping the replicas of a program's tensors right, from before its job is posted until it ends.

use std::sync::Arc;

use laneway_format::AccessMode;

use super::param::{Param, TensorParam};
use crate::error::KernelError;
use crate::memory::{Acquired, Allocation, MemoryNode, Owner, Replica, Request, Source, Transfer};

/// What one job has done to replicas. All methods get the job's own parameters, while it has the
/// right to them.
#[derive(Default)]
pub(super) struct Staging {
    /// The replicas that the job writes, each with its parameter's index.
    written: Vec<(usize, Source, Replica)>,
    /// The first copy that has failed where the device could not be told.
    pub error: Option<KernelError>,
    pub transfers: Vec<Transfer>,
}

/// The memory of a job's device, and the job's run.
pub(super) type Place<'a> = (&'a Arc<MemoryNode>, Owner);

fn source(tensor: &TensorParam, run: Owner) -> Source {
    (tensor.directory.as_ref()).map_or(Source::Lent(run, tensor.tensor), |it| it.source)
}

fn tensors(params: &[Param]) -> impl Iterator<Item = &TensorParam> {
    params.iter().filter_map(|param| match param {
        Param::Tensor(tensor) => Some(tensor),
        Param::Scalar(_) => None,
    })
}

impl Staging {
    /// Before the job is posted: has other devices give up what the job needs of buffers.
    pub fn begin(&mut self, params: &[Param], node: &MemoryNode) {
        for tensor in tensors(params) {
            if let Some(directory) = &tensor.directory {
                let (elements, writes) = (&tensor.elements, tensor.mode != AccessMode::Read);
                let released = directory.release(elements, writes, Some(node), &mut self.transfers);
                self.note(released);
            }
        }
    }

    /// The replica of the parameter at `index`, or `None` if there is no room for one.
    pub fn acquire(
        &mut self,
        (index, tensor): (usize, &TensorParam),
        (node, run): Place<'_>,
        allocate: &mut dyn FnMut(usize) -> Option<Arc<dyn Allocation>>,
    ) -> Result<Option<Arc<dyn Allocation>>, KernelError> {
        if let Some(error) = &self.error {
            return Err(error.to_string().into());
        }
        self.put_back(node, |own| own == index);
        tensor.directory.iter().for_each(|it| it.add(node));
        let request = Request {
            source: source(tensor, run),
            elements: tensor.elements.clone(),
            version: tensor.directory.as_ref().map_or(tensor.version, |_| 0),
        };
        let access = (
            tensor.mode != AccessMode::Read,
            tensor.mode == AccessMode::Write,
        );
        // SAFETY: the job has the claim, and has been begun with no error.
        let acquired = unsafe { node.acquire(&request, access, allocate, &mut self.transfers) }?;
        Ok(acquired.map(|acquired| match acquired {
            Acquired::Shared(allocation) => allocation,
            Acquired::Exclusive(replica) => {
                let allocation = replica.allocation.clone();
                self.written.push((index, request.source, replica));
                allocation
            }
        }))
    }

    /// Makes the host's copy of the parameter at `index` valid, and `for_writing` the only one.
    /// Returns whether the job may touch that copy.
    pub fn fetch(
        &mut self,
        (index, tensor): (usize, &TensorParam),
        (node, run): Place<'_>,
        for_writing: bool,
    ) -> bool {
        if for_writing {
            self.put_back(node, |own| own == index);
        } else if let Some((.., replica)) = self.written.iter_mut().find(|it| it.0 == index) {
            let written_back = replica.write_back(&mut self.transfers);
            self.note(written_back);
        }
        if tensor.directory.is_some() {
            let elements = (source(tensor, run), &tensor.elements);
            let released = node.release(elements, for_writing, &mut self.transfers);
            self.note(released);
        }
        self.error.is_none()
    }

    /// When the job has come back: makes what it has written the valid copy, if it has `succeeded`.
    pub fn end(&mut self, params: &[Param], (node, run): Place<'_>, succeeded: bool) {
        for tensor in tensors(params).filter(|tensor| tensor.mode != AccessMode::Read) {
            let elements = (source(tensor, run), &tensor.elements);
            let released = node.release(elements, true, &mut self.transfers);
            self.note(released);
        }
        while succeeded
            && self.error.is_none()
            && let Some((_, source, replica)) = self.written.pop()
        {
            // SAFETY: the job has the claim. Other nodes released the elements when it was begun.
            self.note(unsafe { node.commit(source, replica) });
        }
        self.put_back(node, |_| true);
    }

    /// Gives up the written replicas of the parameters whose indices `accept` takes.
    pub fn put_back(&mut self, node: &MemoryNode, accept: impl Fn(usize) -> bool) {
        let taken = self.written.extract_if(.., |(index, ..)| accept(*index));
        taken.for_each(|(_, source, replica)| node.put_back(source, replica));
    }

    fn note(&mut self, result: Result<(), KernelError>) {
        self.error = self.error.take().or(result.err());
    }
}
