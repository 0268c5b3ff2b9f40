//! Lookups of memory through the TMUs.

use std::mem::offset_of;

use super::control::Translator;
use super::frame::{Home, MEMORY, PAGES, Queue, SHARED, SPILL, T0, T1};
use super::x86::{Arith, Assembler, Cc, Compare, Label, Mem, RAX, RCX, Shift, VReg, op};
use crate::emu::machine::fifo::Fifo;
use crate::emu::machine::{Shared, reg};
use crate::emu::math::Vector;
use crate::emu::memory::{PAGE, PHYSICAL};
use crate::isa::LANES;

pub(super) const LOWEST_DEFERRED: Mem = Mem::at(SHARED, offset_of!(Shared, deferred.lowest));
pub(super) const HIGHEST_DEFERRED: Mem = Mem::at(SHARED, offset_of!(Shared, deferred.highest));

/// The extent of the buffer on the page whose number is in RCX.
const START: Mem = Mem::at(PAGES, 0).indexed(RCX, 3);
const END: Mem = START.plus(4);
/// What lane 0 asks for, whose address is in RAX.
const FIRST: Mem = Mem::at(MEMORY, 0).indexed(RAX, 0);

const VECTOR: usize = size_of::<Vector>();
/// Lanes this far apart are unlikely to be in the host's caches.
const FAR: u32 = 1 << 16;
/// How far ahead of a dense lookup the host should fetch. It would stop at the end of a page.
const AHEAD: usize = PAGE as usize;

impl Translator<'_> {
    pub fn leave_unless_result(&mut self, tmu: u8) {
        let queue = Queue::lookups(tmu);
        self.x.mov(RAX, queue.pushed());
        self.x.arith(Arith::Cmp, RAX, queue.popped());
        self.leave_if(Cc::Equal);
    }

    /// Moves the oldest result to r4.
    pub fn load_result(&mut self, tmu: u8) {
        let (queue, r4) = (Queue::lookups(tmu), self.home(Home::Register(reg::R4)));
        let x = &mut self.x;
        let (slot, deferred) = queue.slot(x, queue.popped());
        let (ready, done) = (x.label(), x.label());
        x.imm(Arith::Cmp, deferred, 0);
        x.jump_if(Cc::Equal, ready);
        x.set(deferred, 0);
        gather(x, slot);
        x.save(r4, T0);
        x.jump(done);
        x.bind(ready);
        x.copy(r4, slot, T0);
        x.bind(done);
        x.imm(Arith::Add, queue.popped(), 1);
    }

    /// Leaves unless every lane is in the buffer that holds lane 0.
    pub fn look_up(&mut self, tmu: u8, addresses: VReg) {
        let (queue, leave) = (Queue::lookups(tmu), self.leave());
        let x = &mut self.x;
        let [uneven, scattered, near, done] = [(); 4].map(|()| x.label());
        x.mov(RAX, queue.pushed());
        x.arith(Arith::Sub, RAX, queue.popped());
        x.imm(Arith::Cmp, RAX, Fifo::DEPTH);
        x.jump_if(Cc::AboveOrEqual, leave);
        let (slot, deferred) = queue.slot(x, queue.pushed());

        x.with(op::AND, T0, addresses, PHYSICAL & !3);
        x.first_lane(RAX, T0);
        x.mov(RCX, RAX);
        x.shift(Shift::Right, RCX, PAGE.ilog2());

        // Consecutive words.
        let consecutive = x.constant(Vector::LANE_NUMBERS.map(|lane| 4 * lane));
        distances(x);
        x.jump_if_any((T1.into(), Compare::NotEqual, consecutive), T1, uneven);
        jump_unless_room(x, VECTOR, leave);
        x.copy(slot, FIRST, T1);
        x.jump(done);

        // Any of the 32 words from lane 0's on.
        x.bind(uneven);
        if x.wide {
            let zero = x.splat(0);
            x.with(op::AND, T1, T1, !(2 * VECTOR as u32 - 1));
            x.jump_if_any((T1.into(), Compare::NotEqual, zero), T1, scattered);
            jump_unless_room(x, 2 * VECTOR, scattered);
            distances(x);
            x.with(op::SHR, T1, T1, 2);
            x.pick(T1, FIRST, T0);
            x.save(slot, T1);
            x.prefetch_far(FIRST.plus(AHEAD));
            x.prefetch_far(FIRST.plus(AHEAD + VECTOR));
            x.jump(done);
        }

        x.bind(scattered);
        x.broadcast(T1, START);
        x.jump_if_any((T1.into(), Compare::Greater, T0.into()), T1, leave);
        x.broadcast(T1, END);
        x.with(op::SUB, T1, T1, 3);
        x.jump_if_any((T1.into(), Compare::NotGreater, T0.into()), T1, leave);
        x.imm64(Arith::Cmp, SHARED, 0);
        x.jump_if(Cc::Equal, near);
        x.save(slot, T0);
        x.arith(Arith::Sub, RAX, slot.plus(VECTOR - 4));
        x.imm(Arith::Add, RAX, FAR);
        x.imm(Arith::Cmp, RAX, 2 * FAR);
        x.jump_if(Cc::Below, near);
        defer(x, slot, deferred);
        x.jump(done);

        x.bind(near);
        x.save(SPILL, T0);
        gather(x, SPILL);
        x.save(slot, T0);
        x.bind(done);
        x.imm(Arith::Add, queue.pushed(), 1);
    }
}

/// Sets `T1` to how far each address in `T0` is past the first.
fn distances(x: &mut Assembler<'_>) {
    x.broadcast(T1, T0);
    x.binary(op::SUB, T1, T0, T1);
}

fn jump_unless_room(x: &mut Assembler<'_>, bytes: usize, target: Label) {
    x.imm(Arith::Add, RAX, bytes as u32);
    x.arith(Arith::Cmp, RAX, END);
    x.lea(RAX, Mem::at(RAX, bytes.wrapping_neg()));
    x.jump_if(Cc::Above, target);
}

/// Has the host fetch the addresses in `T0` and `slot` while the program goes on, as a TMU does.
fn defer(x: &mut Assembler<'_>, slot: Mem, deferred: Mem) {
    x.set(deferred, 1);
    for (operation, bound) in [(op::MIN, LOWEST_DEFERRED), (op::MAX, HIGHEST_DEFERRED)] {
        x.binary(operation, T1, T0, bound);
        x.save(bound, T1);
    }
    for lane in 0..LANES {
        x.mov(RAX, slot.plus(4 * lane));
        x.prefetch_far(FIRST);
    }
}

/// Fills `T0` from the addresses at `addresses`.
fn gather(x: &mut Assembler<'_>, addresses: Mem) {
    x.gather(T0, T1, |x, lane| {
        x.mov(RAX, addresses.plus(4 * lane));
        FIRST
    });
}
