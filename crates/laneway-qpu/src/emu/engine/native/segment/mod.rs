//! Runs of plain arithmetic, translated as a whole. This needs the registers of AVX-512.
//!
//! A segment becomes a graph of values, from which all that is constant or unused falls away. Its
//! code computes in spare registers, looks once for NaN, and only then writes the QPU's registers.
//! So where it cannot finish, it has changed nothing, and gives up. Its instructions are then
//! translated again, one by one.

mod emit;
mod graph;
mod lower;

use super::frame::Home;
use crate::emu::machine::op::Op;
pub(super) use emit::Plan;
use lower::Lowering;

/// A shorter run gains nothing.
const SHORTEST: usize = 2;
/// Results wait in host registers until the end.
const MOST_RESULTS: usize = 18;

/// A segment for the first instructions of `ops`, at most `limit` of them, and their number.
/// All of `ops` surely run.
pub(super) fn plan(ops: &[Op], limit: usize) -> Option<(Plan, usize)> {
    let mut length = longest(&ops[..limit.min(ops.len())]);
    while length >= SHORTEST {
        let mut lowering = Lowering::new(length);
        ops[..length].iter().for_each(|op| lowering.instruction(op));
        if let Some(plan) = Plan::new(lowering.finish(&ops[length..])) {
            return Some((plan, length));
        }
        length /= 2;
    }
    None
}

fn longest(ops: &[Op]) -> usize {
    let mut results: Vec<Home> = Vec::new();
    let fits = |op: &&Op| {
        for home in op.targets().into_iter().filter_map(lower::home_of) {
            if !results.contains(&home) {
                results.push(home);
            }
        }
        lower::is_plain(op) && results.len() <= MOST_RESULTS
    };
    ops.iter().take_while(fits).count()
}
