//! From a line to token ids, truncated as sentence-transformers does it.

use anyhow::{Error, Result, bail, ensure};
use tokenizers::ModelWrapper;

use super::Config;
use crate::Line;

/// The first guess at how many bytes hold as many tokens as the model takes.
const PREFIX: usize = 4096;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    lower_case: bool,
    /// The most tokens in a sentence, with `[CLS]` and `[SEP]`.
    limit: usize,
    /// The most tokens in a word.
    longest_word: usize,
}

impl Tokenizer {
    pub fn new(json: &[u8], config: &Config) -> Result<Self> {
        // `tokenizers` panics on some broken JSON, such as a file that was cut short.
        serde_json::from_slice::<serde::de::IgnoredAny>(json)?;
        let mut inner = tokenizers::Tokenizer::from_bytes(json).map_err(Error::from_boxed)?;
        // sentence-transformers overrides the file's own padding and its limit of 128 too.
        inner.with_padding(None);
        inner.with_truncation(None).map_err(Error::from_boxed)?;

        let ModelWrapper::WordPiece(pieces) = inner.get_model() else {
            bail!("only a WordPiece tokenizer is supported");
        };
        let marks = inner.encode_fast("", true).map_err(Error::from_boxed)?;
        ensure!(marks.len() == 2, "it must add [CLS] and [SEP]");
        let ids = inner.get_vocab(true).into_values();
        let last = ids.chain(marks.get_ids().iter().copied()).max();
        let (last, size) = (last.unwrap_or(0) as usize, config.bert.vocab_size);
        ensure!(
            last < size,
            "it has a token {last}, but the model's vocab_size is {size}"
        );
        Ok(Self {
            lower_case: config.sentence.do_lower_case,
            limit: config.sentence.max_seq_length,
            longest_word: pieces.max_input_chars_per_word,
            inner,
        })
    }

    /// Looks at no more of a long line than it must. Cutting the text changes only the tokens of
    /// the last word, so a prefix will do once it has a word's worth to spare.
    pub fn encode(&self, line: &Line) -> Result<Vec<u32>> {
        let mut bytes = PREFIX;
        loop {
            let prefix = &line.text[..line.text.floor_char_boundary(bytes)];
            let mut ids = self.encode_all(prefix)?;
            let is_all = prefix.len() == line.text.len();
            if (is_all && !line.is_cut) || ids.len().saturating_sub(self.longest_word) > self.limit
            {
                if ids.len() > self.limit {
                    ids.drain(self.limit - 1..ids.len() - 1);
                }
                return Ok(ids);
            }
            ensure!(
                !is_all,
                "only a line's first MiB is read, and this one has too few words in that"
            );
            bytes *= 4;
        }
    }

    fn encode_all(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = match self.lower_case {
            true => self.inner.encode_fast(text.to_lowercase(), true),
            false => self.inner.encode_fast(text, true),
        };
        Ok(encoding.map_err(Error::from_boxed)?.get_ids().to_vec())
    }
}
