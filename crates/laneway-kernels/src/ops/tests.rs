use ndarray::{Array2, ArrayViewMut2, array, s};

use super::*;

/// Sizes on both sides of faer's small-matrix and recursion thresholds.
const SIZES: [usize; 6] = [0, 1, 2, 7, 33, 70];

/// Small whole numbers, so that products are exact in every type.
fn numbers(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| {
        ((i * 31 + j * 17 + i * j + rows) % 11) as f64 - 5.0
    })
}

fn lower(a: &Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn(a.dim(), |(i, j)| if j <= i { a[[i, j]] } else { 0.0 })
}

fn triangle(n: usize) -> Array2<f64> {
    lower(&numbers(n, n)) / 16.0 + Array2::<f64>::eye(n) * 4.0
}

fn assert_close(found: &Array2<f64>, expected: &Array2<f64>) {
    assert!(
        (found - expected).iter().all(|d| d.abs() < 1e-9),
        "{found}\n{expected}"
    );
}

/// Runs `kernel` on `a` laid out in several ways inside a larger buffer, which must stay untouched.
fn in_each_layout(a: &Array2<f64>, mut kernel: impl FnMut(ArrayViewMut2<f64>)) -> Vec<Array2<f64>> {
    let (rows, columns) = a.dim();
    let layouts = [(false, 1), (true, 1), (false, 2), (false, -1), (true, -2)];
    let run = |(transposed, step): (bool, isize)| {
        let side = 2 * rows.max(columns) + 3;
        let mut buffer = Array2::from_elem((side, side), 77.0);
        let mut view = buffer.slice_mut(s![1..side - 1;step, 1..side - 1;step]);
        if transposed {
            view.swap_axes(0, 1);
        }
        let mut view = view.slice_move(s![..rows, ..columns]);
        view.assign(a);
        kernel(view.view_mut());
        let result = view.to_owned();
        view.fill(77.0);
        assert!(buffer.iter().all(|&x| x == 77.0));
        result
    };
    layouts.map(run).into()
}

#[test]
fn gemm_matches_ndarray_in_every_layout() {
    for (m, n, k) in [
        (0, 3, 2),
        (3, 2, 0),
        (1, 9, 9),
        (9, 1, 9),
        (9, 9, 1),
        (5, 6, 7),
        (53, 35, 20),
    ] {
        let (a, b, c) = (numbers(m, k), numbers(k, n), numbers(m, n));
        let expected = &c + &(a.dot(&b) * 2.0);
        in_each_layout(&a, |a| {
            in_each_layout(&b, |b| {
                for found in in_each_layout(&c, |c| gemm(a.view(), b.view(), c, 2.0)) {
                    assert_eq!(found, expected);
                }
            });
        });
    }
}

#[test]
fn syrk_changes_only_the_lower_triangle() {
    for n in SIZES {
        let (a, c) = (numbers(n, 19), numbers(n, n));
        let expected = &c - &lower(&a.dot(&a.t()));
        for found in in_each_layout(&c, |c| syrk(a.view(), c)) {
            assert_eq!(found, expected);
        }
        let mut integers = c.mapv(|x| x as i32);
        syrk(a.mapv(|x| x as i32).view(), integers.view_mut());
        assert_eq!(integers.mapv(f64::from), expected);
    }
}

#[test]
fn potrf_and_trsm_ignore_the_upper_triangle() {
    let spoil = |a: &Array2<f64>| {
        Array2::from_shape_fn(a.dim(), |(i, j)| if j <= i { a[[i, j]] } else { f64::NAN })
    };
    for n in SIZES {
        let (l, x) = (triangle(n), numbers(51, n));
        for found in in_each_layout(&spoil(&l.dot(&l.t())), |a| potrf(a).unwrap()) {
            assert_close(&found, &l);
        }
        for found in in_each_layout(&x.dot(&l.t()), |b| trsm(spoil(&l).view(), b).unwrap()) {
            assert_close(&found, &x);
        }
    }
}

#[test]
fn potrf_names_the_first_bad_pivot() {
    for bad in [-1.0, 0.0, f32::NAN, f32::INFINITY] {
        for row in [0, 5, 69] {
            let mut a = Array2::eye(70);
            a[[row, row]] = bad;
            assert_eq!(
                potrf(a.view_mut()),
                Err(NotPositiveDefinite { row }),
                "{bad}"
            );
        }
    }
}

#[test]
fn integers_wrap() {
    let (a, mut out) = (array![[u32::MAX, 3]], array![[0, 0]]);
    add(a.view(), a.view(), out.view_mut());
    assert_eq!(out, array![[u32::MAX - 1, 6]]);
    mul(a.view(), a.view(), out.view_mut());
    assert_eq!(out, array![[1, 9]]);
    axpy(a.view(), out.view_mut(), 2);
    assert_eq!(out, array![[u32::MAX, 15]]);
    scale(out.view_mut(), 2);
    assert_eq!(out, array![[u32::MAX - 1, 30]]);
    let mut c = array![[1]];
    gemm_nt(a.view(), a.view(), c.view_mut(), 3);
    assert_eq!(c, array![[31]]);
}

#[test]
fn softmax_survives_large_and_masked_inputs() {
    let x = array![[1000.0, 1000.0 + 3f64.ln()], [f64::NEG_INFINITY, -1000.0]];
    for found in in_each_layout(&x, |out| softmax(x.view(), out)) {
        assert_close(&found, &array![[0.25, 0.75], [0.0, 1.0]]);
    }
}

#[test]
fn trsm_refuses_a_singular_matrix() {
    for pivot in [0.0, -0.0, 1e-320] {
        let (l, mut b) = (array![[1.0, 0.0], [2.0, pivot]], array![[3.0, 4.0]]);
        assert_eq!(trsm(l.view(), b.view_mut()), Err(Singular { row: 1 }));
        assert_eq!(b, array![[3.0, 4.0]]);
    }
}
