//! Appends chunks to a `.lane` file.

use std::io::{self, Write};

use super::frame::{self, ALIGN, FRAME_LEN, Frame, MAX_PAYLOAD};
use super::payload;
use crate::Chunk;

/// Writes a `.lane` file, one whole checksummed chunk per call to the underlying writer.
///
/// It holds nothing back, so a killed process loses only the chunk that it was writing. After a
/// failed write it may be used again: readers skip a torn chunk and find the next.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    buffer: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Starts a trace by writing the file's header.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&frame::file_header())?;
        Ok(Self {
            out,
            buffer: Vec::with_capacity(256),
        })
    }

    /// Appends a chunk.
    ///
    /// # Errors
    ///
    /// If the chunk holds over 1 GiB, or the underlying writer fails.
    pub fn write(&mut self, chunk: &Chunk<'_>) -> io::Result<()> {
        let buffer = &mut self.buffer;
        buffer.resize(FRAME_LEN, 0);
        let (kind, subject) = payload::encode(chunk, buffer);
        let len = buffer.len() - FRAME_LEN;
        if len > MAX_PAYLOAD {
            let cause = format!("a trace chunk of {len} bytes is over the limit of 1 GiB");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        buffer.resize(buffer.len().next_multiple_of(ALIGN), 0);
        let checksum = crc32fast::hash(&buffer[FRAME_LEN..]);
        let frame = Frame {
            kind,
            subject,
            len: len as u32,
            checksum,
        };
        buffer[..FRAME_LEN].copy_from_slice(&frame.encode());
        self.out.write_all(buffer)
    }

    /// The underlying writer.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Gives back the underlying writer.
    pub fn into_inner(self) -> W {
        self.out
    }
}
