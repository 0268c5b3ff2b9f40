//! The host's clock: the processor's counter where it can be trusted, and `Instant` elsewhere.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The counter's rate is the ratio of two spans that start here. They grow as the process runs,
/// and the rate gets more exact.
struct Origin {
    instant: Instant,
    ticks: u64,
    /// A first estimate, in 1/65,536 ns, which is good enough for pacing.
    tick_length: u64,
}

static ORIGIN: LazyLock<Origin> = LazyLock::new(|| {
    let (instant, ticks) = read_both();
    while instant.elapsed() < Duration::from_micros(50) || now() == ticks {}
    let tick_length = (ns_per_tick(instant, ticks) * 65_536.0) as u64;
    Origin {
        instant,
        ticks,
        tick_length,
    }
});

/// Raw ticks.
#[inline(always)]
pub fn now() -> u64 {
    counter::read().unwrap_or_else(|| {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64
    })
}

/// Raw ticks, read only when all earlier loads have their values.
#[inline(always)]
pub fn now_in_order() -> u64 {
    keep_order();
    now()
}

/// Keeps later readings after all earlier loads.
#[inline(always)]
pub fn keep_order() {
    counter::wait_for_loads();
}

/// Roughly how long a short span of `ticks` is.
#[inline]
pub fn nanos(ticks: u64) -> u64 {
    ticks.saturating_mul(ORIGIN.tick_length) >> 16
}

/// How long a span of `ticks` is. A long one is worth measuring the counter's rate again.
#[inline]
pub fn duration(ticks: u64) -> Duration {
    Duration::from_nanos(match nanos(ticks) {
        short @ ..100_000 => short,
        _ => (ticks as f64 * estimate().1) as u64,
    })
}

/// Roughly how many ticks a short span of `nanos` is.
#[inline]
pub fn ticks(nanos: u64) -> u64 {
    (nanos << 16) / ORIGIN.tick_length.max(1)
}

/// The best estimate so far of the counter's origin, and of the nanoseconds in a tick.
pub fn estimate() -> (u64, f64) {
    (ORIGIN.ticks, ns_per_tick(ORIGIN.instant, ORIGIN.ticks))
}

fn ns_per_tick(since: Instant, ticks_then: u64) -> f64 {
    let (instant, ticks) = read_both();
    (instant - since).as_nanos() as f64 / ticks.wrapping_sub(ticks_then) as f64
}

/// Both clocks at one moment. Of several tries, the quickest was not interrupted.
fn read_both() -> (Instant, u64) {
    let tries = (0..4).map(|_| {
        let (before, instant, after) = (now_in_order(), Instant::now(), now_in_order());
        (after.wrapping_sub(before), instant, before.midpoint(after))
    });
    let (_, instant, ticks) = tries.min().expect("there were tries");
    (instant, ticks)
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod counter {
    use std::arch::x86_64::{__cpuid, _mm_lfence, _rdtsc};
    use std::sync::LazyLock;

    /// Whether the counter keeps its rate in every power state.
    static IS_STEADY: LazyLock<bool> = LazyLock::new(|| {
        const POWER_LEAF: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & 1 << 8 != 0
    });

    #[inline(always)]
    pub fn read() -> Option<u64> {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        IS_STEADY.then(|| unsafe { _rdtsc() })
    }

    #[inline(always)]
    pub fn wait_for_loads() {
        // SAFETY: as above.
        unsafe { _mm_lfence() }
    }
}

#[cfg(all(target_arch = "aarch64", not(miri)))]
mod counter {
    use std::arch::asm;

    #[inline(always)]
    pub fn read() -> Option<u64> {
        let ticks: u64;
        // SAFETY: operating systems let programs read this register, and it touches no memory.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
        Some(ticks)
    }

    #[inline(always)]
    pub fn wait_for_loads() {
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) }
    }
}

#[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod counter {
    pub fn read() -> Option<u64> {
        None
    }

    pub fn wait_for_loads() {}
}
