//! The encoder as a stream of tasks.
//!
//! The sentences of a batch lie end to end in one matrix, a row for each token, with no padding.
//! Attention works on sentences and everything else on tiles of rows. The two cuts do not line up,
//! and need not: laneway finds which tiles a sentence overlaps.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::Result;
use laneway::ndarray::{ArrayView2, Ix2};
use laneway::{Error, Run, Runtime, Stream, Tensor};

use crate::kernels::{ROWS, attend, mean_direction};
use crate::model::{Layer, Model};

/// How the work is cut into tasks. The vectors do not depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    /// A batch takes sentences until it has this many tokens.
    pub batch: NonZeroUsize,
    /// The most tokens in one task of a matrix product.
    pub tile: NonZeroUsize,
}

impl Default for Grain {
    fn default() -> Self {
        Self {
            batch: NonZeroUsize::new(512).unwrap(),
            tile: NonZeroUsize::new(96).unwrap(),
        }
    }
}

/// Embeds sentences of [tokens](Model::tokenize), and hands `sink` their vectors in order, some
/// rows at a time. Sentences are drawn only as there is room for them, so memory stays flat.
pub fn embed(
    runtime: &Runtime,
    model: &Model,
    grain: Grain,
    mut sentences: impl Iterator<Item = Result<Vec<u32>>>,
    mut sink: impl FnMut(ArrayView2<f32>) -> io::Result<()> + Send + Sync,
) -> Result<Run, Error> {
    runtime.stream(|s| {
        let sink = s.lend_value(&mut sink);
        while let Some(batch) = Batch::take(&mut sentences, grain).map_err(Error::other)? {
            s.scope(|s| {
                let vectors = encode(s, model, &batch)?;
                let args = (vectors.read(), sink.update());
                s.task("write", args, |(vectors, sink)| Ok(sink(vectors)?))
            })?;
        }
        Ok(())
    })
}

/// Returns a temporary with a row for each sentence.
fn encode<'m>(s: &mut Stream<'_, 'm>, model: &'m Model, batch: &Batch) -> Result<Matrix, Error> {
    let x = s.scratch((batch.tokens.len(), model.width()))?;
    s.name(&x, "x")?;
    for tile in &batch.tiles {
        let tokens = batch.tokens[tile.clone()].to_vec();
        s.task("look_up", rows(x, tile).write(), move |x| {
            model.embeddings.look_up(&tokens, x);
        })?;
    }

    for layer in &model.layers {
        s.scope(|s| self_attention(s, layer, batch, x))?;
        s.scope(|s| feed_forward(s, layer, batch, x))?;
    }

    let vectors = s.scratch((batch.sentences.len(), model.width()))?;
    s.name(&vectors, "vectors")?;
    for (i, sentence) in batch.sentences.iter().enumerate() {
        let args = (rows(x, sentence).read(), vectors.index_axis(0, i).write());
        s.task("pool", args, |(x, vector)| mean_direction(x, vector))?;
    }
    Ok(vectors)
}

fn self_attention<'m>(
    s: &mut Stream<'_, 'm>,
    layer: &'m Layer,
    batch: &Batch,
    x: Matrix,
) -> Result<(), Error> {
    let (tokens, width) = x.dim();
    let (qkv, mixed) = (s.scratch((tokens, 3 * width))?, s.scratch(x.dim())?);
    s.name(&qkv, "qkv")?;
    s.name(&mixed, "mixed")?;

    for tile in &batch.tiles {
        let args = (rows(x, tile).read(), rows(qkv, tile).write());
        s.task("qkv", args, |(x, qkv)| layer.qkv.apply(x, qkv))?;
    }
    for sentence in &batch.sentences {
        // Each head is a block of the task, and gets its own columns.
        let part = |i| qkv.slice((sentence.clone(), i * width..(i + 1) * width));
        let args = (
            [0, 1, 2].map(|i| part(i).read().split(1)),
            rows(mixed, sentence).write().split(1),
        );
        s.spread("attend", layer.heads, args, |_, ([q, k, v], mixed)| {
            attend(q, k, v, mixed);
        })?;
    }
    for tile in &batch.tiles {
        let args = (rows(mixed, tile).read(), rows(x, tile).update());
        s.task("merge", args, |(mixed, x)| layer.merge.apply(mixed, x))?;
    }
    Ok(())
}

fn feed_forward<'m>(
    s: &mut Stream<'_, 'm>,
    layer: &'m Layer,
    batch: &Batch,
    x: Matrix,
) -> Result<(), Error> {
    for tile in &batch.tiles {
        let (x, wide) = (rows(x, tile), s.scratch((tile.len(), layer.up.outputs()))?);
        s.name(&wide, "wide")?;
        s.task("up", (x.read(), wide.write()), |(x, wide)| {
            layer.up.apply_with_gelu(x, wide);
        })?;
        s.task("down", (wide.read(), x.update()), |(wide, x)| {
            layer.down.apply(wide, x);
        })?;
    }
    Ok(())
}

type Matrix = Tensor<f32, Ix2>;

fn rows(matrix: Matrix, rows: &Range<usize>) -> Matrix {
    matrix.slice_axis(0, rows.clone())
}

/// Sentences laid end to end, and the two ways in which their rows are cut.
struct Batch {
    /// Each token's id, and its position in its sentence.
    tokens: Vec<(u32, usize)>,
    sentences: Vec<Range<usize>>,
    tiles: Vec<Range<usize>>,
}

impl Batch {
    fn take(
        source: &mut impl Iterator<Item = Result<Vec<u32>>>,
        grain: Grain,
    ) -> Result<Option<Self>> {
        let (mut tokens, mut sentences) = (Vec::new(), Vec::new());
        while tokens.len() < grain.batch.get()
            && let Some(ids) = source.next().transpose()?
        {
            sentences.push(tokens.len()..tokens.len() + ids.len());
            tokens.extend(ids.into_iter().zip(0..));
        }
        // Tiles are even, as a short one would read all the weights for a few rows.
        let (len, most) = (tokens.len(), grain.tile.get());
        let even = len.div_ceil(len.div_ceil(most).max(1));
        let step = even.next_multiple_of(ROWS).clamp(1, most);
        let tiles = (0..len).step_by(step).map(|top| top..len.min(top + step));
        Ok((len > 0).then(|| Self {
            tiles: tiles.collect(),
            tokens,
            sentences,
        }))
    }
}
