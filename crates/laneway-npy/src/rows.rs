//! Writing a matrix whose height is known only at the end.

use std::io::{self, Seek, Write};
use std::marker::PhantomData;

use ndarray::ArrayView2;

use crate::dtype::Element;
use crate::header;

/// Writes a matrix some rows at a time, from the start of a file.
#[derive(Debug)]
pub struct RowWriter<T, W> {
    out: W,
    shape: [usize; 2],
    elements: PhantomData<T>,
}

impl<T: Element, W: Write + Seek> RowWriter<T, W> {
    /// Starts a matrix of no rows.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn new(mut out: W, columns: usize) -> io::Result<Self> {
        let shape = [0, columns];
        out.write_all(&header::encode(T::DTYPE, &shape))?;
        Ok(Self {
            out,
            shape,
            elements: PhantomData,
        })
    }

    /// Adds rows at the bottom.
    ///
    /// # Errors
    /// If the output fails.
    ///
    /// # Panics
    /// If they have another width.
    pub fn append(&mut self, rows: ArrayView2<'_, T>) -> io::Result<()> {
        assert_eq!(rows.ncols(), self.shape[1], "the rows have another width");
        self.shape[0] += rows.nrows();
        let elements: Vec<T> = rows.iter().copied().collect();
        self.out.write_all(bytemuck::cast_slice(&elements))
    }

    /// The rows so far.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// Puts the height in the header, and gives the output back.
    ///
    /// # Errors
    /// If the output fails.
    pub fn finish(mut self) -> io::Result<W> {
        // The header of any matrix is padded to the same 128 bytes.
        self.out.rewind()?;
        self.out.write_all(&header::encode(T::DTYPE, &self.shape))?;
        Ok(self.out)
    }
}
