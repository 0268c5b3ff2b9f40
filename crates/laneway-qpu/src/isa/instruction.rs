//! Words taken apart and put together.

use std::fmt;

use super::table::{self as field, Field};
use super::{
    AddOp, BRANCH_DELAY, BranchCond, Cond, File, INSTRUCTION_BYTES, LoadForm, MulOp, Mux, Pack,
    Reg, Signal, SmallImm, Unpack, addr,
};

/// One 64-bit instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// An add operation, a mul operation and a signal.
    Alu(Alu),
    /// A load of an immediate, or a semaphore operation.
    Load(Load),
    /// A branch.
    Branch(Branch),
}

/// Where and when the two results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The add result's write address.
    pub add_addr: u8,
    /// The mul result's write address.
    pub mul_addr: u8,
    /// Clear: add writes A space and mul writes B space. Set: the reverse.
    pub swap: bool,
    /// The lanes of the add result that are written.
    pub add_cond: Cond,
    /// The lanes of the mul result that are written.
    pub mul_cond: Cond,
    /// Whether flags are set: by the add ALU, or by the mul ALU if the add operation is `nop`.
    pub set_flags: bool,
    /// Clear: pack and unpack apply to file A. Set: pack to the mul result and unpack to r4.
    pub pm: bool,
    /// How a result is narrowed.
    pub pack: Pack,
}

/// An instruction for the two ALUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alu {
    /// Its signal.
    pub signal: Signal,
    /// The add ALU's operation.
    pub add_op: AddOp,
    /// The add ALU's operands.
    pub add_args: [Mux; 2],
    /// The mul ALU's operation.
    pub mul_op: MulOp,
    /// The mul ALU's operands.
    pub mul_args: [Mux; 2],
    /// What the A port reads, whether or not an operand uses it.
    pub raddr_a: u8,
    /// What the B port reads, or the small immediate's code.
    pub raddr_b: u8,
    /// How an operand is widened.
    pub unpack: Unpack,
    /// Where the results go.
    pub output: Output,
}

/// An instruction that gives both ALU outputs an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    /// What the immediate means.
    pub form: LoadForm,
    /// The low word of the instruction.
    pub immediate: u32,
    /// Where the value goes.
    pub output: Output,
}

/// What a load does to one of the 16 semaphores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Semaphore {
    /// Which one.
    pub number: u8,
    /// Set: count down (`sacq`). Clear: count up (`srel`).
    pub acquire: bool,
}

/// A branch. Three more instructions run before its target does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    /// When it is taken.
    pub cond: BranchCond,
    /// Whether the target counts from the instruction after the delay slots.
    pub relative: bool,
    /// Whether lane 15 of the file A register `raddr` is added to the target.
    pub adds_register: bool,
    /// 0 to 31. If it is odd, a taken branch sets flags from the link address.
    pub raddr: u8,
    /// Bytes added to the target.
    pub offset: i32,
    /// The first write address for the link.
    pub add_addr: u8,
    /// The second write address for the link.
    pub mul_addr: u8,
    /// Clear: the first address is in A space and the second in B space. Set: the reverse.
    pub swap: bool,
}

/// A word holds a code to which the hardware gives no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserved {
    field: &'static str,
    code: u8,
}

impl fmt::Display for Reserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} is reserved", self.field, self.code)
    }
}

impl std::error::Error for Reserved {}

fn lookup<T>(
    word: u64,
    field: Field,
    name: &'static str,
    from_code: fn(u8) -> Option<T>,
) -> Result<T, Reserved> {
    let code = field.get(word);
    from_code(code).ok_or(Reserved { field: name, code })
}

impl Instruction {
    /// Takes a word apart. Only the four unused bits of a branch are lost.
    pub fn decode(word: u64) -> Result<Self, Reserved> {
        let mux = |field| lookup(word, field, "operand", Mux::from_code);
        Ok(match field::SIGNAL.get(word) {
            field::SIGNAL_BRANCH => Self::Branch(Branch {
                cond: lookup(
                    word,
                    field::BRANCH_COND,
                    "branch condition",
                    BranchCond::from_code,
                )?,
                relative: field::BRANCH_RELATIVE.is_set(word),
                adds_register: field::BRANCH_ADDS_REG.is_set(word),
                raddr: field::BRANCH_RADDR.get(word),
                offset: word as i32,
                add_addr: field::WADDR_ADD.get(word),
                mul_addr: field::WADDR_MUL.get(word),
                swap: field::SWAP.is_set(word),
            }),
            field::SIGNAL_LOAD => Self::Load(Load {
                form: lookup(word, field::LOAD_FORM, "load form", LoadForm::from_code)?,
                immediate: word as u32,
                output: Output::decode(word)?,
            }),
            _ => Self::Alu(Alu {
                signal: lookup(word, field::SIGNAL, "signal", Signal::from_code)?,
                add_op: lookup(word, field::OP_ADD, "add operation", AddOp::from_code)?,
                add_args: [mux(field::ADD_A)?, mux(field::ADD_B)?],
                mul_op: lookup(word, field::OP_MUL, "mul operation", MulOp::from_code)?,
                mul_args: [mux(field::MUL_A)?, mux(field::MUL_B)?],
                raddr_a: field::RADDR_A.get(word),
                raddr_b: field::RADDR_B.get(word),
                unpack: lookup(word, field::UNPACK, "unpack mode", Unpack::from_code)?,
                output: Output::decode(word)?,
            }),
        })
    }

    /// Puts a word together. Addresses are cut to the width of their fields.
    pub fn encode(&self) -> u64 {
        match self {
            Self::Alu(alu) => {
                field::SIGNAL.put(alu.signal.code())
                    | field::UNPACK.put(alu.unpack.code())
                    | alu.output.encode()
                    | field::OP_MUL.put(alu.mul_op.code())
                    | field::OP_ADD.put(alu.add_op.code())
                    | field::RADDR_A.put(alu.raddr_a)
                    | field::RADDR_B.put(alu.raddr_b)
                    | field::ADD_A.put(alu.add_args[0].code())
                    | field::ADD_B.put(alu.add_args[1].code())
                    | field::MUL_A.put(alu.mul_args[0].code())
                    | field::MUL_B.put(alu.mul_args[1].code())
            }
            Self::Load(load) => {
                field::SIGNAL.put(field::SIGNAL_LOAD)
                    | field::LOAD_FORM.put(load.form.code())
                    | load.output.encode()
                    | u64::from(load.immediate)
            }
            Self::Branch(branch) => {
                field::SIGNAL.put(field::SIGNAL_BRANCH)
                    | field::BRANCH_COND.put(branch.cond.code())
                    | field::BRANCH_RELATIVE.put(branch.relative.into())
                    | field::BRANCH_ADDS_REG.put(branch.adds_register.into())
                    | field::BRANCH_RADDR.put(branch.raddr)
                    | field::SWAP.put(branch.swap.into())
                    | field::WADDR_ADD.put(branch.add_addr)
                    | field::WADDR_MUL.put(branch.mul_addr)
                    | u64::from(branch.offset as u32)
            }
        }
    }

    /// Its signal; loads and branches have none.
    pub fn signal(&self) -> Signal {
        match self {
            Self::Alu(alu) => alu.signal,
            _ => Signal::None,
        }
    }
}

const fn add_file(swap: bool) -> File {
    if swap { File::B } else { File::A }
}

impl Output {
    /// Writes nothing.
    pub const NONE: Self = Self {
        add_addr: addr::NONE,
        mul_addr: addr::NONE,
        swap: false,
        add_cond: Cond::Never,
        mul_cond: Cond::Never,
        set_flags: false,
        pm: false,
        pack: Pack::None,
    };

    /// Where the add result goes.
    pub const fn add_dest(&self) -> Reg {
        Reg {
            file: add_file(self.swap),
            addr: self.add_addr,
        }
    }

    /// Where the mul result goes.
    pub const fn mul_dest(&self) -> Reg {
        Reg {
            file: add_file(self.swap).other(),
            addr: self.mul_addr,
        }
    }

    fn decode(word: u64) -> Result<Self, Reserved> {
        let pm = field::PM.is_set(word);
        let pack = lookup(word, field::PACK, "pack mode", Pack::from_code)?;
        if pm && !pack.exists_for_mul() {
            return Err(Reserved {
                field: "mul pack mode",
                code: pack.code(),
            });
        }
        Ok(Self {
            add_addr: field::WADDR_ADD.get(word),
            mul_addr: field::WADDR_MUL.get(word),
            swap: field::SWAP.is_set(word),
            add_cond: lookup(word, field::COND_ADD, "condition", Cond::from_code)?,
            mul_cond: lookup(word, field::COND_MUL, "condition", Cond::from_code)?,
            set_flags: field::SET_FLAGS.is_set(word),
            pm,
            pack,
        })
    }

    fn encode(&self) -> u64 {
        field::PM.put(self.pm.into())
            | field::PACK.put(self.pack.code())
            | field::COND_ADD.put(self.add_cond.code())
            | field::COND_MUL.put(self.mul_cond.code())
            | field::SET_FLAGS.put(self.set_flags.into())
            | field::SWAP.put(self.swap.into())
            | field::WADDR_ADD.put(self.add_addr)
            | field::WADDR_MUL.put(self.mul_addr)
    }
}

impl Alu {
    /// Does nothing.
    pub const NOP: Self = Self {
        signal: Signal::None,
        add_op: AddOp::Nop,
        add_args: [Mux::R0; 2],
        mul_op: MulOp::Nop,
        mul_args: [Mux::R0; 2],
        raddr_a: addr::NONE,
        raddr_b: addr::NONE,
        unpack: Unpack::None,
        output: Output::NONE,
    };

    /// The small immediate that stands in for the B read, if any.
    pub const fn small_imm(&self) -> Option<SmallImm> {
        match self.signal {
            Signal::SmallImm => Some(SmallImm::from_code(self.raddr_b)),
            _ => None,
        }
    }
}

impl Load {
    /// The value that lane `lane` (0 to 15) receives.
    pub const fn lane_value(&self, lane: usize) -> u32 {
        let low = (self.immediate >> lane) & 1;
        let high = (self.immediate >> (16 + lane)) & 1;
        match self.form {
            LoadForm::Word | LoadForm::Semaphore => self.immediate,
            LoadForm::LanesSigned => low.wrapping_sub(2 * high),
            LoadForm::LanesUnsigned => low + 2 * high,
        }
    }

    /// What it does to a semaphore, if anything.
    pub const fn semaphore(&self) -> Option<Semaphore> {
        match self.form {
            LoadForm::Semaphore => Some(Semaphore {
                number: self.immediate as u8 & 15,
                acquire: self.immediate & 16 != 0,
            }),
            _ => None,
        }
    }
}

impl Branch {
    /// The address after the delay slots of a branch at `address`.
    pub(crate) const fn link(address: u32) -> u32 {
        address.wrapping_add((1 + BRANCH_DELAY) * INSTRUCTION_BYTES)
    }

    /// The target of this branch at `address`, before any register is added.
    pub const fn target(&self, address: u32) -> u32 {
        let base = if self.relative {
            Self::link(address)
        } else {
            0
        };
        base.wrapping_add_signed(self.offset)
    }

    /// The two places that receive the link address when the branch is taken.
    pub(crate) const fn link_dests(&self) -> [Reg; 2] {
        let file = add_file(self.swap);
        [
            Reg {
                file,
                addr: self.add_addr,
            },
            Reg {
                file: file.other(),
                addr: self.mul_addr,
            },
        ]
    }

    /// Whether taking it sets flags: the flag bit is the low bit of `raddr`.
    pub const fn sets_flags(&self) -> bool {
        self.raddr & 1 != 0
    }
}
