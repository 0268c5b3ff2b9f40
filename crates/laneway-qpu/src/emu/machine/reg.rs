//! Indices into a QPU's `regs`.

use crate::isa::{File, Mux, Reg};

/// File A starts at 0 and file B here.
pub const FILE_B: u8 = 32;
pub const R0: u8 = 64;
pub const R4: u8 = R0 + 4;
pub const R5: u8 = R0 + 5;
/// What the A port last read. The B port's follows.
pub const PORT_A: u8 = R0 + 6;
/// The mul ALU's last result.
pub const PRODUCT: u8 = R0 + 8;
pub const UNPACKED: u8 = R0 + 9;
pub const COUNT: usize = UNPACKED as usize + 1;
/// No register.
pub const NONE: u8 = u8::MAX;

pub fn file(reg: Reg) -> u8 {
    reg.addr + if reg.file == File::A { 0 } else { FILE_B }
}

pub fn of(mux: Mux) -> u8 {
    R0 + mux.code()
}
