//! Things that an instruction leaves to happen later, as bits of a QPU's `due`.

pub const BRANCH: u32 = 1;
pub const END: u32 = 2;
pub const SFU: u32 = 4;
pub const SWITCH: u32 = 8;

/// `event`, once `instructions` have run after the current one.
pub const fn after(instructions: u32, event: u32) -> u32 {
    event << (8 * instructions)
}

/// `events`, after any number of instructions.
#[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
pub const fn always(events: u32) -> u32 {
    events * 0x0101_0101
}

/// How many instructions run after the current one before `event`, if `due` has it.
#[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
pub fn first(due: u32, event: u32) -> Option<usize> {
    let bits = due & always(event);
    (bits != 0).then_some(bits.trailing_zeros() as usize / 8)
}
