//! A program applied to an array of vertices, as the hardware runs a vertex shader.

use std::time::Instant;

use super::machine::vpm;
use super::math::Vector;
use super::{Buffer, Emulator, Error, Stats};
use crate::isa::LANES;

/// How to apply a program to vertices, 16 at a time.
///
/// Before each batch, attribute k of its vertex i is put in VPM row k, lane i, and the uniforms
/// restart. When the program ends, its results are taken from the first rows in the same way.
///
/// ```
/// use laneway_qpu::assemble;
/// use laneway_qpu::emu::{Emulator, VertexStream};
///
/// let mut emulator = Emulator::new()?;
/// let sum = emulator.load(&assemble(
///     "mov vr_setup, vpm_setup(2, 1, h32(0))
///      mov vw_setup, vpm_setup(0, 1, h32(0))
///      mov r0, vpm
///      add r0, r0, vpm
///      add vpm, r0, unif
///      thrend
///      nop
///      nop",
/// )?)?;
/// let stream = VertexStream::new(&sum, 2, 1).uniforms(&[100]);
/// let (sums, _) = stream.run(&mut emulator, &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(sums, [103, 107, 111]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct VertexStream<'a> {
    code: &'a Buffer,
    inputs: usize,
    outputs: usize,
    uniforms: &'a [u32],
}

impl<'a> VertexStream<'a> {
    /// `code` takes `inputs` words for each vertex and gives `outputs`, each from 1 to 64.
    pub fn new(code: &'a Buffer, inputs: usize, outputs: usize) -> Self {
        Self {
            code,
            inputs,
            outputs,
            uniforms: &[],
        }
    }

    /// The uniforms that every batch reads from the start.
    pub fn uniforms(self, uniforms: &'a [u32]) -> Self {
        Self { uniforms, ..self }
    }

    /// Runs on vertices that lie one after another, and gives their results likewise.
    /// A last batch that is not full is padded with zeros.
    ///
    /// # Errors
    /// If a size is out of range, `input` is not whole vertices, or the program faults.
    pub fn run(&self, emulator: &mut Emulator, input: &[u32]) -> Result<(Vec<u32>, Stats), Error> {
        for count in [self.inputs, self.outputs] {
            if !(1..=vpm::ROWS).contains(&count) {
                return Err(Error::Invalid(format!(
                    "a vertex has 1 to {} attributes, not {count}",
                    vpm::ROWS
                )));
            }
        }
        if !input.len().is_multiple_of(self.inputs) {
            return Err(Error::Invalid(format!(
                "{} words are not whole vertices of {} attributes",
                input.len(),
                self.inputs
            )));
        }
        emulator.prepare_run();
        let (before, start) = (emulator.instructions(), Instant::now());
        let uniforms = emulator.upload(self.uniforms)?;
        let mut output = Vec::new();
        let result = (input.chunks(LANES * self.inputs))
            .try_for_each(|batch| self.batch(emulator, &uniforms, batch, &mut output));
        emulator.free(uniforms);
        result.map(|()| (output, emulator.stats_since(before, start)))
    }

    fn batch(
        &self,
        emulator: &mut Emulator,
        uniforms: &Buffer,
        batch: &[u32],
        output: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let rows = &mut emulator.machine.shared.vpm.rows;
        for (attribute, row) in rows[..self.inputs].iter_mut().enumerate() {
            let word = |lane| batch.get(lane * self.inputs + attribute);
            *row = Vector::from_fn(|lane| word(lane).copied().unwrap_or(0));
        }
        emulator.monitor.vpm_filled(self.inputs);
        emulator.launch(self.code.address(), uniforms.address());
        emulator.wait()?;
        let rows = &emulator.machine.shared.vpm.rows[..self.outputs];
        for lane in 0..batch.len() / self.inputs {
            output.extend(rows.iter().map(|row| row.0[lane]));
        }
        Ok(())
    }
}
