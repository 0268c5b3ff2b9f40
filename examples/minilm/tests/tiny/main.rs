//! The command, on a tiny random model. Nothing is downloaded.

mod folder;
mod reference;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use folder::{LIMIT, WIDTH, WORDS};
use safetensors::Dtype;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to work in, with a model in `model`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        fs::create_dir(desk.path("model")).unwrap();
        folder::save(&desk.path("model"));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The rows of the output, or what the command said as it failed.
    fn run(&self, text: impl AsRef<[u8]>, flags: &str) -> Result<Vec<[f32; WIDTH]>, String> {
        fs::write(self.path("in.txt"), text).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_minilm"));
        command
            .current_dir(&self.0)
            .args(["in.txt", "--model", "./model"]);
        let output = command.args(flags.split_whitespace()).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        if !output.status.success() {
            assert_eq!(output.status.code(), Some(1), "{message}");
            return Err(message);
        }
        let bytes = fs::read(self.path("vectors.npy")).unwrap();
        let rows: Vec<[f32; WIDTH]> = (bytes[128..].chunks(4 * WIDTH))
            .map(|row| std::array::from_fn(|i| f32::from_le_bytes(row.as_chunks().0[i])))
            .collect();
        let shape = format!("'shape': ({}, {WIDTH})", rows.len());
        assert!(String::from_utf8_lossy(&bytes[..128]).contains(&shape));
        Ok(rows)
    }

    #[track_caller]
    fn refuses(&self, text: impl AsRef<[u8]>, flags: &str, expected: &str) {
        let message = self.run(text, flags).unwrap_err().replace('\\', "/");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn vectors_match_the_reference_however_the_work_is_cut() {
    let (desk, weights) = (Desk::new(), folder::random_weights());
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut text, mut expected) = (String::new(), Vec::new());
    for words in (0..30).map(|i| i * 7 % (LIMIT + 9)) {
        let mut ids: Vec<_> = (0..words).map(|_| rng.u32(3..7)).collect();
        text.extend(ids.iter().flat_map(|&id| [WORDS[id as usize], " "]));
        text.push('\n');
        ids.truncate(LIMIT - 2);
        expected.push(reference::embed(&weights, &[&[1], &ids[..], &[2]].concat()));
    }

    let rows = desk.run(&text, "").unwrap();
    assert_eq!(rows.len(), expected.len());
    for (row, expected) in rows.iter().zip(&expected) {
        let close = |(&a, b): (&f32, &f64)| (f64::from(a) - b).abs() < 1e-5;
        assert!(
            row.iter().zip(expected).all(close),
            "{row:?} is not {expected}"
        );
    }
    for flags in [
        "--workers 1 --batch 1 --tile 1",
        "--workers 2 --batch 100 --tile 7",
        "--workers 5 --batch 9999 --tile 50",
    ] {
        assert_eq!(desk.run(&text, flags).unwrap(), rows, "{flags}");
    }
}

#[test]
fn each_line_gets_a_row() {
    let desk = Desk::new();
    let rows = desk.run("red fishes\n\nblue\n", "").unwrap();
    assert_eq!(rows.len(), 3);
    assert_eq!(
        desk.run("\u{feff}Red FISHES\r\n \r\nblue", "").unwrap(),
        rows
    );
    assert!(desk.run("", "").unwrap().is_empty());
}

#[test]
fn a_long_line_counts_as_its_first_tokens() {
    let desk = Desk::new();
    let start = "red fishes ".repeat(LIMIT);
    let huge = "red fishes ".repeat(300_000);
    let sparse = start.replace(' ', &" ".repeat(1000));
    let rows = desk.run([start, huge, sparse].join("\n"), "").unwrap();
    assert_eq!(rows, [rows[0]; 3]);

    // Its first 4096 bytes look like a word of many pieces, but all of it is one unknown word.
    let straddling = format!("{}fish{}", " ".repeat(4000), "es".repeat(60));
    assert_eq!(desk.run(straddling, ""), desk.run("unknown", ""));
    desk.refuses(
        " ".repeat(1 << 20) + "red",
        "",
        "in.txt: line 1: only a line's first MiB",
    );
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let desk = Desk::new();
    fs::write(desk.path("vectors.npy"), "old").unwrap();
    let text = ["red\n".repeat(500).as_bytes(), b"r\xe9d"].concat();
    desk.refuses(text, "--batch 9", "in.txt: line 501: byte 2 is not UTF-8");
    desk.refuses("red", "-o in.txt", "in.txt is named twice");
    desk.refuses("red", "-o new --trace new", "new is named twice");
    desk.refuses("red", "-o model", "model: not a regular file");
    desk.refuses("red", "-o no/out.npy", "no/out.npy: ");
    assert_eq!(fs::read(desk.path("vectors.npy")).unwrap(), b"old");
    assert_eq!(fs::read_dir(&desk.0).unwrap().count(), 3);
}

#[test]
fn other_architectures_are_refused_by_name() {
    #[rustfmt::skip]
    let cases = [
        ("config.json", "/model_type", json!("mpnet"), r#"config.json: model_type is "mpnet""#),
        ("config.json", "/hidden_act", json!("relu"), r#"hidden_act is "relu""#),
        ("config.json", "/num_attention_heads", json!(0), "among 0 heads"),
        ("config.json", "/num_hidden_layers", json!(1), "more layers than the 1"),
        ("config.json", "/num_hidden_layers", json!(u32::MAX), "encoder.layer.2."),
        ("config.json", "/intermediate_size", json!(71), "config.json implies [71, 21]"),
        ("config.json", "/vocab_size", json!(7), "tokenizer.json: it has a token 7"),
        ("modules.json", "/1/type", json!("models.Dense"), "a Dense module"),
        ("1_Pooling/config.json", "", json!({"pooling_mode_cls_token": true}), "cls_token"),
        ("sentence_bert_config.json", "/max_seq_length", json!(49), "48 positions"),
        ("tokenizer.json", "/post_processor", json!(null), "[CLS] and [SEP]"),
    ];
    for (file, pointer, value, expected) in cases {
        let desk = Desk::new();
        let path = desk.path("model").join(file);
        let mut json: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        *json.pointer_mut(pointer).unwrap() = value;
        fs::write(path, format!("\u{feff}{json}")).unwrap();
        desk.refuses("red", "", expected);
    }
}

#[test]
fn broken_files_are_named() {
    for file in [
        "config.json",
        "tokenizer.json",
        "model.safetensors",
        "1_Pooling/config.json",
    ] {
        let desk = Desk::new();
        let path = desk.path("model").join(file);
        let bytes = fs::read(&path).unwrap();
        for len in [0, 9, bytes.len() - 1] {
            fs::write(&path, &bytes[..len]).unwrap();
            desk.refuses("red", "", &format!("model/{file}: "));
        }
        fs::remove_file(path).unwrap();
        desk.refuses("red", "", &format!("model/{file}: "));
    }

    let (desk, mut weights) = (Desk::new(), folder::random_weights());
    folder::save_weights(&desk.path("model"), &weights, Dtype::I32);
    desk.refuses("red", "", "is I32, and only F32");
    weights.get_mut("embeddings.LayerNorm.bias").unwrap()[3] = f32::NAN;
    folder::save_weights(&desk.path("model"), &weights, Dtype::F32);
    desk.refuses("red", "", "embeddings.LayerNorm.bias holds a NaN");
    fs::remove_dir_all(desk.path("model")).unwrap();
    desk.refuses("red", "", "./model is neither a folder nor a model's name");
}

#[test]
fn the_trace_has_a_block_for_each_head() {
    let desk = Desk::new();
    desk.run("red\nblue fish\n", "--trace run.lane").unwrap();
    let report = laneway::trace::Trace::open(desk.path("run.lane"))
        .unwrap()
        .report()
        .to_string();
    let row = report
        .lines()
        .find(|line| line.starts_with("attend"))
        .unwrap();
    let blocks = 2 * folder::LAYERS * folder::HEADS;
    assert_eq!(
        row.split_whitespace().nth(1),
        Some(&*blocks.to_string()),
        "{report}"
    );
}
