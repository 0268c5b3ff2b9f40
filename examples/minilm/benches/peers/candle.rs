//! candle's own BERT, as a [server](crate::server).

use std::io::{Write, stdin, stdout};

use anyhow::{Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use minilm::ModelFiles;
use tokenizers::{Tokenizer, TruncationParams};

pub fn serve(files: &ModelFiles) -> Result<()> {
    let read = |file| anyhow::Ok(std::fs::read(files.path(file)?)?);
    let config: Config = serde_json::from_slice(&read("config.json")?)?;
    let weights = read("model.safetensors")?;
    let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
    let bert = BertModel::load(weights, &config)?;

    let mut tokenizer =
        Tokenizer::from_bytes(read("tokenizer.json")?).map_err(Error::from_boxed)?;
    let truncation = TruncationParams {
        max_length: 256,
        ..Default::default()
    };
    let truncated = tokenizer
        .with_padding(None)
        .with_truncation(Some(truncation));
    truncated.map_err(Error::from_boxed)?;

    for request in stdin().lines() {
        let (budget, lines): (usize, Vec<String>) = serde_json::from_str(&request?)?;
        let encodings = tokenizer
            .encode_batch_fast(lines, true)
            .map_err(Error::from_boxed)?;
        let sentences: Vec<_> = encodings.iter().map(|e| e.get_ids()).collect();
        // On one of the pool's threads, an operation starts without a hand-over.
        let vectors = rayon::scope(|_| embed(&bert, &sentences, budget))?;
        stdout().write_all(bytemuck::cast_slice(&vectors.concat()))?;
        stdout().flush()?;
    }
    Ok(())
}

/// Batches sentences of like length. A batch ends early rather than pad one by a fifth.
fn embed(bert: &BertModel, sentences: &[&[u32]], budget: usize) -> Result<Vec<Vec<f32>>> {
    let mut order: Vec<_> = (0..sentences.len()).collect();
    order.sort_by_key(|&i| std::cmp::Reverse(sentences[i].len()));
    let (mut rest, mut vectors) = (&order[..], vec![Vec::new(); sentences.len()]);

    while let Some(&first) = rest.first() {
        let longest = sentences[first].len();
        let alike = rest.partition_point(|&i| 5 * sentences[i].len() >= 4 * longest);
        let batch;
        (batch, rest) = rest.split_at((budget / longest).clamp(1, alike));

        let (mut ids, mut mask) = (Vec::new(), Vec::new());
        for (row, &i) in batch.iter().enumerate() {
            ids.extend(sentences[i]);
            mask.resize(ids.len(), 1.0_f32);
            ids.resize((row + 1) * longest, 0_u32);
            mask.resize(ids.len(), 0.0);
        }
        let ids = Tensor::from_vec(ids, (batch.len(), longest), &Device::Cpu)?;
        let mask = Tensor::from_vec(mask, ids.shape(), &Device::Cpu)?;
        let states = bert.forward(&ids, &ids.zeros_like()?, Some(&mask))?;
        let sums = mask.unsqueeze(1)?.matmul(&states)?.squeeze(1)?;
        let units = sums.broadcast_div(&sums.sqr()?.sum_keepdim(1)?.sqrt()?)?;
        for (&i, vector) in batch.iter().zip(units.to_vec2()?) {
            vectors[i] = vector;
        }
    }
    Ok(vectors)
}
