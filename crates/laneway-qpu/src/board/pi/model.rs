//! Which Pi this is.

use std::fs;
use std::path::Path;

use crate::board::mailbox::flag;

/// Set in revision codes that are made of fields. Older ones are all of the first processor.
const NEW_STYLE: u32 = 1 << 23;
const SYSTEM_L2_ALIAS: u32 = 0x4000_0000;

#[derive(Debug)]
pub(super) struct Model {
    pub name: String,
    /// Their physical address.
    pub peripherals: u32,
    pub memory_flags: u32,
}

impl Model {
    /// The board with this revision code, if its GPU is a VideoCore IV. `alias` is the one through
    /// which its ARM sees memory, which `disable_l2cache` in `config.txt` changes.
    pub fn of(revision: u32, alias: Option<u32>, name: String) -> Option<Self> {
        let processor = if revision & NEW_STYLE == 0 {
            0
        } else {
            revision >> 12 & 15
        };
        let (peripherals, usual_alias) = match processor {
            _ if revision == 0 => return None,
            0 => (0x2000_0000, SYSTEM_L2_ALIAS), // BCM2835
            1 | 2 => (0x3f00_0000, 0xc000_0000), // BCM2836, BCM2837
            _ => return None,
        };
        Some(Self {
            name,
            peripherals,
            memory_flags: match alias.unwrap_or(usual_alias) {
                SYSTEM_L2_ALIAS => flag::SYSTEM_L2,
                _ => flag::DIRECT,
            },
        })
    }
}

/// The text of a property in the device tree, or nothing.
pub(super) fn property(root: &Path, name: &str) -> String {
    let bytes = fs::read(root.join("proc/device-tree").join(name)).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .into()
}

/// The bus alias through which the ARM sees memory, from where `libbcm_host` reads it.
pub(super) fn sdram_alias(root: &Path) -> Option<u32> {
    let cells = fs::read(root.join("proc/device-tree/axi/vc_mem/reg")).ok()?;
    cells.as_chunks().0.get(2).copied().map(u32::from_be_bytes)
}

pub(super) fn compatible(root: &Path) -> String {
    property(root, "compatible")
}

#[test]
fn revision_codes_give_the_peripherals() {
    for (revision, peripherals) in [
        (0x0000_000e, Some(0x2000_0000)), // 1 B
        (0x0100_000e, Some(0x2000_0000)), // the same, once overvolted
        (0x0090_00c1, Some(0x2000_0000)), // Zero W
        (0x00a0_1041, Some(0x3f00_0000)), // 2 B
        (0x00a0_20d3, Some(0x3f00_0000)), // 3 B+
        (0x0090_2120, Some(0x3f00_0000)), // Zero 2 W
        (0x00c0_3111, None),              // 4 B
        (0x00d0_4170, None),              // 5
        (0, None),
    ] {
        let model = Model::of(revision, None, String::new());
        assert_eq!(model.map(|model| model.peripherals), peripherals);
    }
}

#[test]
fn the_device_tree_decides_the_cache_alias() {
    let root = tempfile::tempdir().unwrap();
    let flags = |revision| {
        Model::of(revision, sdram_alias(root.path()), String::new())
            .unwrap()
            .memory_flags
    };
    let (zero, pi_2) = (0x0090_00c1, 0x00a0_1041);
    assert_eq!([zero, pi_2].map(flags), [flag::SYSTEM_L2, flag::DIRECT]);

    let node = root.path().join("proc/device-tree/axi/vc_mem");
    fs::create_dir_all(&node).unwrap();
    for (alias, expected) in [
        (0xc000_0000, flag::DIRECT),
        (SYSTEM_L2_ALIAS, flag::SYSTEM_L2),
    ] {
        fs::write(
            node.join("reg"),
            [0, 1 << 29, alias].map(u32::to_be_bytes).concat(),
        )
        .unwrap();
        assert_eq!([zero, pi_2].map(flags), [expected; 2]);
    }
}
