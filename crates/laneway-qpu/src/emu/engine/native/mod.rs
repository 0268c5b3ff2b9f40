//! Translation of QPU code to x86-64, with AVX2 or AVX-512.
//!
//! A block runs from any instruction to the next branch and through its delay slots. Blocks jump
//! to each other through a table. They never call Rust: whatever is rare or hard, a block *leaves*
//! just before, with the QPU exactly as the interpreter would have it, and the interpreter does
//! that instruction. So each translated instruction first checks everything that could make it
//! leave, and only then changes anything.
//!
//! Blocks run with the host set to round toward zero and to flush denormals. That gives the QPU's
//! floats, once −0 is made +0, except where the host gives NaN; there the block leaves.

mod alu;
mod arena;
mod block;
mod control;
mod dma;
mod frame;
mod instruction;
mod io;
mod lookup;
mod segment;
mod sfu;
mod trail;
mod x86;

use super::decoded::{Decoded, Start};
use super::simd::{Detected, Simd};
use crate::emu::machine::Shared;
use crate::emu::machine::qpu::Qpu;
use crate::emu::memory::Memory;
use arena::Arena;
use block::Block;
use control::Translator;
use frame::{Frame, Link, Stubs};
use x86::Constants;

/// Why translated code returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    /// The next instruction is the interpreter's.
    Interpret,
    /// A segment could not run the next instructions.
    GaveUp,
    /// The next block is not in the table.
    Unlinked,
    /// The turn is used up.
    Spent,
}

#[derive(Debug)]
pub(super) struct Native {
    wide: bool,
    leaves_trail: bool,
    arena: Arena,
    stubs: Stubs,
    constants: Constants,
    links: Vec<Link>,
}

impl Native {
    /// Gives `None` if there is no translator for `simd`, or the host forbids generated code.
    pub fn new(simd: Detected, leaves_trail: bool) -> Option<Self> {
        let wide = match simd.get() {
            Simd::Avx512 => true,
            Simd::Avx2 => false,
            Simd::Baseline => return None,
        };
        let (mut arena, mut constants) = (Arena::new()?, Constants::default());
        let (code, stubs) = frame::entry_and_exits(wide, &mut constants);
        arena.append(&code)?;
        Some(Self {
            wide,
            leaves_trail,
            arena,
            stubs,
            constants,
            links: vec![Link::default(); Link::COUNT],
        })
    }

    /// Whether it is time to start again with nothing translated.
    pub fn is_full(&self) -> bool {
        self.arena.is_nearly_full()
    }

    /// Translates the block at `pc` for a QPU that has `due` pending, unless that would not pay.
    pub fn translate(
        &mut self,
        decoded: &mut Decoded,
        memory: &Memory,
        (pc, due): (u32, u32),
        makes_segments: bool,
    ) -> Option<Start> {
        let block = Block::at(decoded, memory, pc, due)?;
        let origin = self.arena.end();
        let mut translator = Translator::new(self.wide, origin, self.stubs, &mut self.constants);
        translator.leaves_trail = self.leaves_trail;
        translator.makes_segments &= makes_segments;
        let code = translator.block(&block);
        self.arena.append(&code)?;
        Some(Start {
            offset: origin as u32,
            reads: block.first_reads(),
        })
    }

    /// Lets other blocks jump straight to the one for `pc`.
    #[inline]
    pub fn link(&mut self, pc: u32, start: Start) {
        self.links[Link::slot(pc)] = Link::new(pc, start);
    }

    /// Runs `qpu` from `start` until its instruction count reaches `end`, or it has to leave.
    /// Without `shared` it leaves before anything that another QPU could notice.
    ///
    /// # Safety
    /// `start` must have come from this translator. With `shared` it may write to `memory`, which
    /// nothing else may then be using.
    #[inline]
    pub unsafe fn run(
        &self,
        start: Start,
        qpu: &mut Qpu,
        shared: Option<&mut Shared>,
        (memory, decoded): (&Memory, &Decoded),
        end: u64,
    ) -> Exit {
        let Some(code) = self.arena.code() else {
            return Exit::Interpret;
        };
        let fuel = end.wrapping_sub(qpu.executed) as i64;
        let (memory_base, pages) = memory.raw_parts();
        let mut frame = Frame {
            scratch: std::mem::MaybeUninit::uninit(),
            qpu: &raw mut *qpu,
            shared,
            memory: memory_base,
            pages: pages.as_ptr(),
            constants: self.constants.as_ptr(),
            links: self.links.as_ptr(),
            code: code.as_ptr(),
            fuel,
            decoded: decoded.hull(),
            mxcsr: [0; 2],
            last_stream: 0,
        };
        // SAFETY: the arena is executable and starts with the entry stub, which has this signature
        // and restores the floating-point mode. `new` was given proof that the host has the
        // instructions used. Blocks reach the frame, the QPU and `shared` only at offsets that are
        // constant, masked or checked. They touch GPU memory only inside an extent from
        // `pages`, and jump only to `start` and to other starts in `links`.
        let exit = unsafe {
            let enter: unsafe extern "sysv64" fn(*mut Frame<'_>, usize) -> u32 =
                std::mem::transmute(code.as_ptr());
            enter(&raw mut frame, start.offset as usize)
        };
        qpu.executed += (fuel - frame.fuel) as u64;
        frame::EXITS[exit as usize]
    }
}
