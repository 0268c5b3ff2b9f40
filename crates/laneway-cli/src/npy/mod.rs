//! NumPy's `.npy` files: versions 1 to 3, either byte order, C or Fortran order.

#![allow(clippy::disallowed_methods)]

mod array;
mod dtype;
mod header;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use array::Array;
pub(crate) use array::with_array;
pub use dtype::Dtype;
use header::{Header, Int64};

/// Reads an array, in C order and the host's byte order whatever the file's are.
pub fn read(path: &Path) -> Result<Array> {
    read_with(path, Int64::Refused)
}

/// The same, but `int64` elements become the nearest `f64`, as they do in NumPy's linear algebra.
pub fn read_for_arithmetic(path: &Path) -> Result<Array> {
    read_with(path, Int64::AsF64)
}

fn read_with(path: &Path, int64: Int64) -> Result<Array> {
    let open_and_decode = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        decode(file, metadata.is_file().then_some(metadata.len()), int64)
    };
    open_and_decode().with_context(|| format!("cannot read {}", path.display()))
}

/// Writes an array as `numpy.save` does.
pub fn write(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    out.write_all(&header::encode(array.dtype(), array.shape()))?;
    out.write_all(array.bytes())
}

/// The size of the file for an array.
pub fn file_len(dtype: Dtype, shape: &[usize]) -> Result<u64> {
    Ok(header::encode(dtype, shape).len() as u64 + dtype.size_of(shape)?)
}

/// `file_len`, where known, exposes a cut file before any memory is set aside for it.
fn decode(mut input: impl Read, file_len: Option<u64>, int64: Int64) -> Result<Array> {
    let header = Header::read(&mut input, int64)?;
    let needed = header.dtype.size_of(&header.shape)?;
    let check_len = |found: u64| {
        ensure!(
            found >= needed,
            "the file is cut short at byte {}: {}{:?} takes {needed} bytes, but only {found} follow the header",
            header.len + found,
            header.dtype,
            header.shape,
        );
        Ok(())
    };
    if let Some(file_len) = file_len {
        check_len(file_len.saturating_sub(header.len))?;
    }

    // Fortran order is the C order of the transpose.
    let mut shape = header.shape.clone();
    if header.fortran_order {
        shape.reverse();
    }
    let mut array = Array::zeros(header.dtype, &shape)?;
    check_len(std::io::copy(
        &mut input.take(needed),
        &mut array.bytes_mut(),
    )?)?;
    if header.foreign_byte_order {
        let elements = array.bytes_mut().chunks_exact_mut(header.dtype.size());
        elements.for_each(<[u8]>::reverse);
    }
    if let (true, Array::F64(a)) = (header.is_int64, &mut array) {
        a.mapv_inplace(|bits| bits.to_bits().cast_signed() as f64);
    }
    if header.fortran_order {
        with_array!(&mut array, a => *a = a.t().as_standard_layout().into_owned());
    }
    Ok(array)
}
