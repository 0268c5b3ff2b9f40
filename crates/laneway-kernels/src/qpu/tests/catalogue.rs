use laneway_qpu::check::check;

use crate::qpu::{self, Kernel, Number};

#[test]
fn every_kernel_loads_with_no_finding() {
    let forms = crate::builtin::all().flat_map(|builtin| builtin.qpu);
    for kernel in forms.chain([&&qpu::FFT_TEAM]) {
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
        (&qpu::COPY, &[&[4]], "one shape for each"),
        (&qpu::COPY, &[&[4], &[5]], "equal shapes"),
        (&qpu::FILL, &[&[4, 0]], "empty"),
        (&qpu::FILL, &[&[usize::MAX, 2]], "at most 1 GiB"),
        (&qpu::SOFTMAX, &[&[], &[]], "at least one axis"),
        (&qpu::SOFTMAX, &[&[65_537], &[65_537]], "rows of at most"),
        (&qpu::HEAT, &[&[4, 4], &[2, 3]], "one more point"),
        (&qpu::GEMM, &[&[2, 3], &[4, 3], &[2, 4]], "[k, n]"),
        (
            &qpu::GEMM,
            &[&[2, 1], &[1, 16_384], &[2, 16_384]],
            "an n of",
        ),
        (
            &qpu::GEMM,
            &[&[1, 1 << 22], &[1 << 22, 1], &[1, 1]],
            "a k of",
        ),
        (&qpu::GEMM_NT, &[&[2, 3], &[3, 4], &[2, 4]], "[n, k]"),
        (&qpu::FFT, &[&[8], &[4, 2], &[8]], "[.., n, 2]"),
        (&qpu::FFT, &[&[8, 2], &[4, 2], &[4, 2]], "[.., n, 2]"),
        (&qpu::FFT, &[&[6, 2], &[3, 2], &[6, 2]], "power of two"),
        (&qpu::FFT, &[&[8, 2], &[8, 2], &[8, 2]], "[n / 2, 2]"),
    ];
    for (kernel, shapes, reason) in cases {
        let message = kernel.sizes(shapes).unwrap_err().to_string();
        assert!(message.starts_with(kernel.name()), "{message}");
        assert!(message.contains(reason), "{message}");
    }
}
