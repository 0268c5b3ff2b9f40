//! The QPUs during one run.

use std::collections::VecDeque;
use std::sync::Arc;

use laneway::KernelError;
use laneway::device::{self, Bell, Job, JobId, Port, Recorder};

use super::clock::Clock;
use super::driver::Driver;
use super::flight::{Code, End, Flight};
use super::kernel::{Fallback, Kernel, Observed};
use super::room::Room;
use super::staging::{Staged, Staging};
use super::{Qpus, lock};
use crate::board::Error;
use crate::emu::{Emulator, QPUS, Site};

/// The most kernels that stay loaded for later tasks.
const KERNELS_KEPT: usize = 256;

pub(super) struct QpuPort<'d> {
    qpus: &'d Qpus,
    clock: Clock,
    recorders: Vec<Recorder>,
    bell: Bell,
    loaded: Vec<(Arc<Kernel>, Code)>,
    staging: Staging,
    /// In the order of their launches.
    flights: Vec<Flight>,
    /// Jobs that were stopped for another's fault, and start again.
    stopped: VecDeque<Job>,
    ended: Vec<Job>,
    /// No job can start until a task ends, as when GPU memory is full.
    is_full: bool,
    /// When each QPU's latest record ends.
    lane_ends: [u64; QPUS],
}

/// Why the QPUs must be reset.
enum Trouble {
    Board(Error),
    Overdue,
    NoRecord,
}

impl<'d> QpuPort<'d> {
    pub fn new(qpus: &'d Qpus, clock: Clock, recorders: Vec<Recorder>, bell: Bell) -> Self {
        Self {
            qpus,
            clock,
            recorders,
            bell,
            loaded: Vec::new(),
            staging: Staging::default(),
            flights: Vec::new(),
            stopped: VecDeque::new(),
            ended: Vec::new(),
            is_full: false,
            lane_ends: [0; QPUS],
        }
    }

    /// Launches the job or fails it, or gives it back if it must wait.
    fn start(&mut self, driver: &mut Driver, job: Job) -> Option<Job> {
        let observed = || Some(job.program::<Observed>()?.kernel.clone());
        let Some(kernel) = job.program::<Kernel>().or_else(observed) else {
            return self.refuse(job, "a QPU runs only a `laneway_qpu::device::Kernel`");
        };
        let taken = self.flights.iter().map(|flight| &flight.room);
        let Some(room) = Room::find(kernel.needs, taken).filter(|_| !self.is_full) else {
            return Some(job);
        };
        if let Some(fallback) = (kernel.fallback.as_deref()).filter(|own| own.is_needed(&job)) {
            return self.run_on_host(driver, job, fallback);
        }
        let sizes = match (driver.power_on()).and_then(|()| kernel.sizes_for(&job.params())) {
            Ok(sizes) => sizes,
            Err(error) => return self.refuse(job, error),
        };
        let prepared = self.bring_in(driver, &job, &kernel).or_else(|_| {
            self.forget_copies();
            self.bring_in(driver, &job, &kernel)
        });
        let (code, staged) = match prepared {
            Ok(prepared) => prepared,
            Err(Error::OutOfMemory { .. }) if !self.flights.is_empty() => {
                self.is_full = true;
                return Some(job);
            }
            Err(error @ Error::OutOfMemory { .. }) => {
                let bytes = tensor_bytes(&job);
                return self.refuse(
                    job,
                    format!("{error}; the task's tensors need {bytes} in all"),
                );
            }
            Err(error) => return self.refuse(job, error),
        };
        let mut flight = Flight::prepare(driver, job, &kernel, &sizes, code, room, staged);
        flight.launched = self.clock.launch(driver.board.emulator().as_deref());
        let launched = driver.launch(&flight.programs());
        self.flights.push(flight);
        if let Err(error) = launched {
            self.recover(driver, Trouble::Board(error));
        }
        None
    }

    /// Waits until the QPUs are idle, so that the job's record overlaps no other on its lane.
    fn run_on_host(
        &mut self,
        driver: &mut Driver,
        mut job: Job,
        fallback: &dyn Fallback,
    ) -> Option<Job> {
        if !self.flights.is_empty() {
            self.is_full = true;
            return Some(job);
        }
        let start = self.clock.launch(driver.board.emulator().as_deref());
        let result = fallback.run(&mut job);
        let time = start..self.clock.now(driver.board.emulator().as_deref());
        self.staging.forget_outputs(&job);
        driver.stats.host_tasks += 1;
        let (copy, qpu) = (0, 0);
        self.conclude(job, vec![End { copy, qpu, time }], result);
        None
    }

    fn conclude(&mut self, mut job: Job, ends: Vec<End>, result: Result<(), KernelError>) {
        match (result, job.program::<Observed>()) {
            (Err(error), _) => job.fail(error),
            (Ok(()), Some(observed)) => (observed.on_success)(),
            (Ok(()), None) => {}
        }
        self.end(job, ends);
    }

    fn refuse(&mut self, mut job: Job, error: impl Into<KernelError>) -> Option<Job> {
        job.fail(error);
        self.ended.push(job);
        None
    }

    fn bring_in(
        &mut self,
        driver: &mut Driver,
        job: &Job,
        kernel: &Arc<Kernel>,
    ) -> Result<(Code, Staged), Error> {
        let code = match self.loaded.iter().find(|(k, _)| Arc::ptr_eq(k, kernel)) {
            Some((_, code)) => code.clone(),
            None => {
                if self.loaded.len() == KERNELS_KEPT {
                    self.loaded.remove(0);
                }
                let programs = kernel.link(driver.desk().tickets());
                let code = programs.iter().map(|program| driver.load(program));
                let code = code.collect::<Result<Code, _>>()?;
                self.loaded.push((kernel.clone(), code.clone()));
                code
            }
        };
        Ok((code, self.staging.stage(driver, job, kernel)?))
    }

    fn forget_copies(&mut self) {
        self.staging.forget();
        self.loaded.clear();
    }

    /// Ends the tasks whose records have all come.
    fn collect(&mut self, driver: &mut Driver) {
        let finished = driver.board.emulator().map(Emulator::take_finished);
        let now = self.clock.now(driver.board.emulator().as_deref());
        for flight in &mut self.flights {
            flight.read_records(driver, finished.as_deref(), &self.clock, now);
        }
        while let Some(position) = self.flights.iter().position(Flight::has_ended) {
            let mut flight = self.flights.remove(position);
            let result = self.staging.collect(driver, &mut flight.job, flight.staged);
            driver.stats.tasks += 1;
            self.conclude(flight.job, flight.ends, result);
        }
    }

    fn end(&mut self, job: Job, ends: Vec<End>) {
        let is_team = ends.len() > 1 && job.block().count() == 1;
        for End { copy, qpu, time } in ends {
            // The host may have launched this before it saw the QPU's last program end.
            let is_late = (time.start..=time.end).contains(&self.lane_ends[qpu]);
            let start = if is_late {
                self.lane_ends[qpu]
            } else {
                time.start
            };
            self.lane_ends[qpu] = self.lane_ends[qpu].max(time.end);
            let mut record = job.record(start, time.end);
            if is_team {
                record.block = copy as u16;
            }
            self.recorders[qpu].push(record);
        }
        self.ended.push(job);
        self.is_full = false;
    }

    fn is_overdue(&self, flight: &Flight) -> bool {
        flight.is_halted
            || (self.qpus.time_limit).is_some_and(|limit| flight.since.elapsed() > limit)
    }

    /// Stops all QPUs, as one cannot be stopped alone, and fails the tasks that are to blame.
    #[cold]
    fn recover(&mut self, driver: &mut Driver, trouble: Trouble) {
        let emulator = driver.board.emulator();
        let now = self.clock.now(emulator.as_deref());
        let running = emulator
            .as_ref()
            .map_or([None; QPUS], |e| e.running_uniforms());
        let sites = match &trouble {
            Trouble::Board(Error::Fault(fault)) => fault.sites().to_vec(),
            _ => emulator.map_or_else(Vec::new, |emulator| emulator.busy_sites()),
        };
        driver.power_off();
        if driver.is_lost() && self.flights.iter().any(|f| !f.staged.can_restart()) {
            eprintln!("laneway: QPUs that write lent memory cannot be stopped");
            std::process::abort();
        }
        // A kernel that went wrong may have stored anywhere.
        self.forget_copies();
        self.is_full = false;

        let flights = std::mem::take(&mut self.flights);
        let has_culprit = flights
            .iter()
            .any(|f| !f.own_sites(&sites, &running).is_empty());
        for mut flight in flights {
            let own = flight.own_sites(&sites, &running);
            let blame = match &trouble {
                Trouble::Board(error) => (!own.is_empty() || !has_culprit).then(|| error.to_string()),
                Trouble::Overdue => self.is_overdue(&flight).then(|| self.lateness(&flight, &own)),
                Trouble::NoRecord => Some("the kernel ended without a record: it must keep to the VPM rows that it declares, and finish its VPM reads".into()),
            };
            match blame {
                None if flight.staged.can_restart() => {
                    self.stopped.push_back(flight.job);
                    continue;
                }
                None => flight
                    .job
                    .fail("it was stopped halfway by another task's fault"),
                Some(message) => flight.job.fail(message),
            }
            flight.ends.extend(own.iter().map(|&(copy, site)| End {
                copy,
                qpu: site.qpu,
                time: flight.launched..now,
            }));
            self.end(flight.job, flight.ends);
        }
    }

    fn lateness(&self, flight: &Flight, sites: &[(usize, &Site)]) -> String {
        let what = match self.qpus.time_limit.filter(|_| !flight.is_halted) {
            Some(limit) => format!("the kernel did not end within the time limit of {limit:?}"),
            None => "the kernel was stopped".into(),
        };
        if sites.is_empty() {
            return format!("{what}; a board cannot say where it is, but the emulator can");
        }
        (sites.iter()).fold(what, |message, (_, site)| format!("{message}\n  {site}"))
    }

    /// The position among the flights of the one that is running on a QPU.
    fn flight_on(&self, qpu: usize) -> Option<usize> {
        let mut flights = self.flights.iter();
        match lock(&self.qpus.driver).board.emulator() {
            Some(emulator) => {
                let uniforms = emulator.running_uniforms()[qpu]?;
                flights.position(|flight| flight.copy_with(uniforms).is_some())
            }
            None => flights.position(|flight| flight.copy_in_slot(qpu).is_some()),
        }
    }
}

impl Port for QpuPort<'_> {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        // QPUs are in no cluster, so a task is one job.
        if self.stopped.is_empty()
            && let Some(job) = jobs.pop()
        {
            jobs.extend(self.start(&mut lock(&self.qpus.driver), job));
        }
    }

    fn poll(&mut self, ended: &mut Vec<Job>) {
        let driver = &mut *lock(&self.qpus.driver);
        while let Some(job) = self.stopped.pop_front() {
            if let Some(job) = self.start(driver, job) {
                self.stopped.push_front(job);
                break;
            }
        }
        if self.flights.is_empty() {
            self.clock.note_idle();
        } else {
            let is_idle = driver.is_idle();
            self.collect(driver);
            match is_idle {
                Err(error) => self.recover(driver, Trouble::Board(error)),
                Ok(true) if !self.flights.is_empty() => self.recover(driver, Trouble::NoRecord),
                Ok(_) if self.flights.iter().any(|flight| self.is_overdue(flight)) => {
                    self.recover(driver, Trouble::Overdue);
                }
                Ok(_) => {}
            }
            if driver.board.emulator().is_some() {
                self.bell.ring();
            }
        }
        ended.append(&mut self.ended);
    }

    fn clock(&self) -> Option<u64> {
        self.clock.read()
    }

    fn running(&self, core: usize) -> Option<JobId> {
        Some(self.flights[self.flight_on(core)?].job.id())
    }

    fn halt(&mut self, core: usize) -> bool {
        if let Some(position) = self.flight_on(core) {
            self.flights[position].is_halted = true;
        }
        true
    }
}

impl Drop for QpuPort<'_> {
    fn drop(&mut self) {
        let mut driver = lock(&self.qpus.driver);
        if !self.flights.is_empty() {
            driver.power_off();
            self.flights.clear();
        }
        self.forget_copies();
        driver.end_run();
    }
}

fn tensor_bytes(job: &Job) -> u64 {
    let bytes = |argument: &device::Param| match argument {
        device::Param::Tensor(tensor) => tensor.byte_len() as u64,
        _ => 0,
    };
    job.params().iter().map(bytes).sum()
}
