//! Joining the tensors of a finished graph to those of the run that it is embedded in.

use std::fmt;

use ndarray::Dimension;

use crate::data::{Buffers, Claims, Key, Memory};
use crate::{Error, ErrorKind, Graph, Tensor};

/// Joins the tensors of a graph that is being [embedded](crate::Submit::embed) to outer ones.
pub struct Links<'a, 'env> {
    pub(super) outer: &'a Buffers,
    pub(super) inner: &'a Graph<'env>,
    pub(super) claims: Claims,
    pub(super) links: Vec<Link>,
}

/// An inner buffer that is a part of an outer one. The inner one goes by its id.
pub(super) struct Link {
    pub inner: u64,
    pub outer: Key,
    pub find: Box<dyn Fn(&Memory) -> Memory + Send>,
}

impl Links<'_, '_> {
    /// Puts `outer`, which may be a part of a tensor, in the place of the whole tensor `inner`.
    ///
    /// # Errors
    /// As for [`Graph::bind`]; if `inner` is linked already; or if `outer` overlaps another link and
    /// one of them is written.
    pub fn link<T, D: Dimension + 'static>(
        &mut self,
        inner: &Tensor<T, D>,
        outer: &Tensor<T, D>,
    ) -> Result<(), Error> {
        if self.links.iter().any(|link| link.inner == inner.key.id()) {
            let message = "a tensor of the embedded graph is linked twice";
            return Err(Error::new(ErrorKind::Overlap, message));
        }
        // SAFETY: it only serves to find memory.
        let (handle, size) = (unsafe { outer.cast::<u8>() }, size_of::<T>());
        let find = move |memory: &Memory| handle.memory_in(memory, size);
        let needs = self
            .inner
            .check_binding(inner, &find(&self.outer.get(outer.key)?.memory))?;
        self.claims
            .add_link(outer, needs.writable, needs.same_strides, self.outer)?;
        self.links.push(Link {
            inner: inner.key.id(),
            outer: outer.key,
            find: Box::new(find),
        });
        Ok(())
    }
}

impl fmt::Debug for Links<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Links")
            .field("links", &self.links.len())
            .finish_non_exhaustive()
    }
}
