//! From a type of element that is known only at run time to a Rust type.

use bytemuck::Pod;
use half::f16;
use laneway_npy::Dtype;
use num_complex::Complex;

use crate::syntax::Number;

/// Evaluates `$body` with `$type` as the Rust type of `$dtype`. A `bool` is stored as a `u8`.
macro_rules! with_type {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_type!(@match $dtype, $type, $body,
            F16: half::f16, F32: f32, F64: f64,
            I8: i8, I16: i16, I32: i32, I64: i64, U8 | Bool: u8, U16: u16, U32: u32, U64: u64,
            Complex64: num_complex::Complex<f32>, Complex128: num_complex::Complex<f64>)
    };
    (@match $dtype:expr, $type:ident, $body:expr, $($($variant:ident)|+: $rust:ty),+) => {
        match $dtype {$(
            $(laneway_npy::Dtype::$variant)|+ => {
                type $type = $rust;
                $body
            }
        )+}
    };
}
pub(crate) use with_type;

/// A type that a job's numbers can be given as.
pub trait Element: Pod + Send + Sync {
    /// The nearest value, unless the number is out of range, or a fraction where none can be.
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Element for $type {
            fn from_number(number: Number) -> Option<Self> {
                number.whole()?.try_into().ok()
            }
        }
    )+};
}

macro_rules! floats {
    ($($type:ty: $round:expr),+) => {$(
        impl Element for $type {
            fn from_number(number: Number) -> Option<Self> {
                let exact = number.to_f64();
                let rounded: Self = $round(exact);
                (rounded.is_finite() == exact.is_finite()).then_some(rounded)
            }
        }
    )+};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);
floats!(
    f16: f16::from_f64,
    f32: |x| x as f32,
    f64: f64::from,
    Complex<f32>: |x| Complex::from(x as f32),
    Complex<f64>: Complex::from
);

/// A value of some type, as its bytes and then zeros.
#[derive(Clone, Copy)]
pub struct Scalar(pub [u8; 16]);

impl Scalar {
    pub fn new(dtype: Dtype, number: Number) -> Option<Self> {
        if dtype == Dtype::Bool && !matches!(number.whole(), Some(0 | 1)) {
            return None;
        }
        let mut bytes = [0; 16];
        with_type!(dtype, T => {
            let value = T::from_number(number)?;
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        });
        Some(Self(bytes))
    }

    /// The value, given its type.
    pub fn get<T: Pod>(self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }
}
