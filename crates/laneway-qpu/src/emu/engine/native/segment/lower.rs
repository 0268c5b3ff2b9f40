//! From instructions to a graph.

use super::graph::{Graph, Id, Mask, Node, Value};
use crate::emu::engine::native::frame::Home;
use crate::emu::engine::native::x86::{Opcode, op};
use crate::emu::machine::op::{ADD, MUL, Op, Source, Target, Write};
use crate::emu::machine::reg;
use crate::emu::math::float::Exact;
use crate::emu::math::{Flags, Vector, alu};
use crate::isa::{AddOp, Alu, Cond, Instruction, MulOp, Rotation};

/// Whether a segment can hold `op`, which must be translatable.
pub(super) fn is_plain(op: &Op) -> bool {
    let reads = |source: &Source| {
        use Source::{Immediate, LaneNumber, None, Register, Uniform};
        matches!(
            source,
            None | Register(_) | Immediate(_) | LaneNumber | Uniform
        )
    };
    let writes = |write: &Write| {
        write.pack.is_none() && (write.target == Target::None || home_of(write.target).is_some())
    };
    let computes = match op.instruction {
        Instruction::Alu(alu) => {
            (alu.add_op == AddOp::Nop || add_opcode(alu.add_op).is_some()) && can_multiply(&alu)
        }
        Instruction::Load(_) => true,
        Instruction::Branch(_) => false,
    };
    computes
        && !op.special
        && op.unpack.is_none()
        && op.sources.iter().all(reads)
        && op.writes.iter().all(writes)
}

fn can_multiply(alu: &Alu) -> bool {
    match alu.mul_op {
        MulOp::Nop | MulOp::Fmul | MulOp::Mul24 => true,
        MulOp::V8min | MulOp::V8max => alu.mul_args[0] == alu.mul_args[1],
        _ => false,
    }
}

fn add_opcode(operation: AddOp) -> Option<Opcode> {
    Some(match operation {
        AddOp::Fadd => op::FADD,
        AddOp::Fsub => op::FSUB,
        AddOp::Add => op::ADD,
        AddOp::Sub => op::SUB,
        AddOp::Shr => op::SHR,
        AddOp::Asr => op::ASR,
        AddOp::Shl => op::SHL,
        AddOp::Min => op::MIN,
        AddOp::Max => op::MAX,
        AddOp::And => op::AND,
        AddOp::Or => op::OR,
        AddOp::Xor => op::XOR,
        _ => return None,
    })
}

pub(super) fn home_of(target: Target) -> Option<Home> {
    match target {
        Target::Register(index) => Some(Home::Register(index)),
        Target::R5All | Target::R5Quads => Some(Home::Register(reg::R5)),
        _ => None,
    }
}

pub(super) struct Lowering {
    graph: Graph,
    /// What each home that has been read or written now holds.
    values: Vec<(Home, Value)>,
}

impl Lowering {
    pub fn new(instructions: usize) -> Self {
        let mut graph = Graph::default();
        graph.nodes.reserve(12 * instructions);
        Self {
            graph,
            values: Vec::with_capacity(32),
        }
    }

    /// `later` surely run afterwards, so a latch that they fill need not be filled here.
    pub fn finish(mut self, later: &[Op]) -> Graph {
        for (home, value) in self.values {
            let is_same =
                matches!(self.graph.nodes[value.exact], Node::Initial(from) if from == home);
            let is_refilled = matches!(home, Home::Register(latch @ reg::PORT_A..) if later.iter().any(|op| op.fills(latch)));
            if !is_same && !is_refilled {
                self.graph.results.push((home, value.exact));
            }
        }
        self.graph
    }

    pub fn instruction(&mut self, op: &Op) {
        let (results, carry) = match op.instruction {
            Instruction::Alu(alu) => self.alu(op, &alu),
            Instruction::Load(load) => {
                let value = Vector::from_fn(|lane| load.lane_value(lane));
                ([self.graph.constant(value).into(); 2], self.graph.zero())
            }
            Instruction::Branch(_) => unreachable!("branches end segments"),
        };
        for (write, mut value) in op.writes.iter().zip(results) {
            let Some(home) = home_of(write.target) else {
                continue;
            };
            if home == Home::Register(reg::R5) {
                let leaders = match write.target {
                    Target::R5All => self.graph.zero(),
                    _ => self
                        .graph
                        .constant(Vector::LANE_NUMBERS.spread_quad_leaders()),
                };
                value = self.graph.permute(leaders, value);
            }
            let mask = self.mask(write.cond);
            self.write(home, mask, value);
        }
        if let Some(unit) = op.flags.map(usize::from) {
            let mask = self.mask(op.writes[unit].cond);
            self.write(Home::FlagValue, mask, results[unit].exact.into());
            self.write(Home::FlagCarry, mask, carry.into());
        }
    }

    /// Both results, and the carries.
    fn alu(&mut self, op: &Op, alu: &Alu) -> ([Value; 2], Id) {
        for (port, source) in op.sources.into_iter().enumerate() {
            let value = match source {
                Source::None => continue,
                Source::Register(index) => self.get(Home::Register(index)),
                Source::Immediate(word) => self.graph.constant(Vector::splat(word)).into(),
                Source::LaneNumber => self.graph.constant(Vector::LANE_NUMBERS).into(),
                Source::Uniform => self.graph.push(Node::Uniform(self.graph.uniforms)).into(),
                _ => unreachable!("not plain"),
            };
            self.set(Home::Register(reg::PORT_A + port as u8), value);
        }
        self.graph.uniforms += usize::from(op.sources.contains(&Source::Uniform));

        let mut carry = self.graph.zero();
        let mut results = [Value::from(carry); 2];
        if let Some(code) = add_opcode(alu.add_op) {
            let [a, b] = op.operands[ADD].map(|index| self.get(Home::Register(index)));
            results[ADD] = self.add(alu.add_op, code, a, b);
            if op.flags == Some(ADD as u8) {
                carry = self.carry(alu.add_op, a.exact, b.exact, results[ADD].exact);
            }
        }
        if alu.mul_op != MulOp::Nop {
            let [a, b] = op.operands[MUL].map(|index| self.get(Home::Register(index)));
            results[MUL] = self.multiply(alu.mul_op, a, b);
            if let Some((rotation, in_quads)) = op.rotation {
                let indices = self.rotation(rotation, in_quads);
                results[MUL] = self.graph.permute(indices, results[MUL]);
            }
            self.set(Home::Register(reg::PRODUCT), results[MUL]);
        }
        (results, carry)
    }

    fn add(&mut self, operation: AddOp, code: Opcode, a: Value, b: Value) -> Value {
        let graph = &mut self.graph;
        if let Some((a, b)) = graph.known(a.exact).zip(graph.known(b.exact)) {
            return graph.constant(alu::add::<Exact>(operation, &a, &b)).into();
        }
        let b = match operation {
            AddOp::Or if a.exact == b.exact => return a,
            AddOp::Fadd | AddOp::Fsub => return graph.float(code, a, b),
            AddOp::Shr | AddOp::Asr | AddOp::Shl => graph.and(b.exact, 31),
            _ => b.exact,
        };
        graph.binary(code, a.exact, b).into()
    }

    /// The carries, in the top bits, as [`alu::add_carry`] has them.
    fn carry(&mut self, operation: AddOp, a: Id, b: Id, result: Id) -> Id {
        let graph = &mut self.graph;
        let (code, left, right) = match operation {
            AddOp::Fadd | AddOp::Fsub => {
                let zero = graph.zero();
                (op::AND_NOT, result, graph.binary(op::SUB, zero, result))
            }
            AddOp::Add => {
                let either = graph.binary(op::OR, a, b);
                (
                    op::OR,
                    graph.binary(op::AND, a, b),
                    graph.binary(op::AND_NOT, result, either),
                )
            }
            AddOp::Sub => {
                let differ = graph.binary(op::XOR, a, b);
                (
                    op::OR,
                    graph.binary(op::AND_NOT, a, b),
                    graph.binary(op::AND_NOT, differ, result),
                )
            }
            AddOp::Shr | AddOp::Asr => {
                let (width, count) = (graph.constant(Vector::splat(32)), graph.and(b, 31));
                (op::SHL, a, graph.binary(op::SUB, width, count))
            }
            AddOp::Shl => {
                let (one, count) = (graph.constant(Vector::splat(1)), graph.and(b, 31));
                (op::SHL, a, graph.binary(op::SUB, count, one))
            }
            // Where the signs differ, that of b decides; elsewhere b − a cannot overflow.
            AddOp::Min | AddOp::Max => {
                let (differ, gap) = (graph.binary(op::XOR, a, b), graph.binary(op::SUB, b, a));
                (
                    op::OR,
                    graph.binary(op::AND, differ, b),
                    graph.binary(op::AND_NOT, differ, gap),
                )
            }
            _ => return graph.zero(),
        };
        graph.binary(code, left, right)
    }

    fn multiply(&mut self, operation: MulOp, a: Value, b: Value) -> Value {
        match operation {
            MulOp::Fmul => self.graph.float(op::FMUL, a, b),
            MulOp::Mul24 => {
                let [a, b] = [a, b].map(|factor| self.graph.and(factor.exact, 0x00ff_ffff));
                self.graph.binary(op::MUL, a, b).into()
            }
            _ => a,
        }
    }

    /// The lane from which each lane takes its value.
    fn rotation(&mut self, rotation: Rotation, in_quads: bool) -> Id {
        let lanes = Vector::LANE_NUMBERS;
        if let Rotation::By(by) = rotation {
            return self.graph.constant(match in_quads {
                true => lanes.rotate_quads(by.into()),
                false => lanes.rotate(by.into()),
            });
        }
        let r5 = self.get(Home::Register(reg::R5)).exact;
        let graph = &mut self.graph;
        let (first, own) = (graph.zero(), graph.constant(lanes));
        let by = graph.binary(op::PERMUTE, first, r5);
        let indices = graph.binary(op::SUB, own, by);
        if !in_quads {
            return indices;
        }
        let (within, quad) = (
            graph.and(indices, 3),
            graph.constant(lanes.spread_quad_leaders()),
        );
        graph.binary(op::OR, within, quad)
    }

    fn mask(&mut self, cond: Cond) -> Mask {
        let Some(home) = Home::flag_of(cond) else {
            return Mask::Known(if cond == Cond::Always { !0 } else { 0 });
        };
        let flag = self.get(home).exact;
        let Some(value) = self.graph.known(flag) else {
            return Mask::Where(cond, flag);
        };
        let lanes = Flags {
            value,
            carry: value,
        }
        .mask(cond)
        .0;
        Mask::Known(
            lanes
                .iter()
                .rfold(0, |bits, lane| bits << 1 | (lane & 1) as u16),
        )
    }

    fn write(&mut self, home: Home, mask: Mask, new: Value) {
        let old = self.get(home);
        let value = self.graph.select(mask, new, old);
        self.set(home, value);
    }

    fn get(&mut self, home: Home) -> Value {
        if let Some(&(_, value)) = self.values.iter().find(|(known, _)| *known == home) {
            return value;
        }
        let value = self.graph.push(Node::Initial(home)).into();
        self.values.push((home, value));
        value
    }

    fn set(&mut self, home: Home, value: Value) {
        match self.values.iter_mut().find(|(known, _)| *known == home) {
            Some((_, place)) => *place = value,
            None => self.values.push((home, value)),
        }
    }
}
