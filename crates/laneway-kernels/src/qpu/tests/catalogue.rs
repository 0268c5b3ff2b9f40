use laneway_qpu::check::check;

use crate::qpu::{self, Kernel, Number};

#[test]
fn every_kernel_loads_with_no_finding() {
    for kernel in qpu::ALL {
        let findings = check(&kernel.assemble());
        assert!(findings.iter().next().is_none(), "{kernel:?}\n{findings}");
        drop(kernel.call());
    }
}

#[test]
fn kernels_are_found_by_name_and_type() {
    let finds = |name, number, kernel: &Kernel| {
        qpu::find(name, number).is_some_and(|found| std::ptr::eq(found, kernel))
    };
    assert!(finds("mul", Number::F32, &qpu::MUL_F32));
    assert!(finds("mul", Number::Int, &qpu::MUL_INT));
    assert!(finds("copy", Number::Int, &qpu::COPY));
    assert!(finds("fft", Number::F32, &qpu::FFT));
    assert!(qpu::find("potrf", Number::F32).is_none());
}

#[test]
fn leading_axes_count_as_rows() {
    assert_eq!(qpu::FILL.sizes(&[&[2, 3, 5]]).unwrap(), [6, 5]);
    assert_eq!(qpu::FILL.sizes(&[&[7]]).unwrap(), [1, 7]);
    assert_eq!(qpu::FILL.sizes(&[&[]]).unwrap(), [1, 1]);
}

#[test]
fn bad_shapes_are_refused_with_the_reason() {
    let cases: &[(&Kernel, &[&[usize]], &str)] = &[
        (&qpu::COPY, &[&[4]], "one for each tensor"),
        (&qpu::COPY, &[&[4], &[5]], "they differ"),
        (&qpu::FILL, &[&[4, 0]], "empty"),
        (&qpu::FILL, &[&[usize::MAX, 2]], "larger than 1 GiB"),
        (&qpu::SOFTMAX, &[&[], &[]], "needs an axis"),
        (&qpu::SOFTMAX, &[&[65_537], &[65_537]], "longer than"),
        (&qpu::HEAT, &[&[4, 4], &[2, 3]], "one more point"),
        (&qpu::GEMM, &[&[2, 3], &[4, 3], &[2, 4]], "k x n"),
        (&qpu::GEMM, &[&[2, 1], &[1, 16_384], &[2, 16_384]], "n is"),
        (&qpu::GEMM, &[&[1, 1 << 22], &[1 << 22, 1], &[1, 1]], "k is"),
        (&qpu::GEMM_NT, &[&[2, 3], &[3, 4], &[2, 4]], "n x k"),
        (&qpu::FFT, &[&[8], &[4, 2], &[8]], "two parts"),
        (&qpu::FFT, &[&[8, 2], &[4, 2], &[4, 2]], "output"),
        (&qpu::FFT, &[&[6, 2], &[3, 2], &[6, 2]], "power of two"),
        (&qpu::FFT, &[&[8, 2], &[8, 2], &[8, 2]], "another length"),
    ];
    for (kernel, shapes, reason) in cases {
        let message = kernel.sizes(shapes).unwrap_err().to_string();
        assert!(message.starts_with(kernel.name()), "{message}");
        assert!(message.contains(reason), "{message}");
    }
}
