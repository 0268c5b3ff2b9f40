//! Places in the program, as commands name them.

use std::path::Path;

use super::inferior::Inferior;
use super::subject::address;
use super::{CommandError, Result};
use crate::isa::INSTRUCTION_BYTES;
use crate::{Expansion, SourceFile};

/// A line of one of the program's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Line {
    pub file: usize,
    pub number: u32,
}

/// The offsets that `text` stands for, in order; at least one. A macro's line has many.
pub(super) fn place(inferior: &Inferior, text: &str) -> Result<Vec<u32>> {
    let offset = if text.is_empty() {
        inferior.offset(inferior.qpu().pc)
    } else if let Some(sum) = text.strip_prefix('*') {
        let number = address(inferior, sum)?;
        number.min(inferior.offset(number))
    } else if let Some(offset) = inferior.label(text) {
        offset
    } else {
        return code_from(inferior, line(inferior, text)?);
    };
    if !offset.is_multiple_of(INSTRUCTION_BYTES)
        || offset as usize >= size_of_val(inferior.program.words())
    {
        refuse!("no instruction of the program starts at offset {offset:#x}");
    }
    Ok(vec![offset])
}

/// `FILE:LINE`, or a line of the main file.
pub(super) fn line(inferior: &Inferior, text: &str) -> Result<Line> {
    let (name, number) = text.rsplit_once(':').unwrap_or(("", text));
    let Ok(number @ 1..) = number.parse() else {
        refuse!("`{text}` is not a label, a line, FILE:LINE or *OFFSET");
    };
    let mut paths = inferior.program.map.files.iter().map(|file| file.path());
    let is_it = |path: &Path| path.ends_with(name) || Path::new(name).ends_with(path);
    let exact = paths.clone().position(|path| path == Path::new(name));
    match exact.or_else(|| paths.position(is_it)) {
        Some(file) => Ok(Line { file, number }),
        None if name.is_empty() => {
            refuse!("this program has no source; name a place as *OFFSET")
        }
        None => refuse!("`{name}` is not one of the program's sources"),
    }
}

/// Each first instruction of the first line, from `line` on, that makes any.
fn code_from(inferior: &Inferior, line: Line) -> Result<Vec<u32>> {
    let file = file(inferior, line);
    let mut starts = Vec::new();
    let mut open_before: Vec<*const Expansion> = Vec::new();
    for (index, (offset, _)) in inferior.program.addressed_words().enumerate() {
        let location = inferior.program.location(offset);
        let Some(location) = location.filter(|_| !inferior.program.is_data(index)) else {
            continue;
        };
        let begun = (location.expansions()).filter(|&(it, _)| !open_before.contains(&(it as _)));
        let sites = begun.map(|(_, site)| site).chain([location]);
        let here = sites.filter(|site| std::ptr::eq(site.file(), file));
        starts.extend(
            here.map(|site| (site.line(), offset))
                .filter(|&(n, _)| n >= line.number),
        );
        open_before = location.expansions().map(|(it, _)| it as _).collect();
    }
    let Some(&(first, _)) = starts.iter().min() else {
        refuse!(
            "{} has no instruction from line {} on",
            file.path().display(),
            line.number
        );
    };
    starts.retain(|&(number, _)| number == first);
    Ok(starts.into_iter().map(|(_, offset)| offset).collect())
}
pub(super) fn file(inferior: &Inferior, line: Line) -> &SourceFile {
    &inferior.program.map.files[line.file]
}
pub(super) fn line_of(inferior: &Inferior, offset: u32) -> Option<Line> {
    let location = inferior.program.location(offset)?;
    let mut files = inferior.program.sources();
    Some(Line {
        file: files.position(|file| std::ptr::eq(file, location.file()))?,
        number: location.line(),
    })
}

/// The offset to list around. A QPU that has ended stands past the last instruction.
pub(super) fn centre(inferior: &Inferior, text: &str) -> Result<u32> {
    let last = (size_of_val(inferior.program.words()) as u32).saturating_sub(INSTRUCTION_BYTES);
    match text {
        "" => Ok(inferior.offset(inferior.qpu().pc).min(last)),
        _ => Ok(place(inferior, text)?[0]),
    }
}
