//! The outcome of one check of a machine, and the usual remedies.

use std::{fmt, io};

pub(super) const USE_EMULATOR: &str = "use the emulator, or a Raspberry Pi Zero, 1, 2 or 3";
pub(super) const MORE_MEMORY: &str =
    "put gpu_mem=128 in /boot/firmware/config.txt (or /boot/config.txt), and reboot";
pub(super) const NO_OVERLAY: &str = "remove the line dtoverlay=vc4-kms-v3d (or vc4-fkms-v3d) from \
                          /boot/firmware/config.txt (or /boot/config.txt), and reboot";

/// The outcome of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked, in a word or two.
    pub subject: &'static str,
    /// What was found.
    pub found: String,
    /// What to do, if that stands in the way.
    pub remedy: Option<&'static str>,
}

impl Finding {
    pub(super) fn fine(subject: &'static str, found: impl Into<String>) -> Self {
        Self {
            subject,
            found: found.into(),
            remedy: None,
        }
    }

    pub(super) fn lack(
        subject: &'static str,
        found: impl Into<String>,
        remedy: &'static str,
    ) -> Self {
        Self {
            remedy: Some(remedy),
            ..Self::fine(subject, found)
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.found)?;
        (self.remedy.iter()).try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}

/// A device that cannot be opened or mapped.
pub(super) fn no_access(path: &str, error: &io::Error) -> Finding {
    let (subject, remedy) = remedy(path, error.kind(), rustix::process::geteuid().is_root());
    Finding::lack(subject, format!("cannot use {path}: {error}"), remedy)
}

fn remedy(path: &str, error: io::ErrorKind, is_root: bool) -> (&'static str, &'static str) {
    match (error, is_root, path) {
        (io::ErrorKind::PermissionDenied, false, _) => ("permissions", "run as root, with sudo"),
        (io::ErrorKind::PermissionDenied, true, "/dev/mem") => (
            "permissions",
            "Linux refuses even root: give a container /dev/mem and CAP_SYS_RAWIO, or else add \
             iomem=relaxed to cmdline.txt and turn kernel lockdown off",
        ),
        (io::ErrorKind::PermissionDenied, true, _) => (
            "permissions",
            "Linux refuses even root: allow the device in the container's or the service's settings",
        ),
        _ => (
            "devices",
            "use Raspberry Pi's own kernel, and give a container /dev/vcio and /dev/mem",
        ),
    }
}

#[test]
fn root_is_not_told_to_run_as_root() {
    let advice = |path, is_root| remedy(path, io::ErrorKind::PermissionDenied, is_root).1;
    assert!(advice("/dev/mem", false).contains("sudo"));
    assert!(advice("/dev/mem", true).contains("CAP_SYS_RAWIO"));
    assert!(advice("/dev/vcio", true).contains("container"));
}
