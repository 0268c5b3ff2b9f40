//! Where each field lies in a word, and the code and spellings of each of its values.

/// A run of bits in a word.
#[derive(Clone, Copy)]
pub(super) struct Field {
    low: u32,
    width: u32,
}

impl Field {
    const fn bits(high: u32, low: u32) -> Self {
        Self {
            low,
            width: high - low + 1,
        }
    }

    pub(super) const fn get(self, word: u64) -> u8 {
        ((word >> self.low) & ((1 << self.width) - 1)) as u8
    }

    pub(super) const fn is_set(self, word: u64) -> bool {
        self.get(word) != 0
    }

    pub(super) const fn put(self, value: u8) -> u64 {
        (value as u64 & ((1 << self.width) - 1)) << self.low
    }
}

pub(super) const SIGNAL: Field = Field::bits(63, 60);
pub(super) const UNPACK: Field = Field::bits(59, 57);
pub(super) const LOAD_FORM: Field = Field::bits(59, 57);
pub(super) const PM: Field = Field::bits(56, 56);
pub(super) const PACK: Field = Field::bits(55, 52);
pub(super) const COND_ADD: Field = Field::bits(51, 49);
pub(super) const COND_MUL: Field = Field::bits(48, 46);
pub(super) const SET_FLAGS: Field = Field::bits(45, 45);
pub(super) const SWAP: Field = Field::bits(44, 44);
pub(super) const WADDR_ADD: Field = Field::bits(43, 38);
pub(super) const WADDR_MUL: Field = Field::bits(37, 32);
pub(super) const OP_MUL: Field = Field::bits(31, 29);
pub(super) const OP_ADD: Field = Field::bits(28, 24);
pub(super) const RADDR_A: Field = Field::bits(23, 18);
pub(super) const RADDR_B: Field = Field::bits(17, 12);
pub(super) const ADD_A: Field = Field::bits(11, 9);
pub(super) const ADD_B: Field = Field::bits(8, 6);
pub(super) const MUL_A: Field = Field::bits(5, 3);
pub(super) const MUL_B: Field = Field::bits(2, 0);
pub(super) const BRANCH_COND: Field = Field::bits(55, 52);
pub(super) const BRANCH_RELATIVE: Field = Field::bits(51, 51);
pub(super) const BRANCH_ADDS_REG: Field = Field::bits(50, 50);
pub(super) const BRANCH_RADDR: Field = Field::bits(49, 45);

pub(super) const SIGNAL_LOAD: u8 = 14;
pub(super) const SIGNAL_BRANCH: u8 = 15;

/// Declares a field's values: variant, code, the spelling we print, then others that we accept.
macro_rules! codes {
    ($(#[$doc:meta])* $type:ident {
        $($(#[$variant_doc:meta])* $variant:ident = $code:literal, $name:literal $(| $alias:literal)*;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $type {
            $($(#[$variant_doc])* $variant = $code,)*
        }

        impl $type {
            /// Every value, in the order of their codes.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The value with this code, unless the code is reserved.
            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The bits that stand for this value.
            pub const fn code(self) -> u8 {
                self as u8
            }

            /// The value with this spelling in assembly.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name $(| $alias)* => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its spelling in assembly.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    /// An operation of the add ALU.
    AddOp {
        /// No operation.
        Nop = 0, "nop";
        /// Float sum.
        Fadd = 1, "fadd";
        /// Float difference.
        Fsub = 2, "fsub";
        /// The smaller float.
        Fmin = 3, "fmin";
        /// The larger float.
        Fmax = 4, "fmax";
        /// The smaller magnitude.
        Fminabs = 5, "fminabs";
        /// The larger magnitude.
        Fmaxabs = 6, "fmaxabs";
        /// Float to signed integer, toward zero.
        Ftoi = 7, "ftoi";
        /// Signed integer to float.
        Itof = 8, "itof";
        /// Wrapping sum.
        Add = 12, "add";
        /// Wrapping difference.
        Sub = 13, "sub";
        /// Logical shift right.
        Shr = 14, "shr";
        /// Arithmetic shift right.
        Asr = 15, "asr";
        /// Rotate bits right.
        Ror = 16, "ror";
        /// Shift left.
        Shl = 17, "shl";
        /// The smaller signed integer.
        Min = 18, "min";
        /// The larger signed integer.
        Max = 19, "max";
        /// Bitwise and.
        And = 20, "and";
        /// Bitwise or.
        Or = 21, "or";
        /// Bitwise exclusive or.
        Xor = 22, "xor";
        /// Bitwise not.
        Not = 23, "not";
        /// Count of leading zeros.
        Clz = 24, "clz";
        /// Saturating sum of each byte.
        V8adds = 30, "av8adds";
        /// Saturating difference of each byte.
        V8subs = 31, "av8subs";
    }
}

impl AddOp {
    /// Whether it reads only its first operand.
    pub(crate) const fn is_unary(self) -> bool {
        matches!(self, Self::Ftoi | Self::Itof | Self::Not | Self::Clz)
    }

    /// Whether its operands are floats, which decides what a file A unpack does.
    pub(crate) const fn reads_float(self) -> bool {
        matches!(self.code(), 1..=7)
    }

    /// Whether its result is a float, which decides what a 16-bit pack does.
    pub(crate) const fn writes_float(self) -> bool {
        matches!(self.code(), 1..=6 | 8)
    }
}

codes! {
    /// An operation of the mul ALU.
    MulOp {
        /// No operation.
        Nop = 0, "nop";
        /// Float product.
        Fmul = 1, "fmul";
        /// Product of the low 24 bits of each operand.
        Mul24 = 2, "mul24";
        /// Product of each byte, as a fraction of 255.
        V8muld = 3, "v8muld";
        /// The smaller of each byte.
        V8min = 4, "v8min";
        /// The larger of each byte.
        V8max = 5, "v8max";
        /// Saturating sum of each byte.
        V8adds = 6, "v8adds" | "mv8adds";
        /// Saturating difference of each byte.
        V8subs = 7, "v8subs" | "mv8subs";
    }
}

impl MulOp {
    /// Whether its operands and result are floats.
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::Fmul)
    }
}

codes! {
    /// What an ALU instruction does besides its two operations.
    Signal {
        /// Software breakpoint.
        Breakpoint = 0, "bkpt";
        /// Nothing.
        None = 1, "";
        /// Switch threads, two instructions later.
        ThreadSwitch = 2, "thrsw" | "tswitch";
        /// End the program, two instructions later.
        ThreadEnd = 3, "thrend" | "tend";
        /// Wait for the scoreboard.
        ScoreboardWait = 4, "sbwait" | "waitscb";
        /// Unlock the scoreboard.
        ScoreboardUnlock = 5, "sbdone" | "unlscb";
        /// The final thread switch.
        LastThreadSwitch = 6, "lthrsw";
        /// Load coverage from the tile buffer into r4.
        LoadCoverage = 7, "loadcv";
        /// Load colour from the tile buffer into r4.
        LoadColour = 8, "loadc";
        /// Load colour and end the program.
        LoadColourEnd = 9, "ldcend";
        /// Load TMU0's oldest result into r4.
        LoadTmu0 = 10, "ldtmu0";
        /// Load TMU1's oldest result into r4.
        LoadTmu1 = 11, "ldtmu1";
        /// Load the alpha mask from the tile buffer into r4.
        LoadAlphaMask = 12, "loadam";
        /// The B read address holds a [`SmallImm`](super::SmallImm).
        SmallImm = 13, "<small immediate>";
    }
}

impl Signal {
    /// Whether it fills r4 for the next instruction.
    pub(crate) const fn loads_r4(self) -> bool {
        matches!(self.code(), 7..=12)
    }

    /// Whether it ends the program.
    pub(crate) const fn ends_thread(self) -> bool {
        matches!(self, Self::ThreadEnd | Self::LoadColourEnd)
    }

    /// Whether it switches threads.
    pub(crate) const fn switches_thread(self) -> bool {
        matches!(self, Self::ThreadSwitch | Self::LastThreadSwitch)
    }
}

codes! {
    /// Which lanes of a result are written, by the flags from before the instruction.
    Cond {
        /// No lane.
        Never = 0, "never";
        /// Every lane.
        Always = 1, "always";
        /// Lanes with Z set.
        ZeroSet = 2, "ifz" | "ifzs" | "z" | "zs";
        /// Lanes with Z clear.
        ZeroClear = 3, "ifnz" | "ifzc" | "nz" | "zc";
        /// Lanes with N set.
        NegativeSet = 4, "ifn" | "ifns" | "n" | "ns";
        /// Lanes with N clear.
        NegativeClear = 5, "ifnn" | "ifnc" | "nn" | "nc";
        /// Lanes with C set.
        CarrySet = 6, "ifc" | "ifcs" | "c" | "cs";
        /// Lanes with C clear.
        CarryClear = 7, "ifcc" | "cc";
    }
}

impl Cond {
    /// Whether no lane can meet both conditions.
    pub(crate) const fn excludes(self, other: Self) -> bool {
        self.code() == 0 || other.code() == 0 || self.code() ^ other.code() == 1
    }
}

codes! {
    /// When a branch is taken, by the flags of all 16 lanes.
    BranchCond {
        /// Z is set in every lane.
        AllZeroSet = 0, "allz" | "allzs";
        /// Z is clear in every lane.
        AllZeroClear = 1, "allnz" | "allzc";
        /// Z is set in some lane.
        AnyZeroSet = 2, "anyz" | "anyzs";
        /// Z is clear in some lane.
        AnyZeroClear = 3, "anynz" | "anyzc";
        /// N is set in every lane.
        AllNegativeSet = 4, "alln" | "allns";
        /// N is clear in every lane.
        AllNegativeClear = 5, "allnn";
        /// N is set in some lane.
        AnyNegativeSet = 6, "anyn" | "anyns";
        /// N is clear in some lane.
        AnyNegativeClear = 7, "anynn";
        /// C is set in every lane.
        AllCarrySet = 8, "allc" | "allcs";
        /// C is clear in every lane.
        AllCarryClear = 9, "allcc" | "allnc";
        /// C is set in some lane.
        AnyCarrySet = 10, "anyc" | "anycs";
        /// C is clear in some lane.
        AnyCarryClear = 11, "anycc" | "anync";
        /// Always.
        Always = 15, "always";
    }
}

codes! {
    /// Where an ALU operand comes from.
    Mux {
        /// Accumulator r0.
        R0 = 0, "r0";
        /// Accumulator r1.
        R1 = 1, "r1";
        /// Accumulator r2.
        R2 = 2, "r2";
        /// Accumulator r3.
        R3 = 3, "r3";
        /// r4, where SFU, TMU and tile results arrive.
        R4 = 4, "r4";
        /// r5, one word for each quad.
        R5 = 5, "r5";
        /// What the A port read.
        A = 6, "<file A>";
        /// What the B port read, or the small immediate.
        B = 7, "<file B>";
    }
}

codes! {
    /// How the A read (`pm` clear) or r4 (`pm` set) is widened to 32 bits.
    Unpack {
        /// Unchanged.
        None = 0, "32";
        /// The low half.
        HalfA = 1, "16a";
        /// The high half.
        HalfB = 2, "16b";
        /// The top byte, in all four bytes.
        ReplicateD = 3, "8dr";
        /// Bits 7:0.
        ByteA = 4, "8a";
        /// Bits 15:8.
        ByteB = 5, "8b";
        /// Bits 23:16.
        ByteC = 6, "8c";
        /// Bits 31:24.
        ByteD = 7, "8d";
    }
}

codes! {
    /// How the write to file A (`pm` clear) or the mul result (`pm` set) is narrowed.
    ///
    /// With `pm` set only [`Bytes`](Self::Bytes) and `ByteA` to `ByteD` exist, and they turn a
    /// float into a colour byte.
    Pack {
        /// Unchanged.
        None = 0, "32";
        /// Into the low half.
        HalfA = 1, "16a";
        /// Into the high half.
        HalfB = 2, "16b";
        /// Into all four bytes.
        Bytes = 3, "8abcd" | "8888";
        /// Into bits 7:0.
        ByteA = 4, "8a";
        /// Into bits 15:8.
        ByteB = 5, "8b";
        /// Into bits 23:16.
        ByteC = 6, "8c";
        /// Into bits 31:24.
        ByteD = 7, "8d";
        /// Saturates an overflowing `add` or `sub`.
        Saturate = 8, "32s" | "s";
        /// Clamped, into the low half.
        HalfASaturate = 9, "16as";
        /// Clamped, into the high half.
        HalfBSaturate = 10, "16bs";
        /// Clamped, into all four bytes.
        BytesSaturate = 11, "8abcds" | "8888s";
        /// Clamped, into bits 7:0.
        ByteASaturate = 12, "8as";
        /// Clamped, into bits 15:8.
        ByteBSaturate = 13, "8bs";
        /// Clamped, into bits 23:16.
        ByteCSaturate = 14, "8cs";
        /// Clamped, into bits 31:24.
        ByteDSaturate = 15, "8ds";
    }
}

impl Pack {
    /// The bits of the destination that it writes; the others are kept.
    pub const fn mask(self) -> u32 {
        match self.code() & 7 {
            1 => 0x0000_ffff,
            2 => 0xffff_0000,
            byte @ 4.. => 0xff << (8 * (byte - 4)),
            _ => u32::MAX,
        }
    }

    /// Whether the mode exists with `pm` set.
    pub const fn exists_for_mul(self) -> bool {
        matches!(self.code(), 0 | 3..=7)
    }
}

codes! {
    /// What a load makes of its 32 immediate bits.
    LoadForm {
        /// The same word in every lane.
        Word = 0, "ldi";
        /// Two bits for each lane, -2 to 1.
        LanesSigned = 1, "ldipes";
        /// Two bits for each lane, 0 to 3.
        LanesUnsigned = 3, "ldipeu";
        /// As `Word`, and a semaphore goes up or down.
        Semaphore = 4, "<semaphore>";
    }
}
