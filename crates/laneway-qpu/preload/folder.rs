//! Paths in the server's folder.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::protocol::FOLDER;
use crate::sys;

static FOLDER_PATH: AtomicPtr<c_char> = AtomicPtr::new(core::ptr::null_mut());

/// Runs on loading, before the program can clear its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = remember_folder;

extern "C" fn remember_folder() {
    let path = unsafe { sys::getenv(FOLDER.as_ptr()) };
    FOLDER_PATH.store(path.cast_mut(), Ordering::Relaxed);
}

fn folder() -> Option<&'static [u8]> {
    if FOLDER_PATH.load(Ordering::Relaxed).is_null() {
        remember_folder();
    }
    unsafe { bytes(FOLDER_PATH.load(Ordering::Relaxed)) }
}

pub unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes())
}

pub struct Path([u8; 384]);

impl Path {
    pub fn in_folder(parts: &[&[u8]]) -> Option<Self> {
        let (mut path, mut len) = (Self([0; 384]), 0);
        for part in [folder()?, b"/"].iter().chain(parts) {
            // One byte more, so that a zero is left at the end.
            path.0.get_mut(len..=len + part.len())?[..part.len()].copy_from_slice(part);
            len += part.len();
        }
        Some(path)
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// The parts of a path, without empty ones and `.`.
pub fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = path.split(|&byte| byte == b'/');
    parts.filter(|part| !matches!(part, [] | [b'.']))
}
