//! Carrying out a trapped access on 64-bit ARM, where only loads and stores touch memory.

use core::ffi::c_long;

use crate::bcm_host::before_dlopen;
use crate::protocol::{LOAD, STORE};
use crate::{registers, sys};

pub const SYS_MKNODAT: c_long = 33;
pub const SYS_FSTATAT: c_long = 79;
/// This architecture has no such flag.
pub const MAP_32BIT: core::ffi::c_int = 0;
/// Which words of `struct stat` hold the mode, in the low half, and the device's numbers.
pub const STAT_MODE_AND_DEVICE: [usize; 2] = [2, 4];
pub const SYS_FSTAT: c_long = 80;
pub const SYS_MUNMAP: c_long = 215;
pub const SYS_MMAP: c_long = 222;

/// The number that means zero as a value, and the stack pointer as a base.
const ZERO: usize = 31;

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Context {
    header: [u64; 23],
    general: [u64; 32],
    pc: *const u32,
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen() {
    core::arch::naked_asm!(
        "stp x1, x30, [sp, #-16]!",
        "bl {before}",
        "mov x16, x1",
        "ldp x1, x30, [sp], #16",
        "br x16",
        before = sym before_dlopen,
    )
}

/// Does the instruction that faulted at `offset` among the peripherals.
pub unsafe fn access(context: &mut Context, _: usize, offset: u32) -> bool {
    let word = *context.pc;
    let bits = |low: u32, count: u32| word >> low & ((1 << count) - 1);
    let (value, base) = (bits(0, 5) as usize, bits(5, 5) as usize);
    let scaled = bits(24, 8) == 0xb9;
    let unscaled = bits(24, 8) == 0xb8 && (bits(21, 1) == 0 || bits(10, 2) == 2);
    if !scaled && !unscaled {
        sys::die("V3D's registers can be reached only by 32-bit loads and stores");
    }
    if bits(22, 2) == 0 {
        let stored = if value == ZERO {
            0
        } else {
            context.general[value]
        };
        registers::access(STORE, offset, stored as u32);
    } else {
        let loaded = registers::access(LOAD, offset, 0);
        let extends_sign = bits(23, 1) != 0;
        if value != ZERO {
            context.general[value] = if extends_sign {
                loaded as i32 as u64
            } else {
                loaded.into()
            };
        }
    }
    if unscaled && bits(10, 1) != 0 {
        let step = (bits(12, 9) as i64) << 55 >> 55;
        context.general[base] = context.general[base].wrapping_add_signed(step);
    }
    context.pc = context.pc.add(1);
    true
}

/// Nothing is single-stepped here.
pub unsafe fn after_step(_: &mut Context) -> bool {
    false
}
