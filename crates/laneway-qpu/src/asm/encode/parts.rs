//! The parts of a word, as written.

use crate::asm::Dialect;
use crate::asm::error::{Error, Result};
use crate::asm::syntax::{Number, Slot};
use crate::asm::value::LabelId;
use crate::asm::value::{Place, Register};
use crate::isa::{
    AddOp, Branch, Cond, File, LoadForm, MulOp, Mux, Pack, Rotation, Signal, SmallImm, Unpack, addr,
};
use crate::source_map::Span;

/// Everything that is to go in one word.
#[derive(Clone, Copy, Default)]
pub(in crate::asm) struct Bundle {
    pub(super) ops: [Option<Op>; 2],
    pub(super) signal: Option<(Signal, Span)>,
    pub(super) reads: [Option<Arg>; 2],
    pub(in crate::asm) jump: Option<Jump>,
    /// Bits to invert in the finished word.
    pub(in crate::asm) unused: Option<(u64, Span)>,
    /// Plain `nop`s, which only steer a `mov`.
    nops: u8,
    /// Whether `anop` and `mnop` were written.
    idle: [bool; 2],
}

#[derive(Clone, Copy)]
pub(in crate::asm) struct Jump {
    pub(in crate::asm) branch: Branch,
    /// A label and an offset from it, which replace the branch's offset.
    pub(in crate::asm) label: Option<(LabelId, i32)>,
    pub(in crate::asm) span: Span,
}

/// Something that takes up one ALU's output.
#[derive(Clone, Copy)]
pub(in crate::asm) struct Op {
    pub(in crate::asm) kind: OpKind,
    /// The ALU that the mnemonic insists on.
    pub(in crate::asm) slot: Option<Slot>,
    pub(in crate::asm) after_nop: bool,
    pub(in crate::asm) dest: Dest,
    pub(in crate::asm) cond: Option<Cond>,
    pub(in crate::asm) set_flags: bool,
    /// A single source is here twice.
    pub(in crate::asm) args: [Arg; 2],
    pub(in crate::asm) rotation: Option<Rotation>,
    pub(in crate::asm) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum OpKind {
    /// Its opcode on each ALU that has it.
    Alu(Option<AddOp>, Option<MulOp>),
    Move,
    Load(LoadForm, u32),
}

#[derive(Clone, Copy)]
pub(in crate::asm) struct Dest {
    pub(super) addr: u8,
    /// `None` if either space will do.
    pub(super) file: Option<File>,
    pub(super) pack: Option<(Pack, Option<Number>)>,
    pub(super) span: Span,
}

#[derive(Clone, Copy)]
pub(in crate::asm) struct Arg {
    pub(in crate::asm) source: Source,
    pub(in crate::asm) unpack: Option<(Unpack, Option<Number>)>,
    pub(in crate::asm) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::asm) enum Source {
    Accumulator(Mux),
    /// `file` is `None` if either port will do.
    Port {
        addr: u8,
        file: Option<File>,
    },
    Constant(u32),
}

impl Bundle {
    pub(super) fn ops(&self) -> impl Iterator<Item = &Op> {
        self.ops.iter().flatten()
    }

    /// The parts that only an ALU instruction has room for.
    pub(super) fn extras(&self) -> impl Iterator<Item = Span> {
        (self.signal.map(|(_, span)| span).into_iter())
            .chain(self.reads.iter().flatten().map(|arg| arg.span))
    }

    pub(super) fn keeps_idle(&self, slot: Slot) -> bool {
        self.idle[slot as usize]
    }

    pub(in crate::asm) fn add_is_spoken_for(&self) -> bool {
        self.nops > 0 || self.keeps_idle(Slot::Add) || self.ops().any(|op| op.runs_on(Slot::Add))
    }

    pub(in crate::asm) fn add_nop(&mut self, slot: Option<Slot>) {
        match slot {
            Some(slot) => self.idle[slot as usize] = true,
            None => self.nops = self.nops.saturating_add(1),
        }
    }

    pub(in crate::asm) fn add_op(&mut self, mut op: Op) -> Result<()> {
        op.after_nop |= self.nops > 0;
        let free = self.ops.iter_mut().find(|op| op.is_none());
        *free.ok_or_else(|| Error::new(op.span, "a word holds two operations at most"))? = Some(op);
        Ok(())
    }

    pub(in crate::asm) fn add_signal(&mut self, signal: Signal, span: Span) -> Result<()> {
        match self.signal.replace((signal, span)) {
            Some((_, first)) => {
                Err(Error::new(span, "a word holds one signal").related(first, "the other one"))
            }
            None => Ok(()),
        }
    }

    pub(in crate::asm) fn add_read(&mut self, arg: Arg) -> Result<()> {
        if matches!(arg.source, Source::Accumulator(_)) {
            return Err(Error::new(
                arg.span,
                "`read` sets a read address, and an accumulator has none",
            ));
        }
        let free = self.reads.iter_mut().find(|read| read.is_none());
        *free.ok_or_else(|| Error::new(arg.span, "a word has two read ports"))? = Some(arg);
        Ok(())
    }

    pub(in crate::asm) fn add_jump(&mut self, jump: Jump) -> Result<()> {
        match self.jump.replace(jump) {
            Some(first) => Err(Error::new(jump.span, "a word holds one branch")
                .related(first.span, "the other one")),
            None => Ok(()),
        }
    }

    /// The parts of two lines together. Here a `nop` does take up an ALU.
    pub(in crate::asm) fn join(mut self, next: &Self) -> Option<Self> {
        if [&self, next]
            .iter()
            .any(|it| it.jump.is_some() || it.unused.is_some())
        {
            return None;
        }
        next.ops().try_for_each(|op| self.add_op(*op)).ok()?;
        next.reads
            .iter()
            .flatten()
            .try_for_each(|arg| self.add_read(*arg))
            .ok()?;
        next.signal
            .map_or(Ok(()), |(signal, span)| self.add_signal(signal, span))
            .ok()?;
        self.nops = self.nops.saturating_add(next.nops);
        self.idle = [0, 1].map(|slot| self.idle[slot] || next.idle[slot]);
        (self.ops().count() + usize::from(self.nops) <= 2).then_some(self)
    }
}

impl Op {
    pub(super) fn runs_on(&self, slot: Slot) -> bool {
        let has_opcode = match (self.kind, slot) {
            (OpKind::Alu(add, _), Slot::Add) => add.is_some(),
            (OpKind::Alu(_, mul), Slot::Mul) => mul.is_some(),
            _ => true,
        };
        has_opcode
            && self.slot.is_none_or(|own| own == slot)
            && (slot == Slot::Mul || self.rotation.is_none())
    }

    pub(super) fn prefers_mul(&self, dialect: Dialect, is_load: bool) -> bool {
        let is_small = matches!(self.args[0].source, Source::Constant(value) if SmallImm::from_value(value).is_some());
        match (self.kind, dialect) {
            (OpKind::Alu(..), Dialect::Vc4asm) => !is_load,
            // Either output of a load would do; this is the one that vc4asm takes.
            (OpKind::Move, Dialect::Vc4asm) if is_load && is_small => false,
            _ => self.after_nop,
        }
    }

    /// Applies an unpack that was written on the mnemonic to the sources that can have it.
    pub(in crate::asm) fn unpack_sources(
        &mut self,
        mode: Unpack,
        number: Option<Number>,
    ) -> Result<()> {
        let mut found = false;
        for arg in self.args.iter_mut().filter(|arg| arg.source.can_unpack()) {
            if arg.unpack.replace((mode, number)).is_some() {
                return Err(Error::new(arg.span, "this source has two unpack modes"));
            }
            found = true;
        }
        if found {
            Ok(())
        } else {
            Err(cannot_unpack(self.span))
        }
    }

    /// Rewrites constants that are just too large for a small immediate, where that gives the same
    /// result. Returns whether it exchanged `add` and `sub`.
    pub(in crate::asm) fn fit_constants(&mut self) -> bool {
        let OpKind::Alu(Some(op), _) = &mut self.kind else {
            return false;
        };
        if *op == AddOp::Add && self.args[0].source == Source::Constant(16) {
            self.args.reverse();
        }
        let Source::Constant(value @ 16..32) = &mut self.args[1].source else {
            return false;
        };
        match op {
            AddOp::Add if *value == 16 => *op = AddOp::Sub,
            AddOp::Sub if *value == 16 => *op = AddOp::Add,
            AddOp::Shl | AddOp::Shr | AddOp::Asr | AddOp::Ror => {}
            _ => return false,
        }
        *value = value.wrapping_sub(32);
        matches!(op, AddOp::Add | AddOp::Sub)
    }
}

impl Dest {
    pub(in crate::asm) fn new(register: Register, span: Span) -> Result<Self> {
        let (addr, file) = match register.place {
            Place::Accumulator(number @ ..4) => (addr::R0 + number, None),
            Place::Accumulator(4) => {
                return Err(Error::new(span, "r4 cannot be written")
                    .help("it receives the results of the SFU, the TMUs and the tile buffer"));
            }
            Place::Accumulator(_) => {
                return Err(Error::new(
                    span,
                    "r5 holds one word for each quad, so say which to keep",
                )
                .help(
                    "write `r5rep` for lane 0 everywhere, or `r5quad` for each quad's first lane",
                ));
            }
            Place::Address {
                addr,
                file,
                writable: true,
                ..
            } => (addr, file),
            Place::Address { .. } => {
                return Err(Error::new(span, "this register can only be read"));
            }
        };
        let pack = match register.packing {
            None => None,
            Some(packing) => match packing.pack {
                Some(Pack::None) => None,
                Some(pack) => Some((pack, packing.number)),
                None => {
                    return Err(Error::new(
                        span,
                        "this mode unpacks a source; it packs nothing",
                    ));
                }
            },
        };
        Ok(Self {
            addr,
            file,
            pack,
            span,
        })
    }
}

impl Source {
    fn can_unpack(self) -> bool {
        matches!(
            self,
            Self::Accumulator(Mux::R4)
                | Self::Port {
                    file: Some(File::A),
                    ..
                }
        )
    }
}

fn cannot_unpack(span: Span) -> Error {
    Error::new(span, "only file A and r4 can be unpacked")
}

impl Arg {
    /// What fills the operand fields of an operation without sources.
    pub(in crate::asm) fn unused(span: Span) -> Self {
        Self {
            source: Source::Accumulator(Mux::R0),
            unpack: None,
            span,
        }
    }

    pub(in crate::asm) fn register(register: Register, span: Span) -> Result<Self> {
        if register.cond.is_some() || register.set_flags {
            return Err(Error::new(
                span,
                "a condition or `.setf` belongs on the mnemonic or the destination",
            ));
        }
        let source = match register.place {
            Place::Accumulator(number) => Source::Accumulator(Mux::ALL[usize::from(number)]),
            Place::Address {
                addr,
                file,
                readable: true,
                ..
            } => Source::Port { addr, file },
            Place::Address { .. } => {
                return Err(Error::new(span, "this register can only be written"));
            }
        };
        let unpack = match register.packing {
            None => None,
            Some(packing) => match packing.unpack {
                Some(Unpack::None) => None,
                Some(_) if !source.can_unpack() => return Err(cannot_unpack(span)),
                Some(unpack) => Some((unpack, packing.number)),
                None => {
                    return Err(Error::new(
                        span,
                        "this mode packs a destination; it unpacks nothing",
                    ));
                }
            },
        };
        Ok(Self {
            source,
            unpack,
            span,
        })
    }
}
