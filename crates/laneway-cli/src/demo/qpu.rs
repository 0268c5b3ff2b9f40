//! The demos' tasks for QPUs. They have the same shape as those in `laneway_kernels::workloads`.

use laneway::{Error, Submit, Tensor};
use laneway_kernels::qpu::{ADD_F32, AXPY_F32, GEMM, HEAT, MUL_F32};
use ndarray::{Ix1, Ix2};

type Vector = Tensor<f32, Ix1>;
type Matrix = Tensor<f32, Ix2>;

pub fn diamond<'env>(
    s: &mut impl Submit<'env>,
    [a, b]: [Vector; 2],
    [sum, left, right]: [Vector; 3],
    out: Vector,
) -> Result<(), Error> {
    for (kernel, x, y, result) in [
        (&ADD_F32, a, b, sum),
        (&MUL_F32, sum, a, left),
        (&ADD_F32, sum, b, right),
        (&MUL_F32, left, right, out),
    ] {
        let call = kernel.call().arg(x.read()).arg(y.read());
        s.call(kernel.name(), call.arg(result.write()))?;
    }
    let call = AXPY_F32.call().arg(b.read()).arg(out.update());
    s.call("axpy", call.arg(-1f32)).map(drop)
}

pub fn matmul<'env>(
    s: &mut impl Submit<'env>,
    matrices: [Matrix; 3],
    tile: usize,
) -> Result<(), Error> {
    let [a, b, c] = matrices.map(|matrix| matrix.tiles((tile, tile)));
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            for k in 0..a.ncols() {
                let factors = GEMM
                    .call()
                    .arg(a.tile(i, k).read())
                    .arg(b.tile(k, j).read());
                s.call("gemm", factors.arg(c.tile(i, j).update()).arg(1f32))?;
            }
        }
    }
    Ok(())
}

pub fn stencil<'env>(
    s: &mut impl Submit<'env>,
    grids: [Matrix; 2],
    band: usize,
    steps: usize,
) -> Result<(), Error> {
    let (rows @ 3.., columns @ 3..) = grids[0].dim() else {
        return Ok(());
    };
    for step in 0..steps {
        let (old, new) = (grids[step % 2], grids[1 - step % 2]);
        for top in (1..rows - 1).step_by(band) {
            let bottom = top.saturating_add(band).min(rows - 1);
            let with_halo = old.slice((top - 1..bottom + 1, ..));
            let inner = new.slice((top..bottom, 1..columns - 1));
            s.call("heat", HEAT.call().arg(with_halo.read()).arg(inner.write()))?;
        }
    }
    Ok(())
}
