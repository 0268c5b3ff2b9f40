//! Tasks of several kernels.

use std::borrow::Cow;
use std::fmt;

use super::body::Shared;
use super::draft::Sketch;
use super::{Body, Draft, Located};
use crate::{Args, Block, CoreType, KernelOutput, ViewsOf};

/// The kernels of a [mixed task](crate::Submit::mixed): at most one for a matrix core and two for
/// vector cores. They start together on one cluster, so they share nothing that one of them writes.
///
/// ```
/// use laneway::{Mixed, Runtime, Submit, chip::Chip};
///
/// let (mut product, mut sum) = (0, 0);
/// Runtime::builder().device(Chip::new(1)).build()?.stream(|s| {
///     let (product, sum) = (s.lend_value(&mut product), s.lend_value(&mut sum));
///     let kernels = Mixed::new()
///         .matrix("multiply", product.write(), |_, product| *product = 6 * 7)
///         .vector("add", sum.write(), |_, sum| *sum = 6 + 7);
///     s.mixed("both", kernels)?;
///     Ok(())
/// })?;
/// assert_eq!((product, sum), (42, 13));
/// # Ok::<(), laneway::Error>(())
/// ```
#[must_use = "kernels do nothing until a task takes them"]
pub struct Mixed<'env>(pub(crate) Draft<'env>);

impl<'env> Mixed<'env> {
    /// No kernels, and one block.
    pub fn new() -> Self {
        Self(Draft {
            kernels: Default::default(),
            blocks: 1,
            items: None,
        })
    }

    /// Adds the kernel for the matrix core.
    pub fn matrix<A, F, R>(self, name: impl Into<Cow<'env, str>>, args: A, kernel: F) -> Self
    where
        A: Args + 'env,
        F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        self.with(
            CoreType::Matrix,
            name.into(),
            Box::new(Shared(Located::new(args), kernel)),
        )
    }

    /// Adds a kernel for a vector core.
    pub fn vector<A, F, R>(self, name: impl Into<Cow<'env, str>>, args: A, kernel: F) -> Self
    where
        A: Args + 'env,
        F: for<'v> Fn(Block, ViewsOf<'v, A>) -> R + Send + Sync + 'env,
        R: KernelOutput,
    {
        self.with(
            CoreType::Vector,
            name.into(),
            Box::new(Shared(Located::new(args), kernel)),
        )
    }

    /// [Spreads](crate::Submit::spread) the task. Each block takes a cluster of its own choosing.
    pub fn blocks(mut self, blocks: usize) -> Self {
        self.0.blocks = blocks;
        self
    }

    fn with(
        mut self,
        core_type: CoreType,
        name: Cow<'env, str>,
        body: Box<dyn Body + 'env>,
    ) -> Self {
        self.0.kernels.push(Sketch {
            name: Some(name),
            core_type,
            body,
        });
        self
    }
}

impl Default for Mixed<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Mixed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self
            .0
            .kernels
            .iter()
            .filter_map(|kernel| kernel.name.as_ref());
        f.debug_struct("Mixed")
            .field("kernels", &names.collect::<Vec<_>>())
            .field("blocks", &self.0.blocks)
            .finish()
    }
}
