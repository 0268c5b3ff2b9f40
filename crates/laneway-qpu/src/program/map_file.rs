//! The source map as JSON, which gives a binary its labels and source lines back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DataReg, Expected, Label, Notation, Probe, Program, Wanted};
use crate::isa::LANES;
use crate::source_map::{Expansion, Origin, Provenance, SourceFile, SourceMap, Span};
use crate::{Diagnostic, Severity, text};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct MapFile {
    version: u32,
    digest: String,
    files: Vec<FileEntry>,
    labels: Vec<Label>,
    expansions: Vec<ExpansionEntry>,
    probes: Vec<ProbeEntry>,
    registers: BTreeMap<String, String>,
    words: Vec<WordEntry>,
}

#[derive(Serialize, Deserialize)]
struct FileEntry {
    path: String,
    text: String,
}

/// A file, a range of its bytes, and an expansion.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place(u32, u32, u32, Option<u32>);

#[derive(Serialize, Deserialize)]
struct ExpansionEntry {
    at: Place,
    /// An include has none.
    #[serde(flatten)]
    kind: Option<ExpansionKind>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExpansionKind {
    Macro(String),
    Function(String),
    Pass(u32),
}

#[derive(Serialize, Deserialize)]
struct WordEntry {
    at: Place,
    data: bool,
}

#[derive(Serialize, Deserialize)]
struct ProbeEntry {
    address: u32,
    before_label: bool,
    at: Place,
    caption: String,
    register: String,
    notation: String,
    tolerance: Option<f32>,
    expect: Option<WantedEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum WantedEntry {
    Lanes([u32; LANES]),
    SameAs(String),
}

impl Program {
    /// Where [`load`](Self::load) looks for the map of the machine code at `path`: `PATH.map`.
    pub fn map_path(path: impl AsRef<Path>) -> PathBuf {
        let mut path = path.as_ref().as_os_str().to_owned();
        path.push(".map");
        path.into()
    }

    /// Its labels and source map as JSON. The text of the sources is part of it.
    pub fn to_map(&self) -> String {
        serde_json::to_string(&MapFile::of(self)).expect("the map's keys are strings") + "\n"
    }

    /// A map only adds comfort, so one that does not fit costs a warning and no more.
    pub(crate) fn with_map_beside(mut self, path: &Path) -> Self {
        let path = Self::map_path(path);
        if !path.is_file() {
            return self;
        }
        self.inputs.push(path.clone());
        let text = text::read_text(&path).ok();
        let map = text.and_then(|text| serde_json::from_str::<MapFile>(&text).ok());
        map.and_then(|map| map.attach_to(&self)).unwrap_or_else(|| {
            let message = format!(
                "{} is not the source map of this program; ignoring it",
                path.display()
            );
            (self.warnings.0).push(Diagnostic::new(Severity::Warning, message));
            self
        })
    }
}

impl MapFile {
    fn of(program: &Program) -> Self {
        let file = |file: &SourceFile| FileEntry {
            path: file.path().to_string_lossy().into(),
            text: file.text().into(),
        };
        let expansion = |(expansion, at): &(Expansion, Origin)| ExpansionEntry {
            at: Place::of(*at),
            kind: match expansion {
                Expansion::Macro(name) => Some(ExpansionKind::Macro(name.to_string())),
                Expansion::Function(name) => Some(ExpansionKind::Function(name.to_string())),
                Expansion::Repeat(pass) => Some(ExpansionKind::Pass(*pass)),
                Expansion::Include => None,
            },
        };
        let word = |word: &Provenance| WordEntry {
            at: Place::of(word.origin),
            data: word.is_data,
        };
        let names = program.register_names.iter();
        Self {
            version: VERSION,
            digest: digest(&program.words),
            files: program.sources().map(file).collect(),
            labels: program.labels.clone(),
            expansions: program.map.expansions.iter().map(expansion).collect(),
            probes: program.probes.iter().map(ProbeEntry::of).collect(),
            registers: names
                .map(|(name, reg)| (name.to_string(), reg.to_string()))
                .collect(),
            words: program.provenance.iter().map(word).collect(),
        }
    }

    /// `program` with this map, if the map is its own and refers only to what it holds.
    fn attach_to(mut self, program: &Program) -> Option<Program> {
        let is_name = |Label { name, .. }: &Label| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if self.version != VERSION
            || self.digest != digest(&program.words)
            || !self.labels.iter().all(is_name)
        {
            return None;
        }
        self.labels.sort_by_key(|label| label.address);
        let file = |file: FileEntry| Arc::new(SourceFile::new(file.path.as_ref(), file.text));
        let mut map = SourceMap {
            files: self.files.into_iter().map(file).collect(),
            expansions: Vec::new(),
        };
        for ExpansionEntry { at, kind } in self.expansions {
            let expansion = match kind {
                Some(ExpansionKind::Macro(name)) => Expansion::Macro(name.into()),
                Some(ExpansionKind::Function(name)) => Expansion::Function(name.into()),
                Some(ExpansionKind::Pass(pass)) => Expansion::Repeat(pass),
                None => Expansion::Include,
            };
            map.expansions.push((expansion, at.origin(&map)?));
        }
        let word = |word: WordEntry| {
            Some(Provenance {
                origin: word.at.origin(&map)?,
                is_data: word.data,
            })
        };
        let name = |(name, reg): (String, String)| Some((name.into(), DataReg::named(&reg)?));
        let probes = self.probes.into_iter().map(|probe| probe.resolve(&map));
        Some(Program {
            provenance: self.words.into_iter().map(word).collect::<Option<_>>()?,
            probes: probes.collect::<Option<_>>()?,
            register_names: self
                .registers
                .into_iter()
                .map(name)
                .collect::<Option<_>>()?,
            labels: self.labels,
            map,
            ..program.clone()
        })
    }
}

impl ProbeEntry {
    fn of(probe: &Probe) -> Self {
        Self {
            address: probe.address,
            before_label: probe.before_label,
            at: Place::of(probe.origin),
            caption: probe.caption.clone(),
            register: probe.register.to_string(),
            notation: probe.notation.name().into(),
            tolerance: probe.expected.map(|expected| expected.tolerance),
            expect: probe.expected.map(|expected| match expected.value {
                Wanted::Lanes(lanes) => WantedEntry::Lanes(lanes),
                Wanted::SameAs(register) => WantedEntry::SameAs(register.to_string()),
            }),
        }
    }

    fn resolve(self, map: &SourceMap) -> Option<Probe> {
        let value = match self.expect {
            None => None,
            Some(WantedEntry::Lanes(lanes)) => Some(Wanted::Lanes(lanes)),
            Some(WantedEntry::SameAs(register)) => Some(Wanted::SameAs(DataReg::named(&register)?)),
        };
        let tolerance = self.tolerance.unwrap_or(0.0);
        Some(Probe {
            address: self.address,
            before_label: self.before_label,
            origin: self.at.origin(map)?,
            caption: self.caption,
            register: DataReg::named(&self.register)?,
            notation: Notation::named(&self.notation)?,
            expected: value.map(|value| Expected { value, tolerance }),
        })
    }
}

impl Place {
    fn of(Origin { span, expansion }: Origin) -> Self {
        Self(span.file, span.start, span.end, expansion)
    }

    /// It may name only an expansion that `map` holds already, so no chain of them is endless.
    fn origin(self, map: &SourceMap) -> Option<Origin> {
        let Self(file, start, end, expansion) = self;
        map.files
            .get(file as usize)?
            .text()
            .get(start as usize..end as usize)?;
        let span = Span { file, start, end };
        (expansion.is_none_or(|index| (index as usize) < map.expansions.len()))
            .then_some(Origin { span, expansion })
    }
}

/// FNV-1a of the program's bytes, to notice a map that a later build has left behind.
fn digest(words: &[u64]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}
