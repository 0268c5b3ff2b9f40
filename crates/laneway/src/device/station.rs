//! Where ready tasks wait for a device, and how any thread sends one there.

use crossbeam_utils::CachePadded;
use laneway_trace::Lane;

use super::queues::{Queues, Waiting};
use super::setup::Capacity;
use super::{Bell, Share};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicU32};
use crate::sync::{Mutex, lock};
use crate::work::{Class, Classes};
use crate::{Error, ErrorKind};

/// What the control loops of one device share.
#[derive(Default)]
pub(super) struct Station {
    /// Of all its ports.
    pub capacity: Capacity,
    /// One per port.
    pub bells: Vec<Bell>,
    /// Tasks that became ready elsewhere.
    inbox: CachePadded<Mutex<Vec<Waiting>>>,
    has_mail: CachePadded<AtomicBool>,
    /// If there are several ports. A lone one keeps its own, and takes no lock.
    pub queues: CachePadded<Mutex<Queues>>,
    /// The classes that wait in those queues.
    queued: CachePadded<AtomicU32>,
}

impl Station {
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    pub fn collect_mail(&self, into: &mut Vec<Waiting>) {
        let mut inbox = lock(&self.inbox);
        self.has_mail.store(false, Relaxed);
        match into.is_empty() {
            true => std::mem::swap(into, &mut inbox),
            false => into.append(&mut inbox),
        }
    }

    #[inline]
    pub fn queued(&self) -> Classes {
        Classes(self.queued.load(Relaxed))
    }

    /// For the holder of the queues' lock.
    pub fn set_queued(&self, classes: Classes) {
        if self.queued() != classes {
            self.queued.store(classes.0, Relaxed);
        }
    }

    pub fn wake(&self) {
        self.bells.iter().for_each(Bell::wake);
    }
}

/// A run's devices, as its other threads see them.
#[derive(Default)]
pub(crate) struct Stations {
    pub(super) all: Vec<Station>,
    /// Of cores and control loops.
    pub lanes: Vec<Lane>,
    pub(super) first_control_lane: u32,
    pub driven_by_caller: bool,
    /// There are devices, but another run has them.
    busy: bool,
}

impl Stations {
    #[inline]
    pub(super) fn none(busy: bool) -> Self {
        Self {
            busy,
            ..Self::default()
        }
    }

    pub(super) fn new(
        shares: &[Share<'_>],
        lanes: Vec<Lane>,
        first_control_lane: u32,
        driven_by_caller: bool,
    ) -> Self {
        let mut all = Vec::new();
        for share in shares {
            all.resize_with(share.device + 1, Station::default);
            let station = &mut all[share.device];
            station.bells.push(share.bell.clone());
            for class in share.capacity.classes.iter() {
                station
                    .capacity
                    .add(class, share.capacity.places[class.index()]);
            }
        }
        Self {
            all,
            lanes,
            first_control_lane,
            driven_by_caller,
            busy: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The device that runs the tasks of a class: the first that can.
    #[inline]
    pub fn find(&self, class: Class) -> Option<usize> {
        self.all
            .iter()
            .position(|station| station.capacity.classes.has(class))
    }

    /// Refuses a class that no device can run.
    pub fn require(&self, class: Class) -> Result<(), Error> {
        let reason = match self.find(class) {
            Some(_) => return Ok(()),
            None if self.busy => {
                "the runtime's devices are in use, and a nested run does not wait for them"
            }
            None if self.is_empty() => "the runtime has no device",
            None => "the runtime's devices have nothing of the kind",
        };
        Err(Error::new(
            ErrorKind::NoCore,
            format!("it needs {class}, but {reason}"),
        ))
    }

    /// Sends a task to a device that can run it.
    pub fn send(&self, device: usize, task: Waiting) {
        let station = &self.all[device];
        let mut inbox = lock(&station.inbox);
        inbox.push(task);
        station.has_mail.store(true, Relaxed);
        drop(inbox);
        station.wake();
    }

    /// Gives a device a graph's roots, before anything runs.
    pub fn seed(&self, device: usize, roots: Vec<Waiting>) {
        self.all[device].has_mail.store(!roots.is_empty(), Relaxed);
        *lock(&self.all[device].inbox) = roots;
    }

    pub fn wake_all(&self) {
        self.all.iter().for_each(Station::wake);
    }
}
