//! Mapping a device's clock to the host's.

use laneway_format::Clock;

use crate::sys::clock;

/// A device's clock and the host's, read at one moment.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reading {
    host: u64,
    device: u64,
}

impl Reading {
    /// Of several tries, the quickest was not interrupted.
    pub fn take(read: impl Fn() -> Option<u64>) -> Option<Self> {
        let tries = (0..4).filter_map(|_| {
            let (before, device, after) = (clock::now_in_order(), read()?, clock::now_in_order());
            let host = before.midpoint(after);
            Some((after.wrapping_sub(before), Self { host, device }))
        });
        Some(tries.min_by_key(|(took, _)| *took)?.1)
    }
}

/// The first and the latest reading of a device's clock. Every record lies between the two, so a
/// line through them is no further off than the readings are.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ForeignClock {
    pub id: u32,
    pub first: Reading,
    pub latest: Reading,
}

impl ForeignClock {
    /// The host's rate is an estimate too, so the two clocks must go into a trace together.
    pub fn mapped_to(&self, host: &Clock) -> Clock {
        let Self { id, first, latest } = *self;
        let nanos = |from: u64, to: u64| to.wrapping_sub(from) as i64 as f64 * host.ns_per_tick;
        let ticks = latest.device.wrapping_sub(first.device).max(1);
        let origin_ns = host.origin_ns + nanos(host.origin_ticks, first.host) as i64;
        let ns_per_tick = nanos(first.host, latest.host) / ticks as f64;
        Clock::new(id, first.device, origin_ns, ns_per_tick)
    }
}
