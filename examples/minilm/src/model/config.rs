//! A model's settings. Whatever would need other arithmetic is refused here.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, from_slice};

use super::ModelFiles;

pub struct Config {
    pub bert: Bert,
    pub sentence: Sentence,
}

/// `config.json`.
#[derive(Deserialize)]
pub struct Bert {
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub layer_norm_eps: f32,
}

/// `sentence_bert_config.json`.
#[derive(Deserialize)]
pub struct Sentence {
    pub max_seq_length: usize,
    #[serde(default)]
    pub do_lower_case: bool,
}

impl Config {
    pub fn read(files: &ModelFiles) -> Result<Self> {
        let bert = files.parse("config.json", parse_bert)?;
        files.parse("modules.json", check_modules)?;
        files.parse("1_Pooling/config.json", check_pooling)?;
        let sentence = files.parse("sentence_bert_config.json", |json| {
            let (sentence, most) = (from_slice::<Sentence>(json)?, bert.max_position_embeddings);
            ensure!(
                (2..=most).contains(&sentence.max_seq_length),
                "max_seq_length must be from 2 to the model's {most} positions"
            );
            Ok(sentence)
        })?;
        Ok(Self { bert, sentence })
    }
}

fn parse_bert(json: &[u8]) -> Result<Bert> {
    let settings: Map<String, Value> = from_slice(json)?;
    for (key, supported) in [
        ("model_type", Value::from("bert")),
        ("hidden_act", "gelu".into()),
        ("position_embedding_type", "absolute".into()),
        ("is_decoder", false.into()),
    ] {
        let value = settings.get(key).unwrap_or(&supported);
        ensure!(
            *value == supported,
            "{key} is {value}, and only {supported} is supported"
        );
    }

    let bert: Bert = from_slice(json)?;
    for (key, positive) in [
        ("hidden_size", bert.hidden_size > 0),
        ("intermediate_size", bert.intermediate_size > 0),
        ("type_vocab_size", bert.type_vocab_size > 0),
        ("layer_norm_eps", bert.layer_norm_eps > 0.0),
    ] {
        ensure!(positive, "{key} must be more than 0");
    }
    let (width, heads) = (bert.hidden_size, bert.num_attention_heads);
    ensure!(
        width.is_multiple_of(heads),
        "a hidden_size of {width} cannot be divided among {heads} heads"
    );
    Ok(bert)
}

fn check_modules(json: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Module {
        r#type: String,
    }
    for module in from_slice::<Vec<Module>>(json)? {
        let name = module.r#type.rsplit('.').next().unwrap_or_default();
        ensure!(
            ["Transformer", "Pooling", "Normalize"].contains(&name),
            "a {name} module is not supported"
        );
    }
    Ok(())
}

fn check_pooling(json: &[u8]) -> Result<()> {
    let settings: Map<String, Value> = from_slice(json)?;
    let modes = settings.iter().filter_map(|(key, value)| match value {
        Value::Bool(true) => key.strip_prefix("pooling_mode_"),
        Value::String(mode) if key == "pooling_mode" => Some(mode),
        _ => None,
    });
    let modes: Vec<_> = modes.collect();
    ensure!(
        matches!(modes[..], ["mean_tokens" | "mean"]),
        "pooling is by {modes:?}, and only the mean is supported"
    );
    Ok(())
}
