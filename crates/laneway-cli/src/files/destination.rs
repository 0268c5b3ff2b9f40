//! What an output's path leads to, and so how it must be written.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use super::identity::{self, Identity};

pub struct Destination {
    /// As the user knows it.
    pub path: PathBuf,
    /// Where the data goes.
    pub target: PathBuf,
    pub kind: Kind,
    /// Of the file that is there now.
    pub identity: Option<Identity>,
    /// Whether it replaces the file that its own array was read from.
    pub is_update: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A plain file, or nothing yet. A finished draft takes its name.
    File,
    /// A pipe, a device, or a file that cannot be replaced. It is opened and written, as by a shell.
    Direct,
    /// `/dev/null`, which any number of outputs may share.
    Null,
    Stdout,
}

/// What two outputs must not share.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Name(PathBuf),
    Open(Identity),
    Stdout,
}

impl Destination {
    /// Looks at the path, and changes nothing.
    pub fn find(path: &Path) -> io::Result<Self> {
        let found = |target, kind, identity| Self {
            path: path.into(),
            target,
            kind,
            identity,
            is_update: false,
        };
        let stdout = Identity::of_stdout();
        if path.as_os_str() == "-" {
            return Ok(found(path.into(), Kind::Stdout, stdout));
        }
        if path.to_string_lossy().ends_with(path::is_separator) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let target = identity::resolve(path)?;
        let Ok(metadata) = fs::metadata(&target) else {
            return Ok(found(target, Kind::File, None));
        };
        let identity = Some(Identity::of(&target, &metadata));
        let kind = if identity == Identity::at(Path::new("/dev/null")) {
            Kind::Null
        } else if identity == stdout {
            Kind::Stdout
        } else if metadata.is_file() && !identity::is_descriptor(&target) {
            Kind::File
        } else {
            Kind::Direct
        };
        Ok(found(target, kind, identity))
    }

    pub fn key(&self) -> Option<Key> {
        match self.kind {
            Kind::File => Some(Key::Name(self.target.clone())),
            Kind::Direct => self.identity.clone().map(Key::Open),
            Kind::Stdout => Some(Key::Stdout),
            Kind::Null => None,
        }
    }

    pub fn create_folder(&self) -> io::Result<()> {
        match self.path.parent() {
            Some(folder) if self.kind == Kind::File => fs::create_dir_all(folder),
            _ => Ok(()),
        }
    }

    /// Fails if what is there now may not be written.
    pub fn check_permission(&self) -> io::Result<()> {
        let metadata = match fs::metadata(&self.target) {
            Ok(metadata) if self.kind != Kind::Stdout => metadata,
            _ => return Ok(()),
        };
        if metadata.is_dir() {
            Err(io::ErrorKind::IsADirectory.into())
        } else if metadata.permissions().readonly() {
            // The system would let root through.
            Err(io::Error::other("it is read-only"))
        } else if metadata.is_file() {
            File::options().write(true).open(&self.target).map(drop)
        } else {
            // Opening a pipe would wait for its reader, and closing it would send the reader away.
            #[cfg(unix)]
            rustix::fs::access(&self.target, rustix::fs::Access::WRITE_OK)?;
            Ok(())
        }
    }
}
