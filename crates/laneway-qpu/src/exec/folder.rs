//! The private folder with the library, the socket and the stand-ins for a Pi's files.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::protocol::{BUS_PERIPHERALS, NODES, PERIPHERALS, PERIPHERALS_SIZE, SDRAM, SOCKET};
use crate::emu::memory::BASE;

/// A socket's whole path has 107 bytes at most.
const LONGEST_PARENT: usize = 80;

/// Broadcom's libraries that programs link beside `libbcm_host`, mostly without calling them.
const OTHER_NAMES: [&str; 3] = ["libbcm_host.so.0", "libvcos.so", "libvchiq_arm.so"];
const PKG_CONFIG: &str =
    "Name: bcm_host\nDescription: laneway's stand-in\nVersion: 1\nLibs: -lbcm_host\n";
/// What a Pi 2 adds to `/proc/cpuinfo`.
const CPU_INFO: &str = "Hardware\t: BCM2835\nRevision\t: a01041\nSerial\t\t: 0000000000000000\nModel\t\t: Raspberry Pi 2 Model B Rev 1.1\n";

/// It is removed when dropped, or when this process dies.
pub(super) struct Folder {
    directory: TempDir,
    _remover: Option<Remover>,
}

/// A shell that removes a folder once its input closes, which even SIGKILL of this process does.
struct Remover(Child);

impl Remover {
    fn start(folder: &Path) -> io::Result<Self> {
        let script = "trap '' HUP INT TERM; read -r line || command -p rm -rf -- \"$0\"";
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", script])
            .arg(folder)
            .env_clear()
            .current_dir("/");
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // A signal to this process's whole group must not reach it.
        shell.process_group(0).spawn().map(Self)
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Folder {
    pub fn create(library: &[u8]) -> io::Result<Self> {
        let directory = somewhere_usable()?;
        // Without a shell, the program can still run.
        let _remover = Remover::start(directory.path()).ok();
        let folder = Self {
            directory,
            _remover,
        };
        let cpu_info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default() + CPU_INFO;
        let cells = |cells: [u32; 3]| cells.map(u32::to_be_bytes).concat();
        let ranges = cells([BUS_PERIPHERALS, PERIPHERALS[0], PERIPHERALS_SIZE]);
        let files: [(&str, &[u8]); _] = [
            ("lib/libbcm_host.so", library),
            ("lib/bcm_host.pc", PKG_CONFIG.as_bytes()),
            ("include/bcm_host.h", include_bytes!("bcm_host.h")),
            ("proc/cpuinfo", cpu_info.as_bytes()),
            ("dev/mem", b""),
            ("dev/vcio", b""),
            ("dev/vcsm-cma", b""),
            (
                "device-tree/model",
                b"Raspberry Pi 2 Model B (laneway emulator)\0",
            ),
            (
                "device-tree/compatible",
                b"raspberrypi,2-model-b\0brcm,bcm2836\0",
            ),
            (
                "device-tree/system/linux,revision",
                &0x00a0_1041u32.to_be_bytes(),
            ),
            ("device-tree/soc/ranges", &ranges),
            ("device-tree/axi/vc_mem/reg", &cells([BASE, 1 << 30, SDRAM])),
        ];
        for (name, contents) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, contents)?;
        }
        for name in OTHER_NAMES {
            symlink(folder.library(), folder.libraries().join(name))?;
        }
        fs::create_dir(folder.path().join(NODES))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn libraries(&self) -> PathBuf {
        self.path().join("lib")
    }

    pub fn library(&self) -> PathBuf {
        self.libraries().join("libbcm_host.so")
    }

    pub fn socket(&self) -> PathBuf {
        self.path().join(SOCKET)
    }
}

fn somewhere_usable() -> io::Result<TempDir> {
    let usable = |parent: &PathBuf| {
        let bytes = parent.as_os_str().as_bytes();
        // The loader splits its lists at these, and has no way to quote them.
        let listable = !bytes.iter().any(|byte| b" :;$".contains(byte));
        let executable =
            statvfs(parent).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC));
        parent.is_absolute() && bytes.len() <= LONGEST_PARENT && listable && executable
    };
    let preferred = [
        Some(env::temp_dir()),
        env::var_os("XDG_RUNTIME_DIR").map(Into::into),
    ];
    let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let mut builder = tempfile::Builder::new();
    (builder.prefix("laneway-")).permissions(fs::Permissions::from_mode(0o700));
    let mut parents = preferred.into_iter().flatten().chain(usual).filter(usable);
    let folder = parents.find_map(|parent| builder.tempdir_in(parent).ok());
    folder.ok_or_else(|| {
        io::Error::other("no temporary folder can hold a library: set TMPDIR to one that can")
    })
}
