//! The lines of a text file, however it was saved and however long they are.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// The bytes that are kept of a line, which is far more than a model reads.
const KEPT: usize = 1 << 20;

/// A line, without its ending.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// From 1.
    pub number: u64,
    /// At most its first MiB.
    pub text: String,
    /// Whether there was more.
    pub is_cut: bool,
}

/// Reads UTF-8, or UTF-16 that starts with a byte-order mark. Lines end with LF, CRLF or CR.
pub struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    number: u64,
    after_cr: bool,
}

impl<R: Read> Lines<R> {
    /// The lines of `reader`, which needs no buffer of its own.
    pub fn new(reader: R) -> Self {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoder = decoder.utf8_passthru(true).strip_bom(true).build(reader);
        Self {
            reader: BufReader::new(decoder),
            number: 0,
            after_cr: false,
        }
    }

    fn read_line(&mut self) -> Result<Option<Line>> {
        if self.after_cr && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        if self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (mut bytes, is_cut) = self.read_to_ending()?;
        ensure!(
            !bytes.contains(&0),
            "there is a NUL byte: save the file as UTF-8 text"
        );
        match str::from_utf8(&bytes) {
            Ok(_) => {}
            Err(error) if is_cut && error.error_len().is_none() => {
                bytes.truncate(error.valid_up_to());
            }
            Err(error) => bail!(
                "byte {} is not UTF-8: save the file as UTF-8 text",
                error.valid_up_to() + 1
            ),
        }
        Ok(Some(Line {
            number: self.number,
            text: String::from_utf8(bytes)?,
            is_cut,
        }))
    }

    /// Returns the bytes that are kept, and whether there were more.
    fn read_to_ending(&mut self) -> io::Result<(Vec<u8>, bool)> {
        let (mut bytes, mut is_cut) = (Vec::new(), false);
        loop {
            let buffer = self.reader.fill_buf()?;
            let ending = buffer.iter().position(|byte| b"\r\n".contains(byte));
            let (len, room) = (ending.unwrap_or(buffer.len()), KEPT - bytes.len());
            bytes.extend(&buffer[..len.min(room)]);
            is_cut |= len > room;
            self.after_cr = buffer.get(len) == Some(&b'\r');
            self.reader.consume(len + usize::from(ending.is_some()));
            if ending.is_some() || len == 0 {
                return Ok((bytes, is_cut));
            }
        }
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.number += 1;
        let line = self.read_line();
        line.with_context(|| format!("line {}", self.number))
            .transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<String>, String> {
        let lines = Lines::new(bytes).map(|line| Ok(line?.text));
        lines.collect::<Result<_>>().map_err(|e| format!("{e:#}"))
    }

    #[test]
    fn every_way_of_saving_gives_the_same_lines() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            // Long enough that endings and characters straddle the reader's buffers.
            let mut lines: Vec<_> = (0..rng.usize(0..9))
                .map(|_| "é😀x".repeat(rng.usize(0..3) * rng.usize(0..1500)))
                .collect();
            lines.push("last".into());
            let ending = rng.choice(["\n", "\r\n", "\r"]).unwrap();
            let text = lines.join(ending) + rng.choice(["", ending]).unwrap();
            let marked = format!("\u{feff}{text}");
            let bytes = match rng.u8(0..4) {
                0 => text.into_bytes(),
                1 => marked.into_bytes(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            assert_eq!(read(&bytes).unwrap(), lines);
        }
    }

    #[test]
    fn an_empty_file_has_no_lines() {
        assert!(read(b"").unwrap().is_empty());
        assert!(read("\u{feff}".as_bytes()).unwrap().is_empty());
        assert_eq!(read(b"\r\n").unwrap(), [""]);
    }

    #[test]
    fn other_encodings_are_refused_with_the_place() {
        let latin = read(b"tea\ncaf\xe9\n").unwrap_err();
        assert!(latin.starts_with("line 2: byte 4 is not UTF-8"), "{latin}");
        let unmarked = read(b"a\0\n\0").unwrap_err();
        assert!(unmarked.starts_with("line 1: there is a NUL"), "{unmarked}");
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let text = "€".repeat(KEPT) + "\nnext";
        let lines: Vec<_> = Lines::new(text.as_bytes()).map(Result::unwrap).collect();
        assert_eq!((lines[0].text.len(), lines[0].is_cut), (KEPT / 3 * 3, true));
        assert_eq!((lines[1].text.as_str(), lines[1].is_cut), ("next", false));
    }
}
