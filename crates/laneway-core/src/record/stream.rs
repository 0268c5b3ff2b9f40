//! Streaming one run to a file, which stays a sequence of whole chunks when the disk fills.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use laneway_format::{Chunk, Writer};

use super::buffer::BUFFER_BYTES;
use super::emit::{Emitter, Payload, Sink};
use super::file::TraceFile;
use super::run::Run;
use super::store::{Batch, Details, Store};

/// How many of the last chunks can be taken back, to make room for the closing counts.
const RETRACTABLE: usize = 4096;

/// Gathers chunks, to write many at once.
struct FileSink {
    file: TraceFile,
    /// When to stop waiting for a full pipe.
    deadline: Option<Instant>,
    /// The bytes that follow the first `written`, after `sent` bytes that are among those.
    pending: Writer<Vec<u8>>,
    sent: usize,
    written: u64,
    /// Where the last chunks lie, the pending ones included.
    recent: VecDeque<(u64, u64, Option<Payload>)>,
    /// What was put, will never be in the file, and has not been counted yet.
    lost: Vec<Payload>,
    error: Option<io::Error>,
    failures: u64,
}

impl Sink for FileSink {
    fn put(&mut self, chunk: &Chunk<'_>, payload: Option<Payload>) {
        let start = self.end();
        match self.pending.write(chunk) {
            Ok(()) => {
                let end = self.end();
                self.recent.push_back((start, end, payload));
            }
            Err(_) => self.lost.extend(payload),
        }
        if self.pending.get_mut().len() >= 4 * BUFFER_BYTES {
            self.flush();
        }
    }
}

impl FileSink {
    fn end(&mut self) -> u64 {
        self.written + (self.pending.get_mut().len() - self.sent) as u64
    }

    /// Writes what is pending, or loses it. Returns false if a full pipe has left some for later.
    fn flush(&mut self) -> bool {
        while let pending @ [_, ..] = &self.pending.get_mut()[self.sent..] {
            // Cutting first means that a killed run's file never ends in an earlier run's chunks.
            let cut = self.file.truncate(self.written + pending.len() as u64);
            match cut.and_then(|()| self.file.write(pending, self.written, self.deadline)) {
                Ok(0) => return self.fail(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    self.written += count as u64;
                    self.sent += count;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::TimedOut && self.deadline.is_some() => {
                    return false;
                }
                Err(error) => return self.fail(error),
            }
        }
        self.pending.get_mut().clear();
        self.sent = 0;
        (self.recent).drain(..self.recent.len().saturating_sub(RETRACTABLE));
        true
    }

    /// Loses what is pending. Returns true, since nothing is left for later.
    fn fail(&mut self, error: io::Error) -> bool {
        self.error.get_or_insert(error);
        self.failures += 1;
        self.cut(self.written);
        true
    }

    /// Gives up every chunk that does not end within the first `len` bytes.
    fn cut(&mut self, len: u64) {
        while let Some((start, _, payload)) = self.recent.pop_back_if(|(_, end, _)| *end > len) {
            self.written = self.written.min(start);
            self.lost.extend(payload);
        }
        self.pending.get_mut().clear();
        self.sent = 0;
        if self.written <= new_writer().get_mut().len() as u64 {
            (self.written, self.pending) = (0, new_writer());
        }
        // If this fails too, readers skip the torn chunk.
        let _ = self.file.truncate(self.written);
    }

    /// Takes back the last chunk that holds records, and all after it. Returns whether there was one.
    fn retract(&mut self) -> bool {
        let last = self.recent.iter().rfind(|(.., payload)| payload.is_some());
        let start = last.filter(|_| self.file.is_regular).map(|last| last.0);
        start.inspect(|&start| self.cut(start)).is_some()
    }
}

fn new_writer() -> Writer<Vec<u8>> {
    Writer::new(Vec::with_capacity(1024)).expect("a vector takes any bytes")
}

pub(super) struct Stream {
    run: Arc<Run>,
    path: PathBuf,
    emitter: Emitter<FileSink>,
}

impl Stream {
    pub fn new(run: Arc<Run>, file: TraceFile, path: PathBuf) -> Self {
        let mut emitter = Emitter::new(FileSink {
            file,
            pending: new_writer(),
            deadline: None,
            sent: 0,
            written: 0,
            recent: VecDeque::with_capacity(16),
            lost: Vec::new(),
            error: None,
            failures: 0,
        });
        emitter.header(&run);
        Self { run, path, emitter }
    }

    /// Writes what the run has recorded since the last call, unless a pipe stays full until
    /// the `deadline`.
    pub fn advance(&mut self, deadline: Instant) {
        self.emitter.sink.deadline = Some(deadline);
        if self.emitter.sink.flush() {
            let details = self.collect();
            self.counts(&details, false);
            self.emitter.sink.flush();
        }
    }

    /// Writes the rest. Returns the file, its path, and a warning if anything was lost.
    pub fn finish(mut self) -> (TraceFile, PathBuf, Option<String>) {
        self.emitter.sink.deadline = None;
        let details = self.collect();
        self.run.clear();
        loop {
            let (start, failures) = (self.emitter.sink.end(), self.emitter.sink.failures);
            if failures > 0 {
                self.emitter.header(&self.run);
            }
            self.counts(&details, true);
            self.emitter.outcomes_and_notes(&details);
            if let Some(warning) = self.warning() {
                self.emitter.plain(&Chunk::Note(&warning));
            }
            self.emitter.plain(&Chunk::End);
            let sink = &mut self.emitter.sink;
            sink.flush();
            if sink.failures == failures {
                break;
            }
            // On a full disk, the counts matter more than the last few records.
            if !sink.lost.is_empty() {
                sink.cut(start.min(sink.written));
            } else if !sink.retract() {
                break;
            }
        }
        let warning = self.warning();
        (self.emitter.sink.file, self.path, warning)
    }

    /// Emits the run's new records, and frees the buffers that have no more to come.
    fn collect(&mut self) -> Details {
        let mut store = self.run.lock();
        let mut closed = take(&mut store.closed);
        let retired = (store.open).extract_if(.., |share| share.buffer.is_retired());
        closed.extend(retired.map(Batch::Shared));
        let mut new = Store {
            graph_log: take(&mut store.graph_log),
            closed,
            tail: take(&mut store.tail),
            open: store.open.clone(),
            details: store.details.clone(),
        };
        drop(store);

        self.emitter.records(&self.run, &mut new);
        // Cores only append to the open shares of a run with a file.
        for (share, emitted) in self.run.lock().open.iter_mut().zip(&new.open) {
            share.start = emitted.start;
        }
        self.run.release(new.closed);
        new.details.map(|details| *details).unwrap_or_default()
    }

    fn counts(&mut self, details: &Details, is_final: bool) {
        for payload in take(&mut self.emitter.sink.lost) {
            self.emitter.lose(payload);
        }
        self.emitter.counts(&self.run, details, is_final);
    }

    fn warning(&self) -> Option<String> {
        let dropped = self.emitter.dropped();
        let cause = match &self.emitter.sink.error {
            Some(error) => format!("writing it failed: {error}"),
            None if dropped > 0 => "it could not be written as fast as they came".to_owned(),
            None => return None,
        };
        let path = self.path.display();
        Some(format!(
            "{path}: {dropped} records were dropped, because {cause}"
        ))
    }
}
