//! Carrying out a trapped access on x86-64.
//!
//! Plain 32-bit moves are decoded. Compilers also fold register reads into comparisons and the
//! like; those are single-stepped, with the page open and holding the registers' values.

use core::ffi::{c_int, c_long};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use crate::bcm_host::before_dlopen;
use crate::protocol::{LOAD, PEEK, STORE};
use crate::registers;
use crate::sys::{PAGE, PROT_NONE};

pub const MAP_32BIT: c_int = 0x40;
/// Which words of `struct stat` hold the mode, in the low half, and the device's numbers.
pub const STAT_MODE_AND_DEVICE: [usize; 2] = [3, 5];
pub const SYS_FSTAT: c_long = 5;
pub const SYS_MMAP: c_long = 9;
pub const SYS_MUNMAP: c_long = 11;
pub const SYS_MKNODAT: c_long = 259;
pub const SYS_FSTATAT: c_long = 262;

const TRAP_FLAG: u64 = 1 << 8;
const FAULT_IS_WRITE: u64 = 2;
const PROT_READ_WRITE: c_int = 3;
/// Where each general register is in a context, by its number in encodings.
const PLACES: [usize; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
/// The words that one stepped instruction may touch.
const WIDEST: usize = 4;

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Context {
    header: [u64; 5],
    general: [u64; 16],
    pc: *const u8,
    flags: u64,
    segments: u64,
    fault: u64,
}

unsafe extern "C" {
    fn mprotect(at: usize, len: usize, rights: c_int) -> c_int;
    fn sched_yield() -> c_int;
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen() {
    core::arch::naked_asm!(
        "push rsi",
        "call {before}",
        "pop rsi",
        "mov rdi, rax",
        "jmp rdx",
        before = sym before_dlopen,
    )
}

/// Does the instruction that faulted at `address`, which is `offset` among the peripherals.
pub unsafe fn access(context: &mut Context, address: usize, offset: u32) -> bool {
    if !address.is_multiple_of(4) || !do_move(context, offset) {
        begin_step(context, address & !3, offset);
    }
    true
}

unsafe fn do_move(context: &mut Context, offset: u32) -> bool {
    let mut at = context.pc;
    let mut next = || {
        at = at.add(1);
        *at.sub(1)
    };
    let (rex, opcode) = match next() {
        rex @ 0x40..=0x47 => (rex, next()),
        opcode => (0, opcode),
    };
    if !matches!(opcode, 0x89 | 0x8b | 0xc7) {
        return false;
    }
    // The fault has given the address, so only the length of its encoding matters.
    let modrm = next();
    let base = if modrm & 7 == 4 { next() } else { modrm } & 7;
    at = at.add(match (modrm >> 6, base) {
        (1, _) => 1,
        (2, _) | (0, 5) => 4,
        _ => 0,
    });
    let register = &mut context.general[PLACES[usize::from(modrm >> 3 & 7 | (rex & 4) << 1)]];
    match opcode {
        0x8b => *register = registers::access(LOAD, offset, 0).into(),
        0x89 => _ = registers::access(STORE, offset, *register as u32),
        _ => {
            registers::access(STORE, offset, at.cast::<u32>().read_unaligned());
            at = at.add(4);
        }
    }
    context.pc = at;
    true
}

/// The word being stepped over, plus one if it is written; 0 if none is.
static STEPPING: AtomicUsize = AtomicUsize::new(0);
static BEFORE: [AtomicU32; WIDEST] = [const { AtomicU32::new(0) }; WIDEST];

/// The words from `address` that a stepped instruction may touch, with their old values.
fn words(address: usize) -> impl Iterator<Item = (u32, *mut u32, &'static AtomicU32)> {
    let addresses = (address..(address + 1).next_multiple_of(PAGE)).step_by(4);
    (addresses.zip(&BEFORE)).map(move |(at, old)| ((at - address) as u32, at as *mut u32, old))
}

unsafe fn begin_step(context: &mut Context, address: usize, offset: u32) {
    let writes = context.fault & FAULT_IS_WRITE != 0;
    if context.flags & TRAP_FLAG != 0 {
        crate::sys::die("one instruction uses two pages of registers, which is not supported");
    }
    let state = address + usize::from(writes);
    while STEPPING.compare_exchange(0, state, SeqCst, SeqCst).is_err() {
        sched_yield();
    }
    // The page is open to other threads too, so that is kept as short as can be.
    for (step, _, old) in words(address) {
        let kind = if step == 0 && !writes { LOAD } else { PEEK };
        old.store(registers::access(kind, offset + step, 0), SeqCst);
    }
    mprotect(address & !(PAGE - 1), PAGE, PROT_READ_WRITE);
    words(address).for_each(|(_, word, old)| word.write_volatile(old.load(SeqCst)));
    context.flags |= TRAP_FLAG;
}

/// Finishes a stepped access. Gives `false` if the trap is not for one.
pub unsafe fn after_step(context: &mut Context) -> bool {
    let state = STEPPING.load(SeqCst);
    if state == 0 || context.flags & TRAP_FLAG == 0 {
        return false;
    }
    context.flags &= !TRAP_FLAG;
    let (address, mut after) = (state & !3, [0; WIDEST]);
    words(address).for_each(|(step, word, _)| after[step as usize / 4] = word.read_volatile());
    mprotect(address & !(PAGE - 1), PAGE, PROT_NONE);
    if let Some(offset) = registers::offset_of(address).filter(|_| state & 1 != 0) {
        for ((step, _, old), new) in words(address).zip(after) {
            if step == 0 || new != old.load(SeqCst) {
                registers::access(STORE, offset + step, new);
            }
        }
    }
    STEPPING.store(0, SeqCst);
    true
}
