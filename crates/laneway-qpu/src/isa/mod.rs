//! The QPU instruction set: the one table behind the assembler, disassembler, checker and emulator.
//!
//! ```
//! use laneway_qpu::isa::{AddOp, Instruction, Signal};
//!
//! // add r0, r1, r2; fmul ra0, r2, r3; ldtmu0
//! let word = 0xa002_5800_2c9e_7293;
//! let Instruction::Alu(alu) = Instruction::decode(word)? else { panic!() };
//! assert_eq!((alu.add_op, alu.signal), (AddOp::Add, Signal::LoadTmu0));
//! assert_eq!(Instruction::Alu(alu).encode(), word);
//! # Ok::<(), laneway_qpu::isa::Reserved>(())
//! ```

pub mod addr;
mod instruction;
mod register;
pub(crate) mod setup;
mod small_imm;
mod table;
pub(crate) mod usage;

pub use instruction::{Alu, Branch, Instruction, Load, Output, Reserved, Semaphore};
pub use register::{File, Reg};
pub use small_imm::{Rotation, SmallImm};
pub use table::{AddOp, BranchCond, Cond, LoadForm, MulOp, Mux, Pack, Signal, Unpack};

/// Lanes in a QPU vector.
pub const LANES: usize = 16;

/// Bytes in an instruction.
pub const INSTRUCTION_BYTES: u32 = 8;

/// Instructions that still run after a branch, taken or not.
pub const BRANCH_DELAY: u32 = 3;

/// Instructions that still run after a thread end or a thread switch.
pub const THREAD_DELAY: u32 = 2;

/// The word that does nothing.
pub const NOP: u64 = 0x1000_09e7_009e_7000;
