//! Assembles and checks a crate's `.qasm` files while it compiles, so that a hazard fails the build.
//!
//! In `build.rs`, with this crate among the `[build-dependencies]`, where `default-features = false`
//! leaves out the emulator:
//!
//! ```no_run
//! laneway_qpu::build::Build::new().dir("kernels").compile();
//! ```
//!
//! For `kernels/saxpy.qasm` this writes `saxpy.bin` and `saxpy.rs` to `OUT_DIR`, and
//! `include!(concat!(env!("OUT_DIR"), "/saxpy.rs"))` gives the crate `static SAXPY: [u64; N]`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::asm::Assembler;
use crate::check::check;
use crate::{Diagnostic, Diagnostics, Program};

/// The sources to assemble, and how.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    assembler: Assembler,
    files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
    out_dir: Option<PathBuf>,
}

impl Build {
    /// No sources yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds each `.qasm` file that lies directly in `dir`.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dirs.push(dir.into());
        self
    }

    /// Assembles with these options.
    pub fn assembler(mut self, assembler: Assembler) -> Self {
        self.assembler = assembler;
        self
    }

    /// Writes here, not to Cargo's `OUT_DIR`.
    pub fn out_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(dir.into());
        self
    }

    /// Builds, and shows warnings through Cargo. On an error it shows that and ends the process.
    pub fn compile(&self) {
        let result = self.try_compile();
        let (level, diagnostics) = match &result {
            Ok(warnings) => ("warning", warnings),
            Err(errors) => ("error", errors),
        };
        for line in diagnostics
            .to_string()
            .lines()
            .filter(|line| !line.is_empty())
        {
            println!("cargo::{level}={line}");
        }
        if result.is_err() {
            std::process::exit(1);
        }
    }

    /// Builds, tells Cargo what to watch, and returns the warnings, or everything if there is an error.
    pub fn try_compile(&self) -> Result<Diagnostics, Diagnostics> {
        let out_dir = self
            .out_dir
            .clone()
            .or_else(|| std::env::var_os("OUT_DIR").map(PathBuf::from));
        let out_dir = out_dir.ok_or_else(|| {
            Diagnostic::in_file(
                Path::new("OUT_DIR"),
                "Cargo sets it only for a build script",
            )
        })?;

        let mut all = Diagnostics::default();
        for (name, path) in self.sources()? {
            watch(&path);
            let mut found = match self.assembler.assemble_file(&path) {
                Ok(program) => {
                    program.inputs().for_each(watch);
                    let found =
                        Diagnostics([program.warnings.0.clone(), check(&program).0].concat());
                    if !found.has_errors() {
                        write(&program, &out_dir, &name)?;
                    }
                    found
                }
                Err(errors) => errors,
            };
            all.0.append(&mut found.0);
        }
        if all.has_errors() { Err(all) } else { Ok(all) }
    }

    /// By the name of their outputs.
    fn sources(&self) -> Result<BTreeMap<String, PathBuf>, Diagnostic> {
        let mut paths = self.files.clone();
        for dir in &self.dirs {
            watch(dir);
            let unreadable = |error| Diagnostic::in_file(dir, error);
            for entry in fs::read_dir(dir).map_err(unreadable)? {
                let path = entry.map_err(unreadable)?.path();
                // Editors and macOS leave hidden companions beside a file.
                let is_hidden = path
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if !is_hidden
                    && path
                        .extension()
                        .is_some_and(|extension| extension.eq_ignore_ascii_case("qasm"))
                {
                    paths.push(path);
                }
            }
        }
        let mut sources = BTreeMap::new();
        for path in paths {
            let name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            if let Some(other) = sources
                .insert(name, path.clone())
                .filter(|other| *other != path)
            {
                return Err(Diagnostic::in_file(
                    &path,
                    format!("its output would replace that of {}", other.display()),
                ));
            }
        }
        Ok(sources)
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn write(program: &Program, dir: &Path, name: &str) -> Result<(), Diagnostic> {
    [
        ("bin", program.to_bytes()),
        ("rs", program.to_rust(name).into()),
    ]
    .into_iter()
    .try_for_each(|(extension, bytes)| {
        let path = dir.join(format!("{name}.{extension}"));
        fs::write(&path, bytes).map_err(|error| Diagnostic::in_file(&path, error))
    })
}
