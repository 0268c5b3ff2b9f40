//! The values of a segment, each defined once from earlier ones.

use crate::emu::engine::native::frame::Home;
use crate::emu::engine::native::x86::{Opcode, op};
use crate::emu::math::Vector;
use crate::isa::Cond;

/// A node's place in its graph.
pub(super) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mask {
    /// A bit for each lane.
    Known(u16),
    /// The lanes where a condition holds, given the flag word that it reads.
    Where(Cond, Id),
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub code: Opcode,
    pub operands: [Id; 2],
    /// The lanes that it gives, and where the others come from.
    pub merge: Option<(Mask, Id)>,
    /// Whether the segment must give up if the first operand has a NaN.
    pub refuses_nan: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Node {
    /// What a home holds when the segment starts.
    Initial(Home),
    Constant(Vector),
    /// The segment's uniform with this number.
    Uniform(usize),
    Operation(Operation),
}

impl Node {
    pub fn inputs(&self) -> impl Iterator<Item = Id> + use<> {
        let mut inputs = [None; 4];
        if let Self::Operation(Operation {
            operands: [a, b],
            merge,
            ..
        }) = *self
        {
            let flag = match merge {
                Some((Mask::Where(_, flag), _)) => Some(flag),
                _ => None,
            };
            inputs = [Some(a), Some(b), merge.map(|(_, old)| old), flag];
        }
        inputs.into_iter().flatten()
    }
}

/// A QPU's value in two forms, of which only those that are used get computed.
#[derive(Clone, Copy)]
pub(super) struct Value {
    /// For float arithmetic alone, which is blind to the sign of a zero and passes a NaN on.
    pub raw: Id,
    /// For everything else.
    pub exact: Id,
    /// A bit for each lane that is known to come from float arithmetic.
    floats: u16,
}

impl From<Id> for Value {
    fn from(id: Id) -> Self {
        Self {
            raw: id,
            exact: id,
            floats: 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// What each home holds at the end, if that has changed.
    pub results: Vec<(Home, Id)>,
    pub uniforms: usize,
    zero: Option<Id>,
}

impl Graph {
    pub fn push(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn constant(&mut self, value: Vector) -> Id {
        self.push(Node::Constant(value))
    }

    pub fn zero(&mut self) -> Id {
        let zero = self.zero.unwrap_or_else(|| self.constant(Vector::ZERO));
        *self.zero.insert(zero)
    }

    pub fn is_zero(&self, id: Id) -> bool {
        self.zero == Some(id)
    }

    pub fn known(&self, id: Id) -> Option<Vector> {
        match self.nodes[id] {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// `code` must work on whole lanes.
    pub fn binary(&mut self, code: Opcode, a: Id, b: Id) -> Id {
        self.push(Node::Operation(Operation {
            code,
            operands: [a, b],
            merge: None,
            refuses_nan: false,
        }))
    }

    /// `id` with only these bits of each lane.
    pub fn and(&mut self, id: Id, bits: u32) -> Id {
        if let Some(value) = self.known(id) {
            return self.constant(value.map(|lane| lane & bits));
        }
        let bits = self.constant(Vector::splat(bits));
        self.binary(op::AND, id, bits)
    }

    pub fn float(&mut self, code: Opcode, a: Value, b: Value) -> Value {
        let raw = self.binary(code, a.raw, b.raw);
        self.floats(raw)
    }

    /// Adding +0 changes only −0. This is the one way from a raw value to an exact one, so every
    /// NaN that matters passes here.
    fn floats(&mut self, raw: Id) -> Value {
        let operands = [raw, self.zero()];
        let exact = self.push(Node::Operation(Operation {
            code: op::FADD,
            operands,
            merge: None,
            refuses_nan: true,
        }));
        Value {
            raw,
            exact,
            floats: !0,
        }
    }

    /// Lane i gets what lane `indices[i] & 15` has.
    pub fn permute(&mut self, indices: Id, value: Value) -> Value {
        let raw = self.binary(op::PERMUTE, indices, value.raw);
        if value.floats == !0 {
            self.floats(raw)
        } else if value.raw == value.exact {
            raw.into()
        } else {
            let exact = self.binary(op::PERMUTE, indices, value.exact);
            Value {
                raw,
                exact,
                floats: 0,
            }
        }
    }

    /// `new` in the lanes of `mask`, and `old` in the others.
    pub fn select(&mut self, mask: Mask, new: Value, old: Value) -> Value {
        let floats = match mask {
            Mask::Known(0) => return old,
            Mask::Known(u16::MAX) => return new,
            Mask::Known(lanes) => new.floats & lanes | old.floats & !lanes,
            Mask::Where(..) => new.floats & old.floats,
        };
        let raw = self.merge(mask, new.raw, old.raw);
        if floats == !0 {
            self.floats(raw)
        } else if (new.raw, old.raw) == (new.exact, old.exact) {
            raw.into()
        } else {
            let exact = self.merge(mask, new.exact, old.exact);
            Value { raw, exact, floats }
        }
    }

    /// The operation that gives `new` is done again under the mask, which takes no extra step.
    fn merge(&mut self, mask: Mask, new: Id, old: Id) -> Id {
        let operation = match self.nodes[new] {
            Node::Operation(operation) if operation.merge.is_none() => operation,
            _ => Operation {
                code: op::OR,
                operands: [new; 2],
                merge: None,
                refuses_nan: false,
            },
        };
        let merge = Some((mask, old));
        self.push(Node::Operation(Operation { merge, ..operation }))
    }
}
