//! What a kernel may return.

/// What a kernel may return: `()`, or `Result<(), KernelError>`.
pub trait KernelOutput: sealed::IntoResult {}

impl<T: sealed::IntoResult> KernelOutput for T {}

mod sealed {
    use laneway_core::error::KernelError;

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
