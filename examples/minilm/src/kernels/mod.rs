//! The arithmetic, on plain `ndarray` views whose rows are contiguous. It knows nothing of tasks.
//!
//! `pulp` picks the instruction set at run time. It compiles a function once for each, with all that
//! is inlined into it, which is why so much here is `#[inline(always)]`.

mod attention;
mod linear;
mod math;
mod rows;

pub use attention::attend;
pub use linear::{Linear, ROWS};
pub use rows::{Norm, RowWise, mean_direction};

const CONTIGUOUS: &str = "the elements of a row are contiguous";

/// Every instruction set that this machine has.
#[cfg(test)]
fn instruction_sets() -> Vec<pulp::Arch> {
    let sets = [
        Some(pulp::Arch::Scalar),
        Some(pulp::Arch::new()),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(pulp::Arch::V3),
    ];
    sets.into_iter().flatten().collect()
}
