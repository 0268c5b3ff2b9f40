//! The memory nodes that have replicas of one buffer that outlives runs.

use std::ptr;
use std::sync::Arc;

use super::elements::Elements;
use super::place::Owner;
use super::replicas::{MemoryNode, Source, Transfer};
use crate::error::{Error, ErrorKind, KernelError};
use crate::region::Span;
use crate::sys::sync::{Mutex, lock};

/// Where the data of a buffer is.
pub struct Directory {
    /// What the nodes know the buffer by.
    pub source: Source,
    /// All of the host's copy.
    pub elements: Elements,
    nodes: Mutex<Vec<Arc<MemoryNode>>>,
}

impl Directory {
    /// The directory of a buffer that only the host has.
    ///
    /// # Safety
    /// The `elements` are writable, and stay alive until the directory is [closed](Self::close). The
    /// host touches them only after it has [fetched](Self::fetch) them, and not while a task may.
    pub unsafe fn new(elements: Elements) -> Arc<Self> {
        Arc::new(Self {
            source: Source::Buffer(Owner::unique()),
            elements,
            nodes: Mutex::default(),
        })
    }

    /// Makes the host's copy of a `region` valid, and `for_writing` the only one. Axes that the region
    /// lacks are taken whole.
    ///
    /// # Errors
    /// If a download fails.
    pub fn fetch(&self, region: &[Span], for_writing: bool) -> Result<(), Error> {
        let mut elements = self.elements.clone();
        for (axis, (span, &len)) in region.iter().zip(&self.elements.shape).enumerate() {
            elements.narrow(axis, span.start.min(len)..span.end.min(len));
        }
        let released = self.release(&elements, for_writing, None, &mut Vec::new());
        released.map_err(|cause| {
            Error::new(ErrorKind::Device, cause).context("cannot copy a buffer from its device")
        })
    }

    /// Has every node but `except` [release](MemoryNode::release) some of the buffer's elements.
    ///
    /// # Errors
    /// If a download fails.
    pub fn release(
        &self,
        elements: &Elements,
        for_writing: bool,
        except: Option<&MemoryNode>,
        log: &mut Vec<Transfer>,
    ) -> Result<(), KernelError> {
        let nodes = lock(&self.nodes);
        let mut others =
            (nodes.iter()).filter(|node| except.is_none_or(|it| !ptr::eq(it, &***node)));
        others.try_for_each(|node| node.release((self.source, elements), for_writing, log))
    }

    /// Notes a node that is about to get a replica.
    pub fn add(&self, node: &Arc<MemoryNode>) {
        let mut nodes = lock(&self.nodes);
        if !nodes.iter().any(|known| Arc::ptr_eq(known, node)) {
            // A node that only directories have is of a device that has been closed.
            nodes.retain(|it| Arc::strong_count(it) > 1 || it.holds(self.source).0);
            nodes.push(node.clone());
        }
    }

    /// Whether any node has a replica, and whether any has a modified one.
    pub fn has_replicas(&self) -> (bool, bool) {
        let nodes = lock(&self.nodes);
        let states = nodes.iter().map(|node| node.holds(self.source));
        states.fold((false, false), |any, own| (any.0 | own.0, any.1 | own.1))
    }

    /// Frees every replica, with no download.
    pub fn close(&self) {
        (lock(&self.nodes).drain(..)).for_each(|node| node.forget(self.source));
    }
}
