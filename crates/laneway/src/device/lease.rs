//! A runtime's devices, and one run's hold on them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use laneway_trace::Lane;

use super::job::is_in_kernel;
use super::{Bell, Device, Setup, Share, Stations};
use crate::sched::{Launch, is_in_run};
use crate::sync::{Mutex, MutexGuard, lock};
use crate::{Error, ErrorKind};

pub(crate) struct Devices {
    /// One lock for all, so that runs cannot each hold some.
    all: Option<Mutex<Vec<Box<dyn Device>>>>,
    /// Per device. With none, the caller drives it.
    pub control_threads: usize,
}

impl Devices {
    pub fn new(devices: Vec<Box<dyn Device>>, control_threads: usize) -> Self {
        Self {
            all: (!devices.is_empty()).then(|| Mutex::new(devices)),
            control_threads,
        }
    }

    /// Waits for the run that has the devices, unless that run could be waiting for this thread.
    #[inline]
    pub fn lease(&self) -> Lease<'_> {
        match &self.all {
            None => Lease::Nothing,
            Some(all) if is_nested() => all.try_lock().map_or(Lease::Busy, Lease::Held),
            Some(all) => Lease::Held(lock(all)),
        }
    }
}

/// Whether a run that has the devices could be waiting for this thread.
pub(crate) fn is_nested() -> bool {
    is_in_run() || is_in_kernel()
}

pub(crate) enum Lease<'a> {
    Nothing,
    Busy,
    Held(MutexGuard<'a, Vec<Box<dyn Device>>>),
}

impl Lease<'_> {
    #[inline]
    pub fn open<'d>(&'d mut self, launch: Launch<'d>) -> Result<(Stations, Vec<Share<'d>>), Error> {
        match self {
            Self::Nothing => Ok((Stations::none(false), Vec::new())),
            Self::Busy => Ok((Stations::none(true), Vec::new())),
            Self::Held(devices) => open(devices, launch),
        }
    }
}

fn open<'d>(
    devices: &'d mut [Box<dyn Device>],
    launch: Launch<'d>,
) -> Result<(Stations, Vec<Share<'d>>), Error> {
    let by_caller = launch.devices.control_threads == 0;
    let mut setup = Setup {
        launch,
        device: 0,
        shares: Vec::new(),
        lanes: Vec::new(),
        callers_bell: by_caller.then(Bell::new),
    };
    let opened = devices.iter_mut().try_for_each(|device| {
        let setup = &mut setup;
        let index = setup.device;
        let opening = catch_unwind(AssertUnwindSafe(|| Device::open(&mut **{ device }, setup)));
        setup.device = index + 1;
        opening.unwrap_or_else(|_| Err("it panicked".into()))
    });
    let first_control_lane = setup.next_lane();
    let (shares, mut lanes) = (setup.shares, setup.lanes);
    if launch
        .recording
        .is_some_and(|recording| recording.records_schedulers())
    {
        lanes.extend(
            (first_control_lane..)
                .take(shares.len())
                .map(Lane::scheduler),
        );
    }
    launch
        .recording
        .inspect(|recording| recording.describe(&lanes));
    if let Err(cause) = opened {
        let error = Error::new(ErrorKind::Device, cause).context("cannot open the device");
        launch
            .recording
            .inspect(|recording| recording.note(error.to_string()));
        return Err(error);
    }
    Ok((
        Stations::new(&shares, lanes, first_control_lane, by_caller),
        shares,
    ))
}
