//! From a graph to host registers and code.

use super::graph::{Graph, Id, Mask, Node, Operation};
use crate::emu::engine::native::frame::{Home, SUM, UNIFORM, UNIFORM_BASE, UNIFORM_END};
use crate::emu::engine::native::x86::{Arith, Assembler, Cc, Label, Lanes, Mem, RAX, VReg};

/// A bit for each host register that holds nothing between instructions, but for [`SUM`].
const SPARE: u32 = 0xffff_f00e;
/// The mask registers from 1 up that conditions may use.
const MASKS: usize = 6;

/// A graph whose values all have a place.
pub struct Plan {
    graph: Graph,
    /// The register of each node that is used and needs one.
    registers: Vec<Option<VReg>>,
    /// The values to test for NaN after each node, two at a time.
    checks: Vec<Option<[Id; 2]>>,
}

impl Plan {
    /// Gives `None` if the host has too few registers.
    pub(super) fn new(graph: Graph) -> Option<Self> {
        let nodes = &graph.nodes;
        let (mut last_use, mut is_result) = (vec![None; nodes.len()], vec![false; nodes.len()]);
        for &(_, id) in &graph.results {
            (last_use[id], is_result[id]) = (Some(nodes.len()), true);
        }
        let (mut checks, mut unpaired) = (vec![None; nodes.len()], None);
        for id in (0..nodes.len()).rev() {
            if last_use[id].is_none() {
                continue;
            }
            for input in nodes[id].inputs() {
                last_use[input].get_or_insert(id);
            }
            // Unless it is merged, the result shows a NaN as well, and it is mostly kept anyway.
            if let Node::Operation(Operation {
                refuses_nan: true,
                merge,
                operands,
                ..
            }) = nodes[id]
            {
                let tested = if merge.is_some() { operands[0] } else { id };
                let at = unpaired.unwrap_or(id);
                let [first, _] = checks[at].unwrap_or([tested; 2]);
                checks[at] = Some([first, tested]);
                last_use[tested] = last_use[tested].max(Some(at + 1));
                unpaired = unpaired.xor(Some(id));
            }
        }

        let (mut registers, mut free) = (vec![None; nodes.len()], SPARE);
        let mut holders = Vec::<Id>::new();
        for (id, node) in nodes
            .iter()
            .enumerate()
            .filter(|&(id, _)| last_use[id].is_some())
        {
            let merged = match node {
                Node::Constant(_) if !graph.is_zero(id) => continue,
                // A home may be overwritten before what it held is written to another.
                Node::Initial(_) | Node::Uniform(_) if !is_result[id] => continue,
                Node::Operation(operation) => operation.merge.map(|(_, old)| old),
                _ => None,
            };
            let mut reused = None;
            holders.retain(|&holder| {
                let register = registers[holder].map_or(0, |VReg(number)| 1 << number);
                let is_over = match merged {
                    Some(old) if old == holder && last_use[old] == Some(id) => {
                        reused = registers[old];
                        return false;
                    }
                    // A merge first copies to its register, so that cannot be an operand's.
                    Some(_) => last_use[holder] < Some(id),
                    None => last_use[holder] <= Some(id),
                };
                free |= if is_over { register } else { 0 };
                !is_over
            });
            let register = reused.or((free != 0).then(|| VReg(free.trailing_zeros() as u8)))?;
            free &= !(1 << register.0);
            registers[id] = Some(register);
            holders.push(id);
        }
        Some(Self {
            graph,
            registers,
            checks,
        })
    }

    /// Spoils all mask registers.
    pub fn emit(&self, x: &mut Assembler<'_>, give_up: Label) {
        let uniform_bytes = 4 * self.graph.uniforms as u32;
        if uniform_bytes > 0 {
            x.mov(RAX, UNIFORM_END);
            x.arith(Arith::Sub, RAX, UNIFORM);
            x.jump_if(Cc::Below, give_up);
            x.imm(Arith::Cmp, RAX, uniform_bytes);
            x.jump_if(Cc::Below, give_up);
        }
        let (mut masks, mut has_checked) = (Vec::new(), false);
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let Some(to) = self.registers[id] else {
                continue;
            };
            match *node {
                Node::Initial(home) => x.load(to, home.lanes(true)),
                Node::Uniform(n) => x.broadcast(to, uniform(n)),
                Node::Operation(operation) => self.operate(x, to, operation, &mut masks),
                Node::Constant(value) => {
                    let value = x.constant(value);
                    x.load(to, value);
                }
            }
            if let Some(pair) = self.checks[id] {
                let [a, b] = pair.map(|id| self.place(x, id));
                let a = x.in_register(a, SUM);
                x.note_nans(a, b, has_checked);
                has_checked = true;
            }
        }
        if has_checked {
            x.jump_if_nan_noted(give_up);
        }
        for &(home, id) in &self.graph.results {
            let value = self.place(x, id);
            x.copy(home.lanes(true), value, SUM);
        }
        if uniform_bytes > 0 {
            x.imm(Arith::Add, UNIFORM, uniform_bytes);
        }
    }

    fn operate(
        &self,
        x: &mut Assembler<'_>,
        to: VReg,
        operation: Operation,
        masks: &mut Vec<Mask>,
    ) {
        let mut mask = 0;
        if let Some((wanted, old)) = operation.merge {
            mask = self.mask_register(x, wanted, masks);
            let old = self.place(x, old);
            x.load(to, old);
        }
        let [mut a, mut b] = operation.operands;
        if operation.code.commutes() && !self.is_in_register(a) && self.is_in_register(b) {
            (a, b) = (b, a);
        }
        let a = self.place(x, a);
        let a = x.in_register(a, SUM);
        if let (None, Node::Uniform(n)) = (self.registers[b], &self.graph.nodes[b]) {
            return x.masked_with_word(operation.code, (to, mask), a, uniform(*n));
        }
        let b = self.place(x, b);
        x.masked(operation.code, (to, mask), a, b);
    }

    fn is_in_register(&self, id: Id) -> bool {
        self.registers[id].is_some()
            || matches!(self.graph.nodes[id], Node::Initial(home) if matches!(home.lanes(true), Lanes::Reg(_)))
    }

    /// `held` are the masks in registers 1 and up.
    fn mask_register(&self, x: &mut Assembler<'_>, mask: Mask, held: &mut Vec<Mask>) -> u8 {
        if let Some(index) = held.iter().position(|&held| held == mask) {
            return index as u8 + 1;
        }
        if held.len() == MASKS {
            held.clear();
        }
        held.push(mask);
        let register = held.len() as u8;
        match mask {
            Mask::Known(lanes) => x.set_mask(register, lanes),
            Mask::Where(cond, flag) => {
                let (flag, zero) = (self.place(x, flag), x.splat(0));
                let flag = x.in_register(flag, SUM);
                x.compare_to_mask(register, Home::test_of(cond), flag, zero);
            }
        }
        register
    }

    /// A uniform that has no register comes in [`SUM`].
    fn place(&self, x: &mut Assembler<'_>, id: Id) -> Lanes {
        match (self.registers[id], self.graph.nodes[id]) {
            (Some(register), _) => register.into(),
            (None, Node::Constant(value)) => x.constant(value),
            (None, Node::Initial(home)) => home.lanes(true),
            (None, Node::Uniform(n)) => {
                x.broadcast(SUM, uniform(n));
                SUM.into()
            }
            _ => unreachable!("whatever is computed and used has a register"),
        }
    }
}

fn uniform(number: usize) -> Mem {
    Mem::at(UNIFORM_BASE, 4 * number).indexed(UNIFORM, 0)
}
