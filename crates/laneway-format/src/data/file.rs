//! Opening and saving traces.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{TraceBuilder, TraceData};
use crate::{Chunk, Error, RecordKind, Warning, Writer, file};

/// As many as a core's buffer holds, so that damage to a saved file costs no more than to a
/// streamed one.
const RECORDS_PER_CHUNK: usize = 1024;

impl TraceData {
    /// Reads a `.lane` file. What is cut off or damaged is left out, with a
    /// [warning](Self::warnings).
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is not a trace, or has a newer format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::from);
        file.and_then(Self::from_reader)
            .map_err(|error| error.in_file(path))
    }

    /// Like [`open`](Self::open), from any source of bytes.
    pub fn from_reader(source: impl Read) -> Result<Self, Error> {
        let mut builder = TraceBuilder::new();
        let (warnings, flawed_tail) = file::read(source, |chunk| builder.push(chunk))?;
        let mut trace = Self {
            warnings,
            ..builder.finish()
        };
        if !trace.ended && !flawed_tail {
            trace.warnings.push(Warning::Unfinished);
        }
        Ok(trace)
    }

    /// Writes a `.lane` file, which appears whole or not at all.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or no other can be made beside it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        self.replace(path)
            .map_err(|error| Error::from(error).in_file(path))
    }

    fn replace(&self, path: &Path) -> io::Result<()> {
        static SAVES: AtomicU32 = AtomicU32::new(0);

        // A rename would replace a link or a device, where the user means to write through it.
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if path.exists() && !path.is_file() {
            return self.write_to(BufWriter::new(File::create(path)?));
        }
        let save = SAVES.fetch_add(1, Ordering::Relaxed);
        let partial = path.with_file_name(format!(".laneway-{}-{save}.partial", process::id()));
        let file = File::create(&partial)?;
        self.write_to(BufWriter::new(file))
            .and_then(|()| fs::rename(&partial, path))
            .inspect_err(|_| _ = fs::remove_file(&partial))
    }

    /// Like [`save`](Self::save), to any sink of bytes.
    pub fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut writer = Writer::new(out)?;
        let mut put = |chunk| writer.write(&chunk);
        put(Chunk::Run(&self.run))?;
        self.clocks
            .values()
            .try_for_each(|&clock| put(Chunk::Clock(clock)))?;
        self.lanes().try_for_each(|&lane| put(Chunk::Lane(lane)))?;
        for (&id, name) in &self.kernel_names {
            put(Chunk::KernelName { id, name })?;
        }
        for (&lane, records) in &self.lanes {
            for (kind, reported) in RecordKind::ALL.into_iter().zip(records.reported) {
                if let Some((written, dropped)) = reported {
                    put(Chunk::Counts {
                        lane,
                        kind,
                        written,
                        dropped,
                    })?;
                }
            }
        }
        for (&lane, all) in &self.lanes {
            for records in all.core.chunks(RECORDS_PER_CHUNK) {
                put(Chunk::CoreRecords { lane, records })?;
            }
            for records in all.scheduler.chunks(RECORDS_PER_CHUNK) {
                put(Chunk::SchedulerRecords { lane, records })?;
            }
            for records in all.phases.chunks(RECORDS_PER_CHUNK) {
                put(Chunk::PhaseRecords { lane, records })?;
            }
        }
        self.dependency_log
            .iter()
            .try_for_each(|bytes| put(Chunk::Dependencies(bytes)))?;
        if self.dependencies_dropped > 0 {
            put(Chunk::DependenciesDropped(self.dependencies_dropped))?;
        }
        for (&token, label) in &self.labels {
            put(Chunk::TaskLabel { token, label })?;
        }
        for (&token, message) in &self.failures {
            put(Chunk::Failed { token, message })?;
        }
        for tokens in self.cancelled.chunks(RECORDS_PER_CHUNK) {
            put(Chunk::Cancelled(tokens))?;
        }
        self.notes
            .iter()
            .try_for_each(|note| put(Chunk::Note(note)))?;
        // A copy of a flawed file must not pass for a whole one.
        if self.ended && self.warnings.is_empty() {
            put(Chunk::End)?;
        }
        writer.into_inner().flush()
    }
}
