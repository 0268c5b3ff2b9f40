//! The SFU's two reciprocals.

use super::control::Translator;
use super::frame::{Home, Queue, T0, T1};
use super::x86::{Arith, VReg, op};
use crate::emu::machine::reg;
use crate::emu::math::SIGN;
use crate::emu::math::float::EXPONENT;
use crate::emu::math::sfu::Function;

impl Translator<'_> {
    pub fn start_sfu(&mut self, function: Function, value: VReg) {
        let (x, of_root) = (&mut self.x, function == Function::ReciprocalSqrt);
        // A NaN counts as infinite.
        x.with(op::AND, T0, value, !SIGN);
        x.with(op::MIN, T0, T0, EXPONENT);
        x.invert(T0, of_root, T1);
        x.with(op::MIN, T0, T0, EXPONENT);
        x.with(op::AND, T0, T0, !0xff);
        if !of_root {
            x.with(op::AND, T1, value, SIGN);
            x.binary(op::OR, T0, T0, T1);
            // Adding +0 changes only −0.
            x.with(op::FADD, T0, T0, 0);
        }
        let (slot, _) = Queue::SFU.slot(x, Queue::SFU.pushed());
        x.save(slot, T0);
        x.imm(Arith::Add, Queue::SFU.pushed(), 1);
    }

    pub fn deliver_sfu_result(&mut self) {
        let (slot, _) = Queue::SFU.slot(&mut self.x, Queue::SFU.popped());
        self.x.copy(self.home(Home::Register(reg::R4)), slot, T0);
        self.x.imm(Arith::Add, Queue::SFU.popped(), 1);
    }
}
