//! The mailbox as a device node that a program or its user makes, as was done before `/dev/vcio`.
//!
//! No real node is made. The server's folder only notes the path, for the rest of the run.

use core::ffi::{CStr, c_char, c_int, c_uint};

use crate::folder::{self, Path};
use crate::protocol::NODES;
use crate::sys::{self, AT_FDCWD, EEXIST, ENOENT, Stat, next};

/// The name that Broadcom's first examples tell their users to give the node.
const USUAL_NAME: &[u8] = b"char_dev";
/// Device (100, 0), and (249, 0), which later kernels gave the mailbox.
const DEVICES: [u64; 2] = [100 << 8, 249 << 8];
const FILE_TYPE: c_uint = 0o170000;
const CHARACTER_DEVICE: c_uint = 0o020000;

unsafe extern "C" {
    fn getcwd(buffer: *mut u8, len: usize) -> *const c_char;
    fn creat(path: *const c_char, mode: c_uint) -> c_int;
}

/// The file that notes a node at `path`. Its name is a hash (FNV-1a) of the whole path.
unsafe fn note_of(path: &[u8]) -> Option<Path> {
    let mut buffer = [0; 4096];
    let here = match path {
        [b'/', ..] => &[],
        _ => folder::bytes(getcwd(buffer.as_mut_ptr(), buffer.len()))?,
    };
    let bytes = folder::parts(here)
        .chain(folder::parts(path))
        .flat_map(|part| part.iter().chain(b"/"));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    let name: [u8; 16] = core::array::from_fn(|digit| b'a' + (hash >> (4 * digit) & 15) as u8);
    Path::in_folder(&[NODES.as_bytes(), &name])
}

pub unsafe fn is_mailbox(path: *const c_char) -> bool {
    let (path, errno) = (CStr::from_ptr(path), sys::errno());
    let found = match Stat::at(path).map(|file| file.mode_and_device()) {
        // On other machines 249 may be any device, so only a program's own `mknod` is believed.
        Some((mode, device)) => mode & FILE_TYPE == CHARACTER_DEVICE && device == DEVICES[0],
        None if sys::errno() != ENOENT => false,
        None => {
            folder::parts(path.to_bytes()).last() == Some(USUAL_NAME)
                || note_of(path.to_bytes()).is_some_and(|note| Stat::at(note.as_c_str()).is_some())
        }
    };
    sys::fail(errno);
    found
}

/// Notes a mailbox node, if that is what is being made.
unsafe fn make(at: c_int, path: *const c_char, mode: c_uint, device: u64) -> Option<c_int> {
    let name = folder::bytes(path).filter(|name| at == AT_FDCWD || name.starts_with(b"/"))?;
    if mode & FILE_TYPE != CHARACTER_DEVICE || !DEVICES.contains(&device) {
        return None;
    } else if Stat::at(CStr::from_ptr(path)).is_some() {
        return Some(sys::fail(EEXIST));
    }
    Some(match creat(note_of(name)?.as_c_str().as_ptr(), 0o600) {
        fd @ 0.. => sys::close(fd),
        failed => failed,
    })
}

type Text = *const c_char;

#[unsafe(no_mangle)]
unsafe extern "C" fn mknod(path: Text, mode: c_uint, device: u64) -> c_int {
    mknodat(AT_FDCWD, path, mode, device)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mknodat(at: c_int, path: Text, mode: c_uint, device: u64) -> c_int {
    let real = || sys::syscall(crate::arch::SYS_MKNODAT, at, path, mode, device) as c_int;
    make(at, path, mode, device).unwrap_or_else(real)
}

/// What `mknod` was before glibc 2.33.
#[unsafe(no_mangle)]
unsafe extern "C" fn __xmknod(_: c_int, path: Text, mode: c_uint, device: *const u64) -> c_int {
    mknod(path, mode, *device)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unlink(path: Text) -> c_int {
    let real = next!(unlink: unsafe extern "C" fn(Text) -> c_int);
    match real(path) {
        -1 if sys::errno() == ENOENT => match folder::bytes(path).and_then(|path| note_of(path)) {
            Some(note) => real(note.as_c_str().as_ptr()),
            None => sys::fail(ENOENT),
        },
        result => result,
    }
}
