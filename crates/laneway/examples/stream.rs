//! Multiplies two matrices tile by tile. The tasks' order follows from the tiles that they touch.

use laneway::ndarray::{Array2, indices, linalg::general_mat_mul};
use laneway::{Error, Runtime};

fn main() -> Result<(), Error> {
    let a = Array2::from_shape_fn((200, 200), |(i, j)| (i + j) as f64);
    let b = Array2::from_shape_fn((200, 200), |(i, j)| (i * j % 7) as f64);
    let mut c = Array2::zeros((200, 200));

    let run = Runtime::new()?.stream(|s| {
        let [a, b, c] = [s.lend(&a), s.lend(&b), s.lend(&mut c)].map(|m| m.tiles((64, 64)));
        for (i, j, k) in indices((c.nrows(), c.ncols(), a.ncols())) {
            let args = (
                a.tile(i, k).read(),
                b.tile(k, j).read(),
                c.tile(i, j).update(),
            );
            s.task("gemm", args, |(a, b, mut c)| {
                general_mat_mul(1.0, &a, &b, 1.0, &mut c)
            })?;
        }
        Ok(())
    })?;

    assert_eq!(c, a.dot(&b));
    println!("{} tasks in {:.1?}", run.task_count(), run.elapsed());
    Ok(())
}
