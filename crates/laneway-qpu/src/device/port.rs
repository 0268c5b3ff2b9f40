//! The QPUs of one runtime.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use laneway::KernelError;
use laneway::device::{self, Bell, Job, JobId, Port, Recorder};

use super::clock::Clock;
use super::driver::Driver;
use super::kernel::{Fallback, Kernel, Observed};
use super::launch::{Code, End, Launch};
use super::replica::Replica;
use super::reservation::Reservation;
use super::staging::{Shortage, Staged};
use super::{Qpus, lock};
use crate::board::Error;
use crate::emu::{QPUS, Site};

/// The most kernels that stay loaded for later tasks.
const KERNELS_KEPT: usize = 256;
/// A board that takes this long to give its status has spent the time that a sleep would.
const SLOW_STATUS: Duration = Duration::from_micros(20);

pub(super) struct QpuPort<'d> {
    qpus: &'d Qpus,
    clock: Clock,
    recorders: Vec<Recorder>,
    bell: Bell,
    loaded: Vec<(Arc<Kernel>, Code)>,
    /// In the order of their launches.
    launches: Vec<Launch>,
    /// Jobs that were stopped for another's fault, or wait for another runtime's, and start first.
    stopped: VecDeque<Job>,
    ended: Vec<Job>,
    /// No job can start until a task ends, as when GPU memory is full.
    is_full: bool,
    /// When each QPU's latest record ends.
    lane_ends: [u64; QPUS],
}

/// Why the QPUs must be reset.
enum ResetCause {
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
            launches: Vec::new(),
            stopped: VecDeque::new(),
            ended: Vec::new(),
            is_full: false,
            lane_ends: [0; QPUS],
        }
    }

    /// Launches the job or fails it, or gives it back if it must wait.
    fn start(&mut self, driver: &mut Driver, mut job: Job) -> Option<Job> {
        let this = std::ptr::from_ref(self).addr();
        if *driver.user.get_or_insert(this) != this {
            return Some(job);
        }
        let observed = || Some(job.program::<Observed>()?.kernel.clone());
        let Some(kernel) = job.program::<Kernel>().or_else(observed) else {
            return self.refuse(job, "a QPU runs only a `laneway_qpu::device::Kernel`");
        };
        let taken = self.launches.iter().map(|launch| &launch.reservation);
        let Some(reservation) = Reservation::find(kernel.needs, taken).filter(|_| !self.is_full)
        else {
            return Some(job);
        };
        if let Some(fallback) = (kernel.fallback.as_deref()).filter(|own| own.is_needed(&job)) {
            return self.run_on_host(driver, job, fallback);
        }
        let sizes = match (driver.power_on()).and_then(|()| kernel.sizes_for(&job.params())) {
            Ok(sizes) => sizes,
            Err(error) => return self.refuse(job, error),
        };
        let prepared = self.bring_in(driver, &mut job, &kernel).or_else(|_| {
            self.loaded.clear();
            self.bring_in(driver, &mut job, &kernel)
        });
        let (code, staged) = match prepared {
            Ok(prepared) => prepared,
            Err(Shortage::Memory(Error::OutOfMemory { .. })) if !self.launches.is_empty() => {
                self.is_full = true;
                return Some(job);
            }
            Err(Shortage::Memory(error @ Error::OutOfMemory { .. })) => {
                let bytes = tensor_bytes(&job);
                return self.refuse(
                    job,
                    format!("{error}; the task's tensors need {bytes} in all"),
                );
            }
            Err(Shortage::Memory(error)) => return self.refuse(job, error),
            Err(Shortage::Copy(error)) => return self.refuse(job, error),
        };
        let mut launch = Launch::prepare(driver, job, &kernel, &sizes, code, reservation, staged);
        launch.launched = self.clock.launch(driver.board.observer().timebase());
        let launched = driver.launch(&launch.programs());
        self.launches.push(launch);
        if let Err(error) = launched {
            self.recover(driver, ResetCause::Board(error));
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
        if !self.launches.is_empty() {
            self.is_full = true;
            return Some(job);
        }
        let start = self.clock.launch(driver.board.observer().timebase());
        let result = fallback.run(&mut job);
        let time = start..self.clock.now(driver.board.observer().timebase());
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
        job: &mut Job,
        kernel: &Arc<Kernel>,
    ) -> Result<(Code, Staged), Shortage> {
        let code = match self.loaded.iter().find(|(k, _)| Arc::ptr_eq(k, kernel)) {
            Some((_, code)) => code.clone(),
            None => {
                if self.loaded.len() == KERNELS_KEPT {
                    self.loaded.remove(0);
                }
                let programs = kernel.link(driver.table().address());
                let code: Code = loop {
                    match programs
                        .iter()
                        .map(|program| driver.load(program))
                        .collect()
                    {
                        Ok(code) => break code,
                        Err(Error::OutOfMemory { .. })
                            if job.evict().map_err(Shortage::Copy)? => {}
                        Err(error) => return Err(Shortage::Memory(error)),
                    }
                };
                self.loaded.push((kernel.clone(), code.clone()));
                code
            }
        };
        let Qpus {
            traffic,
            driver: shared,
            ..
        } = self.qpus;
        let replica = |region| Replica::new(region, traffic.clone(), shared.clone());
        Ok((code, Staged::new(driver, job, kernel, replica)?))
    }

    /// Ends the tasks whose records have all come, given how many programs had `ended` beforehand.
    ///
    /// A record comes a few instructions before its program's end, and the queue only counts ends. So
    /// records are accepted once there are no more of them than ends, which is when each has its end.
    fn collect(&mut self, driver: &mut Driver, ended: usize) {
        let records = self
            .launches
            .iter()
            .map(|launch| launch.new_records(driver));
        let records: Vec<_> = records.collect();
        let count = records.iter().map(Vec::len).sum();
        if count == 0 || count > ended {
            return;
        }
        driver.accept(count);
        let observer = driver.board.observer();
        let (mut observed, now) = (observer.take_ended(), self.clock.now(observer.timebase()));
        for (launch, records) in self.launches.iter_mut().zip(records) {
            for record in records {
                launch.accept(record, &mut observed, &self.clock, now);
            }
        }
        while let Some(position) = self.launches.iter().position(Launch::has_ended) {
            let launch = self.launches.remove(position);
            let result = launch.staged.accept(&launch.job);
            driver.stats.tasks += 1;
            self.conclude(launch.job, launch.ends, result);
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

    fn is_overdue(&self, launch: &Launch) -> bool {
        launch.is_halted
            || (self.qpus.time_limit).is_some_and(|limit| launch.since.elapsed() > limit)
    }

    /// Stops all QPUs, as one cannot be stopped alone, and fails the tasks that are to blame.
    #[cold]
    fn recover(&mut self, driver: &mut Driver, cause: ResetCause) {
        let observer = driver.board.observer();
        let now = self.clock.now(observer.timebase());
        let running = observer.running().unwrap_or_default();
        let sites = match &cause {
            ResetCause::Board(Error::Fault(fault)) => fault.sites().to_vec(),
            _ => observer.sites(),
        };
        // Ends that are left over must not be taken for those of later programs.
        observer.take_ended();
        driver.power_off();
        if driver.is_lost() && self.launches.iter().any(|f| f.staged.writes_in_place) {
            eprintln!("laneway: QPUs that write lent memory cannot be stopped");
            std::process::abort();
        }
        // A kernel that went wrong may have stored anywhere. Failing its job drops the replicas.
        self.loaded.clear();
        self.is_full = false;

        let launches = std::mem::take(&mut self.launches);
        let has_culprit = launches
            .iter()
            .any(|f| !f.own_sites(&sites, &running).is_empty());
        for mut launch in launches {
            let own = launch.own_sites(&sites, &running);
            let blame = match &cause {
                ResetCause::Board(error) => (!own.is_empty() || !has_culprit).then(|| error.to_string()),
                ResetCause::Overdue => self.is_overdue(&launch).then(|| self.lateness(&launch, &own)),
                ResetCause::NoRecord => Some("the kernel ended without a record: it must keep to the VPM rows that it declares, and finish its VPM reads".into()),
            };
            match blame {
                None if launch.staged.can_restart() => {
                    self.stopped.push_back(launch.job);
                    continue;
                }
                None => launch
                    .job
                    .fail("it was stopped halfway by another task's fault"),
                Some(message) => launch.job.fail(message),
            }
            launch.ends.extend(own.iter().map(|&(copy, site)| End {
                copy,
                qpu: site.qpu,
                time: launch.launched..now,
            }));
            self.end(launch.job, launch.ends);
        }
    }

    fn lateness(&self, launch: &Launch, sites: &[(usize, &Site)]) -> String {
        let what = match self.qpus.time_limit.filter(|_| !launch.is_halted) {
            Some(limit) => format!("the kernel did not end within the time limit of {limit:?}"),
            None => "the kernel was stopped".into(),
        };
        if sites.is_empty() {
            return format!("{what}; a board cannot say where it is, but the emulator can");
        }
        (sites.iter()).fold(what, |message, (_, site)| format!("{message}\n  {site}"))
    }

    /// The position among the launches of the one that is running on a QPU.
    fn launch_on(&self, qpu: usize) -> Option<usize> {
        let mut launches = self.launches.iter();
        match lock(&self.qpus.driver).board.observer().running() {
            Some(running) => {
                let uniforms = running[qpu]?;
                launches.position(|launch| launch.copy_with(uniforms).is_some())
            }
            None => launches.position(|launch| launch.copy_in_slot(qpu).is_some()),
        }
    }
}

impl Port for QpuPort<'_> {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        // QPUs are in no cluster, so a task is one job.
        if self.stopped.is_empty()
            && let Some(job) = jobs.pop()
        {
            let waiting = self.start(&mut lock(&self.qpus.driver), job);
            match self.launches.is_empty() {
                true => self.stopped.extend(waiting),
                false => jobs.extend(waiting),
            }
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
        if self.launches.is_empty() {
            self.clock.note_idle();
            if !self.recorders[0].is_on() {
                self.clock.restart();
                self.lane_ends = [0; QPUS];
            }
        } else {
            let asked = Instant::now();
            let status = driver.status();
            if asked.elapsed() >= SLOW_STATUS
                || status.as_ref().is_ok_and(|status| status.ended > 0)
            {
                self.bell.ring();
            }
            // After an error the QPUs are stopped, so no end is worth waiting for.
            self.collect(
                driver,
                status.as_ref().map_or(usize::MAX, |status| status.ended),
            );
            match status {
                Err(error) => self.recover(driver, ResetCause::Board(error)),
                Ok(status) if status.is_idle && !self.launches.is_empty() => {
                    self.recover(driver, ResetCause::NoRecord)
                }
                Ok(_) if self.launches.iter().any(|launch| self.is_overdue(launch)) => {
                    self.recover(driver, ResetCause::Overdue);
                }
                Ok(_) => {}
            }
        }
        if self.launches.is_empty() {
            driver
                .user
                .take_if(|user| *user == std::ptr::from_ref(self).addr());
        }
        ended.append(&mut self.ended);
    }

    fn clock(&self) -> Option<u64> {
        self.clock.read()
    }

    fn running(&self, core: usize) -> Option<JobId> {
        Some(self.launches[self.launch_on(core)?].job.id())
    }

    fn halt(&mut self, core: usize) -> bool {
        if let Some(position) = self.launch_on(core) {
            self.launches[position].is_halted = true;
        }
        true
    }
}

impl Drop for QpuPort<'_> {
    fn drop(&mut self) {
        let mut driver = lock(&self.qpus.driver);
        if !self.launches.is_empty() {
            driver.power_off();
            self.launches.clear();
        }
        self.loaded.clear();
        driver.trim();
    }
}

fn tensor_bytes(job: &Job) -> u64 {
    let bytes = |argument: &device::Param| match argument {
        device::Param::Tensor(tensor) => tensor.byte_len() as u64,
        _ => 0,
    };
    job.params().iter().map(bytes).sum()
}
