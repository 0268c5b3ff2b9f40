//! Ctrl-C, SIGTERM and SIGHUP.
//!
//! During a [`Deferral`] the first signal only asks the command to wind down. Any other signal
//! removes the command's temporary files and ends the process.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::cleanup;

/// How often the watcher looks for a signal. Windows has no way to wait for one.
const POLL: Duration = Duration::from_millis(20);
/// `timeout` and its like send one signal twice, so signals this close together count as one.
const ECHO: Duration = Duration::from_millis(30);

/// The latest signal that the watcher has not seen, or 0.
static PENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// The latest signal, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

type Action = Box<dyn Fn() + Send>;

/// What each live [`Deferral`] does at the first signal, innermost last.
static ACTIONS: Mutex<Vec<Action>> = Mutex::new(Vec::new());

fn actions() -> MutexGuard<'static, Vec<Action>> {
    ACTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While one lives, the first signal does not end the process.
pub struct Deferral(());

impl Deferral {
    /// The first signal calls `on_signal`, unless a later deferral is alive too.
    pub fn new(on_signal: impl Fn() + Send + 'static) -> io::Result<Self> {
        actions().push(Box::new(on_signal));
        let deferral = Self(());
        watch()?;
        Ok(deferral)
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        actions().pop();
    }
}

/// The exit status that a shell gives to a process ended by the signal that has come, if one has.
pub fn received() -> Option<u8> {
    match RECEIVED.load(SeqCst) {
        0 => None,
        signal => Some(128 + signal as u8),
    }
}

/// Takes over the signals for the rest of the process.
pub fn watch() -> io::Result<()> {
    static STARTED: OnceLock<()> = OnceLock::new();
    if STARTED.set(()).is_err() {
        return Ok(());
    }
    thread::Builder::new()
        .name("signals".into())
        .spawn(watcher)?;
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
        flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
        flag::register_usize(signal, Arc::clone(&PENDING), signal as usize)?;
    }
    // With a handler, a write past `ulimit -f` fails as on a full disk, and kills nothing.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

fn watcher() {
    let mut signal = next_signal();
    let is_deferred = actions().last().map(|action| action()).is_some();
    if is_deferred {
        thread::sleep(ECHO);
        PENDING.store(0, SeqCst);
        signal = next_signal();
    }
    cleanup::remove_all_then(|| {
        let _ = low_level::emulate_default_handler(signal);
        process::exit(128 + signal);
    });
}

fn next_signal() -> c_int {
    loop {
        match PENDING.swap(0, SeqCst) {
            0 => thread::sleep(POLL),
            signal => return signal as c_int,
        }
    }
}

/// SIGHUP, unless it is ignored, as under `nohup`.
#[cfg(unix)]
fn hangup() -> Option<c_int> {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hangup() -> Option<c_int> {
    None
}
