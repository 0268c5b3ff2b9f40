//! Where a core leaves an item when a lock is taken, instead of waiting.
//!
//! A Treiber stack that is only ever emptied whole. A push publishes its node by a release CAS, and
//! later pushes continue that release sequence, so the acquire swap that takes the list sees every
//! node. No thread reads a node that is still in the list, so a reused address does no harm.

use std::marker::PhantomData;
use std::ptr::null_mut;

use crate::sys::sync::atomic::AtomicPtr;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};

struct Node<T> {
    item: T,
    earlier: *mut Node<T>,
}

pub(super) struct Inbox<T> {
    latest: AtomicPtr<Node<T>>,
    /// Items cross threads as they do through a mutex.
    items: PhantomData<std::sync::Mutex<T>>,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self {
            latest: AtomicPtr::new(null_mut()),
            items: PhantomData,
        }
    }
}

impl<T> Inbox<T> {
    #[cold]
    pub fn push(&self, item: T) {
        let earlier = null_mut();
        let node = Box::into_raw(Box::new(Node { item, earlier }));
        let _ = self.latest.fetch_update(Release, Relaxed, |latest| {
            // SAFETY: the node is this thread's alone until the CAS succeeds.
            unsafe { (*node).earlier = latest };
            Some(node)
        });
    }

    /// False if a push happened before this call, and its item is still here.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.latest.load(Relaxed).is_null()
    }

    /// Takes all items, oldest first.
    pub fn take(&self) -> Vec<T> {
        let (mut next, mut items) = (self.latest.swap(null_mut(), Acquire), Vec::new());
        while !next.is_null() {
            // SAFETY: `push` made the node from a box, and the swap gave this thread the whole list.
            let node = unsafe { Box::from_raw(next) };
            next = node.earlier;
            items.push(node.item);
        }
        items.reverse();
        items
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        self.take();
    }
}
