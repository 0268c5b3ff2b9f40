//! The kernels.

use laneway_qpu::device::Access;
use laneway_qpu::device::Param::{self, Dense, Scalar};

use super::kernel::{Kernel, Number, source};
use super::sizes::{self, MAX_GATHER_PITCH, MAX_STORE_PITCH};

const ANY: Option<Number> = None;
const F32: Option<Number> = Some(Number::F32);
const INT: Option<Number> = Some(Number::Int);

const fn pitched(access: Access, max_pitch: u32) -> Param {
    Param::Pitched { access, max_pitch }
}

const READ: Param = pitched(Access::Read, u32::MAX);
const WRITE: Param = pitched(Access::Write, u32::MAX);
const UPDATE: Param = pitched(Access::Update, u32::MAX);
const FACTOR: Param = pitched(Access::Read, MAX_GATHER_PITCH);
const PRODUCT: Param = pitched(Access::Update, MAX_STORE_PITCH);

const UNARY: &[Param] = &[READ, WRITE];
const BINARY: &[Param] = &[READ, READ, WRITE];
const SCALING: &[Param] = &[UPDATE, Scalar];
const SCALED_SUM: &[Param] = &[READ, UPDATE, Scalar];
const MATRIX_PRODUCT: &[Param] = &[FACTOR, FACTOR, PRODUCT, Scalar];
const TRANSFORM: &[Param] = &[
    Dense(Access::Read),
    Dense(Access::Read),
    Dense(Access::Write),
];

/// `out = value`, for any 32-bit type. It takes `out` and `value`.
pub static FILL: Kernel = Kernel::new(
    "fill",
    ANY,
    source!("fill.qasm"),
    &[WRITE, Scalar],
    sizes::elementwise,
);

/// `out = x`, for any 32-bit type. It takes `x` and `out`.
pub static COPY: Kernel = Kernel::new("copy", ANY, source!("copy.qasm"), UNARY, sizes::elementwise);

/// `out = a + b`. It takes `a`, `b` and `out`.
pub static ADD_F32: Kernel =
    Kernel::new("add", F32, source!("add.qasm"), BINARY, sizes::elementwise);

/// [`ADD_F32`] for integers.
pub static ADD_INT: Kernel =
    Kernel::new("add", INT, source!("add.qasm"), BINARY, sizes::elementwise);

/// `out = a * b`, element by element. It takes `a`, `b` and `out`.
pub static MUL_F32: Kernel =
    Kernel::new("mul", F32, source!("mul.qasm"), BINARY, sizes::elementwise);

/// [`MUL_F32`] for integers.
pub static MUL_INT: Kernel =
    Kernel::new("mul", INT, source!("mul.qasm"), BINARY, sizes::elementwise);

/// `x = alpha x`. It takes `x` and `alpha`.
pub static SCALE_F32: Kernel = Kernel::new(
    "scale",
    F32,
    source!("scale.qasm"),
    SCALING,
    sizes::elementwise,
);

/// [`SCALE_F32`] for integers.
pub static SCALE_INT: Kernel = Kernel::new(
    "scale",
    INT,
    source!("scale.qasm"),
    SCALING,
    sizes::elementwise,
);

/// `y = y + alpha x`. It takes `x`, `y` and `alpha`.
pub static AXPY_F32: Kernel = Kernel::new(
    "axpy",
    F32,
    source!("axpy.qasm"),
    SCALED_SUM,
    sizes::elementwise,
);

/// [`AXPY_F32`] for integers.
pub static AXPY_INT: Kernel = Kernel::new(
    "axpy",
    INT,
    source!("axpy.qasm"),
    SCALED_SUM,
    sizes::elementwise,
);

/// `c = c + alpha a b`. It takes `a`, `b`, `c` and `alpha`.
///
/// It is fastest where `c` is made of whole tiles of 16 rows by 64 columns.
pub static GEMM: Kernel = Kernel::new(
    "gemm",
    F32,
    source!("gemm.qasm"),
    MATRIX_PRODUCT,
    sizes::gemm,
)
.sharing_band();

/// `c = c + alpha a bᵀ`. It takes `a`, `b`, `c` and `alpha`.
pub static GEMM_NT: Kernel = Kernel::new(
    "gemm_nt",
    F32,
    source!("gemm_nt.qasm"),
    MATRIX_PRODUCT,
    sizes::gemm_nt,
);

/// `out = exp(x) / sum(exp(x))` along the last axis. It takes `x` and `out`.
pub static SOFTMAX: Kernel = Kernel::new(
    "softmax",
    F32,
    source!("softmax.qasm"),
    UNARY,
    sizes::softmax,
);

/// Sets each point of `new` to the mean of its four neighbours in `old`, which has one more point
/// on every side. It takes `old` and `new`.
pub static HEAT: Kernel = Kernel::new("heat", F32, source!("heat.qasm"), UNARY, sizes::heat);

/// Discrete Fourier transforms, unscaled. It takes `x`, [`twiddles`](super::twiddles()) and `out`.
///
/// `x` and `out` have the shape `[.., n, 2]`: any number of transforms, each of `n` points, real
/// part first. `n` is a power of two, at least 2.
pub static FFT: Kernel = Kernel::new("fft", F32, source!("fft.qasm"), TRANSFORM, sizes::fft);

/// [`FFT`] on four QPUs that share each transform, for when there are few. Three teams fit at once.
pub static FFT_TEAM: Kernel =
    Kernel::new("fft", F32, source!("fft.qasm"), TRANSFORM, sizes::fft).with_copies(4);

/// Every kernel.
pub(super) static ALL: &[&Kernel] = &[
    &FILL, &COPY, &ADD_F32, &ADD_INT, &MUL_F32, &MUL_INT, &SCALE_F32, &SCALE_INT, &AXPY_F32,
    &AXPY_INT, &GEMM, &GEMM_NT, &SOFTMAX, &HEAT, &FFT, &FFT_TEAM,
];

/// The kernel for an operation and a type of element, if there is one. It runs as one copy.
///
/// ```
/// use laneway_kernels::qpu::{Number, find};
///
/// assert!(find("axpy", Number::Int).is_some());
/// assert!(find("gemm", Number::Int).is_none());
/// ```
pub fn find(name: &str, number: Number) -> Option<&'static Kernel> {
    let fits =
        |kernel: &&Kernel| kernel.name() == name && kernel.takes(number) && kernel.copies == 1;
    ALL.iter().copied().find(fits)
}
