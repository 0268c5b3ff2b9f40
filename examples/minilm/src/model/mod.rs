//! A model in sentence-transformers' layout: its files, settings, weights and tokenizer.

mod config;
mod files;
mod tokenizer;
mod weights;

use anyhow::{Context, Result};

use crate::Line;
use config::Config;
pub use files::{DEFAULT_MODEL, ModelFiles};
use tokenizer::Tokenizer;
use weights::Embeddings;
pub use weights::Layer;

/// A BERT encoder with mean pooling.
pub struct Model {
    config: Config,
    tokenizer: Tokenizer,
    pub(crate) embeddings: Embeddings,
    pub(crate) layers: Vec<Layer>,
}

impl Model {
    /// Reads and checks a model, and packs its weights for this machine.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config = Config::read(files)?;
        let tokenizer = files.parse("tokenizer.json", |bytes| Tokenizer::new(bytes, &config))?;
        let (embeddings, layers) =
            files.parse("model.safetensors", |bytes| weights::parse(bytes, &config))?;
        Ok(Self {
            config,
            tokenizer,
            embeddings,
            layers,
        })
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.config.bert.hidden_size
    }

    /// The ids of a line's tokens, cut to the model's limit.
    pub fn tokenize(&self, line: &Line) -> Result<Vec<u32>> {
        let ids = self.tokenizer.encode(line);
        ids.with_context(|| format!("line {}", line.number))
    }
}
