//! The demos' input. What is made up is the same on every run and every machine.

use anyhow::{Context, Result, ensure};
use laneway_job::memory::Budget;
use laneway_npy::{Array, Dtype};
use ndarray::{Array2, ArrayD};

/// Fails unless `count` arrays of this type and shape fit in memory.
pub fn reserve(count: u64, dtype: Dtype, shape: &[usize]) -> Result<()> {
    let bytes = dtype.size_of(shape)?.saturating_mul(count);
    Ok(Budget::now().check("a demo of this size", bytes)?)
}

/// A user's array as the nearest `f64`, as in NumPy's linear algebra.
pub fn in_f64(array: Array) -> Result<ArrayD<f64>> {
    reserve(1, Dtype::F64, array.shape())?;
    array.to_f64().context("it holds complex numbers")
}

/// A user's array as a square matrix.
pub fn square<T>(a: ArrayD<T>) -> Result<Array2<T>> {
    let shape = a.shape();
    ensure!(
        matches!(shape, [m, n] if m == n),
        "its shape is {shape:?}, not that of a square matrix"
    );
    Ok(a.into_dimensionality()?)
}

/// A number from -1 to 1 that looks unrelated to those of nearby seeds and indices.
pub fn noise(seed: u8, i: usize, j: usize) -> f64 {
    let mut bits = ((i as u64) << 32 | j as u64) ^ u64::from(seed) << 56;
    for _ in 0..2 {
        bits = bits.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits ^= bits >> 29;
    }
    bits as i64 as f64 / i64::MAX as f64
}
