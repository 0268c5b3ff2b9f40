//! An instruction with its register addresses resolved, ready to run.

use super::dma::Direction;
use super::reg;
use crate::emu::Problem;

use crate::emu::math::pack::Kind;
use crate::emu::math::sfu;
use crate::isa::{
    AddOp, Alu, Branch, Cond, File, Instruction, MulOp, Mux, Output, Pack, Reg, Rotation, Signal,
    Unpack, addr,
};

/// What a read port does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// Nothing that can be seen.
    None,
    /// Reads no address, yet is an operand: gives what is left of its last read.
    Leftover,
    Register(u8),
    Immediate(u32),
    Uniform,
    LaneNumber,
    QpuNumber,
    Vpm,
    /// Asks whether a DMA engine is busy, or waits until it is not.
    Dma(Direction),
    Mutex,
    Fragment(Input),
}

/// Where a result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    None,
    /// A file register or one of r0 to r3.
    Register(u8),
    /// r5, from each quad's first lane.
    R5Quads,
    /// r5, from lane 0.
    R5All,
    Interrupt,
    UniformAddress,
    Vpm,
    Setup(File),
    Dma(Direction),
    Mutex,
    Sfu(sfu::Function),
    /// A TMU's s.
    Lookup(u8),
    /// A TMU's t, r or b, as 0 to 2.
    Texture(u8, u8),
    Fragment(Port),
}

/// One ALU's output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub target: Target,
    pub cond: Cond,
    pub pack: Option<(Pack, Kind)>,
}

/// Indexes the pairs in an [`Op`].
pub(crate) const ADD: usize = 0;
pub(crate) const MUL: usize = 1;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub instruction: Instruction,
    /// The A port and the B port.
    pub sources: [Source; 2],
    /// Which register is unpacked into [`reg::UNPACKED`], and how.
    pub unpack: Option<(u8, Unpack, Kind)>,
    /// The registers that each ALU reads.
    pub operands: [[u8; 2]; 2],
    /// How far the mul result moves, and whether it stays inside each quad.
    pub rotation: Option<(Rotation, bool)>,
    pub writes: [Write; 2],
    /// The ALU that sets the flags.
    pub flags: Option<u8>,
    /// Whether it may have to wait, or does something besides reading and writing.
    pub special: bool,
    /// Whether another QPU could tell that it ran.
    pub shared: bool,
    /// Whether it has to do with textures or fragments.
    pub graphics: bool,
}

impl Op {
    pub fn decode(word: u64) -> Result<Self, Problem> {
        let instruction = Instruction::decode(word).map_err(Problem::Reserved)?;
        let nowhere = Write {
            target: Target::None,
            cond: Cond::Never,
            pack: None,
        };
        let mut op = Self {
            instruction,
            sources: [Source::None; 2],
            unpack: None,
            operands: [[reg::R0; 2]; 2],
            rotation: None,
            writes: [nowhere; 2],
            flags: None,
            special: false,
            shared: false,
            graphics: false,
        };
        match instruction {
            Instruction::Alu(alu) => op.resolve_alu(&alu)?,
            Instruction::Load(load) => {
                op.resolve_output(&load.output, [Kind::Integer; 2], ADD)?;
                op.shared = load.semaphore().is_some();
            }
            Instruction::Branch(branch) => op.resolve_branch(&branch)?,
        }
        op.classify()?;
        Ok(op)
    }

    fn resolve_alu(&mut self, alu: &Alu) -> Result<(), Problem> {
        match alu.signal {
            Signal::LoadCoverage => return Err(Problem::Unmodelled("the tile buffer's coverage")),
            Signal::LoadAlphaMask => {
                return Err(Problem::Unmodelled("the tile buffer's alpha mask"));
            }
            Signal::ThreadSwitch | Signal::LastThreadSwitch => self.graphics = true,
            Signal::ScoreboardWait
            | Signal::ScoreboardUnlock
            | Signal::LoadColour
            | Signal::LoadColourEnd => (self.graphics, self.shared) = (true, true),
            Signal::None | Signal::SmallImm => {}
            _ => self.special = true,
        }
        let add_args = match alu.add_op {
            AddOp::Nop => &[][..],
            op if op.is_unary() => &alu.add_args[..1],
            _ => &alu.add_args,
        };
        let mul_args = match alu.mul_op {
            MulOp::Nop => &[][..],
            _ => &alu.mul_args,
        };
        let used = |mux| add_args.contains(&mux) || mul_args.contains(&mux);
        self.sources[0] = Source::at(Reg::a(alu.raddr_a), used(Mux::A));
        self.sources[1] = match alu.small_imm() {
            Some(immediate) => Source::Immediate(immediate.value()),
            None => Source::at(Reg::b(alu.raddr_b), used(Mux::B)),
        };

        let unpacked = if alu.output.pm { Mux::R4 } else { Mux::A };
        let unpacks = alu.unpack != Unpack::None && used(unpacked);
        if unpacks {
            let float = alu.output.pm
                || alu.add_op.reads_float() && add_args.contains(&Mux::A)
                || alu.mul_op.is_float() && mul_args.contains(&Mux::A);
            self.unpack = Some((reg::of(unpacked), alu.unpack, kind(float)));
        }
        let operand = |mux| match mux {
            _ if unpacks && mux == unpacked => reg::UNPACKED,
            _ => reg::of(mux),
        };
        self.operands = [alu.add_args.map(operand), alu.mul_args.map(operand)];
        if alu.add_op.is_unary() {
            self.operands[ADD][1] = self.operands[ADD][0];
        }

        let in_quads = alu.mul_args.iter().any(|mux| mux.code() > Mux::R3.code());
        let rotation = alu.small_imm().and_then(|immediate| immediate.rotation());
        self.rotation = rotation.map(|by| (by, in_quads));

        let mut output = alu.output;
        let mut flags = ADD;
        if alu.add_op == AddOp::Nop {
            (output.add_cond, flags) = (Cond::Never, MUL);
        }
        let floats = [alu.add_op.writes_float(), alu.mul_op.is_float()];
        self.resolve_output(&output, floats.map(kind), flags)
    }

    fn resolve_output(
        &mut self,
        output: &Output,
        kinds: [Kind; 2],
        flags: usize,
    ) -> Result<(), Problem> {
        let outputs = [
            (output.add_dest(), output.add_cond),
            (output.mul_dest(), output.mul_cond),
        ];
        for (unit, (dest, cond)) in outputs.into_iter().enumerate() {
            if cond == Cond::Never {
                continue;
            }
            let kind = if output.pm {
                (unit == MUL).then_some(Kind::Colour)
            } else {
                (dest.file == File::A && dest.is_file_register()).then_some(kinds[unit])
            };
            let pack = kind.filter(|_| output.pack != Pack::None);
            self.writes[unit] = Write {
                target: Target::at(dest)?,
                cond,
                pack: pack.map(|kind| (output.pack, kind)),
            };
        }
        if output.set_flags && self.writes[flags].cond != Cond::Never {
            self.flags = Some(flags as u8);
        }
        Ok(())
    }

    fn resolve_branch(&mut self, branch: &Branch) -> Result<(), Problem> {
        if branch.adds_register {
            self.sources[0] = Source::Register(reg::file(Reg::a(branch.raddr)));
        }
        for (write, dest) in self.writes.iter_mut().zip(branch.link_dests()) {
            (write.target, write.cond) = (Target::at(dest)?, Cond::Always);
        }
        self.flags = branch.sets_flags().then_some(ADD as u8);
        Ok(())
    }

    fn classify(&mut self) -> Result<(), Problem> {
        let targets = self.targets();
        match targets {
            [Target::Vpm, Target::Vpm] | [Target::Sfu(_), Target::Sfu(_)] => {
                return Err(Problem::Undefined("both ALUs write to one unit"));
            }
            [Target::Lookup(a), Target::Lookup(b)] if a == b => {
                return Err(Problem::Undefined("both ALUs write to one TMU"));
            }
            _ => {}
        }
        self.shared |= self.sources.iter().any(Source::is_shared);
        self.shared |= targets.iter().any(Target::is_shared);
        self.graphics |= (self.sources.iter()).any(|s| matches!(s, Source::Fragment(_)));
        self.graphics |=
            (targets.iter()).any(|t| matches!(t, Target::Texture(..) | Target::Fragment(_)));
        self.special |= self.graphics;
        self.special |= self.shared || targets.iter().any(|t| matches!(t, Target::Lookup(_)));
        Ok(())
    }

    #[inline(always)]
    pub fn targets(&self) -> [Target; 2] {
        [self.writes[ADD].target, self.writes[MUL].target]
    }

    /// Whether it gives one of the three latches a new value.
    #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
    pub fn fills(&self, latch: u8) -> bool {
        match self.instruction {
            Instruction::Alu(alu) if latch == reg::PRODUCT => alu.mul_op != MulOp::Nop,
            Instruction::Alu(_) => self.sources[usize::from(latch - reg::PORT_A)] != Source::None,
            _ => false,
        }
    }

    /// The TMU whose oldest result it moves to r4.
    #[inline(always)]
    pub fn loads_tmu(&self) -> Option<u8> {
        match self.instruction.signal() {
            Signal::LoadTmu0 => Some(0),
            Signal::LoadTmu1 => Some(1),
            _ => None,
        }
    }

    /// Whether the mul ALU's output matters, which it can even for a `nop`.
    #[inline(always)]
    pub fn uses_mul_result(&self) -> bool {
        self.writes[MUL].target != Target::None || self.flags == Some(MUL as u8)
    }
}

fn kind(float: bool) -> Kind {
    if float { Kind::Float } else { Kind::Integer }
}

impl Source {
    fn at(reg: Reg, used: bool) -> Self {
        match reg.addr {
            ..32 => Self::Register(reg::file(reg)),
            addr::UNIFORM => Self::Uniform,
            addr::NONE if used => Self::Leftover,
            addr::NONE => Self::None,
            addr::VARYING | addr::COORD | addr::MS_REV_FLAGS => Self::Fragment(Input::at(reg)),
            addr::VPM => Self::Vpm,
            addr::DMA_BUSY | addr::DMA_WAIT => Self::Dma(Direction::of(reg.file)),
            addr::MUTEX => Self::Mutex,
            _ if reg.file == File::A => Self::LaneNumber,
            _ => Self::QpuNumber,
        }
    }

    fn is_shared(&self) -> bool {
        matches!(self, Self::Vpm | Self::Dma(_) | Self::Mutex)
    }
}

impl Target {
    fn at(reg: Reg) -> Result<Self, Problem> {
        Ok(match reg.addr {
            ..32 => Self::Register(reg::file(reg)),
            addr::R0..=addr::R3 => Self::Register(reg::R0 + (reg.addr - addr::R0)),
            // Which TMU serves a lookup changes only its timing.
            addr::TMU_NOSWAP | addr::NONE => Self::None,
            addr::R5 if reg.file == File::A => Self::R5Quads,
            addr::R5 => Self::R5All,
            addr::HOST_INTERRUPT => Self::Interrupt,
            addr::UNIFORM_ADDRESS => Self::UniformAddress,
            addr::COORD..=addr::TILE_ALPHA_MASK => Self::Fragment(Port::at(reg)?),
            addr::VPM => Self::Vpm,
            addr::VPM_SETUP => Self::Setup(reg.file),
            addr::DMA_ADDRESS => Self::Dma(Direction::of(reg.file)),
            addr::MUTEX => Self::Mutex,
            addr::SFU_RECIP..=addr::SFU_LOG => {
                Self::Sfu(sfu::Function::ALL[usize::from(reg.addr - addr::SFU_RECIP)])
            }
            addr::TMU0_S => Self::Lookup(0),
            addr::TMU1_S => Self::Lookup(1),
            _ => Self::Texture((reg.addr - addr::TMU0_S) / 4, reg.addr % 4 - 1),
        })
    }

    fn is_shared(&self) -> bool {
        matches!(
            self,
            Self::Interrupt | Self::Vpm | Self::Dma(_) | Self::Mutex | Self::Fragment(_)
        )
    }
}

/// What only a fragment program can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Varying,
    X,
    Y,
    Coverage,
    Reversed,
}

/// What only a fragment program can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Port {
    Coverage,
    Stencil,
    Z,
    Colour,
}

impl Input {
    pub fn at(reg: Reg) -> Self {
        match (reg.addr, reg.file) {
            (addr::VARYING, _) => Self::Varying,
            (addr::COORD, File::A) => Self::X,
            (addr::COORD, File::B) => Self::Y,
            (_, File::A) => Self::Coverage,
            (_, File::B) => Self::Reversed,
        }
    }
}

impl Port {
    pub fn at(reg: Reg) -> Result<Self, Problem> {
        Err(Problem::Unmodelled(match (reg.addr, reg.file) {
            (addr::MS_REV_FLAGS, File::A) => return Ok(Self::Coverage),
            (addr::TILE_STENCIL, _) => return Ok(Self::Stencil),
            (addr::TILE_Z, _) => return Ok(Self::Z),
            (addr::TILE_COLOUR, _) => return Ok(Self::Colour),
            (addr::COORD, _) => "a write to a quad's position",
            (addr::MS_REV_FLAGS, _) => "a write to the reverse flag",
            (addr::TILE_COLOUR_MS, _) => "the tile buffer's multisampling",
            _ => "the tile buffer's alpha mask",
        }))
    }
}
