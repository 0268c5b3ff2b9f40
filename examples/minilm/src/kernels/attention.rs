//! One head of attention over one sentence.

use laneway::ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use super::rows::Softmax;
use super::{Linear, RowWise};

/// `out = softmax(q · kᵀ / √width) · v`, where each has a row for each token.
pub fn attend(q: ArrayView2<f32>, k: ArrayView2<f32>, v: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    let (tokens, width) = q.dim();
    let scale = (width as f32).sqrt().recip();

    // Rows are padded to whole vectors, with scores that get no weight.
    let padded = tokens.next_multiple_of(Softmax::UNIT);
    let mut scores = Array2::from_elem((tokens, padded), f32::NEG_INFINITY);
    Linear::new(k.t(), None).apply(q, scores.slice_mut(s![.., ..tokens]));
    Softmax { scale }.apply(scores.view_mut());
    Linear::new(v, None).apply(scores.slice(s![.., ..tokens]), out);
}
