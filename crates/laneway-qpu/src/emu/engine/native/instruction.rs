//! One instruction: check, compute, and only then write.

use super::block::is_io;
use super::control::Translator;
use super::frame::{Home, PRODUCT, SPILL, SUM, T0, T1};
use super::x86::{Compare, Lanes, VReg, op};
use crate::emu::machine::op::{ADD, MUL, Op, Source, Target, Write};
use crate::emu::machine::reg;
use crate::emu::math::Vector;
use crate::isa::{AddOp, Alu, Cond, Instruction, MulOp, Pack, Unpack};

const RESULTS: [VReg; 2] = [SUM, PRODUCT];

impl Translator<'_> {
    /// `later` are the instructions that surely follow.
    pub fn instruction(&mut self, op: &Op, later: &[Op]) {
        if op.shared {
            self.leave_if_private();
        }
        match op.instruction {
            Instruction::Alu(alu) => self.alu(op, &alu, later),
            Instruction::Load(load) => {
                if let Some(semaphore) = load.semaphore() {
                    self.leave_unless_can_count(semaphore);
                }
                if op.flags.is_some() || op.targets() != [Target::None; 2] {
                    let value = self.x.constant(Vector::from_fn(|i| load.lane_value(i)));
                    self.x.load(SUM, value);
                    self.write_both(op);
                }
                if let Some(semaphore) = load.semaphore() {
                    self.count(semaphore);
                }
            }
            Instruction::Branch(_) => unreachable!("branches end blocks"),
        }
    }

    /// Gives both outputs the value in `SUM`.
    pub fn write_both(&mut self, op: &Op) {
        self.x.load(PRODUCT, SUM);
        self.write_outside(op);
        let zero = self.x.splat(0);
        self.write_registers(op, zero);
    }

    fn alu(&mut self, op: &Op, alu: &Alu, later: &[Op]) {
        if let Some(tmu) = op.loads_tmu() {
            self.leave_unless_result(tmu);
        }
        let wanted = op.writes[ADD].target != Target::None || op.flags == Some(ADD as u8);
        if !wanted
            && !op.uses_mul_result()
            && alu.mul_op == MulOp::Nop
            && op.sources == [Source::Vpm, Source::None]
        {
            self.skim_vpm();
            return self.consume(op);
        }
        let mut ports = [None; 2];
        for port in 0..2 {
            ports[port] = match op.sources[port] {
                Source::Uniform | Source::Vpm if port == 1 && op.sources[0] == op.sources[1] => {
                    ports[0]
                }
                source => self.peek(source, port),
            };
        }
        // A latch matters only if nothing fills it again before the interpreter could look.
        for (port, value) in ports.into_iter().enumerate() {
            let latch = reg::PORT_A + port as u8;
            if let Some(value) = value.filter(|_| !later.iter().any(|op| op.fills(latch))) {
                self.x.copy(Home::Register(latch).memory(), value, T0);
            }
        }
        if let (Some((_, mode, _)), Some(packed)) = (op.unpack, ports[0]) {
            self.unpack(mode, packed);
        }
        let [[a, b], [c, d]] = op.operands.map(|pair| {
            pair.map(|index| match index {
                reg::UNPACKED => Home::Register(index).memory().into(),
                // Only an idle ALU can name a port that reads nothing.
                reg::PORT_A.. => ports[usize::from(index - reg::PORT_A)].unwrap_or(T0.into()),
                _ => self.home(Home::Register(index)),
            })
        });

        let multiplies = |op: &Op| op.fills(reg::PRODUCT);
        let is_last_product = multiplies(op) && !later.iter().any(multiplies);
        let add_op = if wanted { alu.add_op } else { AddOp::Nop };
        let carry = self.add(add_op, a, b, op.flags == Some(ADD as u8));
        self.mul(alu.mul_op, c, d);
        if alu.mul_op != MulOp::Nop {
            self.rotate(op);
        }
        let floats = [adds_floats(add_op), alu.mul_op.is_float()];
        self.leave_on_nan(floats);
        for unit in [ADD, MUL].into_iter().filter(|&unit| floats[unit]) {
            if unit == MUL && is_last_product || !feeds_only_floats(op, unit, later) {
                // Adding +0 changes only −0.
                self.x.with(op::FADD, RESULTS[unit], RESULTS[unit], 0);
            }
        }

        self.write_outside(op);
        self.consume(op);
        if is_last_product {
            self.x.save(Home::Register(reg::PRODUCT).memory(), PRODUCT);
        }
        self.write_registers(op, carry);
    }

    fn leave_on_nan(&mut self, [sum, product]: [bool; 2]) {
        let (a, b) = match (sum, product) {
            (false, false) => return,
            (true, false) => (SUM, SUM),
            (false, true) => (PRODUCT, PRODUCT),
            (true, true) => (SUM, PRODUCT),
        };
        let leave = self.leave();
        (self.x).jump_if_any((a.into(), Compare::Unordered, b.into()), T0, leave);
    }

    /// The one write that can still make the block leave, so it comes before all others.
    fn write_outside(&mut self, op: &Op) {
        for (write, value) in op.writes.iter().zip(RESULTS) {
            if is_io(write.target) {
                self.write_noted(write.target, value);
            }
        }
    }

    fn write_registers(&mut self, op: &Op, carry: Lanes) {
        // Flags see a result before it is packed, but conditions see the flags from before.
        let keeps_flag_value = op
            .flags
            .is_some_and(|unit| op.writes[unit as usize].pack.is_some());
        let kept = Home::Register(reg::UNPACKED).memory();
        if let Some(unit) = op.flags.filter(|_| keeps_flag_value) {
            self.x.save(kept, RESULTS[usize::from(unit)]);
        }
        for (write, value) in op.writes.iter().zip(RESULTS) {
            self.write_register(write, value);
        }
        let Some(unit) = op.flags.map(usize::from) else {
            return;
        };
        let (cond, value) = (op.writes[unit].cond, RESULTS[unit]);
        if keeps_flag_value {
            self.x.load(value, kept);
        }
        let carry = self.x.in_register(carry, RESULTS[ADD + MUL - unit]);
        let mut flags = [(Home::FlagCarry, carry), (Home::FlagValue, value)];
        // The flag that the condition reads changes last.
        if matches!(cond, Cond::CarrySet | Cond::CarryClear) {
            flags.reverse();
        }
        for (flag, value) in flags {
            self.write_where(cond, self.home(flag), value);
        }
        self.masks = 0;
    }

    fn write_register(&mut self, write: &Write, value: VReg) {
        let r5 = self.home(Home::Register(reg::R5));
        match write.target {
            Target::Register(index) => {
                let home = self.home(Home::Register(index));
                if let Some((mode, _)) = write.pack {
                    self.pack(mode, value, home);
                }
                self.write_where(write.cond, home, value);
            }
            Target::R5All => {
                self.x.broadcast(T0, value);
                self.x.save(r5, T0);
            }
            Target::R5Quads => {
                // The flags may yet need the result, whose register the permutation borrows.
                self.x.save(SPILL, value);
                let leaders = Vector::LANE_NUMBERS.spread_quad_leaders();
                let leaders = self.x.constant(leaders);
                self.x.load(T1, leaders);
                self.x.permute(value, T1, T0);
                self.x.save(r5, value);
                self.x.load(value, SPILL);
            }
            _ => {}
        }
    }

    /// Spoils `T0` and `T1`.
    fn write_where(&mut self, cond: Cond, to: Lanes, value: VReg) {
        if cond == Cond::Always {
            return self.x.save(to, value);
        }
        let (flag, how, zero) = self.comparison(cond);
        if self.x.wide {
            let mask = cond.code() - 1;
            if self.masks >> mask & 1 == 0 {
                let flag = self.x.in_register(flag, T0);
                self.x.compare_to_mask(mask, how, flag, zero);
                self.masks |= 1 << mask;
            }
            // A load cannot be served from a masked store that is still on its way.
            let merged = self.x.in_register(to, T1);
            self.x.save_masked(merged.into(), value, mask);
            self.x.save(to, merged);
        } else {
            let inverted = self.x.compare_to_signs(T0, (flag, how, zero));
            let old = self.x.in_register(to, T1);
            let (clear, set) = if inverted { (value, old) } else { (old, value) };
            self.x.blend(old, clear, set, T0);
            self.x.save(to, old);
        }
    }

    /// Integers only.
    fn unpack(&mut self, mode: Unpack, packed: Lanes) {
        let (left, right, by) = match mode {
            Unpack::None => (0, op::SHR, 0),
            Unpack::HalfA => (16, op::ASR, 16),
            Unpack::HalfB => (0, op::ASR, 16),
            Unpack::ByteA => (24, op::SHR, 24),
            Unpack::ByteB => (16, op::SHR, 24),
            Unpack::ByteC => (8, op::SHR, 24),
            Unpack::ByteD | Unpack::ReplicateD => (0, op::SHR, 24),
        };
        self.x.with(op::SHL, T0, packed, left);
        self.x.with(right, T0, T0, by);
        if mode == Unpack::ReplicateD {
            self.x.with(op::MUL, T0, T0, 0x0101_0101);
        }
        self.x.save(Home::Register(reg::UNPACKED).memory(), T0);
    }

    /// Makes `value` what `old` becomes when its low bits are packed into it.
    fn pack(&mut self, mode: Pack, value: VReg, old: Lanes) {
        if mode == Pack::Bytes {
            self.x.with(op::AND, value, value, 0xff);
            return self.x.with(op::MUL, value, value, 0x0101_0101);
        }
        let mask = mode.mask();
        self.x.with(op::SHL, value, value, mask.trailing_zeros());
        self.x.with(op::AND, value, value, mask);
        self.x.with(op::AND, T0, old, !mask);
        self.x.binary(op::OR, value, value, T0);
    }
}

fn adds_floats(op: AddOp) -> bool {
    matches!(op, AddOp::Fadd | AddOp::Fsub)
}

/// Whether an ALU's result goes to an accumulator that only float arithmetic reads before it is
/// replaced. The sign of a zero cannot then be seen.
fn feeds_only_floats(op: &Op, unit: usize, later: &[Op]) -> bool {
    let replaces = |write: &Write| match write.target {
        Target::Register(index) if write.cond == Cond::Always && write.pack.is_none() => {
            Some(index)
        }
        _ => None,
    };
    let Some(index) = replaces(&op.writes[unit]).filter(|&index| index >= reg::R0) else {
        return false;
    };
    // A special instruction could stall for ever, and leave the registers to be looked at.
    for next in later.iter().take_while(|next| !next.special) {
        if let Instruction::Alu(alu) = next.instruction {
            let blind = [
                adds_floats(alu.add_op) || alu.add_op == AddOp::Nop,
                matches!(alu.mul_op, MulOp::Fmul | MulOp::Nop),
            ];
            if (0..2).any(|unit| !blind[unit] && next.operands[unit].contains(&index)) {
                break;
            }
        }
        if next
            .writes
            .iter()
            .any(|write| replaces(write) == Some(index))
        {
            return op.flags != Some(unit as u8);
        }
    }
    false
}
