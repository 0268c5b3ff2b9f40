//! Seeded random programs that run long enough to be translated, and reach every unit.

use fastrand::Rng;
use laneway_qpu::isa::{
    AddOp, Alu, Branch, BranchCond, Cond, Instruction, Load, LoadForm, MulOp, Mux, NOP, Output,
    Pack, Reg, Signal, Unpack, addr,
};

/// Registers that the random instructions leave alone.
const LOOP_COUNT: u8 = 30;
const ADDRESS: u8 = 28;
const FILE_REGISTERS: u8 = 6;

/// Floats and integers at the edges of every case.
pub fn edgy_word(rng: &mut Rng) -> u32 {
    let sign = rng.u32(..) & 1 << 31;
    let fraction = [0, 1, 0x7f_ffff, rng.u32(..1 << 23), rng.u32(..1 << 23)][rng.usize(..5)];
    match rng.u8(..16) {
        0 => rng.u32(..40),
        1 => rng.i32(-40..0) as u32,
        2 => sign | rng.u32(..4) << 23 | fraction,
        3 => sign | rng.u32(252..256) << 23 | fraction,
        4 => sign | rng.u32(156..160) << 23 | fraction,
        5..8 => rng.u32(..),
        _ => sign | rng.u32(100..154) << 23 | fraction,
    }
}

pub struct Generator {
    rng: Rng,
    words: Vec<u64>,
    /// The bus address and the size of the data that programs read and write.
    data: (u32, u32),
    /// Whether to keep to what is translated, which makes for long blocks.
    plain: bool,
}

impl Generator {
    /// A loop of random pieces, run `passes` times.
    pub fn program(seed: u64, data: (u32, u32), passes: u32) -> Vec<u64> {
        let mut rng = Rng::with_seed(seed);
        let mut this = Self {
            plain: rng.bool(),
            rng,
            words: Vec::new(),
            data,
        };
        this.load(Reg::a(LOOP_COUNT), passes);
        let top = this.words.len();
        for _ in 0..this.rng.usize(1..12) {
            this.piece();
        }
        this.nop();
        this.push(Instruction::Alu(Alu {
            signal: Signal::SmallImm,
            add_op: AddOp::Sub,
            add_args: [Mux::A, Mux::B],
            raddr_a: LOOP_COUNT,
            raddr_b: 1,
            output: Output {
                set_flags: true,
                ..to(Reg::a(LOOP_COUNT))
            },
            ..Alu::NOP
        }));
        this.branch(
            BranchCond::AnyZeroClear,
            top as i32 - this.words.len() as i32 - 4,
        );
        this.push(Instruction::Alu(Alu {
            signal: Signal::ThreadEnd,
            ..Alu::NOP
        }));
        this.words.extend([NOP; 2]);
        this.words
    }

    fn push(&mut self, instruction: Instruction) {
        self.words.push(instruction.encode());
    }

    fn nop(&mut self) {
        self.words.push(NOP);
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn rarely(&mut self) -> bool {
        self.rng.u8(..if self.plain { 60 } else { 8 }) == 0
    }

    fn load(&mut self, dest: Reg, immediate: u32) {
        self.push(Instruction::Load(Load {
            form: LoadForm::Word,
            immediate,
            output: to(dest),
        }));
    }

    fn piece(&mut self) {
        match self.rng.u8(..24) {
            20..23 => self.arithmetic(),
            0 | 1 => self.lookups(),
            2 | 3 => self.vpm(),
            4 | 13 => self.dma(),
            5 => self.locked(),
            6 | 7 => self.skip(),
            8 => self.jump_through_register(),
            9 => {
                let address = self.data_address();
                self.load(Reg::a(addr::UNIFORM_ADDRESS), address);
            }
            10 | 23 => {
                let function = addr::SFU_RECIP + self.rng.u8(..if self.plain { 2 } else { 4 });
                self.random_to(function);
            }
            11 | 12 => self.fresh_values(),
            _ => self.some(6),
        }
    }

    /// A run of the kind that is translated as a whole, with flags that are often constant.
    fn arithmetic(&mut self) {
        use AddOp::{Add, And, Asr, Fadd, Fsub, Max, Nop, Or, Shl, Shr, Sub, Xor};
        let mut written = [addr::NONE; 2];
        for _ in 0..self.rng.usize(2..40) {
            let mut alu = Alu {
                add_op: self.pick(&[
                    Fadd, Fadd, Fsub, Fsub, Or, Or, Add, Sub, And, Xor, Shl, Shr, Asr, Max, Nop,
                ]),
                mul_op: self.pick(&[MulOp::Fmul, MulOp::Fmul, MulOp::V8min, MulOp::Mul24]),
                unpack: Unpack::None,
                ..self.alu()
            };
            (alu.output.pm, alu.output.pack) = (false, Pack::None);
            alu.output.set_flags &= alu.add_op != Nop;
            if alu.mul_op == MulOp::V8min {
                alu.mul_args[1] = alu.mul_args[0];
            }
            if self.rng.u8(..6) == 0 {
                (alu.signal, alu.add_op, alu.add_args) = (Signal::SmallImm, And, [Mux::A, Mux::B]);
                (alu.raddr_a, alu.raddr_b) = (addr::ELEM_QPU_NUM, self.rng.u8(..16));
                (alu.output.add_cond, alu.output.set_flags) = (Cond::Always, true);
            }
            if written.contains(&alu.raddr_a) || written.contains(&alu.raddr_b) {
                self.nop();
            }
            written = [alu.output.add_addr, alu.output.mul_addr];
            self.push(Instruction::Alu(alu));
        }
    }

    fn some(&mut self, most: usize) {
        for _ in 0..self.rng.usize(..=most) {
            self.one();
        }
    }

    fn one(&mut self) {
        if self.rng.u8(..8) == 0 {
            let form = self.pick(&LoadForm::ALL[..3]);
            let (immediate, output) = (edgy_word(&mut self.rng), self.output());
            self.push(Instruction::Load(Load {
                form,
                immediate,
                output,
            }));
        } else {
            let alu = self.alu();
            self.push(Instruction::Alu(alu));
        }
    }

    fn alu(&mut self) -> Alu {
        let mut alu = Alu {
            signal: self.pick(&[Signal::None, Signal::None, Signal::SmallImm]),
            add_op: self.pick(AddOp::ALL),
            add_args: [self.pick(Mux::ALL), self.pick(Mux::ALL)],
            mul_op: self.pick(&MulOp::ALL[usize::from(self.plain)..]),
            mul_args: [self.pick(Mux::ALL), self.pick(Mux::ALL)],
            raddr_a: self.read_address(),
            raddr_b: self.read_address(),
            unpack: Unpack::None,
            output: self.output(),
        };
        if self.rng.u8(..4) == 0 {
            (alu.add_op, alu.mul_op) = (self.pick(&AddOp::ALL[..3]), MulOp::Fmul);
        }
        if alu.signal == Signal::SmallImm {
            alu.raddr_b = self.rng.u8(..64);
            if self.rng.bool() {
                alu.mul_args = [self.pick(&Mux::ALL[..4]); 2];
            }
        }
        if self.rng.u8(..8) == 0 {
            alu.unpack = self.pick(Unpack::ALL);
        }
        alu
    }

    fn read_address(&mut self) -> u8 {
        match self.rng.u8(..10) {
            _ if self.rarely() => addr::NONE,
            0 => addr::UNIFORM,
            1 => addr::ELEM_QPU_NUM,
            _ => self.rng.u8(..FILE_REGISTERS),
        }
    }

    fn write_address(&mut self) -> u8 {
        match self.rng.u8(..12) {
            0 => addr::R5,
            1 => addr::NONE,
            2..6 => self.rng.u8(..FILE_REGISTERS),
            _ => addr::R0 + self.rng.u8(..4),
        }
    }

    fn cond(&mut self) -> Cond {
        match self.rng.bool() {
            true => Cond::Always,
            false => self.pick(Cond::ALL),
        }
    }

    fn output(&mut self) -> Output {
        let pm = self.rarely();
        let pack = Some(self.pick(Pack::ALL))
            .filter(|pack| (pm && pack.exists_for_mul()) || (!pm && self.rng.u8(..8) == 0));
        Output {
            add_addr: self.write_address(),
            mul_addr: self.write_address(),
            swap: self.rng.bool(),
            add_cond: self.cond(),
            mul_cond: self.cond(),
            set_flags: self.rng.u8(..3) == 0,
            pm,
            pack: pack.unwrap_or(Pack::None),
        }
    }

    /// A random instruction, one of whose results goes to `address`.
    fn random_to(&mut self, address: u8) {
        let mut alu = self.alu();
        if self.rng.bool() {
            (alu.output.add_addr, alu.output.add_cond) = (address, Cond::Always);
        } else {
            alu.output.mul_addr = address;
        }
        self.push(Instruction::Alu(alu));
    }

    /// Mostly in the data, sometimes right at its end, and rarely far outside.
    fn data_address(&mut self) -> u32 {
        let (start, size) = self.data;
        let alias = self.rng.u32(..4) << 30;
        alias
            ^ match self.rng.u8(..8) {
                _ if self.rarely() => self.rng.u32(..),
                0 => start + size - self.rng.u32(56..72),
                1 => start + self.rng.u32(..8) - 4,
                _ => start + self.rng.u32(..size / 2),
            }
    }

    fn ask(&mut self, tmu: u8) {
        let (base, spread) = (self.data_address(), self.pick(&[2, 2, 0, 3, 3, 5]));
        let scratch = Reg::b(ADDRESS);
        self.push(Instruction::Alu(Alu {
            signal: Signal::SmallImm,
            add_op: AddOp::Shl,
            add_args: [Mux::A, Mux::B],
            raddr_a: addr::ELEM_QPU_NUM,
            raddr_b: spread,
            output: to(scratch),
            ..Alu::NOP
        }));
        self.load(Reg::a(ADDRESS), base);
        self.nop();
        let add_op = self.pick(&[AddOp::Add, AddOp::Add, AddOp::Sub]);
        self.push(Instruction::Alu(Alu {
            add_op,
            add_args: [Mux::A, Mux::B],
            raddr_a: ADDRESS,
            raddr_b: ADDRESS,
            output: to(Reg::a(addr::TMU0_S + 4 * tmu)),
            ..Alu::NOP
        }));
    }

    fn lookups(&mut self) {
        let tmus: Vec<_> = (0..self.rng.u8(1..4)).map(|_| self.rng.u8(..2)).collect();
        tmus.iter().for_each(|&tmu| self.ask(tmu));
        for tmu in tmus {
            let signal = [Signal::LoadTmu0, Signal::LoadTmu1][usize::from(tmu)];
            let (alu, raddr_b) = (self.alu(), self.read_address());
            self.push(Instruction::Alu(Alu {
                signal,
                raddr_b,
                ..alu
            }));
        }
    }

    /// Keeps registers from settling into zeros.
    fn fresh_values(&mut self) {
        self.ask(0);
        self.push(Instruction::Alu(Alu {
            signal: Signal::LoadTmu0,
            ..Alu::NOP
        }));
        let dest = Reg::a(self.write_address());
        self.push(Instruction::Alu(Alu {
            add_op: AddOp::Or,
            add_args: [Mux::R4; 2],
            output: to(dest),
            ..Alu::NOP
        }));
    }

    fn vpm_setup(&mut self) -> u32 {
        let size = self.pick(&[2, 2, 2, 2, 1, 0]);
        self.rng.u32(..1 << 20) & !(3 << 8) | size << 8
    }

    fn read_vpm(&mut self) {
        let mut alu = self.alu();
        alu.raddr_a = addr::VPM;
        if alu.signal == Signal::None && self.rng.bool() {
            (alu.raddr_a, alu.raddr_b) = (self.pick(&[addr::VPM, 0]), addr::VPM);
        }
        self.push(Instruction::Alu(alu));
    }

    fn vpm(&mut self) {
        let (write, count) = (self.vpm_setup(), self.rng.u32(1..4));
        self.load(Reg::b(addr::VPM_SETUP), write);
        (0..count).for_each(|_| self.random_to(addr::VPM));
        let read = self.vpm_setup();
        self.load(Reg::a(addr::VPM_SETUP), read | count << 20);
        (1..count).for_each(|_| self.read_vpm());
        if self.rng.bool() {
            let queued = self.vpm_setup();
            self.load(Reg::a(addr::VPM_SETUP), queued | 1 << 20);
            self.read_vpm();
        }
        self.read_vpm();
    }

    fn dma(&mut self) {
        let width = self.pick(&[0, 0, 0, 0, 2, 3, 4, 7]);
        let (random, address) = (self.rng.u32(..), self.data.0 + self.rng.u32(..1024));
        let (setup, extension, port) = if self.rng.bool() {
            let setup = match self.plain {
                true => 0x8000_1000 | random & 0x030f_07f0,
                false => 1 << 31 | width << 28 | random & 0x03ff_ffff,
            };
            (setup, 9 << 28 | self.rng.u32(..100), Reg::a as fn(_) -> _)
        } else {
            let shape = self.rng.u32(1..5) << 23 | self.pick(&[1, 7, 16, 16, 20]) << 16;
            let usual = u32::from(self.plain) << 14;
            let setup = 1 << 31 | shape | random & 0x7ff8 | usual | width;
            (setup, 3 << 30 | random & 0x1003f, Reg::b as _)
        };
        self.load(port(addr::VPM_SETUP), extension);
        self.load(port(addr::VPM_SETUP), setup);
        self.load(port(addr::DMA_ADDRESS), address);
        let alu = self.alu();
        self.push(Instruction::Alu(Alu {
            raddr_a: addr::DMA_WAIT,
            ..alu
        }));
    }

    fn locked(&mut self) {
        let (number, output) = (self.rng.u32(..2), self.output());
        let count = |immediate| {
            Instruction::Load(Load {
                form: LoadForm::Semaphore,
                immediate,
                output,
            })
        };
        let alu = self.alu();
        self.push(count(number));
        self.push(Instruction::Alu(Alu {
            raddr_a: addr::MUTEX,
            ..alu
        }));
        self.some(3);
        self.load(Reg::a(addr::MUTEX), 0);
        self.push(count(16 | number));
    }

    /// A relative branch by `words`, with its delay slots.
    fn branch(&mut self, cond: BranchCond, words: i32) {
        let branch = self.random_branch(cond, 8 * words);
        self.push(Instruction::Branch(branch));
        (0..3).for_each(|_| self.one());
    }

    fn random_branch(&mut self, cond: BranchCond, offset: i32) -> Branch {
        Branch {
            cond,
            relative: true,
            adds_register: false,
            raddr: self.rng.u8(..2),
            offset,
            add_addr: self.write_address(),
            mul_addr: self.write_address(),
            swap: self.rng.bool(),
        }
    }

    fn skip(&mut self) {
        let (cond, words) = (self.pick(BranchCond::ALL), self.rng.i32(0..4));
        self.branch(cond, words);
        (0..words).for_each(|_| self.one());
    }

    fn jump_through_register(&mut self) {
        let (cond, words) = (self.pick(BranchCond::ALL), self.rng.u32(..4));
        self.load(Reg::a(ADDRESS), 8 * words);
        self.nop();
        let branch = Branch {
            adds_register: true,
            raddr: ADDRESS,
            ..self.random_branch(cond, 0)
        };
        self.push(Instruction::Branch(branch));
        (0..3 + words).for_each(|_| self.one());
    }
}

fn to(dest: Reg) -> Output {
    Output {
        add_addr: dest.addr,
        swap: dest.file == laneway_qpu::isa::File::B,
        add_cond: Cond::Always,
        ..Output::NONE
    }
}
