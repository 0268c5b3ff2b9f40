//! The ioctls of `/dev/vcio`, `/dev/vcsm-cma` and its buffers.

use core::ffi::{c_int, c_ulong, c_void};

use crate::client;
use crate::folder::Path;
use crate::protocol::{ALLOCATE_DMA_BUF, MAX_MESSAGE_BYTES, PROPERTY, UNKNOWN_IOCTL};
use crate::sys::{self, EINVAL, EIO, ENOMEM, Stat, next};

/// The number has a pointer's size in it, and some programs fix that at 32 bits.
const MAILBOX: [u32; 2] = [0xc004_6400, 0xc008_6400];
const VCSM_ALLOCATE: u32 = 0x8040_4a5a;
const VCSM_CLEAN_INVALIDATE: u32 = 0x8008_4a5c;
/// The kinds of ioctl that the mailbox and vcsm have.
const KINDS: [u8; 2] = [100, b'J'];
const DMA_BUF_SYNC: u32 = 0x4008_6200;

#[repr(C)]
struct Allocation {
    size: u32,
    count: u32,
    cache_mode_and_padding: [u32; 2],
    name: [u8; 32],
    fd: c_int,
    handle: u32,
    bus_address: u64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    match request as u32 {
        number if MAILBOX.contains(&number) && is(fd, b"dev/vcio") => property(argument.cast()),
        VCSM_ALLOCATE if is(fd, b"dev/vcsm-cma") => allocate(argument.cast()),
        // The host's caches are coherent with the emulator's view.
        DMA_BUF_SYNC if sys::is_sealed(fd) => 0,
        VCSM_CLEAN_INVALIDATE if is(fd, b"dev/vcsm-cma") => 0,
        number
            if KINDS.contains(&((number >> 8) as u8))
                && (is(fd, b"dev/vcio") || is(fd, b"dev/vcsm-cma")) =>
        {
            client::call(UNKNOWN_IOCTL, number, 0);
            sys::fail(EINVAL)
        }
        _ => {
            next!(ioctl: unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int)(fd, request, argument)
        }
    }
}

fn is(fd: c_int, name: &[u8]) -> bool {
    let file = Path::in_folder(&[name]).and_then(|path| Stat::at(path.as_c_str()));
    (file.zip(Stat::of(fd))).is_some_and(|(a, b)| a.identity() == b.identity())
}

unsafe fn property(message: *mut u32) -> c_int {
    if message.is_null() {
        return sys::fail(EINVAL);
    }
    let size = message.read_unaligned() & !3;
    if !(8..=MAX_MESSAGE_BYTES).contains(&size) {
        return sys::fail(EINVAL);
    }
    let bytes = core::slice::from_raw_parts_mut(message.cast(), size as usize);
    match client::exchange(PROPERTY, bytes).unwrap_or(EIO) {
        0 => 0,
        errno => sys::fail(errno),
    }
}

unsafe fn allocate(pointer: *mut Allocation) -> c_int {
    if pointer.is_null() {
        return sys::fail(EINVAL);
    }
    let mut allocation = pointer.read_unaligned();
    match client::call(ALLOCATE_DMA_BUF, allocation.size, 0) {
        Some((address @ 1.., fd @ 0..)) => {
            (allocation.fd, allocation.handle) = (fd, address);
            allocation.bus_address = address.into();
            pointer.write_unaligned(allocation);
            0
        }
        Some(_) => sys::fail(ENOMEM),
        None => sys::fail(EIO),
    }
}
