//! The assembler, for the language of vc4asm and Broadcom's GPU_FFT, and for qpuasm.js sources.
//!
//! ```
//! use laneway_qpu::asm::Assembler;
//!
//! let source = "
//!     .rep i, COUNT
//!         mov ra0 + i, unif
//!     .endr
//! ";
//! let program = Assembler::new().define("COUNT", 4).assemble("uniforms.qasm", source)?;
//! assert_eq!(program.words().len(), 4);
//! assert_eq!(program.location(8).unwrap().to_string(), "uniforms.qasm:3");
//! # Ok::<(), laneway_qpu::Diagnostics>(())
//! ```

// A file is split into tokens once (`syntax`). The `interpreter` then runs its lines like a script.
// It has `parse` gather the parts of a word and `encode` fit them into 64 bits, and the `image`
// collects the words and ties up references to labels.
mod arithmetic;
mod encode;
mod error;
mod expansions;
mod files;
mod image;
mod interpreter;
mod limits;
mod operator;
mod parse;
mod reports;
mod scope;
mod syntax;
mod value;

use std::path::{Path, PathBuf};

use crate::text;
use crate::{Diagnostic, Diagnostics, Program};
pub(crate) use interpreter::LineAssembler;

/// The built-in `vc4.qinc`, which every source starts with.
const STANDARD_INCLUDE: &str = include_str!("vc4.qinc");

/// Whose reading to follow where assemblers give one text different words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// vc4asm's.
    #[default]
    Vc4asm,
    /// That of Broadcom's own assembler, where `.ifnc` means carry clear.
    Broadcom,
    /// That of qpuasm.js, without its JavaScript.
    Qpuasm,
}

/// Options for assembling.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembler {
    dialect: Dialect,
    include_dirs: Vec<PathBuf>,
    embedded: Vec<(String, String)>,
    defines: Vec<(String, i64)>,
    work_limit: u64,
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            dialect: Dialect::default(),
            include_dirs: Vec::new(),
            embedded: Vec::new(),
            defines: Vec::new(),
            work_limit: limits::WORK,
        }
    }
}

impl Assembler {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads sources in this dialect.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = dialect;
        self
    }

    /// Adds a directory in which `.include` looks.
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(dir.into());
        self
    }

    /// Lets `.include` find `text` under `name`, ahead of any file. It suits `include_str!`.
    pub fn include_text(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.embedded.push((name.into(), text.into()));
        self
    }

    /// Sets `name` before the first line, as `.set` would.
    pub fn define(mut self, name: impl Into<String>, value: i64) -> Self {
        self.defines.push((name.into(), value));
        self
    }

    /// Gives up after reading this many tokens, counting each expansion. The default is 100 million.
    pub fn work_limit(mut self, tokens: u64) -> Self {
        self.work_limit = tokens;
        self
    }

    /// Assembles `source`. `name` is the path for diagnostics and for includes beside it.
    ///
    /// # Errors
    /// Every mistake in the source, with its line.
    pub fn assemble(&self, name: impl AsRef<Path>, source: &str) -> Result<Program, Diagnostics> {
        interpreter::assemble(self, name.as_ref(), text::normalise(source.to_owned()))
    }

    /// Assembles the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read; or every mistake in it, with its line.
    pub fn assemble_file(&self, path: impl AsRef<Path>) -> Result<Program, Diagnostics> {
        let path = path.as_ref();
        let source = text::read_text(path).map_err(|error| Diagnostic::in_file(path, error))?;
        let mut program = interpreter::assemble(self, path, source)?;
        program.inputs.insert(0, path.to_owned());
        Ok(program)
    }
}
