//! Kernels from a shared library. The types here mirror `laneway_kernel.h`, which
//! `laneway header` prints.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use laneway_npy::Dtype;
use libloading::Library;
use ndarray::{ArrayViewD, ArrayViewMutD};

use super::param::Param;
use crate::element::Scalar;

type Function = unsafe extern "C" fn(*const RawCall) -> c_int;

/// The types that `laneway_arg` has a member for.
pub const SCALARS: [Dtype; 10] = {
    use Dtype::*;
    [F32, F64, I8, I16, I32, I64, U8, U16, U32, U64]
};

pub struct Native {
    function: Function,
    /// Keeps `function` mapped.
    _library: Library,
}

/// `laneway_tensor`: a view, borrowed for `'a`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawTensor<'a> {
    data: *const c_void,
    shape: *const usize,
    strides: *const isize,
    rank: u32,
    dtype: u32,
    view: PhantomData<&'a ()>,
}

/// `laneway_arg`.
#[repr(C)]
union RawArg<'a> {
    tensor: RawTensor<'a>,
    /// Every member of a union starts at its first byte.
    scalar: [u8; 16],
    /// Gives the alignment of the widest scalars.
    _wide: [u64; 0],
}

/// `laneway_call`.
#[repr(C)]
struct RawCall<'a> {
    args: *const RawArg<'a>,
    arg_count: usize,
    message: *mut c_char,
    message_size: usize,
}

impl<'a> RawTensor<'a> {
    pub fn shared<T>(view: &'a ArrayViewD<T>, dtype: Dtype) -> Self {
        Self::new(view.as_ptr().cast(), view.shape(), view.strides(), dtype)
    }

    pub fn exclusive<T>(view: &'a mut ArrayViewMutD<T>, dtype: Dtype) -> Self {
        Self::new(
            view.as_mut_ptr().cast(),
            view.shape(),
            view.strides(),
            dtype,
        )
    }

    fn new(data: *const c_void, shape: &'a [usize], strides: &'a [isize], dtype: Dtype) -> Self {
        Self {
            data,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            rank: shape.len() as u32,
            dtype: match dtype {
                Dtype::F32 => 0,
                Dtype::F64 => 1,
                Dtype::I32 => 2,
                Dtype::U32 => 3,
                Dtype::I64 => 4,
                Dtype::U64 => 5,
                Dtype::I16 => 6,
                Dtype::U16 => 7,
                Dtype::I8 => 8,
                Dtype::U8 => 9,
                Dtype::F16 => 10,
                Dtype::Complex64 => 11,
                Dtype::Complex128 => 12,
                Dtype::Bool => 13,
            },
            view: PhantomData,
        }
    }
}

impl Native {
    /// # Safety
    ///
    /// The library's initialisers must be sound to run, and `symbol` must be a function that keeps
    /// the rules in the header.
    pub unsafe fn load(path: &Path, symbol: &str) -> Result<Self> {
        let context = || format!("cannot load {}", path.display());
        // A bare file name would be looked for in the system's folders instead.
        let path = path.canonicalize().with_context(context)?;
        // SAFETY: the caller vouches for the initialisers.
        let library = unsafe { open(&path) }.with_context(context)?;
        // SAFETY: the caller vouches for the type, and the library is kept beside the pointer.
        let function = *unsafe { library.get::<Function>(symbol.as_bytes()) }.map_err(|_| {
            anyhow!(
                "{} has no symbol `{symbol}`; define it with LANEWAY_KERNEL({symbol})",
                path.display()
            )
        })?;
        Ok(Self {
            function,
            _library: library,
        })
    }

    /// Calls the kernel.
    ///
    /// # Safety
    ///
    /// The function must take `params`, and each tensor that they say is written must come from
    /// [`RawTensor::exclusive`].
    pub unsafe fn call<'a>(
        &self,
        params: &[Param],
        mut tensors: impl Iterator<Item = RawTensor<'a>>,
        scalars: &[Scalar],
    ) -> Result<(), String> {
        const CHECKED: &str = "arguments are counted before the run";
        let mut scalars = scalars.iter();
        let args = params.iter().map(|param| match param {
            Param::Tensor(_) => RawArg {
                tensor: tensors.next().expect(CHECKED),
            },
            Param::Scalar(_) | Param::Element => RawArg {
                scalar: scalars.next().expect(CHECKED).0,
            },
        });
        let (args, mut message) = (args.collect::<Vec<_>>(), [0u8; 256]);
        let call = RawCall {
            args: args.as_ptr(),
            arg_count: args.len(),
            message: message.as_mut_ptr().cast(),
            message_size: message.len(),
        };
        // SAFETY: `load`'s caller vouched for the function. Everything that `call` points to
        // outlives it, and what may be written is borrowed exclusively.
        let status = unsafe { (self.function)(&call) };
        match (status, message.split(|&byte| byte == 0).next()) {
            (0, _) => Ok(()),
            (_, None | Some([])) => Err(format!("returned {status}")),
            (_, Some(cause)) => Err(String::from_utf8_lossy(cause).into()),
        }
    }
}

/// # Safety
///
/// Runs the library's initialisers.
unsafe fn open(path: &Path) -> Result<Library, libloading::Error> {
    // Bound lazily, a function that the library lacks would kill the process in mid-run.
    #[cfg(unix)]
    {
        use libloading::os::unix;
        // SAFETY: passed on to the caller.
        unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL) }
            .map(Library::from)
    }
    #[cfg(not(unix))]
    // SAFETY: passed on to the caller.
    unsafe {
        Library::new(path)
    }
}
