//! Writes a `.npy` matrix whose height is known only at the end.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use laneway::ndarray::ArrayView2;
use tempfile::NamedTempFile;

/// Writes rows of `f32` beside the destination, where they appear only when all are there.
pub struct NpyWriter {
    file: NamedTempFile,
    path: PathBuf,
    rows: usize,
    columns: usize,
}

impl NpyWriter {
    /// Fails at once if `path` could not be written in the end.
    pub fn create(path: &Path, columns: usize) -> io::Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|_| path.is_file() || !path.exists());
        let folder = folder.ok_or_else(|| io::Error::other("not a regular file"))?;
        // Made this way, it has the permissions of any other new file.
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(&header(0, columns))?;
        Ok(Self {
            file,
            path,
            rows: 0,
            columns,
        })
    }

    /// Adds rows at the bottom.
    pub fn append(&mut self, rows: ArrayView2<f32>) -> io::Result<()> {
        assert_eq!(rows.ncols(), self.columns);
        self.rows += rows.nrows();
        let bytes: Vec<_> = rows.iter().flat_map(|x| x.to_le_bytes()).collect();
        self.file.write_all(&bytes)
    }

    /// Puts the file in place, and returns its number of rows.
    pub fn finish(mut self) -> io::Result<usize> {
        self.file.rewind()?;
        self.file.write_all(&header(self.rows, self.columns))?;
        self.file.as_file().sync_all()?;
        self.file.persist(self.path)?;
        Ok(self.rows)
    }
}

/// Always 128 bytes, of which 118 (0x76) follow the length.
fn header(rows: usize, columns: usize) -> Vec<u8> {
    let fields =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    let padded = format!("{fields:117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", padded.as_bytes()].concat()
}
