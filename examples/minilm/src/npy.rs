//! Writes a `.npy` matrix whose height is known only at the end.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use laneway::ndarray::ArrayView2;
use laneway_npy::RowWriter;
use tempfile::NamedTempFile;

/// Writes rows of `f32` beside the destination, where they appear only when all are there.
pub struct NpyWriter {
    draft: RowWriter<f32, NamedTempFile>,
    path: PathBuf,
}

impl NpyWriter {
    /// Fails at once if `path` could not be written in the end.
    pub fn create(path: &Path, columns: usize) -> io::Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|_| path.is_file() || !path.exists());
        let folder = folder.ok_or_else(|| io::Error::other("not a regular file"))?;
        // Made this way, it has the permissions of any other new file.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let draft = RowWriter::new(file, columns)?;
        Ok(Self { draft, path })
    }

    /// Adds rows at the bottom.
    pub fn append(&mut self, rows: ArrayView2<f32>) -> io::Result<()> {
        self.draft.append(rows)
    }

    /// Puts the file in place, and returns its number of rows.
    pub fn finish(self) -> io::Result<usize> {
        let rows = self.draft.rows();
        let file = self.draft.finish()?;
        file.as_file().sync_all()?;
        file.persist(self.path)?;
        Ok(rows)
    }
}
