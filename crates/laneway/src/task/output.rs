//! What a kernel may return.

/// The error of a kernel. `?` turns any error into it, and `.into()` any string.
pub type KernelError = Box<dyn std::error::Error + Send + Sync>;

/// What a kernel may return: `()`, or `Result<(), KernelError>`.
pub trait KernelOutput: sealed::IntoResult {}

impl<T: sealed::IntoResult> KernelOutput for T {}

mod sealed {
    use super::KernelError;

    pub trait IntoResult: 'static {
        fn into_result(self) -> Result<(), KernelError>;
    }

    impl IntoResult for () {
        #[inline]
        fn into_result(self) -> Result<(), KernelError> {
            Ok(())
        }
    }

    impl IntoResult for Result<(), KernelError> {
        #[inline]
        fn into_result(self) -> Self {
            self
        }
    }

    /// Names `!` on stable Rust, so that `|_| panic!()` is a kernel.
    pub trait Returns {
        type Output;
    }

    impl<T> Returns for fn() -> T {
        type Output = T;
    }

    impl IntoResult for <fn() -> ! as Returns>::Output {
        fn into_result(self) -> Result<(), KernelError> {
            self
        }
    }
}
