//! Programs that are not what their file's name says, and would be read as nonsense.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Fails if the file that begins with `start` would be misread because of its name.
pub fn check(path: &Path, start: &[u8]) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let name = path.display();
    match (extension.to_str(), as_text(start)) {
        (Some("qasm" | "qinc" | "asm" | "s"), _) | (_, None) => Ok(()),
        (Some("hex"), Some(text)) if lists_bytes(&text) => bail!(
            "{name} lists single bytes, as `xxd -i` writes them, and a .hex file lists 32-bit \
             numbers such as 0x009e7000; give the binary itself"
        ),
        (Some("hex"), _) => Ok(()),
        _ => bail!(
            "{name} holds text, but its name makes it a binary; a source's name ends in .qasm, \
             and that of a list of numbers in .hex"
        ),
    }
}

/// The bytes as text, if they are. Machine code is full of control characters.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    let mut decoded = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new().build(bytes);
    decoder.read_to_end(&mut decoded).ok()?;
    let text = String::from_utf8_lossy(&decoded);
    let is_control = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace() && c != '\x1a';
    let ascii = text.chars().filter(char::is_ascii).count();
    (!text.contains(is_control) && 2 * ascii > text.chars().count()).then(|| text.into())
}

fn lists_bytes(text: &str) -> bool {
    let digits = |after: &str| after.bytes().take_while(u8::is_ascii_hexdigit).count();
    let lengths: Vec<_> = text.split("0x").skip(1).map(digits).collect();
    // The last may be cut off, as `text` is only the start of the file.
    lengths.len() >= 8 && lengths[..lengths.len() - 1].iter().all(|&len| len == 2)
}
