//! One head of attention over one sentence.

use laneway::ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::rows::Softmax;
use super::{Linear, ROWS, RowWise};

/// The queries whose scores are held at once, so that they stay in the nearest cache.
const QUERIES: usize = 4 * ROWS;

/// `out = softmax(q · kᵀ / √width) · v`, where each has a row for each token.
pub fn attend(
    q: ArrayView2<f32>,
    k: ArrayView2<f32>,
    v: ArrayView2<f32>,
    mut out: ArrayViewMut2<f32>,
) {
    let (tokens, width) = q.dim();
    let (keys, values) = (Linear::new(k.t(), None), Linear::new(v, None));
    let scale = (width as f32).sqrt().recip();
    let mut scores = Array2::zeros((QUERIES.min(tokens), tokens.next_multiple_of(Softmax::UNIT)));

    let outs = out.axis_chunks_iter_mut(Axis(0), QUERIES);
    for (q, out) in q.axis_chunks_iter(Axis(0), QUERIES).zip(outs) {
        let mut scores = scores.slice_mut(s![..q.nrows(), ..]);
        // Rows are padded to whole vectors, with scores that get no weight.
        let (real, mut padding) = scores.view_mut().split_at(Axis(1), tokens);
        padding.fill(f32::NEG_INFINITY);
        keys.apply(q, real);
        Softmax { scale }.apply(scores.view_mut());
        values.apply(scores.slice(s![.., ..tokens]), out);
    }
}
