//! What kernels get to see, and which views count as overlapping.

use laneway::ndarray::{Array, Array2, ArrayD, Ix1, Ix2, IxDyn, array};
use laneway::{ErrorKind, Tensor};

use crate::support::*;

/// Whether a write of the second part of a 4 x 6 matrix waits for a write of the first.
fn are_ordered(parts: impl Fn(Tensor<u8, Ix2>) -> [Tensor<u8, Ix2>; 2]) -> bool {
    let (mut matrix, mut second_ran) = (Array2::zeros((4, 6)), false);
    let result = runtime(1).stream(|s| {
        let [first, second] = parts(s.lend(&mut matrix));
        s.task("first", first.write(), |_| fail())?;
        s.task("second", second.write(), |_| second_ran = true)
            .map(drop)
    });
    assert_error(result, ErrorKind::TaskFailed, "`first`");
    !second_ran
}

#[test]
fn two_reshaped_views_of_one_buffer_do_not_race() {
    let rows = |m: Tensor<u8, Ix2>, shape: (usize, usize), row: usize| {
        m.reshape(shape).unwrap().slice((row..=row, ..))
    };
    // Elements 12..24 and 8..16, though their indices have nothing in common.
    assert!(are_ordered(|m| [rows(m, (2, 12), 1), rows(m, (3, 8), 1)]));
    assert!(are_ordered(|m| [rows(m, (2, 12), 0), rows(m, (6, 4), 2)]));
    // Elements 0..12 and 16..24.
    assert!(!are_ordered(|m| [rows(m, (2, 12), 0), rows(m, (3, 8), 2)]));
}

#[test]
fn a_transposed_view_is_compared_on_its_buffer() {
    assert!(are_ordered(|m| [
        m.slice((..1, 2..)),
        m.t().slice((2.., ..1))
    ]));
    assert!(!are_ordered(|m| [
        m.slice((..1, 2..)),
        m.t().slice((..1, 2..))
    ]));
}

#[test]
fn tiles_cover_a_matrix_that_they_do_not_divide() {
    let mut matrix = Array2::zeros((3, 5));
    let run = runtime(2).stream(|s| {
        let tiles = s.lend(&mut matrix).tiles((2, 3));
        for (at, tile) in tiles.iter() {
            let (i, j) = at.index;
            assert_eq!(
                (at.rows, at.cols),
                ([0..2, 2..3][i].clone(), [0..3, 3..5][j].clone())
            );
            s.task("mark", tile.update(), move |mut tile| tile += 1 + 2 * i + j)?;
        }
        Ok(())
    });
    run.unwrap();
    assert_eq!(
        matrix,
        array![[1, 1, 1, 2, 2], [1, 1, 1, 2, 2], [3, 3, 3, 4, 4]]
    );
}

#[test]
fn broadcast_and_empty_views_reach_their_kernels() {
    let (row, mut empty) = (array![1, 2], Array2::<i32>::zeros((3, 0)));
    let run = runtime(1).stream(|s| {
        let rows = s.lend(row.broadcast((3, 2)).unwrap());
        let args = (
            rows.t().read(),
            rows.slice((.., ..0)).read(),
            s.lend(&mut empty).write(),
        );
        s.task("look", args, |(columns, none, empty)| {
            assert_eq!(columns, array![[1, 1, 1], [2, 2, 2]]);
            assert_eq!([none.dim(), empty.dim()], [(3, 0); 2]);
        })
        .map(drop)
    });
    run.unwrap();
}

#[test]
fn tasks_on_a_tensor_of_eight_axes_keep_their_order() {
    let mut tensor = ArrayD::<u32>::zeros(IxDyn(&[2; 8]));
    let run = runtime(1).stream(|s| {
        let tensor = s.lend(&mut tensor);
        s.task("set", tensor.slice_axis(7, 1..).write(), |mut half| {
            half.fill(1)
        })?;
        let scale = laneway::Task::new("scale").priority(1);
        s.task(scale, tensor.index_axis(6, 0).update(), |mut half| {
            half *= 3
        })
        .map(drop)
    });
    run.unwrap();
    assert_eq!(tensor.sum(), 64 * 3 + 64);
}

#[test]
fn arguments_nest_freely() {
    let (input, mut output) = (Array::from_iter(1..=4), 0);
    let run = runtime(1).stream(|s| {
        let (input, output) = (s.lend(&input), s.lend_value(&mut output));
        let item = |i| input.index_axis(0, i).read();
        let args = (
            [item(0), item(1)],
            (vec![Some(item(2)), None], item(3)),
            output.write(),
        );
        s.task("digits", args, |([a, b], (list, d), output)| {
            assert!(list[1].is_none());
            let digits = [a, b, list[0].unwrap(), d];
            *output = digits
                .iter()
                .fold(0, |number, digit| number * 10 + digit[()]);
        })
        .map(drop)
    });
    run.unwrap();
    assert_eq!(output, 1234);
}

#[test]
fn a_shape_that_does_not_fit_is_an_error() {
    let matrix = Array2::<u8>::zeros((4, 6));
    let matrix = laneway::Graph::builder().lend(&matrix);
    assert_error(
        matrix.reshape(25),
        ErrorKind::Shape,
        "[4, 6] to [25]: the sizes differ",
    );
    assert_error(
        matrix.reshape((usize::MAX, 2)),
        ErrorKind::Shape,
        "sizes differ",
    );
    assert_error(matrix.t().reshape(24), ErrorKind::Shape, "not contiguous");
    assert_error(
        matrix.slice((.., ..3)).reshape(12),
        ErrorKind::Shape,
        "not contiguous",
    );
    assert_error(
        matrix.into_dimensionality::<Ix1>(),
        ErrorKind::Shape,
        "[4, 6]",
    );
}

#[test]
#[should_panic(expected = "range 1..3 is out of bounds for axis 0 of length 2")]
fn a_slice_cannot_reach_past_the_part_that_it_is_taken_from() {
    let _ = laneway::Graph::builder()
        .lend(&[0; 8])
        .slice(..2)
        .slice(1..3);
}

#[test]
fn permuted_axes_are_those_of_ndarray() {
    let cube = Array::from_shape_fn((2, 3, 4), |(i, j, k)| 100 * i + 10 * j + k);
    let run = runtime(1).stream(|s| {
        let part = s.lend(&cube).permuted_axes((2, 0, 1)).slice((1.., .., 2..));
        Ok(s.wait(part.read())?.to_owned())
    });
    let expected = cube.view().permuted_axes((2, 0, 1));
    assert_eq!(
        run.unwrap().output(),
        expected.slice(laneway::ndarray::s![1.., .., 2..])
    );
}

#[test]
#[should_panic(expected = "[1, 1] is not an order of 2 axes")]
fn an_axis_cannot_come_twice() {
    let matrix = laneway::Graph::builder().own(Array2::<u8>::zeros((2, 2)));
    let _ = matrix.permuted_axes((1, 1));
}

#[test]
fn a_tensor_goes_by_the_line_that_made_it_unless_it_is_named() {
    fn make<'env>(to: &mut impl laneway::Submit<'env>) -> Result<u32, laneway::Error> {
        let (_, line) = (to.produce("make", (), |()| Ok(0))?, line!());
        let named = to.own_value(0);
        to.name(&named, "named").map(|()| line)
    }
    let runtime = runtime_with(1, laneway::RunOptions::new().dependencies(true));
    for mode in MODES {
        let mut line = 0;
        let run = run_as!(mode, runtime, |to| make(to).map(|made| line = made));
        let trace = run.unwrap().trace().unwrap();
        let analysis = trace.analyze();
        assert_eq!(analysis.tensor_name(0), format!("views.rs:{line}"));
        assert_eq!(analysis.tensor_name(1), "named");
    }
}
