//! The weights, read from safetensors into the form that the kernels want.

use anyhow::{Context, Result, ensure};
use laneway::ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip};
use safetensors::{Dtype, SafeTensors};

use super::Config;
use crate::kernels::{Linear, Norm, RowWise};

pub struct Embeddings {
    words: Array2<f32>,
    /// With the embedding of the first token type added, as every token has that type.
    positions: Array2<f32>,
    norm: Norm,
}

impl Embeddings {
    /// Fills a row of `x` for each token's id and position.
    pub fn look_up(&self, tokens: &[(u32, usize)], mut x: ArrayViewMut2<f32>) {
        for (row, &(id, position)) in x.outer_iter_mut().zip(tokens) {
            Zip::from(self.words.row(id as usize))
                .and(self.positions.row(position))
                .map_assign_into(row, |word, position| word + position);
        }
        self.norm.apply(x);
    }
}

pub struct Layer {
    pub heads: usize,
    /// Queries, keys and values, side by side.
    pub qkv: Linear,
    pub merge: Residual,
    pub up: Linear,
    pub down: Residual,
}

/// The end of each half of a layer: `x = norm(x + linear(input))`.
pub struct Residual {
    linear: Linear,
    norm: Norm,
}

impl Residual {
    pub fn apply(&self, input: ArrayView2<f32>, mut x: ArrayViewMut2<f32>) {
        self.linear.add_to(input, x.view_mut());
        self.norm.apply(x);
    }
}

pub fn parse(bytes: &[u8], config: &Config) -> Result<(Embeddings, Vec<Layer>)> {
    let tensors = SafeTensors::deserialize(bytes).context("not a whole safetensors file")?;
    let (reader, count) = (Reader { tensors, config }, config.bert.num_hidden_layers);
    let embeddings = reader.embeddings()?;
    let layers = (0..count).map(|i| reader.layer(&format!("encoder.layer.{i}")));
    let layers = layers.collect::<Result<_>>()?;
    let (names, next) = (reader.tensors.names(), format!("encoder.layer.{count}."));
    ensure!(
        !names.iter().any(|name| name.starts_with(&next)),
        "it has more layers than the {count} in config.json"
    );
    Ok((embeddings, layers))
}

struct Reader<'a> {
    tensors: SafeTensors<'a>,
    config: &'a Config,
}

impl Reader<'_> {
    fn embeddings(&self) -> Result<Embeddings> {
        let bert = &self.config.bert;
        let table = |name: &str, rows| -> Result<_> {
            let shape = [rows, bert.hidden_size];
            let values = self.floats(&format!("embeddings.{name}_embeddings.weight"), &shape)?;
            Ok(Array2::from_shape_vec(shape, values)?)
        };
        let words = table("word", bert.vocab_size)?;
        let types = table("token_type", bert.type_vocab_size)?;
        Ok(Embeddings {
            words,
            positions: table("position", bert.max_position_embeddings)? + types.row(0),
            norm: self.norm("embeddings.LayerNorm")?,
        })
    }

    fn layer(&self, name: &str) -> Result<Layer> {
        let bert = &self.config.bert;
        let (width, wide) = (bert.hidden_size, bert.intermediate_size);
        let qkv = ["query", "key", "value"].map(|part| format!("{name}.attention.self.{part}"));
        Ok(Layer {
            heads: bert.num_attention_heads,
            qkv: self.linear(&qkv, width, width)?,
            merge: self.residual(&format!("{name}.attention.output"), width)?,
            up: self.linear(&[format!("{name}.intermediate.dense")], width, wide)?,
            down: self.residual(&format!("{name}.output"), wide)?,
        })
    }

    fn residual(&self, name: &str, inputs: usize) -> Result<Residual> {
        let width = self.config.bert.hidden_size;
        Ok(Residual {
            linear: self.linear(&[format!("{name}.dense")], inputs, width)?,
            norm: self.norm(&format!("{name}.LayerNorm"))?,
        })
    }

    /// One map that gives the outputs of all those named, side by side.
    fn linear(&self, names: &[String], inputs: usize, outputs: usize) -> Result<Linear> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            weights.extend(self.floats(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(self.floats(&format!("{name}.bias"), &[outputs])?);
        }
        let weights = ArrayView2::from_shape((bias.len(), inputs), &weights)?;
        Ok(Linear::new(weights.t(), Some(&bias)))
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let shape = [self.config.bert.hidden_size];
        Ok(Norm {
            gain: self.floats(&format!("{name}.weight"), &shape)?,
            bias: self.floats(&format!("{name}.bias"), &shape)?,
            epsilon: self.config.bert.layer_norm_eps,
        })
    }

    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.tensors.tensor(name)?;
        let (dtype, found) = (tensor.dtype(), tensor.shape());
        ensure!(
            dtype == Dtype::F32,
            "{name} is {dtype}, and only F32 is supported"
        );
        ensure!(
            found == shape,
            "{name} has the shape {found:?}, but config.json implies {shape:?}"
        );
        let (floats, _) = tensor.data().as_chunks();
        let floats: Vec<_> = floats.iter().copied().map(f32::from_le_bytes).collect();
        ensure!(
            floats.iter().all(|x| x.is_finite()),
            "{name} holds a NaN or an infinity"
        );
        Ok(floats)
    }
}
