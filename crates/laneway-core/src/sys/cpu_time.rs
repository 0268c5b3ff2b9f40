//! How long a thread has been on a core.

use std::thread::JoinHandle;
use std::time::Duration;

/// The time that a running thread has used, or zero where the system does not tell.
pub fn of(thread: &JoinHandle<()>) -> Duration {
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        use std::os::unix::thread::JoinHandleExt;
        // SAFETY: the handle keeps the thread's id valid, zeros are a `timespec`, and the calls
        // write only to the two locals.
        unsafe {
            let (mut clock, mut time) = (0, std::mem::zeroed());
            if libc::pthread_getcpuclockid(thread.as_pthread_t() as _, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
            {
                return Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
            }
        }
    }
    let _ = thread;
    Duration::ZERO
}
