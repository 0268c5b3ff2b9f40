//! A device's description of itself, at the start of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use laneway_trace::format::Clock;
use laneway_trace::{Lane, TimeSource};

use super::{Bell, Port, Recorder};
use crate::CoreType;
use crate::sched::Launch;
use crate::work::{Class, Classes};

/// What one core of a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Core {
    core_type: CoreType,
    cluster: Option<u32>,
    source: TimeSource,
    runs_closures: bool,
}

impl Core {
    /// A core that runs closures and programs, and reads a clock itself.
    pub fn new(core_type: CoreType) -> Self {
        Self {
            core_type,
            cluster: None,
            source: TimeSource::Core,
            runs_closures: true,
        }
    }

    /// Puts the core in a cluster, all of which is in one port. Only clusters get mixed tasks.
    pub fn in_cluster(mut self, cluster: u32) -> Self {
        self.cluster = Some(cluster);
        self
    }

    /// Tells the trace's readers who supplied the times of the core's records.
    pub fn timed_by(mut self, source: TimeSource) -> Self {
        self.source = source;
        self
    }

    /// The core cannot run the host's code, so it is offered [programs](super::Program) only.
    pub fn programs_only(mut self) -> Self {
        self.runs_closures = false;
        self
    }
}

/// How many tasks of each class some cores can run at once.
#[derive(Clone, Copy, Default)]
pub(super) struct Capacity {
    pub classes: Classes,
    pub places: [u32; Class::COUNT],
}

impl Capacity {
    fn of(cores: &[Core]) -> Self {
        let (mut capacity, mut clusters) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        for core in cores.iter().filter(|core| core.core_type != CoreType::Cpu) {
            capacity.add(Class::program(core.core_type), 1);
            if core.runs_closures {
                capacity.add(Class::closure(core.core_type), 1);
                if let Some(cluster) = core.cluster {
                    clusters.entry(cluster).or_default().push(core.core_type);
                }
            }
        }
        for types in clusters.values() {
            let count = |wanted| types.iter().filter(|&&found| found == wanted).count();
            for (matrix, vectors) in [(0, 2), (1, 1), (1, 2)] {
                if count(CoreType::Matrix) >= matrix && count(CoreType::Vector) >= vectors {
                    capacity.add(Class::mixed(matrix, vectors), 1);
                }
            }
        }
        capacity
    }

    pub fn add(&mut self, class: Class, places: u32) {
        self.classes.add(class);
        self.places[class.index()] += places;
    }
}

/// A port, and what the runtime knows of it.
pub(crate) struct Share<'d> {
    pub(super) port: Box<dyn Port + 'd>,
    pub(super) capacity: Capacity,
    /// Those of its cores.
    pub(super) lanes: Range<u32>,
    /// The id of its own clock, if it has one.
    pub(super) clock: Option<u32>,
    pub(super) bell: Bell,
    pub(super) device: usize,
}

/// What a run asks of a [`Device`](super::Device), and where the device puts its ports.
pub struct Setup<'d> {
    pub(super) launch: Launch<'d>,
    pub(super) device: usize,
    pub(super) shares: Vec<Share<'d>>,
    pub(super) lanes: Vec<Lane>,
    /// The one bell of all ports, if the caller drives them.
    pub(super) callers_bell: Option<Bell>,
}

impl<'d> Setup<'d> {
    /// Into how many ports the device should divide its cores, if it can. Each gets a
    /// [control thread](crate::RuntimeBuilder::control_threads).
    pub fn port_count(&self) -> usize {
        self.launch.devices.control_threads.max(1)
    }

    /// The run's [time limit](crate::RunOptions::time_limit).
    pub fn time_limit(&self) -> Option<Duration> {
        self.launch.options.time_limit
    }

    /// Adds a port that owns `cores`. `make` gets a recorder for each of them, in order, and the
    /// bell of the port's control loop.
    pub fn add_port<P: Port + 'd>(
        &mut self,
        cores: &[Core],
        make: impl FnOnce(Vec<Recorder>, Bell) -> P,
    ) {
        let lanes = self.next_lane()..self.next_lane() + cores.len() as u32;
        let recorder = |lane| Recorder::new(self.launch.recording, lane);
        let bell = self.callers_bell.clone().unwrap_or_else(Bell::new);
        let port = make(lanes.clone().map(recorder).collect(), bell.clone());
        let clock = port
            .clock()
            .map(|_| Clock::HOST + 1 + self.shares.len() as u32);
        for (id, core) in lanes.clone().zip(cores) {
            let lane =
                Lane::core(id, core.core_type).timed_by(clock.unwrap_or(Clock::HOST), core.source);
            self.lanes.push(
                core.cluster
                    .map_or(lane, |cluster| lane.in_cluster(cluster)),
            );
        }
        self.shares.push(Share {
            port: Box::new(port),
            capacity: Capacity::of(cores),
            lanes,
            clock,
            bell,
            device: self.device,
        });
    }

    /// The workers' lanes and the orchestrator's come first.
    pub(super) fn next_lane(&self) -> u32 {
        (self.launch.workers + 1 + self.lanes.len()) as u32
    }
}

impl fmt::Debug for Setup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("ports", &self.port_count())
            .field("time_limit", &self.time_limit())
            .finish_non_exhaustive()
    }
}
