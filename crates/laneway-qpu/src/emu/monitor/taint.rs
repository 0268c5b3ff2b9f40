//! Follows data that was read from outside every buffer, to tell a prefetch from a wrong result.
//!
//! Following needs the interpreter, so it covers only an instruction's first few such reads, and
//! each for a limited time.

use rustc_hash::FxHashMap;

use crate::emu::machine::dma::{Direction, Transfer};
use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::op::{ADD, MUL, Op, Source, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::vpm::{self, lane_offset};
use crate::emu::machine::{Event, reg};
use crate::emu::math::{Vector, mask_if};
use crate::emu::memory::{Memory, PHYSICAL};
use crate::emu::{Concern, QPUS};
use crate::isa::{AddOp, Cond, Instruction, LANES, MulOp, Rotation};

/// How many of its stray reads are followed, for each instruction on each QPU.
const READS_FOLLOWED: u8 = 4;
/// For how many instructions a QPU is then followed.
const INSTRUCTIONS_FOLLOWED: u32 = 20_000;

/// A bit for each lane that holds such data.
type Lanes = u16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Taint {
    qpus: [Option<Box<Followed>>; QPUS],
    /// How many of those there are.
    active: usize,
    /// For each VPM word that holds such data, the address that it came from.
    vpm: FxHashMap<usize, u32>,
    /// By instruction and QPU.
    reads: FxHashMap<(u32, u8), u8>,
}

#[derive(Clone, Debug)]
struct Followed {
    /// Where the latest stray read was from.
    address: u32,
    instructions_left: u32,
    regs: [Lanes; reg::COUNT],
    flags: Lanes,
    lookups: [[Lanes; Fifo::DEPTH as usize]; 2],
    /// What the current instruction has read from the uniforms and the VPM, and writes to the VPM.
    uniform: Lanes,
    vpm_read: Lanes,
    vpm_write: Lanes,
}

impl Taint {
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.active != 0
    }

    /// Starts to follow a read from `address` by the current instruction, or goes on doing so.
    fn start(&mut self, qpu: &Qpu, address: u32) -> Option<&mut Followed> {
        let followed = &mut self.qpus[usize::from(qpu.number)];
        let reads = self.reads.entry((qpu.pc, qpu.number)).or_default();
        if *reads < READS_FOLLOWED {
            *reads += 1;
            self.active += usize::from(followed.is_none());
            let followed = followed.get_or_insert_with(|| Box::new(Followed::CLEAN));
            (followed.address, followed.instructions_left) = (address, INSTRUCTIONS_FOLLOWED);
        }
        followed.as_deref_mut()
    }

    fn stop(&mut self, qpu: usize) {
        self.active -= usize::from(self.qpus[qpu].take().is_some());
        if self.active == 0 {
            self.vpm.clear();
        }
    }

    pub fn stop_all(&mut self) {
        (0..QPUS).for_each(|qpu| self.stop(qpu));
    }

    /// Other code may now come to lie in the `len` bytes at `address`.
    pub fn forget(&mut self, address: u32, len: u32) {
        self.reads
            .retain(|&(pc, _), _| pc.wrapping_sub(address) & PHYSICAL >= len);
    }

    #[cold]
    pub fn stray_uniform(&mut self, qpu: &Qpu, address: u32) {
        if let Some(followed) = self.start(qpu, address) {
            followed.uniform = Lanes::MAX;
        }
    }

    /// Call it before the result goes into the FIFO.
    #[cold]
    pub fn stray_lookup(&mut self, qpu: &Qpu, tmu: u8, lanes: Lanes, address: u32) {
        if let Some(followed) = self.start(qpu, address) {
            *followed.next_lookup(qpu, tmu) |= lanes;
        }
    }

    #[cold]
    pub fn stray_load(&mut self, qpu: &Qpu, load: &Transfer, memory: &Memory, first: u32) {
        if self.start(qpu, first).is_some() {
            let elements = load.offsets().zip(load.addresses());
            let stray = elements.filter(|&(_, address)| !memory.holds(address, 1));
            self.vpm
                .extend(stray.map(|(offset, address)| (offset / 4, address)));
        }
    }

    /// Follows the data through the VPM and its DMA engines.
    #[cold]
    pub fn observe(&mut self, qpu: &Qpu, event: &Event<'_>) -> Option<Concern> {
        let followed = self.qpus[usize::from(qpu.number)].as_deref_mut();
        let word = |access, lane| lane_offset(access, lane) % vpm::BYTES / 4;
        match *event {
            Event::End => self.stop(qpu.number.into()),
            Event::VpmRead(access) => {
                followed?.vpm_read = lanes_where(|lane| self.vpm.contains_key(&word(access, lane)))
            }
            Event::VpmWrite(access) => {
                let (lanes, address) = followed.map_or((0, 0), |it| (it.vpm_write, it.address));
                for lane in 0..LANES {
                    match lanes >> lane & 1 {
                        0 => self.vpm.remove(&word(access, lane)),
                        _ => self.vpm.insert(word(access, lane), address),
                    };
                }
            }
            Event::Dma(_) if self.vpm.is_empty() => {}
            Event::Dma(store) if store.direction() == Direction::Store => {
                let &address = store
                    .offsets()
                    .find_map(|offset| self.vpm.get(&(offset / 4)))?;
                return Some(Concern::StrayDataUsed { address });
            }
            Event::Dma(load) => load
                .offsets()
                .for_each(|offset| _ = self.vpm.remove(&(offset / 4))),
            _ => {}
        }
        None
    }

    /// Follows the data through `op`, whose ports have been read.
    #[cold]
    pub fn follow(&mut self, qpu: &Qpu, op: &Op) -> Option<Concern> {
        let followed = self.qpus[usize::from(qpu.number)].as_deref_mut()?;
        let (is_used, address) = (followed.run(qpu, op), followed.address);
        followed.instructions_left -= 1;
        if followed.instructions_left == 0 || followed.is_clean() && self.vpm.is_empty() {
            self.stop(qpu.number.into());
        }
        is_used.then_some(Concern::StrayDataUsed { address })
    }
}

impl Followed {
    const CLEAN: Self = Self {
        address: 0,
        instructions_left: 0,
        regs: [0; _],
        flags: 0,
        lookups: [[0; _]; 2],
        uniform: 0,
        vpm_read: 0,
        vpm_write: 0,
    };

    fn is_clean(&self) -> bool {
        let held = self.regs[..=usize::from(reg::R5)]
            .iter()
            .chain(self.lookups.as_flattened());
        held.fold(self.flags | self.vpm_write, |all, lanes| all | lanes) == 0
    }

    fn next_lookup(&mut self, qpu: &Qpu, tmu: u8) -> &mut Lanes {
        let tmu = usize::from(tmu);
        &mut self.lookups[tmu][(qpu.lookups[tmu].pushed % Fifo::DEPTH) as usize]
    }

    /// Gives whether the data decides where the QPU goes, or what it does outside itself.
    fn run(&mut self, qpu: &Qpu, op: &Op) -> bool {
        for (port, source) in op.sources.into_iter().enumerate() {
            self.regs[usize::from(reg::PORT_A) + port] = match source {
                Source::Register(index) => self.regs[usize::from(index)],
                Source::Uniform => self.uniform,
                Source::Vpm => self.vpm_read,
                _ => 0,
            };
        }
        (self.uniform, self.vpm_read, self.vpm_write) = (0, 0, 0);
        let mut is_used = matches!(op.instruction, Instruction::Branch(_))
            && (self.regs[usize::from(reg::PORT_A)] >> 15 != 0
                || op.instruction.reads_flags() && self.flags != 0);
        let (results, flags) = (
            [ADD, MUL].map(|unit| self.result(qpu, op, unit)),
            self.flags,
        );
        for (unit, write) in op.writes.into_iter().enumerate() {
            let written = lanes_of(&qpu.flags.mask(write.cond));
            let is_conditional = !matches!(write.cond, Cond::Always | Cond::Never);
            let value = results[unit] & written | if is_conditional { flags } else { 0 };
            let is_partial = write.pack.is_some_and(|(mode, _)| mode.mask() != u32::MAX);
            let merge = |old: &mut Lanes| {
                *old = value | *old & if is_partial { Lanes::MAX } else { !written }
            };
            if op.flags == Some(unit as u8) {
                merge(&mut self.flags);
            }
            match write.target {
                Target::None | Target::Mutex | Target::Interrupt => {}
                Target::Register(index) => merge(&mut self.regs[usize::from(index)]),
                Target::R5All => self.regs[usize::from(reg::R5)] = (value & 1) * Lanes::MAX,
                Target::R5Quads => self.regs[usize::from(reg::R5)] = (value & 0x1111) * 0xf,
                Target::Sfu(_) => self.regs[usize::from(reg::R4)] = value,
                Target::Lookup(tmu) => *self.next_lookup(qpu, tmu) = value,
                Target::Vpm => self.vpm_write = value,
                Target::UniformAddress | Target::Setup(_) | Target::Dma(_) => {
                    is_used |= value & 1 != 0
                }
                Target::Texture(..) | Target::Fragment(_) => is_used |= value != 0,
            }
        }
        if let Some(tmu) = op.loads_tmu().map(usize::from) {
            let oldest = &mut self.lookups[tmu][(qpu.lookups[tmu].popped % Fifo::DEPTH) as usize];
            self.regs[usize::from(reg::R4)] = std::mem::take(oldest);
        }
        is_used
    }

    fn result(&self, qpu: &Qpu, op: &Op, unit: usize) -> Lanes {
        let Instruction::Alu(alu) = &op.instruction else {
            return 0;
        };
        let zero_wins = match unit {
            ADD => alu.add_op == AddOp::And,
            _ => matches!(
                alu.mul_op,
                MulOp::Fmul | MulOp::Mul24 | MulOp::V8min | MulOp::V8muld
            ),
        };
        let (mut tainted, mut zeros) = (0, 0);
        for index in alu.inputs(unit).iter().map(|&mux| reg::of(mux)) {
            let lanes = self.regs[usize::from(index)];
            tainted |= lanes;
            zeros |= !lanes & !lanes_of(qpu.reg(index));
        }
        let lanes = if zero_wins { tainted & !zeros } else { tainted };
        let Some((rotation, in_quads)) = op.rotation.filter(|_| unit == MUL) else {
            return lanes;
        };
        let by = match rotation {
            Rotation::ByR5 => qpu.reg(reg::R5).0[0],
            Rotation::By(by) => by.into(),
        };
        let mask = Vector::from_fn(|lane| mask_if(lanes >> lane & 1 != 0));
        lanes_of(&if in_quads {
            mask.rotate_quads(by)
        } else {
            mask.rotate(by)
        })
    }
}

fn lanes_where(holds: impl Fn(usize) -> bool) -> Lanes {
    (0..LANES).fold(0, |lanes, lane| lanes | Lanes::from(holds(lane)) << lane)
}

/// The lanes that are not zero.
fn lanes_of(vector: &Vector) -> Lanes {
    lanes_where(|lane| vector.0[lane] != 0)
}
