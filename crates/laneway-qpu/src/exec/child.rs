//! Starting the program, without the right to reach real physical memory.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, ExitStatus};
use std::thread::{self, JoinHandle};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, set_parent_process_death_signal, waitid,
};
use rustix::thread::{self as rights, CapabilitySet};

use super::folder::Folder;
use super::protocol::FOLDER;

/// It is killed when dropped.
pub(super) struct Child {
    process: process::Child,
    /// Reaches its end when the process does.
    ended: Option<PipeReader>,
    watcher: Option<JoinHandle<()>>,
}

impl Child {
    pub fn spawn(mut command: Command, folder: &Folder) -> io::Result<Self> {
        prepend(&mut command, "LD_PRELOAD", &folder.library());
        // With these, a compiler that runs inside finds `bcm_host.h` and `-lbcm_host`.
        for list in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
            prepend(&mut command, list, &folder.path().join("include"));
        }
        for list in ["LD_LIBRARY_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH"] {
            prepend(&mut command, list, &folder.libraries());
        }
        command.env(OsStr::from_bytes(FOLDER.to_bytes()), folder.path());
        // SAFETY: `confine` only makes system calls, which is allowed between fork and exec.
        unsafe { command.pre_exec(confine) };
        let mut child = Self {
            process: command.spawn()?,
            ended: None,
            watcher: None,
        };
        let (pid, (ended, writer)) = (child.id(), io::pipe()?);
        child.ended = Some(ended);
        child.watcher = Some(thread::Builder::new().spawn(move || {
            // Not reaping it keeps its id from being reused while it may still be signalled.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            _ = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            drop(writer);
        })?);
        Ok(child)
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn ended(&self) -> &PipeReader {
        self.ended.as_ref().expect("`spawn` made the pipe")
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        if let Some(watcher) = self.watcher.take() {
            _ = watcher.join();
        }
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.wait();
    }
}

/// What the program would find in an environment variable.
pub(super) fn variable(command: &Command, name: &str) -> Option<OsString> {
    match command.get_envs().find(|&(known, _)| known == name) {
        Some((_, value)) => value.map(Into::into),
        None => std::env::var_os(name),
    }
}

fn prepend(command: &mut Command, name: &str, path: &Path) {
    let mut list = OsString::from(path);
    if let Some(rest) = variable(command, name).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    command.env(name, list);
}

/// Linux lets only a process with `CAP_SYS_RAWIO` open `/dev/mem`, by any name or system call.
/// This gives that up for good, for the program and all that it starts, even as root.
fn confine() -> io::Result<()> {
    rights::set_no_new_privs(true)?;
    // Only root may, and the two other steps are enough without it.
    _ = rights::remove_capability_from_bounding_set(CapabilitySet::SYS_RAWIO);
    let mut sets = rights::capabilities(None)?;
    for set in [
        &mut sets.effective,
        &mut sets.permitted,
        &mut sets.inheritable,
    ] {
        set.remove(CapabilitySet::SYS_RAWIO);
    }
    rights::set_capabilities(None, sets)?;
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
