//! The rule that a program reads only what it has written.

use super::effects::Effects;
use super::findings::Finding;
use crate::isa::usage::register_bit;
use crate::isa::{Reg, addr};
use crate::program::DataReg;

const FLAGS: u128 = 1 << 70;
const VPM_WRITE_SETUP: u128 = 1 << 71;

/// What no path to here has written: registers as [`register_bit`]s, the flags, and the VPM's setup.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Unwritten(u128);

impl Unwritten {
    /// Everything but the two registers in which a fragment program finds W and Z.
    pub(super) fn at_start() -> Self {
        Self(!(register_bit(Reg::a(15)) | register_bit(Reg::b(15))))
    }

    pub(super) fn join(&mut self, other: Self) {
        self.0 &= other.0;
    }

    /// Runs `word`, and gives what it reads too early. Each thing is given only once on a path.
    pub(super) fn step(&mut self, word: &Effects) -> Option<Self> {
        let instruction = &word.instruction;
        let bit = |is_set: bool, bit: u128| if is_set { bit } else { 0 };
        let writes_vpm = word.writes >> addr::VPM & 1 != 0;
        let read = word.registers_read
            | bit(instruction.reads_flags(), FLAGS)
            | bit(writes_vpm, VPM_WRITE_SETUP);
        let written = instruction.registers_written()
            | bit(instruction.sets_flags(), FLAGS)
            | bit(word.writes_to(Reg::b(addr::VPM_SETUP)), VPM_WRITE_SETUP);
        let early = self.0 & read;
        self.0 &= !(read | written);
        (early != 0).then_some(Self(early))
    }

    pub(super) fn finding(self) -> Finding {
        let name = |bit: u8| match bit {
            ..32 => DataReg::File(Reg::a(bit)).to_string(),
            32..64 => DataReg::File(Reg::b(bit - 32)).to_string(),
            64..70 => DataReg::Accumulator(bit - 64).to_string(),
            70 => "the flags".into(),
            _ => "`vw_setup`".into(),
        };
        let names: Vec<_> = (0..72)
            .filter(|bit| self.0 >> bit & 1 != 0)
            .map(name)
            .collect();
        Finding::warning(
            34,
            format!("nothing has written {} yet", names.join(" or ")),
        )
        .help("a program starts with whatever the last one on its QPU left")
    }
}
