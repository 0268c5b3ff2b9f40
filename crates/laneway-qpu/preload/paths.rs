//! Opening a Pi's files, which leads to their stand-ins in the server's folder.

use core::ffi::{c_char, c_int, c_uint, c_void};

use crate::folder::{Path, bytes, parts};
use crate::protocol::OPEN_MEMORY;
use crate::sys::{self, EIO, next};
use crate::{client, nodes};

/// Files with a stand-in under the same name. Some have none, and so seem not to exist.
const DEVICES: [&[u8]; 7] = [
    b"/proc/cpuinfo",
    b"/dev/mem",
    b"/dev/vcio",
    b"/dev/vcsm-cma",
    b"/dev/vcsm",
    b"/dev/vc-mem",
    b"/dev/gpiomem",
];
const DEVICE_TREES: [&[u8]; 2] = [b"/proc/device-tree", b"/sys/firmware/devicetree/base"];
const O_CLOEXEC: c_int = 0x80000;

/// Whether two absolute paths differ only in repeated slashes and `.`.
fn same(a: &[u8], b: &[u8]) -> bool {
    a.starts_with(b"/") && parts(a).eq(parts(b))
}

unsafe fn stand_in(text: *const c_char) -> Option<Path> {
    let path = bytes(text)?;
    if let Some(device) = DEVICES.iter().find(|device| same(path, device)) {
        return Path::in_folder(&[device]);
    }
    match DEVICE_TREES.iter().find_map(|top| path.strip_prefix(*top)) {
        Some(inside) => Path::in_folder(&[b"device-tree", inside]),
        None if nodes::is_mailbox(text) => Path::in_folder(&[b"dev/vcio"]),
        None => None,
    }
}

/// Opens physical memory, if that is what `path` names.
unsafe fn open_memory(path: *const c_char, flags: c_int) -> Option<c_int> {
    const F_SETFD: c_int = 2;
    bytes(path).filter(|path| same(path, b"/dev/mem"))?;
    let Some((_, fd @ 0..)) = client::call(OPEN_MEMORY, 0, 0) else {
        return Some(sys::fail(EIO));
    };
    sys::fcntl(fd, F_SETFD, c_int::from(flags & O_CLOEXEC != 0));
    Some(fd)
}

unsafe extern "C" {
    fn fdopen(fd: c_int, mode: *const c_char) -> *mut c_void;
}

/// Replaces functions that take a path. Each group may first try something of its own.
macro_rules! redirect {
    ($($($name:ident)+: $arguments:tt -> $result:ty, $path:ident $(, $first:expr)?;)*) => {
        $(redirect!(@group [$($name)+] $arguments $result, $path, [$($first)?]);)*
    };
    (@group [$($name:ident)+] $arguments:tt $result:ty, $path:ident, $first:tt) => {
        $(redirect!(@one $name $arguments $result, $path, $first);)+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty, $path:ident, [$($first:expr)?]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            $(if let Some(result) = $first {
                return result;
            })?
            let stand_in = stand_in($path);
            let $path = stand_in.as_ref().map_or($path, |path| path.as_c_str().as_ptr());
            next!($name: unsafe extern "C" fn($($type),*) -> $result)($($argument),*)
        }
    };
}

type Text = *const c_char;
type Out = *mut c_void;

redirect! {
    open open64: (path: Text, flags: c_int, mode: c_uint) -> c_int, path, open_memory(path, flags);
    __open_2 __open64_2: (path: Text, flags: c_int) -> c_int, path, open_memory(path, flags);
    openat openat64: (at: c_int, path: Text, flags: c_int, mode: c_uint) -> c_int, path,
        open_memory(path, flags);
    __openat_2 __openat64_2: (at: c_int, path: Text, flags: c_int) -> c_int, path,
        open_memory(path, flags);
    fopen fopen64: (path: Text, mode: Text) -> Out, path,
        open_memory(path, 0).map(|fd| fdopen(fd, mode));
    opendir: (path: Text) -> Out, path;
    access: (path: Text, mode: c_int) -> c_int, path;
    faccessat: (at: c_int, path: Text, mode: c_int, flags: c_int) -> c_int, path;
    stat stat64 lstat lstat64: (path: Text, out: Out) -> c_int, path;
    __xstat __xstat64: (version: c_int, path: Text, out: Out) -> c_int, path;
    statx: (at: c_int, path: Text, flags: c_int, mask: c_uint, out: Out) -> c_int, path;
}
