//! The plain interpreter, which every other engine must match.

use super::{Turn, TurnEnd};
use crate::emu::Problem;
use crate::emu::interpreter::Core;
use crate::emu::math::float::Exact;

pub(super) fn run(core: &mut Core<'_>, turn: Turn) -> Result<TurnEnd, Problem> {
    loop {
        let op = core.fetch()?;
        if turn.pauses_at(core, &op) {
            return Ok(TurnEnd::Paused);
        }
        let flow = core.step::<Exact>(&op)?;
        if let Some(end) = turn.after(core, flow) {
            return Ok(end);
        }
    }
}
