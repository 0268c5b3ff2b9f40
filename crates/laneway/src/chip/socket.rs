//! The host's side of one core, for as long as the core runs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::core::{Descriptor, Link, Wiring, serve};
use super::mailbox::{Poster, mailbox};
use super::sync::Backoff;
use crate::CoreType;

/// As much as a worker has by default.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Socket {
    wiring: Wiring,
    mailbox: Poster<Descriptor>,
    asleep: Arc<CachePadded<AtomicBool>>,
    /// `None` once the core has been given up.
    thread: Option<JoinHandle<()>>,
    /// Its answer to the handshake.
    core_type: Option<CoreType>,
}

impl Socket {
    /// Starts a core, with the handshake in its mailbox.
    pub fn boot(wiring: Wiring) -> io::Result<Self> {
        let mut socket = Self::start(wiring)?;
        socket.post(Descriptor::Handshake(None));
        Ok(socket)
    }

    /// Starts a core to take this one's place, which is known to be of the same type.
    pub fn replacement(&self) -> io::Result<Self> {
        let mut socket = Self::start(self.wiring.clone())?;
        socket.core_type = self.core_type;
        Ok(socket)
    }

    fn start(wiring: Wiring) -> io::Result<Self> {
        let ((poster, taker), asleep) = (mailbox(), Arc::<CachePadded<AtomicBool>>::default());
        let thread = thread::Builder::new().name(format!("laneway-chip-{}", wiring.number));
        let (own_wiring, own_flag) = (wiring.clone(), asleep.clone());
        let life = move || serve(&own_wiring, taker, &own_flag);
        Ok(Self {
            thread: Some(thread.stack_size(STACK_BYTES).spawn(life)?),
            wiring,
            mailbox: poster,
            asleep,
            core_type: None,
        })
    }

    /// Gives an idle core its ties to a port, and waits until its mailbox is empty again.
    pub fn link(&mut self, link: Link) {
        self.post(Descriptor::Link(Some(Box::new(link))));
        self.await_answer(|| false);
    }

    /// Returns whether the core has answered. If not before it is `too_late`, it is given up.
    pub fn await_handshake(&mut self, too_late: impl Fn() -> bool) -> bool {
        if self.core_type.is_none() {
            match self.await_answer(too_late) {
                Some(Descriptor::Handshake(answer)) => self.core_type = answer,
                _ => self.give_up(),
            }
        }
        self.core_type.is_some()
    }

    #[inline]
    pub fn core_type(&self) -> CoreType {
        self.core_type.unwrap_or(CoreType::Other)
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.thread.is_none()
    }

    /// Leaves the core's thread to itself. It must hold nothing borrowed.
    pub fn give_up(&mut self) {
        self.thread = None;
    }

    /// How many descriptors the core has.
    #[inline]
    pub fn load(&self) -> usize {
        self.mailbox.out()
    }

    #[inline(always)]
    pub fn post(&mut self, descriptor: Descriptor) {
        self.mailbox.post(descriptor);
        self.rouse();
    }

    /// The oldest descriptor, if the core is done with it.
    ///
    /// A post has no fence, which would cost as much as the rest of it, so it can miss a core that
    /// is just falling asleep. Asking for the answer catches that.
    #[inline]
    pub fn collect(&mut self) -> Option<Descriptor> {
        let descriptor = self.mailbox.collect();
        if descriptor.is_none() && self.load() > 0 {
            self.rouse();
        }
        descriptor
    }

    fn await_answer(&mut self, too_late: impl Fn() -> bool) -> Option<Descriptor> {
        let mut backoff = Backoff::default();
        loop {
            let is_last_look = too_late();
            match self.collect() {
                None if is_last_look => return None,
                None if backoff.snooze() => {}
                None => thread::sleep(Duration::from_micros(50)),
                answer => return answer,
            }
        }
    }

    #[inline]
    fn rouse(&self) {
        if self.asleep.load(Relaxed)
            && self.asleep.swap(false, Relaxed)
            && let Some(core) = &self.thread
        {
            core.thread().unpark();
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(core) = self.thread.take() {
            self.mailbox.post(Descriptor::PowerOff);
            core.thread().unpark();
            // A core that panics aborts the process, so there is no error to see.
            let _ = core.join();
        }
    }
}
