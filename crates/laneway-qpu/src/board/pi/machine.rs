//! The checks that need only the device tree and the mailbox.

use std::path::Path;

use super::finding::{Finding, MORE_MEMORY, NO_OVERLAY, USE_EMULATOR, no_access};
use super::model::{self, Model};
use super::vcio::Vcio;
use crate::board::mailbox::tag;

/// Below this, the firmware that a Pi starts is a cut-down one with no 3D.
const LEAST_GPU_MIB: u32 = 32;

/// Whether the device tree says that this machine is a Raspberry Pi, of any model.
pub fn is_present() -> bool {
    model::compatible(Path::new("/")).contains("raspberrypi,")
}

/// Opens the mailbox, if this is a Pi with a VideoCore IV.
pub(super) fn identify(root: &Path) -> Result<(Vcio, Model), Finding> {
    let compatible = model::compatible(root);
    let name = Some(model::property(root, "model")).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| "Raspberry Pi".into());
    let found = format!("{name} has another GPU than the VideoCore IV, with other instructions");
    let other_gpu = Finding::lack("board", found, USE_EMULATOR);
    if ["brcm,bcm2711", "brcm,bcm2712"]
        .iter()
        .any(|chip| compatible.contains(chip))
    {
        return Err(other_gpu);
    } else if !compatible.contains("raspberrypi,") {
        return Err(Finding::lack(
            "board",
            "this is not a Raspberry Pi",
            USE_EMULATOR,
        ));
    }
    let no_mailbox = |error| no_access("/dev/vcio", &error);
    let vcio = Vcio::open(root).map_err(no_mailbox)?;
    let [revision, _] = vcio.ask(tag::BOARD_REVISION).map_err(no_mailbox)?;
    Ok((
        vcio,
        Model::of(revision, model::sdram_alias(root), name).ok_or(other_gpu)?,
    ))
}

/// Both overlays enable V3D's node, for Linux's own driver. One with no status is enabled too.
pub(super) fn check_owner(root: &Path) -> Result<Finding, Finding> {
    let [driver, status] = ["compatible", "status"]
        .map(|name| model::property(root, &format!("soc/v3d@7ec00000/{name}")));
    if status.starts_with("ok") || status.is_empty() && !driver.is_empty() {
        let found = "a KMS overlay has given the GPU to Linux's display driver";
        return Err(Finding::lack("owner", found, NO_OVERLAY));
    }
    Ok(Finding::fine("owner", "no display driver has the GPU"))
}

pub(super) fn check_memory(vcio: &Vcio) -> Result<Finding, Finding> {
    match vcio.ask(tag::GPU_MEMORY).map(|[_, size]| size >> 20) {
        Ok(mib @ LEAST_GPU_MIB..) => Ok(Finding::fine("gpu_mem", format!("{mib} MiB"))),
        Ok(mib) => Err(Finding::lack(
            "gpu_mem",
            format!("{mib} MiB of GPU memory is too little"),
            MORE_MEMORY,
        )),
        Err(error) => Err(no_access("/dev/vcio", &error)),
    }
}
