//! BERT as the paper has it: one sentence at a time, in `f64`.

use laneway::ndarray::{Array1, Array2, ArrayD, Axis, Ix2, s};

use crate::folder::{HEADS, LAYERS, WIDTH, Weights};

pub fn embed(weights: &Weights, ids: &[u32]) -> Array1<f64> {
    let get = |name: String| -> ArrayD<f64> { weights[&name].mapv(f64::from) };
    let matrix = |name: &str| {
        get(format!("{name}.weight"))
            .into_dimensionality::<Ix2>()
            .unwrap()
    };
    let vector = |name: String| get(name).into_flat();
    let linear =
        |x: &Array2<f64>, name: &str| x.dot(&matrix(name).t()) + vector(format!("{name}.bias"));
    let norm = |mut x: Array2<f64>, name: &str| {
        for mut row in x.rows_mut() {
            let (mean, variance) = (row.mean().unwrap(), row.var(0.0));
            row.mapv_inplace(|x| (x - mean) / (variance + 1e-12).sqrt());
        }
        x * vector(format!("{name}.weight")) + vector(format!("{name}.bias"))
    };

    let ids: Vec<_> = ids.iter().map(|&id| id as usize).collect();
    let x = matrix("embeddings.word_embeddings").select(Axis(0), &ids)
        + matrix("embeddings.position_embeddings").slice(s![..ids.len(), ..])
        + matrix("embeddings.token_type_embeddings").row(0);
    let mut x = norm(x, "embeddings.LayerNorm");

    for layer in 0..LAYERS {
        let at = |name: &str| format!("encoder.layer.{layer}.{name}");
        let [q, k, v] = ["query", "key", "value"]
            .map(|part| linear(&x, &at(&format!("attention.self.{part}"))));
        let (mut mixed, size) = (Array2::zeros(x.dim()), WIDTH / HEADS);
        for head in 0..HEADS {
            let head = s![.., head * size..(head + 1) * size];
            let scores = (q.slice(head).dot(&k.slice(head).t()) / (size as f64).sqrt()).exp();
            let shares = &scores / &scores.sum_axis(Axis(1)).insert_axis(Axis(1));
            mixed.slice_mut(head).assign(&shares.dot(&v.slice(head)));
        }
        x += &linear(&mixed, &at("attention.output.dense"));
        x = norm(x, &at("attention.output.LayerNorm"));

        let wide = linear(&x, &at("intermediate.dense"));
        let wide = wide.mapv(|x| 0.5 * x * (1.0 + libm::erf(x / 2.0_f64.sqrt())));
        x += &linear(&wide, &at("output.dense"));
        x = norm(x, &at("output.LayerNorm"));
    }
    let mean = x.mean_axis(Axis(0)).unwrap();
    &mean / mean.dot(&mean).sqrt()
}
