//! The V3D registers that user programs need, as offsets from [`OFFSET`].

/// Where V3D's registers are among the peripherals.
pub const OFFSET: u32 = 0xc0_0000;

/// Identifies V3D. It reads [`IDENT0_VALUE`] while the QPUs are enabled.
pub const IDENT0: u32 = 0x000;
/// "V3D" and version 2.
pub const IDENT0_VALUE: u32 = 0x0244_3356;
/// Counts the slices, QPUs, TMUs, semaphores and VPM.
pub const IDENT1: u32 = 0x004;
/// Controls V3D's L2 cache.
pub const L2CACTL: u32 = 0x020;
/// Written to [`L2CACTL`], empties the cache.
pub const L2_CLEAR: u32 = 1 << 2;
/// Empties the slices' caches, with a bit for each slice: 3:0 code, 11:8 uniforms, 19:16 TMU0 and
/// 27:24 TMU1.
pub const SLCACTL: u32 = 0x024;
/// Writing a code address queues a program.
pub const SRQPC: u32 = 0x430;
/// The uniforms' address for the next program queued.
pub const SRQUA: u32 = 0x434;
/// The uniforms' length for the next program queued; over 1023 is unlimited.
pub const SRQUL: u32 = 0x438;
/// The queue's status: see [`queued`], [`requested`] and [`completed`].
pub const SRQCS: u32 = 0x43c;
/// In [`SRQCS`]: a program was queued with no room for it. Writing it clears it.
pub const SRQCS_OVERFLOW: u32 = 1 << 7;
/// Written to [`SRQCS`], empties the queue.
pub const SRQCS_CLEAR_QUEUE: u32 = 1;
/// Written to [`SRQCS`], resets [`requested`].
pub const SRQCS_RESET_REQUESTED: u32 = 1 << 8;
/// Written to [`SRQCS`], resets [`completed`].
pub const SRQCS_RESET_COMPLETED: u32 = 1 << 16;
/// How many programs can wait for a QPU.
pub const QUEUE_DEPTH: usize = 16;
/// The VPM reserved for user programs, in units of 256 bytes.
pub const VPMBASE: u32 = 0x504;
/// How many performance counters there are. See [`pctr`] and [`pctrs`].
pub const COUNTERS: u32 = 16;
/// Clears the performance counters whose bits are written.
pub const PCTRC: u32 = 0x670;
/// Enables the performance counters whose bits are set, if [`PCTRE_ON`] is too.
pub const PCTRE: u32 = 0x674;
/// In [`PCTRE`]: the counters run.
pub const PCTRE_ON: u32 = 1 << 31;
/// Which QPUs' interrupts reach the host.
pub const DBQITE: u32 = 0xe2c;
/// Which QPUs have raised an interrupt. Writing a 1 clears it.
pub const DBQITC: u32 = 0xe30;

/// The value of a performance counter.
pub const fn pctr(counter: u32) -> u32 {
    0x680 + 8 * counter
}

/// The number of the source that a performance counter counts.
pub const fn pctrs(counter: u32) -> u32 {
    pctr(counter) + 4
}

/// From [`SRQCS`]: how many programs are waiting for a QPU.
pub const fn queued(status: u32) -> u8 {
    status as u8 & 0x3f
}

/// From [`SRQCS`]: how many programs have been queued, modulo 256.
pub const fn requested(status: u32) -> u8 {
    (status >> 8) as u8
}

/// From [`SRQCS`]: how many programs have ended, modulo 256.
pub const fn completed(status: u32) -> u8 {
    (status >> 16) as u8
}

/// From [`SRQCS`]: whether every program that was queued has ended.
pub const fn is_idle(status: u32) -> bool {
    requested(status) == completed(status)
}
