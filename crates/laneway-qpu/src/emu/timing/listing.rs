//! The source with each line's counts beside it.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::{Counts, Profile, SLOT, Stall};
use crate::text::printable;
use crate::{Expansion, Location, SourceFile, dis};

/// A [`Profile`] as text, which its `Display` gives: a summary, then each line that ran with its
/// executions, its share of all clocks, its use of the two ALUs and its stall clocks by cause.
#[derive(Debug)]
pub struct Listing<'a> {
    profile: &'a Profile,
    files: Vec<(&'a SourceFile, BTreeMap<u32, Line>)>,
    /// Instructions with no source, by address and word.
    bare: BTreeMap<(u32, u64), Counts>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Line {
    counts: Counts,
    /// Whether it calls a macro, whose own lines have these counts too.
    calls: bool,
}

impl Profile {
    /// The source, or else the disassembly, with the counts of each line.
    pub fn listing(&self) -> Listing<'_> {
        Listing::new(self)
    }
}

impl<'a> Listing<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut listing = Self {
            profile,
            files: Vec::new(),
            bare: BTreeMap::new(),
        };
        for counted in &profile.instructions {
            let counts = counted.counts();
            let source = counted.source.as_ref();
            let Some(location) = source.and_then(|(program, offset)| program.location(*offset))
            else {
                let address = source.map_or(counted.address, |&(_, offset)| offset);
                *listing.bare.entry((address, counted.word)).or_default() += counts;
                continue;
            };
            let calls = (location.expansions())
                .filter(|(kind, _)| matches!(kind, Expansion::Macro(_)))
                .map(|(_, call)| (call, true));
            let mut lines: Vec<_> = [(location, false)].into_iter().chain(calls).collect();
            // A macro that calls itself counts once on that line.
            lines.dedup_by_key(|(at, _)| (at.file().path(), at.line()));
            for (at, calls) in lines.into_iter().rev() {
                let line = listing.line(at);
                line.counts += counts;
                line.calls |= calls;
            }
        }
        listing
    }

    fn line(&mut self, at: Location<'a>) -> &mut Line {
        let file = at.file();
        let same = |other: &SourceFile| {
            std::ptr::eq(other, file) || (other.path(), other.text()) == (file.path(), file.text())
        };
        let index = self.files.iter().position(|(other, _)| same(other));
        let index = index.unwrap_or_else(|| {
            self.files.push((file, BTreeMap::new()));
            self.files.len() - 1
        });
        self.files[index].1.entry(at.line()).or_default()
    }

    fn summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile { total, caches, .. } = self.profile;
        writeln!(
            f,
            "{} clocks: {:.3?} at {} MHz",
            self.profile.clocks(),
            self.profile.time(),
            self.profile.model.megahertz
        )?;
        writeln!(
            f,
            "{} instructions: {:.0}% use the add ALU, {:.0}% the mul ALU",
            total.executions,
            percent(total.add, total.executions),
            percent(total.mul, total.executions)
        )?;
        let share = |clocks| percent(clocks, total.clocks());
        let executing = share(SLOT * total.executions);
        write!(f, "busy QPUs' clocks: {executing:.1}% executing")?;
        for cause in self.causes() {
            write!(f, ", {:.1}% {}", share(total.stalled(cause)), cause.name())?;
        }
        write!(f, "\ncache misses:")?;
        for (name, accesses, end) in [
            ("code", caches.code, ","),
            ("uniform", caches.uniforms, ","),
            ("tmu", caches.tmu, ","),
            ("L2", caches.l2, "\n"),
        ] {
            let reads = accesses.hits + accesses.misses;
            write!(f, " {name} {} of {reads}{end}", accesses.misses)?;
        }
        Ok(())
    }

    /// The causes that have a column.
    fn causes(&self) -> impl Iterator<Item = Stall> {
        let all = Stall::ALL.iter().copied();
        all.filter(|&cause| self.profile.total.stalled(cause) > 0)
    }

    /// Each column's heading, and its cell for `counts`.
    fn cells(&self, counts: &Counts) -> Vec<(&'static str, String)> {
        let unless_zero = |count: u64, text: String| if count == 0 { ".".into() } else { text };
        let used = |count| unless_zero(count, format!("{:.0}%", percent(count, counts.executions)));
        let share = percent(counts.clocks(), self.profile.total.clocks());
        let mut cells = vec![
            ("executions", counts.executions.to_string()),
            ("clocks", format!("{share:.1}%")),
            (" add", used(counts.add)),
            (" mul", used(counts.mul)),
        ];
        for cause in self.causes() {
            let clocks = counts.stalled(cause);
            cells.push((cause.name(), unless_zero(clocks, clocks.to_string())));
        }
        cells
    }

    /// Prints one table. A row is its counts if it ran, its place and its text.
    fn table(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &dyn fmt::Display,
        rows: impl Iterator<Item = (Option<Line>, String, String)>,
    ) -> fmt::Result {
        // No line has more of anything than all have together.
        let columns: Vec<_> = (self.cells(&self.profile.total).into_iter())
            .map(|(heading, most)| (heading, heading.len().max(most.len())))
            .collect();
        writeln!(f)?;
        for (heading, width) in &columns {
            write!(f, "{heading:>width$} ")?;
        }
        writeln!(f, " {title}")?;
        for (line, place, text) in rows {
            let cells = line.map_or_else(Vec::new, |line| self.cells(&line.counts));
            let mut row = String::new();
            for (index, (_, width)) in columns.iter().enumerate() {
                let cell = cells.get(index).map_or("", |(_, cell)| cell);
                write!(row, "{cell:>width$} ")?;
            }
            let mark = if line.is_some_and(|line| line.calls) {
                '+'
            } else {
                ' '
            };
            write!(row, "{mark}{place}  {text}")?;
            writeln!(f, "{}", row.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary(f)?;
        for (file, lines) in &self.files {
            let numbers = || lines.keys().copied();
            let (first, last) = (numbers().min().unwrap_or(1), numbers().max().unwrap_or(0));
            let rows = (first..=last).map(|number| {
                let text = printable(file.line(number).unwrap_or_default()).replace('\t', "    ");
                (lines.get(&number).copied(), format!("{number:>4}"), text)
            });
            self.table(f, &printable(&file.path().to_string_lossy()), rows)?;
        }
        if !self.bare.is_empty() {
            let rows = self.bare.iter().map(|(&(address, word), &counts)| {
                let (calls, text) = (false, dis::instruction(word, address));
                (Some(Line { counts, calls }), format!("{address:08x}"), text)
            });
            self.table(f, &"code with no source", rows)?;
        }
        Ok(())
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
