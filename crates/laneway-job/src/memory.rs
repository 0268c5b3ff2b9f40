//! Refuses sizes that this process cannot hold.
//!
//! Linux grants an allocation that it cannot back, and kills the process when the pages are
//! touched. Asking first turns that into an error message. Other systems are not asked.

use std::path::Path;
use std::{fmt, fs};

/// The memory that the process can still take.
#[derive(Clone, Copy, Debug)]
pub struct Budget(u64);

/// Something does not fit in a [`Budget`].
#[derive(Clone, Debug)]
pub struct OutOfMemory {
    what: String,
    needed: u64,
    available: u64,
}

impl Budget {
    /// What is left under the machine's memory and swap, the limits of the process's control
    /// groups, `ulimit -v` and `ulimit -d`, less some for threads and the trace.
    pub fn now() -> Self {
        Self::from_files(&|path| fs::read_to_string(path).unwrap_or_default())
    }

    fn from_files(read: &dyn Fn(&Path) -> String) -> Self {
        let [machine, status, limits] =
            ["/proc/meminfo", "/proc/self/status", "/proc/self/limits"].map(|p| read(p.as_ref()));
        let kib = |text, name| field(text, name).map(|kib| kib * 1024);
        let memory = kib(&machine, "MemTotal:")
            .into_iter()
            .chain(cgroup_limits(read));
        let memory = (memory.min())
            .map(|memory| memory.saturating_add(kib(&machine, "SwapTotal:").unwrap_or(0)));
        let left = |(limit, used): (Option<u64>, &str)| {
            let reserve = (limit? / 16).min(256 << 20);
            Some(limit?.saturating_sub(reserve + field(&status, used)? * 1024))
        };
        let limits = [
            (memory, "VmData:"),
            (field(&limits, "Max data size"), "VmData:"),
            (field(&limits, "Max address space"), "VmSize:"),
        ];
        Self((limits.into_iter().filter_map(left)).fold(usize::MAX as u64, u64::min))
    }

    /// Its size.
    pub fn bytes(self) -> u64 {
        self.0
    }

    /// Checks that `what`, which takes `bytes`, fits.
    ///
    /// # Errors
    /// If it does not.
    pub fn check(self, what: impl fmt::Display, bytes: u64) -> Result<(), OutOfMemory> {
        if bytes <= self.0 {
            return Ok(());
        }
        Err(OutOfMemory {
            what: what.to_string(),
            needed: bytes,
            available: self.0,
        })
    }
}

/// The number after `name` on its line.
fn field(text: &str, name: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}

/// The limits of the process's group and of each group above it, in either version of cgroups.
fn cgroup_limits(read: &dyn Fn(&Path) -> String) -> Vec<u64> {
    let mut limits = Vec::new();
    for line in read("/proc/self/cgroup".as_ref()).lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            limits.extend(field(&read(&Path::new(root).join(group).join(file)), ""));
        }
    }
    limits
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [needed, available] = [self.needed, self.available].map(Bytes);
        let what = &self.what;
        write!(
            f,
            "{what} would take {needed} of memory, and only {available} can be had"
        )
    }
}

impl std::error::Error for OutOfMemory {}

/// A size, shown in the unit that suits it.
struct Bytes(u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
        write!(f, "{amount:.*} {unit}", usize::from(power > 0))
    }
}

#[test]
fn the_tightest_limit_counts() {
    const MIB: u64 = 1 << 20;
    let budget = |files: &[(&str, &str)]| {
        let machine = [
            ("/proc/meminfo", "MemTotal: 1638400 kB\nSwapTotal: 0 kB"),
            ("/proc/self/status", "VmSize: 20480 kB\nVmData: 10240 kB"),
            ("/proc/self/cgroup", "4:cpu,memory:/x\n0::/a/b"),
        ];
        let read = |path: &Path| {
            let file = (files.iter().chain(&machine)).find(|file| Path::new(file.0) == path);
            file.map_or("", |file| file.1).to_owned()
        };
        Budget::from_files(&read).bytes()
    };
    let limit = &*(160 * MIB).to_string();
    assert_eq!(budget(&[("/sys/fs/cgroup/memory.max", "max")]), 1490 * MIB);
    for file in [
        "a/b/memory.max",
        "a/memory.max",
        "memory.max",
        "memory/x/memory.limit_in_bytes",
    ] {
        assert_eq!(
            budget(&[(&format!("/sys/fs/cgroup/{file}"), limit)]),
            140 * MIB
        );
    }
    let limits = format!("Max data size unlimited\nMax address space {limit} unlimited bytes");
    assert_eq!(budget(&[("/proc/self/limits", &limits)]), 130 * MIB);
}
