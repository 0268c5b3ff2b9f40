//! A device of one core with a mailbox of two, whose jobs have ended by the time they are posted.

use laneway::device::{Core, Device, Job, Port, Recorder, Setup, host_ticks};
use laneway::{CoreType, KernelError};

const MAILBOX: usize = 2;

pub struct Scripted;

struct ScriptedPort {
    recorder: Recorder,
    ended: Vec<Job>,
}

impl Device for Scripted {
    fn open<'d>(&'d mut self, setup: &mut Setup<'d>) -> Result<(), KernelError> {
        setup.add_port(&[Core::new(CoreType::Matrix)], |mut recorders, _| {
            ScriptedPort {
                recorder: recorders.remove(0),
                ended: Vec::with_capacity(MAILBOX),
            }
        });
        Ok(())
    }
}

impl Port for ScriptedPort {
    fn post(&mut self, jobs: &mut Vec<Job>) {
        if self.ended.len() < MAILBOX
            && let Some(mut job) = jobs.pop()
        {
            play_the_core(&mut job, &mut self.recorder);
            self.ended.push(job);
        }
    }

    fn poll(&mut self, ended: &mut Vec<Job>) {
        std::mem::swap(ended, &mut self.ended);
    }
}

/// What a real device does on another processor. The count leaves this function out, by its name.
#[inline(never)]
fn play_the_core(job: &mut Job, recorder: &mut Recorder) {
    let start = job.is_recorded().then(host_ticks);
    job.run();
    if let Some(start) = start {
        recorder.push(job.record(start, host_ticks()));
    }
}
