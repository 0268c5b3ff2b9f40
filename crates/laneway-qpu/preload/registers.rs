//! Mappings of the peripherals. They have no access rights, so that every load and store traps.

use core::ffi::{c_int, c_long, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::protocol::{BUS_PERIPHERALS, MEMORY_SIZE, PERIPHERALS, PERIPHERALS_SIZE};
use crate::sys::{self, ENOMEM, PAGE, PROT_NONE, Stat, syscall};
use crate::{arch, client, signals};

const MAP_FIXED: c_int = 0x10;
const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;
const MAP_FAILED: *mut c_void = usize::MAX as _;

/// A place is claimed by setting `start`, and counts once `len` is set.
struct Window {
    start: AtomicUsize,
    len: AtomicUsize,
    /// Where it starts among the peripherals.
    offset: AtomicUsize,
}

static WINDOWS: [Window; 256] = [const {
    Window {
        start: AtomicUsize::new(0),
        len: AtomicUsize::new(0),
        offset: AtomicUsize::new(0),
    }
}; 256];

/// The offset among the peripherals of the word at `address`, if it is in a mapping of them.
pub fn offset_of(address: usize) -> Option<u32> {
    WINDOWS.iter().find_map(|window| {
        let into = (address & !3).wrapping_sub(window.start.load(SeqCst));
        (into < window.len.load(SeqCst)).then(|| (window.offset.load(SeqCst) + into) as u32)
    })
}

enum Place {
    /// A physical address.
    Memory(u32),
    /// An offset among the peripherals.
    Peripherals(u32),
}

/// What an offset in `/dev/mem` leads to. The ARM of a Pi 1 sees its memory again in every 512 MiB,
/// so programs for it map bus addresses as they are, or with 0x20000000 added to bypass the cache.
fn locate(offset: u32) -> Place {
    const PI_1_MEMORY: u32 = 1 << 29;
    let bases = PERIPHERALS.into_iter().chain([BUS_PERIPHERALS]);
    let into = bases
        .map(|base| offset.wrapping_sub(base))
        .find(|&into| into < PERIPHERALS_SIZE);
    into.map_or(Place::Memory(offset % PI_1_MEMORY), Place::Peripherals)
}

/// Makes a request about a register, which has no way to fail.
pub fn access(kind: u32, offset: u32, value: u32) -> u32 {
    match client::call(kind, offset, value) {
        Some((word, _)) => word,
        None => sys::die("the emulator has gone, so V3D's registers cannot be reached"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: *mut c_void,
    len: usize,
    rights: c_int,
    flags: c_int,
    fd: c_int,
    offset: c_long,
) -> *mut c_void {
    let map = |rights: c_int, flags: c_int, fd: c_int, offset: c_long| {
        let [rights, flags, fd] = [rights, flags, fd].map(c_long::from);
        syscall(arch::SYS_MMAP, at, len, rights, flags, fd, offset) as *mut c_void
    };
    let is_memory = |file: Stat| file.size() == MEMORY_SIZE && sys::is_sealed(fd);
    if fd < 0 || !Stat::of(fd).is_some_and(is_memory) {
        return map(rights, flags, fd, offset);
    }
    // Programs for 32-bit hosts keep these pointers in 32 bits, so a low address is worth a try.
    let map = |rights, flags, fd, offset| match map(rights, flags | arch::MAP_32BIT, fd, offset) {
        MAP_FAILED => map(rights, flags, fd, offset),
        low => low,
    };
    let into = match locate(offset as u32) {
        Place::Peripherals(into) if (into as usize).is_multiple_of(PAGE) => into,
        Place::Peripherals(address) | Place::Memory(address) => {
            return map(rights, flags, fd, address.into());
        }
    };
    let start = map(PROT_NONE, MAP_PRIVATE_ANONYMOUS | flags & MAP_FIXED, -1, 0);
    if start == MAP_FAILED {
        return start;
    }
    signals::install();
    let claim = |w: &&Window| {
        w.start
            .compare_exchange(0, start.addr(), SeqCst, SeqCst)
            .is_ok()
    };
    let Some(window) = WINDOWS.iter().find(claim) else {
        munmap(start, len);
        sys::fail(ENOMEM);
        return MAP_FAILED;
    };
    window.offset.store(into as usize, SeqCst);
    window.len.store(len.next_multiple_of(PAGE), SeqCst);
    start
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    len: usize,
    rights: c_int,
    flags: c_int,
    fd: c_int,
    offset: c_long,
) -> *mut c_void {
    mmap(at, len, rights, flags, fd, offset)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(at: *mut c_void, len: usize) -> c_int {
    if signals::is_installed() {
        for window in &WINDOWS {
            let (start, size) = (window.start.load(SeqCst), window.len.load(SeqCst));
            let whole = len.saturating_add(PAGE - 1) & !(PAGE - 1);
            if size != 0 && start >= at.addr() && start - at.addr() + size <= whole {
                window.len.store(0, SeqCst);
                window.start.store(0, SeqCst);
            }
        }
    }
    syscall(arch::SYS_MUNMAP, at, len) as c_int
}
