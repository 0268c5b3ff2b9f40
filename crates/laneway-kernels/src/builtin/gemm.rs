use crate::definition::prelude::*;

/// `c = c + alpha a b`.
pub static GEMM: Builtin = Builtin {
    signature: Signature {
        name: "gemm",
        tensors: &[("a", In), ("b", In), ("c", InOut)],
        scalar: Some(Scalar::Optional("alpha")),
        rule: "the shapes [m, k], [k, n] and [m, n]",
        fits: |shapes| matches!(*shapes, [&[m, k], b, &[rows, n]] if rows == m && b == [k, n]),
        rows: Rows::Sharing(1),
        ..Signature::ELEMENTWISE
    },
    chip_core: CoreType::Matrix,
    #[cfg(feature = "linalg")]
    cpu: cpu_forms!(numbers, |mut x| {
        let (a, b) = (matrix(x.input(0)), matrix(x.input(1)));
        ops::gemm(a, b, matrix(x.out()), x.scalar)
    }),
    #[cfg(feature = "qpu")]
    qpu: &[&QPU],
};

/// `c = c + alpha a b`. It takes `a`, `b`, `c` and `alpha`.
///
/// It is fastest where `c` is made of whole tiles of 16 rows by 64 columns.
#[cfg(feature = "qpu")]
pub static QPU: Kernel = qpu_form!(
    GEMM,
    Form {
        layout: Layout::Product,
        sizes: sizes::of_product,
        suits_shapes: sizes::has_short_sums,
        shares_band: true,
        ..Form::new(source!("gemm.qasm"))
    }
);
