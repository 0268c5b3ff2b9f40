//! The registers and signals through which a fragment program reaches its pixels.

use super::Core;
use crate::emu::Problem;
use crate::emu::machine::op::{Input, Op, Port, Source};
use crate::emu::machine::thread::{Stage, Switches, Thread};
use crate::emu::machine::{due, reg};
use crate::emu::math::Vector;
use crate::emu::raster::tile::TileBuffer;
use crate::isa::{LANES, Signal, THREAD_DELAY};

/// The multisample flags of a pixel that is covered.
const ALL_SAMPLES: u32 = 15;

/// [`Core::admit`] has let each of these through.
impl Core<'_> {
    fn thread(&mut self) -> (&mut Thread, &mut TileBuffer) {
        let threads = self.qpu.fragment.as_mut();
        let threads = threads.expect("only a fragment program is admitted");
        (&mut threads.running, &mut self.shared.tile)
    }

    #[inline(never)]
    pub fn read_fragment(&mut self, input: Input) -> Vector {
        let batch = &self.thread().0.batch;
        match input {
            Input::Varying => batch.varyings.last().expect("one is left").0,
            Input::X => Vector::from_fn(|lane| batch.pixel(lane)[0]),
            Input::Y => Vector::from_fn(|lane| batch.pixel(lane)[1]),
            Input::Coverage => Vector::from_fn(|lane| u32::from(batch.covers(lane)) * ALL_SAMPLES),
            Input::Reversed => Vector::ZERO,
        }
    }

    /// Writes the lanes that are in `mask` and still covered.
    #[inline(never)]
    pub fn write_tile(&mut self, port: Port, value: &Vector, mask: &Vector) -> Result<(), Problem> {
        let (thread, tile) = self.thread();
        if port == Port::Stencil {
            if mask.0[0] != 0 {
                thread.stencil.set_up(value.0[0]);
            }
            return Ok(());
        }
        let batch = &mut thread.batch;
        for lane in 0..LANES {
            if mask.0[lane] == 0 || !batch.covers(lane) {
                continue;
            }
            let (pixel, word) = (batch.pixel(lane), value.0[lane]);
            let survives = match (port, word & ALL_SAMPLES) {
                (Port::Colour, _) => {
                    *tile.colour(pixel) = word;
                    true
                }
                (Port::Z, _) => tile.test(pixel, word, &thread.stencil),
                (_, 0) => false,
                (_, ALL_SAMPLES) => true,
                _ => return Err(Problem::Unmodelled("a pixel that is partly covered")),
            };
            batch.covered &= !(u16::from(!survives) << lane);
        }
        match port {
            Port::Z => thread.stage = Stage::WroteZ,
            Port::Colour => thread.stage = Stage::WroteColour,
            Port::Coverage | Port::Stencil => {}
        }
        Ok(())
    }

    /// What an instruction of a fragment program does after its writes.
    #[inline(never)]
    pub fn signal_fragment(&mut self, op: &Op) {
        if op.sources.contains(&Source::Fragment(Input::Varying))
            && let Some((_, constant)) = self.thread().0.batch.varyings.pop()
        {
            *self.qpu.reg_mut(reg::R5) = Vector::splat(constant);
        }
        let (thread, tile) = self.thread();
        match op.instruction.signal() {
            Signal::LoadColour | Signal::LoadColourEnd => {
                let colours = Vector::from_fn(|lane| *tile.colour(thread.batch.pixel(lane)));
                *self.qpu.reg_mut(reg::R4) = colours;
            }
            Signal::ScoreboardUnlock => {
                tile.unlock(thread.number);
                thread.stage = Stage::Unlocked;
            }
            signal if signal.switches_thread() => {
                thread.switches = match signal {
                    Signal::LastThreadSwitch => Switches::All,
                    _ => Switches::Some,
                };
                self.qpu.due |= due::after(THREAD_DELAY, due::SWITCH);
            }
            _ => {}
        }
    }
}
