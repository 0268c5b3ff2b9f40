//! The hazard checker. The QPU's pipeline is exposed and nothing traps, so this is the trap.
//!
//! It follows execution order, through delay slots, calls and returns. What is surely wrong is an
//! error; what depends on data, or is disputed, is a warning. [`RULES`] says what it leaves out.
//!
//! ```
//! let program = laneway_qpu::assemble("
//!     mov ra0, unif
//!     add r0, ra0, 1   # one instruction too early
//!     thrend
//!     nop
//!     nop
//! ")?;
//! let hazards = laneway_qpu::check::check(&program);
//! let first = hazards.iter().next().unwrap();
//! assert_eq!((first.rule(), first.line()), (Some(1), Some(3)));
//! # Ok::<(), laneway_qpu::Diagnostics>(())
//! ```

// `effects` sums up each word. `flow` walks every path, with `values` to resolve returns and
// setups, and asks `word`, `window` and `units` about one word, its neighbours and the FIFOs.
mod effects;
mod findings;
mod flow;
mod rules;
mod units;
mod unwritten;
mod values;
mod window;
mod word;

use crate::{Diagnostics, Program};
pub use rules::{Coverage, RULES, Rule};

/// Finds the pipeline hazards of a program that starts at its first word.
///
/// Exported labels are further entry points. Code that no path reaches gets warnings at most.
/// A comment such as `# allow(13)` or `# allow(1, 13)` waives those rules for its line.
pub fn check(program: &Program) -> Diagnostics {
    check_allowing(program, &[])
}

/// As [`check`], with the [rules](RULES) of these numbers waived everywhere.
pub fn check_allowing(program: &Program, allowed: &[u8]) -> Diagnostics {
    flow::analyse(program).into_diagnostics(program, allowed)
}
