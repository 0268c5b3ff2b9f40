use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use laneway::{Error, Submit};
use laneway_kernels::builtin::Target;
use laneway_kernels::ops::Real;
use laneway_kernels::workloads;
use laneway_npy::{Dtype, Element};
use ndarray::{Array2, ArrayD, s};

use super::{Demo, data};
use crate::files::Files;
use crate::output::note;
use crate::run::{Session, Workload, lend_as};

pub struct Cholesky<T> {
    /// The matrix, and after the run its factor. Only the lower triangle counts.
    a: Array2<T>,
    tile: usize,
    /// A random vector `x`, and `A x` from before the run: all that the check needs of `A`.
    x: Vec<f64>,
    ax: Vec<f64>,
}

impl Cholesky<f64> {
    pub fn new(size: Option<usize>, tile: Option<usize>) -> Result<Self> {
        let n = size.unwrap_or(2048);
        data::reserve(1, Dtype::F64, &[n, n])?;
        // A symmetric matrix whose diagonal outweighs the rest of each row is positive definite.
        let entry = |(i, j): (usize, usize)| {
            if i == j {
                n as f64
            } else {
                data::noise(1, i.max(j), i.min(j))
            }
        };
        Ok(Self::of(Array2::from_shape_fn((n, n), entry), tile))
    }
}

impl<T: Real + Into<f64>> Cholesky<T> {
    fn of(a: Array2<T>, tile: Option<usize>) -> Self {
        let n = a.nrows();
        // Dividing by each row's scale keeps the check's own sums from overflowing or vanishing.
        let scale = |i: usize| Into::<f64>::into(a[[i, i]]).max(f64::MIN_POSITIVE).sqrt();
        let x = (0..n).map(|i| (2.0 + data::noise(2, 0, i)) / scale(i));
        let x: Vec<_> = x.collect();
        let mut ax = vec![0.0; n];
        for_each_lower(&a, |i, j, a| {
            ax[i] += a * x[j];
            if i != j {
                ax[j] += a * x[i];
            }
        });
        // About a dozen tiles a side keep the cores busy; the kernels like multiples of 48.
        let tile = tile.unwrap_or((n / 12).next_multiple_of(48).clamp(48, 480));
        Self { a, tile, x, ax }
    }

    /// `L Lᵀ x`, with `map` applied to each entry of `L`.
    fn product(&self, map: fn(f64) -> f64) -> Vec<f64> {
        let (mut half, mut whole) = (vec![0.0; self.x.len()], vec![0.0; self.x.len()]);
        for_each_lower(&self.a, |i, j, l| half[j] += map(l) * self.x[i]);
        for_each_lower(&self.a, |i, j, l| whole[i] += map(l) * half[j]);
        whole
    }
}

fn for_each_lower<T: Real + Into<f64>>(a: &Array2<T>, mut visit: impl FnMut(usize, usize, f64)) {
    for (i, row) in a.rows().into_iter().enumerate() {
        for (j, &entry) in row.iter().take(i + 1).enumerate() {
            visit(i, j, entry.into());
        }
    }
}

impl<T: Real> Workload for Cholesky<T> {
    fn tasks(&self) -> u64 {
        let n = self.a.nrows().div_ceil(self.tile) as u64;
        n * (n + 1) * (n + 2) / 6
    }

    fn submit<'env>(
        &'env mut self,
        s: &mut impl Submit<'env>,
        target: Target,
    ) -> Result<(), Error> {
        let a = lend_as(s, "a", &mut self.a)?;
        workloads::cholesky(s, a, self.tile, target)
    }
}

impl<T: Real + Into<f64>> Demo for Cholesky<T> {
    fn title(&self) -> String {
        let (n, dtype) = (self.a.nrows(), std::any::type_name::<T>());
        format!("cholesky, {n} x {n} {dtype} in tiles of {}", self.tile)
    }

    /// However ill-conditioned `A` is, rounding moves an entry of `L Lᵀ` by no more than about
    /// n ε times that entry of `|L| |Lᵀ|`. The check's own sums may err as much again.
    fn check(&self) -> Result<String> {
        let limit = 4.0 * (self.x.len() + 1) as f64 * T::epsilon().into();
        let (found, scale) = (self.product(|l| l), self.product(f64::abs));
        let mut worst = 0f64;
        for (row, expected) in self.ax.iter().enumerate() {
            let error = (found[row] - expected).abs() / scale[row];
            ensure!(
                error <= limit,
                "in row {row}, L L^T x is {} and A x is {expected}",
                found[row]
            );
            worst = worst.max(error);
        }
        Ok(format!(
            "L L^T x equals A x to a relative error of {worst:.1e}, for a random x"
        ))
    }
}

/// Factors the user's matrix and writes the factor, as `f32` if the matrix is and else as `f64`.
pub fn factor_file(session: &Session, input: &Path, tile: Option<usize>) -> Result<()> {
    let mut files = Files::default();
    let refusal = || format!("cannot factor {}", input.display());
    let array = files.array(None, input)?;
    data::reserve(1, array.dtype(), array.shape())?;
    if let Some(a) = array.view::<f32>().map(|a| a.to_owned()) {
        drop(array);
        return factor(
            session,
            files,
            square(a, input).with_context(refusal)?,
            tile,
        );
    }
    let a = data::in_f64(array).and_then(|a| square(a, input));
    factor(session, files, a.with_context(refusal)?, tile)
}

fn factor<T: Real + Element + Into<f64>>(
    session: &Session,
    files: Files,
    a: Array2<T>,
    tile: Option<usize>,
) -> Result<()> {
    let prepared = session.prepare(files, [("l", T::DTYPE, a.shape())])?;
    let mut demo = Cholesky::of(a, tile);
    let outcome = prepared.execute(&demo.title(), &mut demo)?;
    super::conclude(outcome, || {
        let finding = super::checked(&demo)?;
        for (i, mut row) in demo.a.rows_mut().into_iter().enumerate() {
            row.slice_mut(s![i + 1..]).fill(T::zero());
        }
        Ok((finding, demo.a.view().into()))
    })
}

fn square<T: Real + Into<f64>>(a: ArrayD<T>, input: &Path) -> Result<Array2<T>> {
    let a = data::square(a)?;
    let (mut not_finite, mut not_symmetric) = (None, None);
    let diagonal: Vec<f64> = a
        .diag()
        .iter()
        .map(|&entry| entry.abs().sqrt().into())
        .collect();
    for_each_lower(&a, |i, j, entry| {
        if !entry.is_finite() {
            not_finite.get_or_insert((i, j, entry));
        } else if (entry - a[[j, i]].into()).abs() > 1e-4 * diagonal[i] * diagonal[j] {
            not_symmetric.get_or_insert((i, j));
        }
    });
    if let Some((i, j, entry)) = not_finite {
        bail!("element [{i}, {j}] is {entry}");
    }
    if let Some((i, j)) = not_symmetric {
        note!(
            "warning: {} is not symmetric at [{i}, {j}]; only its lower triangle is read",
            input.display()
        );
    }
    Ok(a)
}

#[test]
fn checks_its_result() {
    let demo = Cholesky::new(Some(23), Some(5)).unwrap();
    super::tests::assert_checks_its_result(demo, |demo| demo.a[[22, 7]] += 1e-9);
}
