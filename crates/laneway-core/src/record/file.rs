//! A trace file, which one run at a time may write while anybody reads it.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

pub(super) struct TraceFile {
    file: File,
    /// False for a pipe or a device.
    pub is_regular: bool,
    /// No less than the file's length, which at first is that of an earlier trace.
    len: u64,
    identity: Option<(u64, u64)>,
}

impl TraceFile {
    /// Opens a file for one run, or returns `None` if another run is writing it. The handle that an
    /// `earlier` run left serves again if `path` still leads to its file.
    pub fn open(path: &Path, earlier: Option<Self>) -> io::Result<Option<Self>> {
        let reused = earlier.and_then(|earlier| {
            // The length counts only under the lock.
            let metadata = os::lock(&earlier.file).then(|| path.metadata().ok())?;
            match metadata.filter(|now| os::identity(now) == earlier.identity) {
                Some(metadata) => Some(Self::with(earlier.file, &metadata)),
                None => earlier.unlock().and(None),
            }
        });
        if reused.is_some() {
            return Ok(reused);
        }
        let Some(file) = os::open(path)? else {
            return Ok(None);
        };
        let is_locked = os::lock(&file);
        let file = Self::new(file)?;
        Ok((is_locked || !file.is_regular).then_some(file))
    }

    pub fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self::with(file, &metadata))
    }

    fn with(file: File, metadata: &Metadata) -> Self {
        Self {
            file,
            is_regular: metadata.is_file(),
            len: metadata.len(),
            identity: os::identity(metadata),
        }
    }

    /// Writes some of `bytes`: at `offset`, if the file has offsets. A pipe that is still full at
    /// the `deadline` gives `TimedOut`.
    pub fn write(
        &mut self,
        bytes: &[u8],
        offset: u64,
        deadline: Option<Instant>,
    ) -> io::Result<usize> {
        /// A pipe that has any room takes this much at once.
        const PIPE_PAGE: usize = 4096;
        let written = match deadline {
            _ if self.is_regular => os::write_at(&self.file, bytes, offset)?,
            None => self.file.write(bytes)?,
            Some(deadline) => {
                let wait = deadline.checked_duration_since(Instant::now());
                if !wait.is_some_and(|wait| os::has_room(&self.file, wait)) {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                self.file.write(&bytes[..bytes.len().min(PIPE_PAGE)])?
            }
        };
        self.len = self.len.max(offset + written as u64);
        Ok(written)
    }

    /// Cuts a regular file to `len`, if it is longer.
    pub fn truncate(&mut self, len: u64) -> io::Result<()> {
        if self.is_regular && self.len > len {
            self.file.set_len(len)?;
            self.len = len;
        }
        Ok(())
    }

    /// Lets other runs have the file. Returns the handle if a later run can reuse it.
    pub fn unlock(self) -> Option<Self> {
        // Closing would not do: a child process that was just forked has the file too.
        let is_unlocked = self.file.unlock().is_ok();
        (is_unlocked && self.is_regular && self.identity.is_some()).then_some(self)
    }
}

#[cfg(unix)]
mod os {
    use std::fs::TryLockError;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::{Duration, File, Metadata, Path, io};

    pub fn open(path: &Path) -> io::Result<Option<File>> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        options.open(path).map(Some)
    }

    /// A file system without locks still gets its trace.
    pub fn lock(file: &File) -> bool {
        !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
    }

    pub fn identity(metadata: &Metadata) -> Option<(u64, u64)> {
        Some((metadata.dev(), metadata.ino()))
    }

    pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
        file.write_at(bytes, offset)
    }

    pub fn has_room(file: &File, wait: Duration) -> bool {
        let mut request = libc::pollfd {
            fd: file.as_raw_fd(),
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: the pointer is to one request, which outlives the call.
        unsafe { libc::poll(&mut request, 1, wait.as_millis() as libc::c_int) > 0 }
    }
}

/// A lock would bar readers here, so the file is opened in a mode that bars only other writers.
#[cfg(windows)]
mod os {
    use std::os::windows::fs::{FileExt, OpenOptionsExt};

    use super::{Duration, File, Metadata, Path, io};

    pub fn open(path: &Path) -> io::Result<Option<File>> {
        const SHARE_READ_AND_DELETE: u32 = 1 | 4;
        const SHARING_VIOLATION: i32 = 32;
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        match options.share_mode(SHARE_READ_AND_DELETE).open(path) {
            Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub fn lock(_: &File) -> bool {
        true
    }

    pub fn identity(_: &Metadata) -> Option<(u64, u64)> {
        None
    }

    pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
        file.seek_write(bytes, offset)
    }

    pub fn has_room(_: &File, _: Duration) -> bool {
        true
    }
}
