//! A tiny random model, and its folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use laneway::ndarray::ArrayD;
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};

pub const WIDTH: usize = 21;
pub const HEADS: usize = 3;
pub const LAYERS: usize = 2;
/// The most tokens in a sentence.
pub const LIMIT: usize = 40;
/// A word's id is its index.
pub const WORDS: [&str; 8] = [
    "[UNK]", "[CLS]", "[SEP]", "red", "green", "blue", "fish", "##es",
];
const WIDE: usize = 70;
const POSITIONS: usize = 48;

pub type Weights = BTreeMap<String, ArrayD<f32>>;

pub fn random_weights() -> Weights {
    let mut shapes = Vec::new();
    for (name, rows) in [
        ("word", WORDS.len()),
        ("position", POSITIONS),
        ("token_type", 2),
    ] {
        shapes.push((
            format!("embeddings.{name}_embeddings.weight"),
            vec![rows, WIDTH],
        ));
    }
    let mut add = |name: String, shape: &[usize]| {
        shapes.push((format!("{name}.weight"), shape.to_vec()));
        shapes.push((format!("{name}.bias"), vec![shape[0]]));
    };
    add("embeddings.LayerNorm".into(), &[WIDTH]);
    for layer in 0..LAYERS {
        for (name, shape) in [
            ("attention.self.query", &[WIDTH, WIDTH][..]),
            ("attention.self.key", &[WIDTH, WIDTH]),
            ("attention.self.value", &[WIDTH, WIDTH]),
            ("attention.output.dense", &[WIDTH, WIDTH]),
            ("attention.output.LayerNorm", &[WIDTH]),
            ("intermediate.dense", &[WIDE, WIDTH]),
            ("output.dense", &[WIDTH, WIDE]),
            ("output.LayerNorm", &[WIDTH]),
        ] {
            add(format!("encoder.layer.{layer}.{name}"), shape);
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let random = |(name, shape): (String, Vec<usize>)| {
        let mean = if name.ends_with("Norm.weight") {
            1.0
        } else {
            0.0
        };
        (
            name,
            ArrayD::from_shape_simple_fn(shape, || mean + rng.f32() - 0.5),
        )
    };
    shapes.into_iter().map(random).collect()
}

pub fn save_weights(folder: &Path, weights: &Weights, dtype: Dtype) {
    let views = weights.iter().map(|(name, array)| {
        let bytes = bytemuck::cast_slice(array.as_slice().unwrap());
        (
            name,
            TensorView::new(dtype, array.shape().to_vec(), bytes).unwrap(),
        )
    });
    let bytes = safetensors::serialize(views, None).unwrap();
    fs::write(folder.join("model.safetensors"), bytes).unwrap();
}

pub fn save(folder: &Path) {
    save_weights(folder, &random_weights(), Dtype::F32);
    fs::create_dir_all(folder.join("1_Pooling")).unwrap();
    let write = |file, json: Value| fs::write(folder.join(file), json.to_string()).unwrap();
    write(
        "config.json",
        json!({
            "model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12,
            "vocab_size": WORDS.len(), "type_vocab_size": 2, "max_position_embeddings": POSITIONS,
            "hidden_size": WIDTH, "intermediate_size": WIDE,
            "num_attention_heads": HEADS, "num_hidden_layers": LAYERS,
        }),
    );
    write(
        "sentence_bert_config.json",
        json!({"max_seq_length": LIMIT, "do_lower_case": true}),
    );
    write(
        "modules.json",
        json!([{"type": "models.Transformer"}, {"type": "models.Pooling"}]),
    );
    write(
        "1_Pooling/config.json",
        json!({"pooling_mode_mean_tokens": true}),
    );
    write(
        "tokenizer.json",
        json!({
            "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece", "vocab": WORDS.iter().zip(0..).collect::<BTreeMap<_, u32>>(),
                "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            },
        }),
    );
}
