//! Programs from bytes and hex, and as text for other languages.

use std::fmt::Write;
use std::path::Path;

use super::{Program, hex};
use crate::{Diagnostic, Diagnostics, Severity, text};

impl Program {
    /// The program with these little-endian words.
    ///
    /// # Errors
    /// If they are not a whole number of 8-byte words.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Diagnostics> {
        let words = words(bytes).map_err(|cause| Diagnostic::new(Severity::Error, cause))?;
        Ok(Self::from_words(words))
    }

    /// Reads the text that [`to_hex`](Self::to_hex) writes. It may hold C comments.
    ///
    /// # Errors
    /// If it holds anything else, or half a word.
    pub fn from_hex(hex: &str) -> Result<Self, Diagnostics> {
        let words = hex::parse(Path::new("<hex>"), text::normalise(hex.to_owned()))?;
        Ok(Self::from_words(words))
    }

    /// A line `0xLOW, 0xHIGH,` for each word, which C can `#include` in an array.
    pub fn to_hex(&self) -> String {
        self.words
            .iter()
            .map(|&word| hex::line(word) + "\n")
            .collect()
    }

    /// C for a `uint32_t` array `name`, and a byte offset `name_LABEL` for each exported label.
    pub fn to_c(&self, name: &str) -> String {
        let name = identifier(name);
        let mut out = "#include <stdint.h>\n\n".to_owned();
        for label in self.labels.iter().filter(|label| label.exported) {
            let _ = writeln!(out, "#define {name}_{} {:#x}", label.name, label.address);
        }
        let _ = writeln!(out, "const uint32_t {name}[{}] = {{", 2 * self.words.len());
        for &word in &self.words {
            let _ = writeln!(out, "    {}", hex::line(word));
        }
        out + "};\n"
    }

    /// Rust for a `u64` array `NAME`, and a byte offset `NAME_LABEL` for each exported label.
    pub fn to_rust(&self, name: &str) -> String {
        let name = identifier(name).to_uppercase();
        let mut out = String::new();
        for label in self.labels.iter().filter(|label| label.exported) {
            let _ = writeln!(out, "/// The byte offset of the label `{}`.", label.name);
            let _ = writeln!(
                out,
                "pub const {name}_{}: u32 = {:#x};",
                label.name.to_uppercase(),
                label.address
            );
        }
        let _ = writeln!(
            out,
            "/// QPU machine code.\npub static {name}: [u64; {}] = [",
            self.words.len()
        );
        for &word in &self.words {
            let _ = writeln!(out, "    0x{:08x}_{:08x},", word >> 32, word as u32);
        }
        out + "];\n"
    }
}

pub(crate) fn words(bytes: &[u8]) -> Result<Vec<u64>, String> {
    match bytes.as_chunks() {
        (words, []) => Ok(words.iter().map(|&word| u64::from_le_bytes(word)).collect()),
        (words, rest) => Err(format!(
            "the program is cut short: the word at byte {} has only {} of its 8 bytes",
            8 * words.len(),
            rest.len()
        )),
    }
}

/// `name` as both C and Rust accept it.
fn identifier(name: &str) -> String {
    let plain: String = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) {
        plain
    } else {
        format!("qpu_{plain}")
    }
}
