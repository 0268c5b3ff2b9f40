//! The types of element.

use std::fmt;
use std::str::FromStr;

use anyhow::anyhow;
use bytemuck::Pod;
use half::f16;
use num_complex::Complex;

use crate::error::Error;

/// The most axes that an array can have, which is NumPy's own limit.
pub const MAX_AXES: usize = 64;

/// A Rust type that an [`Array`](crate::Array) can hold.
pub trait Element: Pod {
    /// Its name at run time.
    const DTYPE: Dtype;
}

macro_rules! dtypes {
    ($($variant:ident $(($type:ty))?: $name:literal, $code:literal, $numpy:literal $(, $alias:literal)*;)*) => {
        /// A type of element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Dtype {
            $(#[doc = concat!("NumPy's `", $numpy, "`.")] $variant,)*
        }

        impl Dtype {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// NumPy's type code, without a byte order.
            pub(crate) fn code(self) -> &'static str {
                match self { $(Self::$variant => $code,)* }
            }

            /// The name that it prints as, such as `f32`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn numpy_names(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$numpy $(, $alias)*],)* }
            }
        }

        $($(impl Element for $type { const DTYPE: Dtype = Dtype::$variant; })?)*
    };
}

dtypes! {
    F16(f16): "f16", "f2", "float16", "half", "e";
    F32(f32): "f32", "f4", "float32", "single", "f";
    F64(f64): "f64", "f8", "float64", "double", "d";
    I8(i8): "i8", "i1", "int8", "byte", "b";
    I16(i16): "i16", "i2", "int16", "short", "h";
    I32(i32): "i32", "i4", "int32", "intc", "i";
    I64(i64): "i64", "i8", "int64", "longlong", "q";
    U8(u8): "u8", "u1", "uint8", "ubyte", "B";
    U16(u16): "u16", "u2", "uint16", "ushort", "H";
    U32(u32): "u32", "u4", "uint32", "uintc", "I";
    U64(u64): "u64", "u8", "uint64", "ulonglong", "Q";
    Complex64(Complex<f32>): "complex64", "c8", "complex64", "csingle", "F";
    Complex128(Complex<f64>): "complex128", "c16", "complex128", "cdouble", "D";
    Bool: "bool", "b1", "bool", "bool_", "?";
}

impl Dtype {
    /// The type that NumPy makes of a name or a code without a byte order.
    pub(crate) fn from_numpy(text: &str) -> Option<Self> {
        let is_it = |dtype: &Self| dtype.code() == text || dtype.numpy_names().contains(&text);
        Self::ALL.iter().copied().find(is_it)
    }

    /// The bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 | Self::Complex64 => 8,
            Self::Complex128 => 16,
        }
    }

    /// Whether an element has a real and an imaginary part.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex64 | Self::Complex128)
    }

    /// The bytes in an array of this shape.
    ///
    /// # Errors
    /// If no such array can exist.
    pub fn size_of(self, shape: &[usize]) -> Result<u64, Error> {
        let axes = shape.len();
        if axes > MAX_AXES {
            let error = anyhow!("the shape has {axes} axes, and the most is {MAX_AXES}");
            return Err(Error(error));
        }
        // Strides must fit even when another axis makes the array empty.
        let bytes = (shape.iter().map(|&len| len.max(1)))
            .try_fold(self.size(), usize::checked_mul)
            .filter(|&bytes| isize::try_from(bytes).is_ok())
            .ok_or_else(|| Error(anyhow!("{self}{shape:?} is too large for any memory")))?;
        Ok(if shape.contains(&0) { 0 } else { bytes as u64 })
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Takes `f32` and NumPy's spellings of it: `float32`, `np.float32`, `single`, `<f4`.
///
/// `i8`, `u8` and `f16` count bits, as in Rust. With a byte order, as in `<i8`, they count bytes.
impl FromStr for Dtype {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().to_ascii_lowercase();
        let own = |name: &str| Self::ALL.iter().copied().find(|dtype| dtype.name() == name);
        // Single letters differ by case alone.
        let numpy = |name: &str| Self::from_numpy(name).filter(|_| name.len() > 1);
        let prefixes = ["numpy.", "np.", "<", ">", "=", "|"];
        let dtype = match prefixes
            .iter()
            .find_map(|prefix| lower.strip_prefix(prefix))
        {
            Some(bare) => numpy(bare).or(own(bare).filter(|&dtype| dtype != Self::F16)),
            None => own(&lower).or(numpy(&lower)),
        };
        dtype.ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            let names = names.join(", ");
            Error(anyhow!("unknown type `{text}`; the types are {names}"))
        })
    }
}
