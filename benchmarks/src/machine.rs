//! What the machine itself charges: the floors under a runtime's costs.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use crate::stats::median;

/// Nanoseconds for one cache line to go to another core and come back.
pub fn round_trip_ns() -> f64 {
    const STOP: u64 = u64::MAX;
    #[repr(align(128))]
    struct Line(AtomicU64);

    // Odd values are serves and even ones returns. Neither side pauses while it waits, because a
    // pause instruction can take as long as the trip.
    let Line(ball) = &Line(AtomicU64::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            pin_to_allowed_core(1);
            loop {
                match ball.load(Acquire) {
                    STOP => break,
                    serve if serve % 2 == 1 => ball.store(serve + 1, Release),
                    _ => {}
                }
            }
        });
        let server = scope.spawn(|| {
            pin_to_allowed_core(0);
            let mut returned = 0;
            let ns = time_batches(128, |_| {
                ball.store(returned + 1, Release);
                returned += 2;
                while ball.load(Acquire) != returned {}
            });
            ball.store(STOP, Release);
            ns
        });
        server.join().expect("serving does not panic")
    })
}

/// Pins this thread. Two spinning threads left on one core would measure the kernel's time slice.
#[cfg(target_os = "linux")]
pub fn pin_to_allowed_core(nth: usize) {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: all zeros is an empty set, the size is the set's, and every index is below its limit.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size, &mut set);
        let mut allowed = (0..8 * size).filter(|&core| libc::CPU_ISSET(core, &set));
        if let Some(core) = allowed.nth(nth) {
            libc::CPU_ZERO(&mut set);
            libc::CPU_SET(core, &mut set);
            libc::sched_setaffinity(0, size, &set);
        }
    }
}

/// Only Linux pins.
#[cfg(not(target_os = "linux"))]
pub fn pin_to_allowed_core(_nth: usize) {}

/// Nanoseconds for two counter reads and a 32-byte store into a buffer that stays in cache: the
/// least that recording a task can cost.
pub fn record_ns() -> f64 {
    let mut records = vec![[0_u64; 4]; 1024];
    time_batches(records.len(), |index| {
        let (start, end) = (ticks(), ticks());
        records[index] = [index as u64, start, end, 0];
        black_box(&mut records[index]);
    })
}

/// The median cost of a step, over as many batches as fit in 50 ms.
fn time_batches(batch: usize, mut step: impl FnMut(usize)) -> f64 {
    let began = Instant::now();
    let mut costs = Vec::new();
    while began.elapsed() < Duration::from_millis(50) {
        let start = Instant::now();
        (0..batch).for_each(&mut step);
        costs.push(start.elapsed().as_nanos() as f64 / batch as f64);
    }
    median(costs)
}

#[cfg(target_arch = "x86_64")]
fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
fn ticks() -> u64 {
    let ticks;
    // SAFETY: user code may read the virtual counter, and doing so touches no memory.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn ticks() -> u64 {
    static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}
