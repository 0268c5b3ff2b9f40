//! Finds and reads source files, each only once.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Assembler;
use super::error::{Error, Result};
use super::syntax::{Symbol, Symbols, Unit};
use crate::source_map::{SourceFile, Span};
use crate::text;

pub(super) struct Files<'a> {
    options: &'a Assembler,
    sources: Vec<Arc<SourceFile>>,
    /// The paths of those that came from the disk.
    read: Vec<PathBuf>,
    /// By canonical path.
    units: FxHashMap<PathBuf, Rc<Unit>>,
    /// By including file, name and kind of quotes.
    includes: FxHashMap<(u32, Symbol, bool), Option<Rc<Unit>>>,
}

impl<'a> Files<'a> {
    pub(super) fn new(options: &'a Assembler) -> Self {
        Self {
            options,
            sources: Vec::new(),
            read: Vec::new(),
            units: FxHashMap::default(),
            includes: FxHashMap::default(),
        }
    }

    pub(super) fn add(
        &mut self,
        path: &Path,
        text: String,
        symbols: &mut Symbols,
    ) -> Result<Rc<Unit>> {
        let file = Arc::new(SourceFile::new(path, text));
        let index = self.sources.len() as u32;
        self.sources.push(file.clone());
        Unit::parse(index, file.text(), self.options.dialect, symbols).map(Rc::new)
    }

    pub(super) fn source(&self, index: u32) -> &SourceFile {
        &self.sources[index as usize]
    }

    /// The file that the `.include` at `span` names, as [`find`](Self::find) gives it.
    pub(super) fn include(
        &mut self,
        name: Symbol,
        beside_first: bool,
        span: Span,
        symbols: &mut Symbols,
    ) -> Result<Option<Rc<Unit>>> {
        let key = (span.file, name, beside_first);
        if !self.includes.contains_key(&key) {
            let name = symbols.name(name).replace('\\', "/");
            let unit = self
                .find(&name, beside_first, span, symbols)
                .map_err(Error::fatal)?;
            self.includes.insert(key, unit);
        }
        Ok(self.includes[&key].clone())
    }

    /// Every source, and the paths of those that were read from the disk.
    pub(super) fn finish(self) -> (Vec<Arc<SourceFile>>, Vec<PathBuf>) {
        (self.sources, self.read)
    }

    /// `None` stands for the built-in `vc4.qinc`, which has been read already.
    fn find(
        &mut self,
        name: &str,
        beside_first: bool,
        span: Span,
        symbols: &mut Symbols,
    ) -> Result<Option<Rc<Unit>>> {
        let options = self.options;
        if let Some((_, text)) = options.embedded.iter().find(|(own, _)| own == name) {
            return self
                .add(Path::new(name), text::normalise(text.clone()), symbols)
                .map(Some);
        }
        let including = self.sources[span.file as usize].path();
        let mut dirs: Vec<PathBuf> = options.include_dirs.clone();
        let beside = including.parent().unwrap_or(Path::new("")).to_owned();
        dirs.insert(if beside_first { 0 } else { dirs.len() }, beside);

        let Some(path) = dirs
            .iter()
            .map(|dir| dir.join(name))
            .find(|path| path.is_file())
        else {
            if Path::new(name).ends_with("vc4.qinc") {
                return Ok(None);
            }
            let shown = |dir: &PathBuf| {
                if dir == Path::new("") {
                    ".".into()
                } else {
                    dir.display().to_string()
                }
            };
            let tried = dirs.iter().map(shown).collect::<Vec<_>>().join(", ");
            return Err(Error::new(span, format!("cannot find `{name}`"))
                .help(format!("looked in {tried}; add a directory with `-I`")));
        };
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(unit) = self.units.get(&identity) {
            return Ok(Some(unit.clone()));
        }
        let text = text::read_text(&path).map_err(|error| {
            Error::new(span, format!("cannot read {}: {error}", path.display()))
        })?;
        let unit = self.add(&path, text, symbols)?;
        self.read.push(path);
        self.units.insert(identity, unit.clone());
        Ok(Some(unit))
    }
}
