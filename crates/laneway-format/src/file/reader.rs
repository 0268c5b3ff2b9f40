//! Reads a `.lane` file chunk by chunk, and steps over what is damaged.

use std::io::{self, Read};

use super::frame::{self, FILE_HEADER_LEN, FRAME_LEN, Frame};
use super::{Error, Warning, payload};
use crate::Chunk;

/// How much is read at a time: small enough to stay in the cache until it is used.
const BLOCK: usize = 128 << 10;

/// Hands every intact chunk to `sink`, and returns a warning for each stretch that is not,
/// and whether the file ends with such a stretch.
pub(crate) fn read(
    source: impl Read,
    mut sink: impl FnMut(&Chunk<'_>),
) -> Result<(Vec<Warning>, bool), Error> {
    let mut input = Input {
        source,
        buffer: Vec::new(),
        start: 0,
        offset: 0,
    };
    frame::check_file_header(input.peek(FILE_HEADER_LEN)?)?;
    input.advance(FILE_HEADER_LEN);

    let mut warnings = Vec::new();
    let mut aligned = Vec::new();
    let mut intact_until = input.offset;
    for chunk in 1.. {
        let offset = input.offset;
        let bytes = input.peek(FRAME_LEN)?;
        let Some(&bytes) = bytes.first_chunk() else {
            warnings.extend((!bytes.is_empty()).then_some(Warning::Cut { offset }));
            break;
        };
        let frame = Frame::decode(bytes);
        let mut cut = false;
        if let Some(frame) = frame {
            let len = FRAME_LEN + frame.padded_len();
            let bytes = input.peek(len)?;
            cut = bytes.len() < len;
            if !cut && crc32fast::hash(&bytes[FRAME_LEN..]) == frame.checksum {
                let payload = align(&bytes[FRAME_LEN..][..frame.len as usize], &mut aligned);
                if payload::decode(frame.kind, frame.subject, payload, &mut sink).is_some() {
                    input.advance(len);
                    intact_until = input.offset;
                    continue;
                }
            }
        }
        // A torn write leaves a chunk shorter than its frame says, so search, do not skip.
        if !input.seek_next_frame()? && cut {
            warnings.push(Warning::Cut { offset });
            break;
        }
        let held = frame.map(|frame| payload::describe(frame.kind, frame.subject));
        warnings.push(Warning::Damaged {
            chunk,
            offset,
            len: input.offset - offset,
            held,
        });
    }
    let flawed_tail = intact_until < input.offset || !input.peek(1)?.is_empty();
    Ok((warnings, flawed_tail))
}

/// Returns `bytes` at an address that suits records. Only a torn chunk upsets the alignment.
fn align<'a>(bytes: &'a [u8], spare: &'a mut Vec<u64>) -> &'a [u8] {
    if bytes.as_ptr().cast::<u64>().is_aligned() {
        return bytes;
    }
    spare.resize(bytes.len().div_ceil(8), 0);
    let copy = &mut bytemuck::cast_slice_mut(spare)[..bytes.len()];
    copy.copy_from_slice(bytes);
    copy
}

struct Input<R> {
    source: R,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` begins.
    start: usize,
    /// The same place in the file.
    offset: u64,
}

impl<R: Read> Input<R> {
    /// The next `len` bytes, or fewer at the end of the file.
    fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.start < len {
            self.buffer.drain(..self.start);
            self.start = 0;
            let wanted = (len - self.buffer.len()).next_multiple_of(BLOCK);
            self.source
                .by_ref()
                .take(wanted as u64)
                .read_to_end(&mut self.buffer)?;
        }
        let unread = &self.buffer[self.start..];
        Ok(&unread[..len.min(unread.len())])
    }

    fn advance(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
    }

    /// Moves past the current byte to the next intact frame, or to the end if there is none.
    fn seek_next_frame(&mut self) -> io::Result<bool> {
        loop {
            self.advance(1);
            let bytes = self.peek(FRAME_LEN)?;
            match bytes.first_chunk() {
                Some(&bytes) if Frame::decode(bytes).is_some() => return Ok(true),
                Some(_) => {}
                None => {
                    let rest = bytes.len();
                    self.advance(rest);
                    return Ok(false);
                }
            }
        }
    }
}
