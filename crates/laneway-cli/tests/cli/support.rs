//! Running the command in a folder of its own, and reading what it wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub fn data(name: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    // A symbolic link to the example jobs would be a text file in a checkout on Windows.
    match Path::new(name).strip_prefix("examples") {
        Ok(example) => package.join("../../examples/jobs").join(example),
        Err(_) => package.join("tests/data").join(name),
    }
}

/// A folder to run the command in.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_job(text: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        fs::write(folder.path("job.toml"), text).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn copy_in(&self, source: &str, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::copy(data(source), self.path(name)).unwrap();
    }

    pub fn output(&self, name: &str) -> PathBuf {
        self.path(&format!("laneway-out/{name}.npy"))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_laneway"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn succeed(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must exit with `status`, and returns its standard error.
    #[track_caller]
    pub fn fail(&self, status: i32, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{line}: {}",
            stderr(&output)
        );
        stderr(&output)
    }

    /// A list from the last run's trace, exported as `json` or `deps`.
    pub fn exported(&self, format: &str, key: &str) -> Vec<Value> {
        self.succeed(&format!(
            "export laneway-out/trace.lane --to {format} -o export.json"
        ));
        let export: Value =
            serde_json::from_slice(&fs::read(self.path("export.json")).unwrap()).unwrap();
        export[key].as_array().unwrap().clone()
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The header and the elements of a small `.npy` file, read without the code under test.
pub fn load(path: &Path) -> (String, Vec<f64>) {
    let bytes = fs::read(path).unwrap();
    let (header, data) = (str::from_utf8(&bytes[10..128]).unwrap(), &bytes[128..]);
    let words = data.as_chunks().0.iter().copied();
    let elements = match &header[11..14] {
        "<f4" => words.map(|word| f32::from_le_bytes(word).into()).collect(),
        "<i4" => words.map(|word| i32::from_le_bytes(word).into()).collect(),
        "<u4" => words.map(|word| u32::from_le_bytes(word).into()).collect(),
        _ => data
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f64::from_le_bytes)
            .collect(),
    };
    (header.into(), elements)
}
