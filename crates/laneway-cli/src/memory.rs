//! Refuses sizes that this machine cannot hold.
//!
//! Linux grants an allocation that it cannot back, and kills the process when the pages are
//! touched. Asking first turns that into an error message.

#![allow(clippy::disallowed_methods, reason = "these files are the system's")]

use std::{fmt, fs};

use anyhow::{Result, ensure};

/// Fails if `what`, which takes `bytes`, cannot fit in memory.
pub fn check(what: impl fmt::Display, bytes: u64) -> Result<()> {
    let limit = limit().unwrap_or(u64::MAX);
    ensure!(
        bytes <= limit,
        "{what} would take {}, and this machine has {} of memory",
        Bytes(bytes),
        Bytes(limit),
    );
    Ok(())
}

/// Memory plus swap, where the system tells; a container may have less than its host.
fn limit() -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let field = |name: &str| {
        let line = meminfo.lines().find_map(|line| line.strip_prefix(name))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    };
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    let container = container.and_then(|text| text.trim().parse().ok());
    Some(field("MemTotal:")?.min(container.unwrap_or(u64::MAX)) + field("SwapTotal:")?)
}

/// A size, shown in the unit that suits it.
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
        write!(f, "{amount:.*} {unit}", usize::from(power > 0))
    }
}
