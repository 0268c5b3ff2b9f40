//! The library that `laneway qpu exec` preloads. It stands between a program and the C library,
//! and passes what is meant for a Raspberry Pi's GPU to the emulator in the parent process.
//!
//! Every exported function has the contract of the C function that it replaces, and that is the
//! safety argument for its body. Variadic ones are declared with their optional argument, which
//! the two supported architectures pass in the same way.

#![no_std]
#![allow(unsafe_op_in_unsafe_fn, reason = "the whole library is C's contracts")]

#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
mod arch;
mod bcm_host;
mod client;
mod devices;
mod folder;
mod nodes;
mod paths;
#[path = "../src/exec/protocol.rs"]
mod protocol;
mod registers;
mod signals;
mod sys;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    sys::die("internal error in the preload library")
}
