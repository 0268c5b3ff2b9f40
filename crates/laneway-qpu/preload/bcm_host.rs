//! What QPU programs use of `libbcm_host.so`.

use core::ffi::{c_char, c_int, c_uint};

use crate::folder;
use crate::protocol::{PERIPHERALS, PERIPHERALS_SIZE, SDRAM};
use crate::sys::next;

#[unsafe(no_mangle)]
extern "C" fn bcm_host_init() {}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_deinit() {}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_get_peripheral_address() -> c_uint {
    PERIPHERALS[0]
}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_get_peripheral_size() -> c_uint {
    PERIPHERALS_SIZE
}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_get_sdram_address() -> c_uint {
    SDRAM
}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_is_model_pi4() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_is_fkms_active() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn bcm_host_is_kms_active() -> c_int {
    0
}

/// A Pi 2 Model B.
#[unsafe(no_mangle)]
extern "C" fn bcm_host_get_model_type() -> c_int {
    4
}

/// The BCM2836.
#[unsafe(no_mangle)]
extern "C" fn bcm_host_get_processor_id() -> c_int {
    1
}

/// A path for `dlopen`, and the real `dlopen`. It is returned in two registers.
#[repr(C)]
pub struct Forward(*const c_char, unsafe extern "C" fn());

/// Turns any path to Broadcom's library into the name that this one is already loaded under.
///
/// `dlopen` searches relative to its caller, so each architecture's replacement calls this and
/// then jumps to the real one, which leaves the caller as it was.
pub unsafe extern "C" fn before_dlopen(path: *const c_char) -> Forward {
    let name = folder::bytes(path).and_then(|path| path.rsplit(|&byte| byte == b'/').next());
    let path = match name {
        Some(name) if name.starts_with(b"libbcm_host.so") => c"libbcm_host.so".as_ptr(),
        _ => path,
    };
    Forward(path, next!(dlopen: unsafe extern "C" fn()))
}
