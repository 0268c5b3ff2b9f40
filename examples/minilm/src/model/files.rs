//! Where a model's files are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The model that this crate is written for. Others of its architecture load too.
pub const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// A model's folder, or its repository on Hugging Face.
pub struct ModelFiles(Source);

enum Source {
    Folder(PathBuf),
    Hub(String),
}

impl ModelFiles {
    /// Takes `name` as a folder if there is one, and otherwise as `OWNER/MODEL` on Hugging Face.
    pub fn find(name: &Path) -> Result<Self> {
        if name.is_dir() {
            return Ok(Self(Source::Folder(name.into())));
        }
        let name = name.to_string_lossy().into_owned();
        ensure!(
            is_repository(&name) && !Path::new(&name).exists(),
            "{name} is neither a folder nor a model's name, such as {DEFAULT_MODEL}"
        );
        Ok(Self(Source::Hub(name)))
    }

    /// The path of one file. From Hugging Face it is downloaded once, into the usual cache.
    pub fn path(&self, file: &str) -> Result<PathBuf> {
        match &self.0 {
            Source::Folder(folder) => Ok(folder.join(file)),
            Source::Hub(name) => download(name, file)
                .with_context(|| format!("{name} is no folder, and downloading its {file} failed")),
        }
    }

    /// Reads a file, and names it in any error.
    pub(super) fn parse<T>(&self, file: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let path = self.path(file)?;
        let parsed = fs::read(&path).map_err(Into::into).and_then(|bytes| {
            let bom = "\u{feff}".as_bytes();
            let text = bytes.strip_prefix(bom).filter(|_| file.ends_with(".json"));
            parse(text.unwrap_or(&bytes))
        });
        parsed.with_context(|| path.display().to_string())
    }
}

#[cfg(feature = "hub")]
fn download(name: &str, file: &str) -> Result<PathBuf> {
    let (owner, model) = hf_hub::split_id(name);
    let repository = hf_hub::HFClientSync::new()?.model(owner, model);
    let request = || repository.download_file().filename(file);
    let cached = request().local_files_only(true).send();
    Ok(cached.or_else(|_| {
        eprintln!("downloading {file}");
        request().send()
    })?)
}

#[cfg(not(feature = "hub"))]
fn download(_: &str, _: &str) -> Result<PathBuf> {
    anyhow::bail!("this program was built without the feature `hub`")
}

fn is_repository(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (word.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    (name.split_once('/')).is_some_and(|(owner, model)| is_word(owner) && is_word(model))
}
