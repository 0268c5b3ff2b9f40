//! One instruction, from its reads to its writes. This is the definition of what a QPU does.

mod fragment;
mod io;
mod rules;
mod texture;
pub(super) mod thread;

use crate::emu::machine::due;
use crate::emu::machine::op::{ADD, MUL, Op, Source, Target, Write};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::machine::{Event, Shared};
use crate::emu::math::float::Rounding;
use crate::emu::math::{Vector, alu, pack};
use crate::emu::memory::Memory;
use crate::emu::monitor::Monitor;
use crate::emu::monitor::stale::Path;
use crate::emu::{Problem, Wait};
use crate::isa::{
    Alu, BRANCH_DELAY, Branch, Cond, INSTRUCTION_BYTES, Instruction, Load, MulOp, Rotation, Signal,
    THREAD_DELAY,
};

/// One QPU with everything that it can reach.
pub(crate) struct Core<'a> {
    pub qpu: &'a mut Qpu,
    pub shared: &'a mut Shared,
    pub memory: &'a mut Memory,
    pub monitor: &'a mut Monitor,
}

/// Where an instruction leaves its QPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// It was a taken branch's last delay slot.
    Jumped,
    /// It could not run, and changed nothing.
    Stalled(Wait),
    /// It was the program's last.
    Ended,
}

impl Core<'_> {
    /// The instruction at the program counter.
    pub fn fetch(&mut self) -> Result<Op, Problem> {
        let word = (self.cached(Path::Code, self.qpu.pc)).ok_or(Problem::StrayFetch)?;
        Op::decode(u64::from_le_bytes(word))
    }

    /// Runs `op`, which is the instruction at the program counter.
    #[inline(always)]
    pub fn step<R: Rounding>(&mut self, op: &Op) -> Result<Flow, Problem> {
        if !self.monitor.probes.is_empty() {
            self.monitor.probes.before(self.qpu, &op.instruction)?;
        }
        if op.graphics | self.qpu.is_in_graphics()
            && let Some(wait) = self.admit(op)?
        {
            return Ok(Flow::Stalled(wait));
        }
        if op.special {
            if op.instruction.signal() == Signal::Breakpoint && !self.monitor.passes_breakpoint {
                return Err(Problem::Breakpoint);
            }
            if let Some(wait) = self.obstacle(op) {
                return Ok(Flow::Stalled(wait));
            }
        }
        self.tell(Event::Instruction(op));
        // A branch may sit in the last delay slot of another.
        let earlier_target = self.qpu.branch_target;
        match &op.instruction {
            Instruction::Alu(alu) => self.alu::<R>(op, alu)?,
            Instruction::Load(load) => self.load(op, load)?,
            Instruction::Branch(branch) => self.branch(op, branch)?,
        }
        Ok(self.retire(earlier_target))
    }

    #[inline(always)]
    pub fn tell(&mut self, event: Event<'_>) {
        if self.monitor.is_watching() || self.monitor.timing.is_some() {
            self.monitor.observe(self.qpu, &event);
        }
    }

    /// Call it after `op`'s reads, and before its writes.
    #[inline(always)]
    fn follow_taint(&mut self, op: &Op) {
        if self.monitor.taint.is_active()
            && let Some(concern) = self.monitor.taint.follow(self.qpu, op)
        {
            self.warn(concern);
        }
    }

    #[inline(always)]
    fn alu<R: Rounding>(&mut self, op: &Op, alu: &Alu) -> Result<(), Problem> {
        self.read(op, 0);
        self.read(op, 1);
        self.follow_taint(op);
        self.qpu.just_written = [reg::NONE; 2];
        if let Some((from, mode, kind)) = op.unpack {
            *self.qpu.reg_mut(reg::UNPACKED) = pack::unpack(mode, kind, self.qpu.reg(from));
        }

        // Results go by value to all that is rare, so that they can stay in host registers.
        let qpu = &*self.qpu;
        let [[a, b], [c, d]] = op.operands;
        let (a, b, c, d) = (qpu.reg(a), qpu.reg(b), qpu.reg(c), qpu.reg(d));
        let mut sum = alu::add::<R>(alu.add_op, a, b);
        let mut product = Vector::ZERO;
        if alu.mul_op != MulOp::Nop || op.uses_mul_result() {
            product = alu::mul::<R>(alu.mul_op, c, d, qpu.reg(reg::PRODUCT));
            if let Some(rotation) = op.rotation {
                product = self.rotated(rotation, product);
            }
        }
        let (mut value, mut carry) = (sum, Vector::ZERO);
        match op.flags.map(usize::from) {
            None => {}
            Some(ADD) => carry = alu::add_carry(alu.add_op, a, b, &sum),
            Some(_) => {
                (value, carry) = (product, alu::mul_carry(alu.mul_op, c, d));
                if let Some(rotation) = op.rotation {
                    carry = self.rotated(rotation, carry);
                }
            }
        }
        if op.writes[ADD].pack.is_some() {
            sum = alu::saturated(alu.add_op, a, b, sum);
        }

        if alu.mul_op != MulOp::Nop {
            *self.qpu.reg_mut(reg::PRODUCT) = product;
        }
        self.write(&op.writes[ADD], sum)?;
        self.write(&op.writes[MUL], product)?;
        self.set_flags(op, value, carry);
        if op.special {
            self.signal(op);
        }
        Ok(())
    }

    #[inline(always)]
    fn rotated(&self, (rotation, in_quads): (Rotation, bool), value: Vector) -> Vector {
        let by = match rotation {
            Rotation::ByR5 => self.qpu.reg(reg::R5).0[0],
            Rotation::By(lanes) => lanes.into(),
        };
        if in_quads {
            value.rotate_quads(by)
        } else {
            value.rotate(by)
        }
    }

    #[inline(always)]
    fn signal(&mut self, op: &Op) {
        if op.graphics && self.qpu.fragment.is_some() {
            self.signal_fragment(op);
        }
        if let Some(tmu) = op.loads_tmu() {
            *self.qpu.reg_mut(reg::R4) = self.qpu.lookups[usize::from(tmu)].pop();
            self.tell(Event::LookupLoaded);
        } else if op.instruction.signal().ends_thread() {
            self.qpu.due |= due::after(THREAD_DELAY, due::END);
        }
    }

    #[inline(always)]
    fn load(&mut self, op: &Op, load: &Load) -> Result<(), Problem> {
        self.qpu.just_written = [reg::NONE; 2];
        if let Some(semaphore) = load.semaphore() {
            self.count(semaphore);
        }
        self.follow_taint(op);
        self.write_both(op, Vector::from_fn(|lane| load.lane_value(lane)))
    }

    #[inline(always)]
    fn branch(&mut self, op: &Op, branch: &Branch) -> Result<(), Problem> {
        self.follow_taint(op);
        let qpu = &mut *self.qpu;
        if qpu.due & (due::after(1, due::BRANCH) | due::after(2, due::BRANCH)) != 0 {
            return Err(Problem::Undefined(
                "a branch in the first two delay slots of another",
            ));
        }
        let offset = match op.sources[0] {
            Source::Register(index) => qpu.read_file(0, index).0[15],
            _ => 0,
        };
        qpu.just_written = [reg::NONE; 2];
        if !qpu.flags.takes_branch(branch.cond) {
            return Ok(());
        }
        qpu.branch_target = branch.target(qpu.pc).wrapping_add(offset) & !7;
        qpu.due |= due::after(BRANCH_DELAY, due::BRANCH);
        let link = Vector::splat(Branch::link(qpu.pc));
        self.write_both(op, link)
    }

    #[inline(always)]
    fn write_both(&mut self, op: &Op, value: Vector) -> Result<(), Problem> {
        self.write(&op.writes[ADD], value)?;
        self.write(&op.writes[MUL], value)?;
        self.set_flags(op, value, Vector::ZERO);
        Ok(())
    }

    /// Fills one port's latch.
    #[inline(always)]
    fn read(&mut self, op: &Op, port: usize) {
        let latch = reg::PORT_A + port as u8;
        let value = match op.sources[port] {
            Source::None => return,
            Source::Register(index) => *self.qpu.read_file(port, index),
            Source::Immediate(word) => Vector::splat(word),
            Source::LaneNumber => Vector::LANE_NUMBERS,
            Source::QpuNumber => Vector::splat(self.qpu.number.into()),
            Source::Leftover => self.qpu.reg(latch).last_quad(),
            // A FIFO that both ports name moves once.
            Source::Uniform | Source::Vpm if port == 1 && op.sources[0] == op.sources[1] => {
                *self.qpu.reg(reg::PORT_A)
            }
            Source::Uniform => Vector::splat(self.next_uniform()),
            Source::Vpm => return self.read_vpm(latch),
            Source::Fragment(input) => self.read_fragment(input),
            Source::Dma(direction) => {
                self.tell(Event::DmaWait(direction));
                Vector::ZERO
            }
            Source::Mutex => {
                self.acquire_mutex();
                match port {
                    0 => Vector::LANE_NUMBERS,
                    _ => Vector::splat(self.qpu.number.into()),
                }
            }
        };
        *self.qpu.reg_mut(latch) = value;
    }

    #[inline(always)]
    fn write(&mut self, write: &Write, value: Vector) -> Result<(), Problem> {
        match (write.target, write.pack) {
            (Target::None, _) => {}
            (Target::Register(index), None) if write.cond == Cond::Always => {
                *self.qpu.overwrite(index) = value;
            }
            (Target::Register(index), None) => {
                let mask = self.qpu.flags.mask(write.cond);
                self.qpu.overwrite(index).merge(&value, &mask);
            }
            // A fresh copy, so that only this path needs the value in memory.
            _ => self.write_anything(write, &value.map(|lane| lane))?,
        }
        Ok(())
    }

    #[inline(never)]
    fn write_anything(&mut self, write: &Write, value: &Vector) -> Result<(), Problem> {
        let (value, bits) = match write.pack {
            Some((mode, kind)) => (pack::pack(mode, kind, value), mode.mask()),
            None => (*value, !0),
        };
        let qpu = &mut *self.qpu;
        let mask = qpu.flags.mask(write.cond).map(|lane| lane & bits);
        match write.target {
            Target::Register(index) => qpu.overwrite(index).merge(&value, &mask),
            Target::R5Quads => {
                let (value, mask) = (value.spread_quad_leaders(), mask.spread_quad_leaders());
                qpu.reg_mut(reg::R5).merge(&value, &mask);
            }
            Target::R5All => {
                let (value, mask) = (Vector::splat(value.0[0]), Vector::splat(mask.0[0]));
                qpu.reg_mut(reg::R5).merge(&value, &mask);
            }
            // These FIFOs move whatever the condition.
            Target::Vpm => self.write_vpm(&value),
            Target::Texture(tmu, parameter) => self.ask_texture(tmu, parameter, &value)?,
            Target::Lookup(tmu) if qpu.requests[usize::from(tmu)].is_open() => {
                self.look_up_texture(tmu, &value)?
            }
            Target::Lookup(tmu) => self.look_up(tmu, &value),
            Target::Sfu(function) => {
                qpu.sfu.push(&function.apply(&value));
                qpu.due |= due::after(2, due::SFU);
            }
            Target::Mutex => self.release_mutex(),
            Target::Fragment(port) => self.write_tile(port, &value, &mask)?,
            // The rest take lane 0, and follow its condition.
            _ if mask.0[0] == 0 => {}
            Target::UniformAddress => qpu.uniform_address = value.0[0] & !3,
            Target::Interrupt => self.shared.interrupts |= u16::from(value.0[0] != 0) << qpu.number,
            Target::Setup(file) => self.set_up(file, value.0[0])?,
            Target::Dma(direction) => self.start_dma(direction, value.0[0])?,
            Target::None => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn set_flags(&mut self, op: &Op, value: Vector, carry: Vector) {
        let Some(unit) = op.flags else { return };
        let flags = &mut self.qpu.flags;
        match op.writes[usize::from(unit)].cond {
            Cond::Always => (flags.value, flags.carry) = (value, carry),
            cond => {
                let mask = flags.mask(cond);
                flags.value.merge(&value, &mask);
                flags.carry.merge(&carry, &mask);
            }
        }
    }

    #[inline(always)]
    fn retire(&mut self, branch_target: u32) -> Flow {
        let qpu = &mut *self.qpu;
        qpu.executed += 1;
        qpu.pc = qpu.pc.wrapping_add(INSTRUCTION_BYTES);
        let now = qpu.due & 0xff;
        qpu.due >>= 8;
        if now & due::SFU != 0 {
            *qpu.reg_mut(reg::R4) = qpu.sfu.pop();
        }
        if now & (due::END | due::SWITCH) != 0 {
            // A switch in a branch's first delay slot comes back to the branch's target.
            if now & (due::END | due::BRANCH) == due::BRANCH {
                qpu.pc = branch_target;
            }
            self.leave_thread(now & due::END != 0)
        } else if now & due::BRANCH != 0 {
            qpu.pc = branch_target;
            Flow::Jumped
        } else {
            Flow::Next
        }
    }
}
