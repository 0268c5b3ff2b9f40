//! The little of glibc and Linux that the library needs.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::sync::atomic::{AtomicPtr, Ordering};

pub const ENOMEM: c_int = 12;
pub const ENOENT: c_int = 2;
pub const EEXIST: c_int = 17;
pub const AT_FDCWD: c_int = -100;
pub const EINTR: c_int = 4;
pub const EIO: c_int = 5;
pub const EINVAL: c_int = 22;
pub const PAGE: usize = 4096;
pub const PROT_NONE: c_int = 0;

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn getenv(name: *const c_char) -> *const c_char;
    pub fn close(fd: c_int) -> c_int;
    pub fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn write(fd: c_int, bytes: *const u8, len: usize) -> isize;
    safe fn __errno_location() -> *mut c_int;
    safe fn _exit(status: c_int) -> !;
}

pub fn errno() -> c_int {
    unsafe { *__errno_location() }
}

/// Sets `errno` and gives −1.
pub fn fail(errno: c_int) -> c_int {
    unsafe { *__errno_location() = errno };
    -1
}

pub fn die(why: &str) -> ! {
    for part in ["error: laneway qpu exec: ", why, "\n"] {
        unsafe { write(2, part.as_ptr(), part.len()) };
    }
    _exit(1)
}

/// The C library's own version of a function that this library replaces.
pub fn find_next(cache: &AtomicPtr<c_void>, name: &[u8]) -> *mut c_void {
    const RTLD_NEXT: *mut c_void = usize::MAX as _;
    let mut found = cache.load(Ordering::Relaxed);
    if found.is_null() {
        found = unsafe { dlsym(RTLD_NEXT, name.as_ptr().cast()) };
        cache.store(found, Ordering::Relaxed);
    }
    found
}

/// [`find_next`] as a function of the given type.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        use core::{ffi::c_void, sync::atomic::AtomicPtr};
        static CACHE: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
        let found = $crate::sys::find_next(&CACHE, concat!(stringify!($name), "\0").as_bytes());
        core::mem::transmute::<*mut c_void, $type>(found)
    }};
}
pub(crate) use next;

/// `struct stat`.
pub struct Stat([u64; 18]);

impl Stat {
    pub fn of(fd: c_int) -> Option<Self> {
        let mut stat = Self([0; 18]);
        let failed = unsafe { syscall(crate::arch::SYS_FSTAT, fd, &raw mut stat) };
        (failed == 0).then_some(stat)
    }

    pub fn at(path: &CStr) -> Option<Self> {
        let (mut stat, call) = (Self([0; 18]), crate::arch::SYS_FSTATAT);
        let failed = unsafe { syscall(call, AT_FDCWD, path.as_ptr(), &raw mut stat, 0) };
        (failed == 0).then_some(stat)
    }

    /// The device and the inode.
    pub fn identity(&self) -> (u64, u64) {
        (self.0[0], self.0[1])
    }

    pub fn mode_and_device(&self) -> (u32, u64) {
        let [mode, device] = crate::arch::STAT_MODE_AND_DEVICE;
        (self.0[mode] as u32, self.0[device])
    }

    pub fn size(&self) -> u64 {
        self.0[6]
    }
}

/// Whether `fd` is a file in memory whose size is fixed, as those from the server are.
pub fn is_sealed(fd: c_int) -> bool {
    const F_GET_SEALS: c_int = 1034;
    const SHRINK_AND_GROW: c_int = 6;
    let seals = unsafe { fcntl(fd, F_GET_SEALS) };
    seals > 0 && seals & SHRINK_AND_GROW == SHRINK_AND_GROW
}
