//! `laneway demo cg`, on matrices as people have them.

use super::*;

const DEMO: &str = "demo cg --input a.npy";

/// Saves `a.npy`, whose elements are given in the order of the file.
fn save(
    folder: &Folder,
    descr: &str,
    order: &str,
    shape: &str,
    elements: impl IntoIterator<Item = f64>,
) {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}");
    let mut bytes = [
        b"\x93NUMPY\x01\0\x76\0",
        format!("{header:117}\n").as_bytes(),
    ]
    .concat();
    for element in elements {
        match descr {
            "<f4" => bytes.extend((element as f32).to_le_bytes()),
            "<i4" => bytes.extend((element as i32).to_le_bytes()),
            "<i8" => bytes.extend((element as i64).to_le_bytes()),
            ">i8" => bytes.extend((element as i64).to_be_bytes()),
            _ => bytes.extend(element.to_le_bytes()),
        }
    }
    fs::write(folder.path("a.npy"), bytes).unwrap();
}

fn elements(n: usize, entry: impl Fn(usize, usize) -> f64) -> impl Iterator<Item = f64> {
    (0..n * n).map(move |at| entry(at / n, at % n))
}

fn with_matrix(n: usize, entry: impl Fn(usize, usize) -> f64) -> Folder {
    let folder = Folder::new();
    save(
        &folder,
        "<f8",
        "False",
        &format!("({n}, {n})"),
        elements(n, entry),
    );
    folder
}

/// The second difference. For `n` rows, `x[i]` is `(i + 1) (n - i) / 2`.
fn poisson(i: usize, j: usize) -> f64 {
    [2.0, -1.0].get(i.abs_diff(j)).copied().unwrap_or(0.0)
}

fn poisson_solution(n: usize) -> Vec<f64> {
    (0..n).map(|i| ((i + 1) * (n - i)) as f64 / 2.0).collect()
}

#[track_caller]
fn assert_solution(folder: &Folder, expected: &[f64], tolerance: f64) {
    let (header, found) = load(&folder.output("x"));
    assert_mentions(&header, &["<f8", &format!("({},)", expected.len())]);
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found / expected - 1.0).abs() < tolerance,
            "{found}, not {expected}"
        );
    }
    fs::remove_file(folder.output("x")).unwrap();
}

#[test]
fn every_type_order_and_setup_gives_the_solution() {
    let folder = Folder::new();
    let kinds = [
        ("<f8", "True"),
        ("<f4", "False"),
        ("<i4", "True"),
        ("<i8", "False"),
        (">i8", "True"),
    ];
    let setups = SETUPS.into_iter().chain(["--workers 1 --profile 0"]);
    for ((descr, order), setup) in kinds.into_iter().zip(setups) {
        save(&folder, descr, order, "(29, 29)", elements(29, poisson));
        folder.succeed(&format!("{DEMO} {setup}"));
        assert_solution(&folder, &poisson_solution(29), 1e-12);
    }
}

#[test]
fn neither_scale_nor_condition_spoils_the_solution() {
    for scale in [1e-300, 4.0, 1e300] {
        for n in [1, 12] {
            let folder = with_matrix(n, |i, j| scale * poisson(i, j));
            folder.succeed(DEMO);
            let expected: Vec<_> = poisson_solution(n).iter().map(|x| x / scale).collect();
            assert_solution(&folder, &expected, 1e-12);
        }
    }

    // Two systems that share nothing, the second too small to show in any norm of both.
    let scale = |i| if i < 5 { 1.0 } else { 1e40 };
    let folder = with_matrix(14, |i, j| {
        poisson(i, j) * scale(i) * f64::from((i < 5) == (j < 5))
    });
    folder.succeed(DEMO);
    let both = [poisson_solution(5), poisson_solution(9)].concat();
    let expected: Vec<_> = both.iter().enumerate().map(|(i, x)| x / scale(i)).collect();
    assert_solution(&folder, &expected, 1e-12);

    let hilbert = with_matrix(6, |i, j| 1.0 / (i + j + 1) as f64);
    hilbert.succeed(DEMO);
    assert_solution(
        &hilbert,
        &[-6.0, 210.0, -1680.0, 5040.0, -6300.0, 2772.0],
        1e-8,
    );
}

#[test]
fn a_matrix_with_no_solution_by_this_method_is_refused() {
    let refused = |folder: Folder, options: &str, cause: &str| {
        assert_mentions(
            &folder.fail(1, &format!("{DEMO} {options}")),
            &["a.npy", cause],
        );
        assert!(!folder.output("x").exists());
    };
    for (shape, len, cause) in [
        ("(2, 3)", 6, "square"),
        ("(4,)", 4, "square"),
        ("(0, 0)", 0, "empty"),
    ] {
        let folder = Folder::new();
        save(&folder, "<f8", "False", shape, vec![1.0; len]);
        refused(folder, "", cause);
    }
    for (place, value, cause) in [
        ((1, 2), f64::NAN, "element [1, 2] is NaN"),
        ((3, 3), f64::INFINITY, "element [3, 3] is inf"),
        (
            (4, 0),
            0.5,
            "not symmetric: element [0, 4] is 0.0, and [4, 0] is 0.5",
        ),
        (
            (2, 2),
            -2.0,
            "not positive definite: element [2, 2] is -2.0",
        ),
        ((2, 2), 0.1, "not positive definite: iteration"),
    ] {
        let entry = |i, j| {
            if (i, j) == place {
                value
            } else {
                poisson(i, j)
            }
        };
        refused(with_matrix(7, entry), "", cause);
    }
    let free_ends = |i, j| poisson(i, j) - f64::from(i == j && i % 6 == 0);
    refused(with_matrix(7, free_ends), "", "singular");
    refused(with_matrix(1, |_, _| 1e-320), "", "too large for f64");
    refused(with_matrix(29, poisson), "--steps 3", "after 3 iterations");
}

#[test]
fn the_method_is_one_loop_and_each_iteration_has_its_own_tokens() {
    let folder = with_matrix(8, poisson);
    // A symmetric right side of 8 elements has 4 dimensions.
    assert_mentions(
        &folder.succeed(DEMO),
        &["after 4 iterations", "multiply", "cg (until)"],
    );
    let tasks = folder.exported("deps", "tasks");
    let tokens: std::collections::HashSet<_> = tasks
        .iter()
        .map(|task| task["task_id"].to_string())
        .collect();
    // Three loops, three merges and the condition; and the two ends of the whole.
    assert_eq!((tasks.len(), tokens.len()), (4 * 7 + 2, 4 * 7 + 2));
}

#[test]
fn a_residual_that_is_small_only_when_weighted_is_called_so() {
    let scale = |i: usize| 10_f64.powi(2 * i as i32);
    let graded = with_matrix(8, |i, j| scale(i) * poisson(i, j) * scale(j));
    assert!(graded.succeed(DEMO).contains("with each row weighted"));
    assert!(!with_matrix(8, poisson).succeed(DEMO).contains("weighted"));
}

#[test]
fn cholesky_checks_a_matrix_of_any_scale() {
    for scale in [1e308, 1.0, 1e-308] {
        let folder = with_matrix(3, |i, j| scale * f64::from(i == j));
        folder.succeed("demo cholesky --input a.npy");
        let found = load(&folder.output("l")).1[4];
        assert!((found / f64::sqrt(scale) - 1.0).abs() < 1e-15, "{found}");
    }
}
