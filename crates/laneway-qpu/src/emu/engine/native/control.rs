//! A block's control flow: its branch, its jumps to other blocks and its ways out.

use std::mem::offset_of;

use super::Exit;
use super::block::{Block, End, files_written, fixed_target, nth};
use super::frame::{CODE, EXITS, FUEL, Home, LINKS, Link, SUM, Stubs, T0, in_qpu};
use super::segment;
use super::x86::{Arith, Assembler, Cc, Compare, Constants, Label, Lanes, Mem, RAX, RCX};
use crate::emu::machine::dma::Direction;
use crate::emu::machine::due;
use crate::emu::machine::op::{Op, Source, Target};
use crate::emu::machine::qpu::Qpu;
use crate::emu::machine::reg;
use crate::emu::math::Flags;
use crate::isa::{BRANCH_DELAY, Branch, Cond, INSTRUCTION_BYTES};

/// Instructions that run between a write to the SFU and the first that sees its result.
const SFU_DELAY: u32 = 2;

const PC: Mem = in_qpu(offset_of!(Qpu, pc));
const DUE: Mem = in_qpu(offset_of!(Qpu, due));
const BRANCH_TARGET: Mem = in_qpu(offset_of!(Qpu, branch_target));

/// The moment before one of a block's instructions.
#[derive(Clone, Copy)]
struct Point {
    pc: u32,
    /// How many of the block's instructions have run.
    done: usize,
    due: u32,
}

pub(super) struct Translator<'a> {
    pub x: Assembler<'a>,
    /// With AVX-512, a bit for each condition whose mask register is up to date.
    pub masks: u8,
    pub leaves_trail: bool,
    stubs: [Label; EXITS.len()],
    point: Point,
    /// The ways out that still need their code, each at some point.
    leaves: Vec<(Label, Point, Exit)>,
    pub makes_segments: bool,

    /// Which instruction stands in for a branch that is always taken.
    taken_at: Option<usize>,
    /// Whether an earlier instruction has found that the turn is not private.
    pub is_shared: bool,
}

impl<'a> Translator<'a> {
    pub fn new(wide: bool, origin: usize, stubs: Stubs, constants: &'a mut Constants) -> Self {
        let mut x = Assembler::new(wide, origin, constants);
        Self {
            stubs: stubs.map(|stub| x.label_at(stub)),
            x,
            masks: 0,
            leaves_trail: false,
            point: Point {
                pc: 0,
                done: 0,
                due: 0,
            },
            leaves: Vec::new(),
            makes_segments: wide,

            taken_at: None,
            is_shared: false,
        }
    }

    pub fn block(mut self, block: &Block) -> Vec<u8> {
        let top = self.x.label_at(self.x.here());
        (self.point.pc, self.point.due) = (block.pc, block.due);
        if block.due != 0 {
            self.x.set(DUE, 0);
        }
        if let (End::Landing, Some(last)) = (&block.end, block.body.last()) {
            self.leave_if_target_reads(last);
        }
        let at_end = nth(block.pc, block.body.len());
        let End::Branch(op, branch, slots) = &block.end else {
            self.run(&block.body);
            match block.end {
                End::Landing => self.land(None, None),
                End::Continue => self.go_on(),
                _ => self.leave_now(),
            }
            return self.finish();
        };
        let target = fixed_target(branch, at_end);
        let top = (target == Some(block.pc) && block.due == 0).then_some(top);
        if let Some(ops) = block.without_branch() {
            self.find_target(op, branch, at_end);
            self.taken_at = Some(block.body.len());
            self.run(&ops);
            self.land(target, top);
        } else {
            self.run(&block.body);
            self.branch(op, branch, slots, top);
        }
        self.finish()
    }

    /// Adds the code that is seldom run.
    fn finish(mut self) -> Vec<u8> {
        for (label, point, exit) in std::mem::take(&mut self.leaves) {
            self.x.bind(label);
            self.x.imm64(Arith::Sub, FUEL, point.done as u32);
            self.x.set(PC, point.pc);
            if point.due != 0 {
                self.x.set(DUE, point.due);
            }
            self.x.jump(self.stub(exit));
        }
        self.x.finish()
    }

    pub fn home(&self, home: Home) -> Lanes {
        home.lanes(self.x.wide)
    }

    /// Where to jump, before the current instruction has changed anything, to have it interpreted.
    pub fn leave(&mut self) -> Label {
        match self.leaves.last() {
            Some(&(label, point, Exit::Interpret)) if point.done == self.point.done => label,
            _ => {
                let label = self.x.label();
                self.leaves.push((label, self.point, Exit::Interpret));
                label
            }
        }
    }

    pub fn leave_if(&mut self, cc: Cc) {
        let leave = self.leave();
        self.x.jump_if(cc, leave);
    }

    pub fn leave_now(&mut self) {
        let leave = self.leave();
        self.x.jump(leave);
    }

    /// The comparison that holds in the lanes that meet `cond`.
    pub fn comparison(&mut self, cond: Cond) -> (Lanes, Compare, Lanes) {
        let flag = Home::flag_of(cond).expect("the condition tests a flag");
        (self.home(flag), Home::test_of(cond), self.x.splat(0))
    }

    fn stub(&self, exit: Exit) -> Label {
        let index = EXITS.iter().position(|&known| known == exit);
        self.stubs[index.expect("every exit has a stub")]
    }

    fn run(&mut self, mut ops: &[Op]) {
        while let Some(op) = ops.first() {
            // A store may change the code after it.
            let stores = |op: &Op| op.targets().contains(&Target::Dma(Direction::Store));
            let sure = &ops[..ops.iter().position(stores).map_or(ops.len(), |n| n + 1)];
            let length = self.segment(sure).unwrap_or_else(|| {
                self.instruction(op, &sure[1..]);
                if op
                    .targets()
                    .iter()
                    .any(|target| matches!(target, Target::Sfu(_)))
                {
                    self.point.due |= due::after(SFU_DELAY, due::SFU);
                }
                1
            });
            self.count_instructions(length - 1);
            self.retire();
            ops = &ops[length..];
        }
    }

    /// Translates the first of `ops` as a whole if it can, and says how many.
    fn segment(&mut self, ops: &[Op]) -> Option<usize> {
        if !self.makes_segments {
            return None;
        }
        let limit = due::first(self.point.due, due::SFU).map_or(ops.len(), |after| after + 1);
        let (plan, length) = segment::plan(ops, limit)?;
        let label = self.x.label();
        plan.emit(&mut self.x, label);
        self.masks = 0;
        self.leaves.push((label, self.point, Exit::GaveUp));
        Some(length)
    }

    /// Ends the current instruction.
    fn retire(&mut self) {
        if self.point.due & due::SFU != 0 {
            self.deliver_sfu_result();
        }
        self.count_instructions(1);
    }

    fn count_instructions(&mut self, count: usize) {
        for _ in 0..count {
            let point = &mut self.point;
            if self.taken_at == Some(point.done) {
                point.due |= due::after(BRANCH_DELAY, due::BRANCH);
            }
            (point.pc, point.done, point.due) = (nth(point.pc, 1), point.done + 1, point.due >> 8);
        }
    }

    /// `top` is the start of this block, if that is where the branch goes.
    fn branch(&mut self, op: &Op, branch: &Branch, slots: &[Op], top: Option<Label>) {
        let pc = self.point.pc;
        let untaken = Flags::branch_test(branch.cond).map(|(cond, any)| self.test(cond, any));
        let whole = slots.len() == BRANCH_DELAY as usize;
        self.find_target(op, branch, pc);
        if let Some(last) = slots.last().filter(|_| whole && branch.adds_register) {
            self.leave_if_target_reads(last);
        }
        let link = self.x.splat(Branch::link(pc));
        self.x.load(SUM, link);
        self.write_both(op);
        let at_branch = self.point;
        self.point.due |= due::after(BRANCH_DELAY, due::BRANCH);
        self.retire();
        self.run(slots);

        if whole {
            self.land(fixed_target(branch, pc), top);
        } else {
            self.leave_now();
        }
        if let Some(untaken) = untaken {
            self.x.bind(untaken);
            self.point = at_branch;
            self.retire();
            self.go_on();
        }
    }

    fn find_target(&mut self, op: &Op, branch: &Branch, pc: u32) {
        if let Source::Register(index) = op.sources[0] {
            let last_lane = Home::Register(index).memory().plus(4 * 15);
            self.x.mov(RAX, last_lane);
            self.x.imm(Arith::Add, RAX, branch.target(pc));
            self.x.imm(Arith::And, RAX, !7);
            self.x.store(BRANCH_TARGET, RAX);
        } else {
            self.x.set(BRANCH_TARGET, branch.target(pc) & !7);
        }
    }

    /// Goes on if the branch is taken, and gives the label for when it is not.
    fn test(&mut self, cond: Cond, any: bool) -> Label {
        let untaken = self.x.label();
        let (flag, how, zero) = self.comparison(cond);
        if any {
            let taken = self.x.label();
            self.x.jump_if_any((flag, how, zero), T0, taken);
            self.x.jump(untaken);
            self.x.bind(taken);
        } else {
            (self.x).jump_if_any((flag, how.opposite(), zero), T0, untaken);
        }
        untaken
    }

    /// Leaves unless the block at the address in RAX is known not to read a file register that
    /// `last` writes.
    fn leave_if_target_reads(&mut self, last: &Op) {
        for index in files_written(last) {
            self.x.mov(RAX, BRANCH_TARGET);
            let link = self.find_link();
            self.leave_if(Cc::NotEqual);
            let port = usize::from(index >= reg::FILE_B);
            let read = link.plus(offset_of!(Link, reads) + port);
            self.x.imm_byte(Arith::Cmp, read, index);
            self.leave_if(Cc::Equal);
        }
    }

    /// The place in the table for the address in RAX. Sets the host's Z flag if it is that block's.
    fn find_link(&mut self) -> Mem {
        const { assert!(size_of::<Link>() == 2 * INSTRUCTION_BYTES as usize) };
        let link = Mem::at(LINKS, 0).indexed(RCX, 1);
        self.x.mov(RCX, RAX);
        (self.x).imm(
            Arith::And,
            RCX,
            (Link::COUNT as u32 - 1) * INSTRUCTION_BYTES,
        );
        self.x.imm(Arith::Add, RAX, 1);
        self.x
            .arith(Arith::Cmp, RAX, link.plus(offset_of!(Link, key)));
        link
    }

    /// Ends a taken branch, and the turn too if it is used up.
    fn land(&mut self, target: Option<u32>, top: Option<Label>) {
        match target {
            Some(target) => self.x.set(RAX, target),
            None => self.x.mov(RAX, BRANCH_TARGET),
        }
        self.x.store(PC, RAX);
        if self.point.due != 0 {
            self.x.set(DUE, self.point.due);
        }
        self.x.imm64(Arith::Sub, FUEL, self.point.done as u32);
        if self.leaves_trail {
            self.note_jump();
        }
        self.x.jump_if(Cc::LessOrEqual, self.stub(Exit::Spent));
        match top {
            // The table has only blocks that start with nothing pending.
            _ if self.point.due != 0 => self.x.jump(self.stub(Exit::Unlinked)),
            Some(top) => self.x.jump(top),
            None => self.jump_to_block(),
        }
    }

    /// Carries on in another block.
    fn go_on(&mut self) {
        let point = self.point;
        self.x.set(RAX, point.pc);
        self.x.store(PC, RAX);
        self.x.imm64(Arith::Sub, FUEL, point.done as u32);
        if point.due != 0 {
            self.x.set(DUE, point.due);
            return self.x.jump(self.stub(Exit::Unlinked));
        }
        self.jump_to_block();
    }

    /// Jumps to the block for the address in RAX.
    fn jump_to_block(&mut self) {
        let link = self.find_link();
        self.x.jump_if(Cc::NotEqual, self.stub(Exit::Unlinked));
        self.x.mov(RAX, link.plus(offset_of!(Link, offset)));
        self.x.arith64(Arith::Add, RAX, CODE);
        self.x.jump_to(RAX);
    }
}
