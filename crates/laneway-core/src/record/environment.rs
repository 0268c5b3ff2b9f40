//! Profiling that is asked for from outside the program: `LANEWAY_PROFILE` and `LANEWAY_TRACE`.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::level::Level;

pub(super) struct Environment {
    pub level: Level,
    path: PathBuf,
}

impl Environment {
    /// What the variables ask for.
    pub fn read() -> Option<Self> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let path = variable("LANEWAY_TRACE");
        let level = match variable("LANEWAY_PROFILE") {
            None => path.as_ref().map(|_| Level::Kernels)?,
            Some(text) => {
                let level = text.to_str().and_then(|text| text.trim().parse().ok());
                let level = level.and_then(Level::from_number);
                if level.is_none() && !HAS_WARNED.swap(true, Relaxed) {
                    warn(&format!(
                        "LANEWAY_PROFILE is {text:?}, not a level from 0 to 4; ignored"
                    ));
                }
                level?
            }
        };
        (level > Level::Off).then(|| Self {
            level,
            path: path.map_or("trace.lane".into(), PathBuf::from),
        })
    }

    /// Creates the first of `NAME.lane`, `NAME.1.lane`, ... that holds no earlier run, whether of
    /// this process or of another.
    pub fn create_file(&self) -> Option<(File, PathBuf)> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        loop {
            let number = NEXT_NUMBER.fetch_add(1, Relaxed);
            let path = numbered(&self.path, number);
            // Somebody who names an empty file, a pipe or a device means it to be used.
            let prepared = number == 0 && path.metadata().is_ok_and(|file| file.len() == 0);
            let create = if prepared {
                File::create
            } else {
                File::create_new
            };
            match create(path.clone()) {
                Ok(file) => return Some((file, path)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => {
                    warn(&format!(
                        "LANEWAY_TRACE: cannot create {}: {error}",
                        path.display()
                    ));
                    return None;
                }
            }
        }
    }
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    match (number, path.extension()) {
        (0, _) => path.to_owned(),
        (_, None) => path.with_added_extension(number.to_string()),
        (_, Some(extension)) => path
            .with_extension(number.to_string())
            .with_added_extension(extension),
    }
}

/// Prints a warning that no caller would pass on, such as one about profiling from outside.
pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "laneway: warning: {message}");
}
