//! The cores that the process may use, and the order in which workers take them.

use std::collections::HashMap;
use std::path::Path;

/// One hardware thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// The system's number for the thread.
    pub id: usize,
    /// Equal for cores that share a last-level cache. Groups are numbered from 0.
    pub cache_group: u32,
}

/// The cores that the process may use, in the order in which to pin workers: one thread of each
/// physical core, grouped by package and last-level cache, and then their siblings.
///
/// Where the system does not describe its cores, they come in its order and form one group. The
/// list is empty where the system does not name them at all.
pub fn cores() -> Vec<Core> {
    if cfg!(miri) {
        return Vec::new();
    }
    let allowed = core_affinity::get_core_ids().unwrap_or_default();
    let ids = allowed.iter().map(|core| core.id);
    pinning_order(Path::new("/sys/devices/system/cpu"), ids)
}

/// Keeps the calling thread on `core`, if the system allows that.
pub fn pin(core: Core) {
    core_affinity::set_for_current(core_affinity::CoreId { id: core.id });
}

/// Where a hardware thread is. A cache or a physical core is named by its lowest thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    package: usize,
    cache: usize,
    physical_core: usize,
    id: usize,
}

impl Location {
    fn read(sysfs: &Path, id: usize) -> Self {
        let cpu = sysfs.join(format!("cpu{id}"));
        let number = |file: &str| first_number(&cpu.join(file));
        let caches = (0..).map_while(|index| {
            let level = number(&format!("cache/index{index}/level"))?;
            let first = number(&format!("cache/index{index}/shared_cpu_list"))?;
            Some((level, first))
        });
        Self {
            package: number("topology/physical_package_id").unwrap_or(0),
            cache: caches.max().map_or(0, |(_, first)| first),
            physical_core: number("topology/thread_siblings_list").unwrap_or(id),
            id,
        }
    }
}

/// The number at the start of a file, which may hold a list such as `0-3,8-11`.
fn first_number(file: &Path) -> Option<usize> {
    let text = std::fs::read_to_string(file).ok()?;
    text.split([',', '-', '\n']).next()?.parse().ok()
}

fn pinning_order(sysfs: &Path, ids: impl Iterator<Item = usize>) -> Vec<Core> {
    let mut locations: Vec<_> = ids.map(|id| Location::read(sysfs, id)).collect();
    locations.sort_unstable();
    let mut groups = HashMap::new();
    let mut cores = Vec::new();
    for siblings in locations.chunk_by(|a, b| a.physical_core == b.physical_core) {
        for (sibling, at) in siblings.iter().enumerate() {
            let next = groups.len() as u32;
            let cache_group = *groups.entry((at.package, at.cache)).or_insert(next);
            let id = at.id;
            cores.push((sibling, Core { id, cache_group }));
        }
    }
    cores.sort_by_key(|&(sibling, _)| sibling);
    cores.into_iter().map(|(_, core)| core).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Orders the `allowed` threads of a machine whose threads each have a package, a list of
    /// those that share the last-level cache, and a list of siblings.
    fn order(threads: &[(u32, &str, &str)], allowed: &[usize]) -> Vec<(usize, u32)> {
        let sysfs = tempfile::tempdir().unwrap();
        for (id, &(package, cache, siblings)) in threads.iter().enumerate() {
            for (file, text) in [
                ("topology/physical_package_id", &*package.to_string()),
                ("topology/thread_siblings_list", siblings),
                ("cache/index0/level", "1"),
                ("cache/index0/shared_cpu_list", siblings),
                ("cache/index1/level", "3"),
                ("cache/index1/shared_cpu_list", cache),
            ] {
                let file = sysfs.path().join(format!("cpu{id}/{file}"));
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, format!("{text}\n")).unwrap();
            }
        }
        let cores = pinning_order(sysfs.path(), allowed.iter().copied());
        cores.iter().map(|c| (c.id, c.cache_group)).collect()
    }

    #[test]
    fn interleaved_packages_are_grouped() {
        let (even, odd) = ("0,2,4,6", "1,3,5,7");
        let cores = [
            (0, even, "0,4"),
            (1, odd, "1,5"),
            (0, even, "2,6"),
            (1, odd, "3,7"),
        ];
        assert_eq!(
            order(&cores.repeat(2), &[0, 1, 2, 3, 4, 5, 6, 7]),
            [
                (0, 0),
                (2, 0),
                (1, 1),
                (3, 1),
                (4, 0),
                (6, 0),
                (5, 1),
                (7, 1)
            ]
        );
    }

    #[test]
    fn a_thread_whose_sibling_is_not_allowed_comes_in_the_first_round() {
        let cores = [(0, "0-3", "0-1"), (0, "0-3", "2-3"), (0, "4-5", "4-5")];
        let threads: Vec<_> = cores.iter().flat_map(|&core| [core; 2]).collect();
        assert_eq!(
            order(&threads, &[0, 1, 3, 4, 5]),
            [(0, 0), (3, 0), (4, 1), (1, 0), (5, 1)]
        );
    }

    #[test]
    fn undescribed_cores_form_one_group() {
        assert_eq!(order(&[], &[0, 2, 5]), [(0, 0), (2, 0), (5, 0)]);
    }
}
