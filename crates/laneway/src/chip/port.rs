//! The host's side of some clusters.

use std::collections::VecDeque;

use super::control_block::{Buffer, Refiller, Rotator, control_block};
use super::core::{CLUSTER, ChipClock, Descriptor, Link, Ticket};
use super::kernel::{Retained, Stage};
use super::mailbox::PLACES;
use super::socket::Socket;
use crate::device::{Bell, Job, JobId, Port, Recorder};

/// A core, and the jobs that it has.
struct Lane<'d> {
    socket: &'d mut Socket,
    recorder: Recorder,
    /// The host's ends of the control block. The control thread plays the collector's part too.
    rotator: Rotator,
    refiller: Refiller,
    /// Whether the core has buffers, which it gets before its first job that is recorded.
    is_recording: bool,
    /// The jobs that are in the mailbox, oldest first.
    posted: VecDeque<JobId>,
    /// Those of them that are loaded kernels.
    retained: VecDeque<Retained>,
}

impl Lane<'_> {
    /// Gives the core of `socket` the bell, and a new control block.
    fn link(socket: &mut Socket, bell: &Bell) -> (Rotator, Refiller) {
        let ((writer, rotator, refiller), bell) = (control_block(), bell.clone());
        socket.link(Link { bell, writer });
        (rotator, refiller)
    }

    #[cold]
    fn begin_recording(&mut self) {
        self.is_recording = true;
        (0..PLACES).for_each(|_| self.refiller.give(Buffer::new()));
        self.rotate();
    }

    #[cold]
    fn rotate(&mut self) {
        let refiller = &mut self.refiller;
        (self.rotator).rotate(&mut self.recorder, |buffer| refiller.give(buffer));
        // A core ends at most two jobs between polls, and has a second buffer for those.
        debug_assert_eq!(self.rotator.counts().1, 0, "a core has dropped a record");
    }

    fn flush(&mut self) {
        if self.is_recording {
            self.rotate();
            self.rotator.collect(&mut self.recorder);
        }
    }

    /// Whether a job may be posted. None may wait for a core that could be given up.
    #[inline]
    fn has_room(&self) -> bool {
        self.socket.load() < PLACES && !self.retained.front().is_some_and(Retained::has_time_limit)
    }

    #[inline]
    fn poll(&mut self, ended: &mut Vec<Job>) {
        if self.is_recording && self.rotator.is_due() {
            self.rotate();
        }
        // One job a turn, so that its place is refilled while the other's line is on its way.
        if !self.posted.is_empty()
            && let Some(descriptor) = self.socket.collect()
        {
            match descriptor {
                Descriptor::Closure(_, job) => ended.push(job),
                Descriptor::Loaded(stage) => {
                    ended.extend(self.retained.pop_front().map(|job| job.end(*stage)));
                }
                _ => return,
            }
            self.posted.pop_front();
        }
    }

    /// Notes a job that is about to be posted.
    #[inline(always)]
    fn admit(&mut self, job: &Job) {
        if job.is_recorded() && !self.is_recording {
            self.begin_recording();
        }
        self.posted.push_back(job.id());
    }

    #[inline(always)]
    fn post_closure(&mut self, ticket: Ticket, job: Job) {
        self.admit(&job);
        self.socket.post(Descriptor::Closure(ticket, job));
    }
}

pub(super) struct ChipPort<'d> {
    lanes: Vec<Lane<'d>>,
    /// The last that each cluster was given.
    tickets: Vec<Ticket>,
    /// Jobs that have ended without a core's word.
    failed: Vec<Job>,
    bell: Bell,
    clock: ChipClock,
}

impl<'d> ChipPort<'d> {
    pub fn new(
        sockets: &'d mut [Socket],
        recorders: Vec<Recorder>,
        bell: Bell,
        clock: ChipClock,
    ) -> Self {
        let lane = |(socket, recorder): (&'d mut Socket, _)| {
            let (rotator, refiller) = Lane::link(socket, &bell);
            Lane {
                socket,
                recorder,
                rotator,
                refiller,
                is_recording: false,
                posted: VecDeque::with_capacity(PLACES),
                retained: VecDeque::new(),
            }
        };
        Self {
            tickets: vec![Ticket::default(); sockets.len() / CLUSTER.len()],
            lanes: sockets.iter_mut().zip(recorders).map(lane).collect(),
            failed: Vec::new(),
            bell,
            clock,
        }
    }

    /// Of the cores `among` that have room for `job`, the first with the least to do, and its load.
    #[inline]
    fn choose(&self, job: &Job, among: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
        let (mut best, core_type) = (None, job.core_type());
        for core in among {
            let lane = &self.lanes[core];
            if lane.socket.core_type() == core_type && lane.has_room() {
                match lane.socket.load() {
                    0 => return Some((core, 0)),
                    load => best = best.or(Some((core, load))),
                }
            }
        }
        best
    }

    /// A core for each of `jobs` in one cluster, and their load.
    fn choose_in(&self, cluster: usize, jobs: &[Job]) -> Option<([usize; CLUSTER.len()], usize)> {
        let (mut cores, mut total) = ([usize::MAX; CLUSTER.len()], 0);
        for (index, job) in jobs.iter().enumerate() {
            let all = cluster * CLUSTER.len()..(cluster + 1) * CLUSTER.len();
            let (core, load) = self.choose(job, all.filter(|core| !cores.contains(core)))?;
            (cores[index], total) = (core, total + load);
        }
        // The wait at the gate for a busy core would count against a time limit.
        (total == 0 || jobs[0].time_limit().is_none()).then_some((cores, total))
    }

    #[inline(never)]
    fn post_mixed(&mut self, jobs: &mut Vec<Job>) {
        let choices = (0..self.tickets.len()).filter_map(|cluster| self.choose_in(cluster, jobs));
        let Some((cores, _)) = choices.min_by_key(|(_, load)| *load) else {
            return;
        };
        let last = &mut self.tickets[cores[0] / CLUSTER.len()];
        *last = last.next(cores[..jobs.len()].iter().map(|core| core % CLUSTER.len()));
        for (job, core) in jobs.drain(..).zip(cores) {
            self.lanes[core].post_closure(*last, job);
        }
    }

    #[cold]
    fn post_loaded(&mut self, core: usize, job: Job) {
        match Stage::of(job) {
            Ok((stage, retained)) => {
                let lane = &mut self.lanes[core];
                lane.admit(retained.job());
                lane.retained.push_back(retained);
                lane.socket.post(Descriptor::Loaded(Box::new(stage)));
            }
            Err(job) => self.failed.push(job),
        }
    }
}

impl Port for ChipPort<'_> {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        let [job] = &**jobs else {
            return self.post_mixed(jobs);
        };
        if let Some((core, _)) = self.choose(job, 0..self.lanes.len())
            && let Some(job) = jobs.pop()
        {
            match job.is_program() {
                true => self.post_loaded(core, job),
                false => self.lanes[core].post_closure(Ticket::default(), job),
            }
        }
    }

    fn poll(&mut self, ended: &mut Vec<Job>) {
        for lane in &mut self.lanes {
            lane.poll(ended);
        }
        if !self.failed.is_empty() {
            ended.append(&mut self.failed);
        }
    }

    fn flush(&mut self) {
        self.lanes.iter_mut().for_each(Lane::flush);
    }

    fn clock(&self) -> Option<u64> {
        Some(self.clock.now())
    }

    fn running(&self, core: usize) -> Option<JobId> {
        self.lanes[core].posted.front().copied()
    }

    /// A thread cannot be stopped, but one that runs a loaded kernel can be replaced.
    fn halt(&mut self, core: usize) -> bool {
        let lane = &mut self.lanes[core];
        let is_running = |retained: &&Retained| Some(&retained.job().id()) == lane.posted.front();
        let Some(retained) = lane.retained.front().filter(is_running) else {
            return false;
        };
        let Ok(replacement) = lane.socket.replacement() else {
            return false;
        };
        // If the core got there first, its job is about to come back.
        if retained.abandon() {
            (self.failed).extend(lane.retained.pop_front().map(Retained::into_failure));
            lane.posted.clear();
            lane.flush();
            std::mem::replace(lane.socket, replacement).give_up();
            (lane.rotator, lane.refiller) = Lane::link(lane.socket, &self.bell);
            lane.is_recording = false;
        }
        true
    }
}
