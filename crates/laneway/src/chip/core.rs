//! One core: everything that runs on the chip's side of the mailbox.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::control_block::Writer;
use super::kernel::Stage;
use super::mailbox::Taker;
use super::sync::Backoff;
use crate::CoreType;
use crate::device::{Bell, Job, host_ticks};

/// The cores of a cluster.
pub(super) const CLUSTER: [CoreType; 3] = [CoreType::Matrix, CoreType::Vector, CoreType::Vector];
/// Looks at an empty mailbox before the first pause, which can take as long as a cache line's trip.
const EAGER_POLLS: u32 = 2048;

/// What a core is asked to do. It answers by changing the descriptor.
#[repr(u32)] // A tag of one byte would leave the rest to be moved at odd offsets.
pub(super) enum Descriptor {
    /// State your type.
    Handshake(Option<CoreType>),
    /// Take this bell and this control block.
    Link(Option<Box<Link>>),
    /// Run a closure, on the task's own memory.
    Closure(Ticket, Job),
    /// Run a loaded kernel, on the chip's memory.
    Loaded(Box<Stage>),
    PowerOff,
}

#[cfg(not(laneway_loom))]
const _: () = assert!(size_of::<super::mailbox::Place<Descriptor>>() <= 64);

/// What a core has of its port.
pub(super) struct Link {
    pub bell: Bell,
    pub writer: Writer,
}

/// The chip's clock, which is made out of the host's.
#[derive(Clone, Copy)]
pub(super) struct ChipClock {
    host_origin: u64,
    origin: u64,
    /// Its ticks in 2^32 of the host's.
    rate: u64,
}

impl ChipClock {
    pub fn new(hertz: u64, origin: u64) -> Self {
        // The rate need not be exact, since the runtime measures it.
        let (began, host_origin) = (Instant::now(), host_ticks());
        while began.elapsed() < Duration::from_micros(50) || host_ticks() == host_origin {}
        let host_hertz = (host_ticks() - host_origin) as f64 / began.elapsed().as_secs_f64();
        let per_host_tick = hertz as f64 / host_hertz;
        Self {
            host_origin,
            origin,
            rate: (per_host_tick * 2f64.powi(32)) as u64,
        }
    }

    #[inline]
    pub fn now(&self) -> u64 {
        let elapsed = host_ticks().saturating_sub(self.host_origin);
        let ticks = (u128::from(elapsed) * u128::from(self.rate)) >> 32;
        self.origin.wrapping_add(ticks as u64)
    }
}

/// Which of its cluster's mixed tasks a job is part of, and in the low bits which cores have the
/// parts. A job that starts alone has none.
#[derive(Clone, Copy, Default)]
pub(super) struct Ticket(u32);

impl Ticket {
    const CORES: u32 = (1 << CLUSTER.len()) - 1;

    /// The next after this, for the cores at `positions`.
    pub fn next(self, positions: impl Iterator<Item = usize>) -> Self {
        let number = (self.0 | Self::CORES).wrapping_add(1);
        Self(positions.fold(number, |ticket, position| ticket | 1 << position))
    }
}

/// A cluster's start line: the latest ticket that each core has come with. All cores get their
/// mixed tasks in one order, so none waits for a core that is waiting for it.
#[derive(Default)]
pub(super) struct Gate([CachePadded<AtomicU32>; CLUSTER.len()]);

impl Gate {
    fn pass(&self, position: usize, Ticket(ticket): Ticket) {
        self.0[position].store(ticket, Relaxed);
        let mut backoff = Backoff::default();
        for (_, peer) in self
            .0
            .iter()
            .enumerate()
            .filter(|(peer, _)| ticket >> peer & 1 != 0)
        {
            while (peer.load(Relaxed).wrapping_sub(ticket) as i32) < 0 {
                if !backoff.snooze() {
                    thread::sleep(Duration::from_micros(20));
                }
            }
        }
    }
}

/// What is fixed about a core.
#[derive(Clone)]
pub(super) struct Wiring {
    /// On the chip.
    pub number: usize,
    pub core_type: CoreType,
    /// In its cluster.
    pub position: usize,
    pub gate: Arc<Gate>,
    pub clock: ChipClock,
    pub is_dead: bool,
}

/// A core's life. While `asleep` is set, it needs its thread unparked to see new mail.
pub(super) fn serve(wiring: &Wiring, mut mailbox: Taker<Descriptor>, asleep: &AtomicBool) {
    let (mut link, mut backoff, mut polls) = (None, Backoff::default(), 0);
    if wiring.is_dead {
        return;
    }
    loop {
        match mailbox.serve(|descriptor| execute(wiring, &mut link, descriptor)) {
            Some(Break(())) => return,
            Some(Continue(())) => {
                if let Some(link) = link.as_ref().filter(|link| link.bell.is_awaited()) {
                    link.bell.ring();
                }
                (backoff, polls) = (Backoff::default(), 0);
            }
            None if polls < EAGER_POLLS => polls += 1,
            None if backoff.snooze() => {}
            None => {
                asleep.store(true, Relaxed);
                fence(SeqCst);
                if !mailbox.has_mail() {
                    thread::park();
                }
                asleep.store(false, Relaxed);
            }
        }
    }
}

#[inline]
fn execute(
    wiring: &Wiring,
    link: &mut Option<Box<Link>>,
    descriptor: &mut Descriptor,
) -> ControlFlow<()> {
    let writer = link.as_mut().map(|link| &mut link.writer);
    let now = || wiring.clock.now();
    match descriptor {
        Descriptor::Closure(ticket, job) => {
            if ticket.0 != 0 {
                wiring.gate.pass(wiring.position, *ticket);
            }
            let writer = writer.filter(|_| job.is_recorded());
            let start = writer.as_ref().map_or(0, |_| now());
            job.run();
            if let Some(writer) = writer {
                writer.write(job.record(start, now()));
            }
        }
        Descriptor::Loaded(stage) => {
            let Some(record) = stage.run(now) else {
                // The port has given this core up, and started another.
                return Break(());
            };
            if let Some(writer) = writer.filter(|_| stage.is_recorded) {
                writer.write(record);
            }
        }
        Descriptor::Handshake(answer) => *answer = Some(wiring.core_type),
        Descriptor::Link(new) => *link = new.take(),
        Descriptor::PowerOff => return Break(()),
    }
    Continue(())
}
