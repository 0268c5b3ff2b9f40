//! Things that an instruction leaves to happen later, as bits of a QPU's `due`.

pub const BRANCH: u32 = 1;
pub const END: u32 = 2;
pub const SFU: u32 = 4;
pub const SWITCH: u32 = 8;

/// `event`, once `instructions` have run after the current one.
pub const fn after(instructions: u32, event: u32) -> u32 {
    event << (8 * instructions)
}
