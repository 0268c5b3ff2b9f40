//! A process that outlives this one just long enough to give the firmware its memory back.
//!
//! A signal handler could not do it: there is none for SIGKILL, the program may have its own, and
//! other threads would go on using the memory. The reaper waits on a pipe, which closes however
//! this process ends, and then reads a ledger that the two share.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::inherited::Inherited;
use super::vcio::{self, Vcio};
use crate::board::mailbox::{IN_USE, tag};
use crate::board::v3d;

/// The most handles that it can keep.
pub(super) const CAPACITY: usize = 8192;

#[derive(Debug)]
#[repr(C)]
struct Ledger {
    enables: AtomicU32,
    /// No handle is 0.
    handles: [AtomicU32; CAPACITY],
}

#[derive(Debug)]
pub(super) struct Reaper {
    /// Unmapped on drop, and never lent out.
    ledger: &'static Ledger,
    process: libc::pid_t,
    /// With the reading end open, a write raises no SIGPIPE even if the reaper was killed.
    pipe: (PipeReader, PipeWriter),
}

impl Reaper {
    /// # Safety
    /// `status` must be V3D's SRQCS, in a shared mapping that is live during this call.
    pub unsafe fn start(vcio: &Vcio, status: *const u32) -> io::Result<Self> {
        let inherited = Inherited::list();
        let pipe = io::pipe()?;
        let rights = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new, and zeros are an empty ledger.
        let ledger: &Ledger = unsafe {
            let at = std::ptr::null_mut();
            &*mmap_anonymous(at, size_of::<Ledger>(), rights, MapFlags::SHARED)?.cast()
        };
        // SAFETY: the child makes only system calls, so it needs no lock that another thread held.
        let process = unsafe { libc::fork() };
        let failure = io::Error::last_os_error();
        if process == 0 {
            let files = [
                vcio.file().as_raw_fd(),
                pipe.0.as_raw_fd(),
                pipe.1.as_raw_fd(),
            ];
            // SAFETY: this is the child, which has its own copy of every mapping.
            unsafe {
                inherited.release();
                serve(ledger, files, status)
            }
        }
        let reaper = Self {
            ledger,
            process,
            pipe,
        };
        if process < 0 {
            Err(failure)
        } else {
            Ok(reaper)
        }
    }

    pub fn add(&self, handle: u32) {
        self.replace(0, handle);
    }

    pub fn remove(&self, handle: u32) {
        self.replace(handle, 0);
    }

    fn replace(&self, old: u32, new: u32) {
        let mut places = self.ledger.handles.iter();
        if let Some(place) = places.find(|place| place.load(SeqCst) == old) {
            place.store(new, SeqCst);
        }
    }

    pub fn count_enable(&self, on: bool) {
        let enables = &self.ledger.enables;
        let count = enables.load(SeqCst);
        enables.store(count.saturating_add_signed(if on { 1 } else { -1 }), SeqCst);
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Closing would not do, as another child of this process may have the pipe too.
        let was_told = self.process > 0 && self.pipe.1.write_all(&[0]).is_ok();
        // SAFETY: the process is this one's child, and the ledger is not used again.
        unsafe {
            while was_told
                && libc::waitpid(self.process, std::ptr::null_mut(), 0) < 0
                && interrupted()
            {}
            let _ = munmap(
                std::ptr::from_ref(self.ledger).cast_mut().cast(),
                size_of::<Ledger>(),
            );
        }
    }
}

/// # Safety
/// Only for a process that has just been forked, as it closes files that others own.
/// `status` is as for [`Reaper::start`].
unsafe fn serve(ledger: &Ledger, [mailbox, reader, writer]: [RawFd; 3], status: *const u32) -> ! {
    // SAFETY: nothing else runs in this process. What it frees, the parent has finished with.
    unsafe {
        // Ctrl-C goes to the terminal's whole group, and a service manager signals all it started.
        libc::setsid();
        // Under the program's name, `killall -9` would end both.
        libc::prctl(libc::PR_SET_NAME, c"qpu-reaper".as_ptr());
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        // A blocked fault kills, where a handler may be emulating the register.
        libc::sigdelset(&mut signals, libc::SIGSEGV);
        libc::sigdelset(&mut signals, libc::SIGTRAP);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, std::ptr::null_mut());
        libc::close(writer);
        let last = mailbox.max(reader);
        for file in (0..last).filter(|&file| file != mailbox && file != reader) {
            libc::close(file);
        }
        libc::syscall(libc::SYS_close_range, last + 1, u32::MAX, 0);

        while libc::read(reader, [0u8].as_mut_ptr().cast(), 1) < 0 && interrupted() {}

        let call = |tag, argument| {
            let mut message = [28, 0, tag, 4, 4, argument, 0];
            vcio::send(mailbox, &mut message).is_ok() && matches!(message[5], 0 | IN_USE)
        };
        // A disable stops nothing while another program has the QPUs enabled.
        let have_stopped = || {
            call(tag::ENABLE_QPU, 1)
                && v3d::is_idle(status.read_volatile()) & call(tag::ENABLE_QPU, 0)
        };
        let enables = ledger.enables.load(SeqCst);
        let disabled = (0..enables).all(|_| call(tag::ENABLE_QPU, 0));
        let mut handles = ledger.handles.iter();
        // Memory that a QPU may still write is better lost than given to another.
        if disabled && handles.any(|handle| handle.load(SeqCst) != 0) && have_stopped() {
            let handles = ledger.handles.iter().map(|handle| handle.load(SeqCst));
            for handle in handles.filter(|&handle| handle != 0) {
                call(tag::UNLOCK, handle);
                call(tag::FREE, handle);
            }
        }
        libc::_exit(0)
    }
}

fn interrupted() -> bool {
    io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
}
