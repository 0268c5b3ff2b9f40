//! Fragment programs: run for each pixel of a shape, 16 at a time, to colour a frame.
//!
//! ```
//! use laneway_qpu::assemble;
//! use laneway_qpu::emu::Emulator;
//! use laneway_qpu::emu::fragment::{Draw, Frame, Rectangle};
//!
//! let mut emulator = Emulator::new()?;
//! let ramp = emulator.load(&assemble(
//!     "fmul r0, vary, ra15
//!      fadd r0, r0, r5
//!      mov tlbc.8888sf, r0
//!      thrend
//!      nop
//!      nop",
//! )?)?;
//! let mut frame = Frame::new(3, 1, [0; 4])?;
//! let shape = Rectangle::new(0, 0, 2, 1).varying([0.0, 1.0, 0.0]);
//! Draw::new(&ramp).rectangle(shape).run(&mut emulator, &mut frame)?;
//! assert_eq!(frame.pixels(), [[64; 4], [191; 4], [0; 4]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::time::Instant;

use super::interpreter::thread;
pub use super::raster::frame::Frame;
use super::raster::rectangle::Batch;
pub use super::raster::rectangle::Rectangle;
pub use super::raster::tile::Compare;
use super::raster::tile::{self, DepthTest};
use super::{Buffer, Emulator, Error, Fault, Progress, Stats};
use crate::isa::Instruction;

/// A fragment program with the rectangles that it is to colour.
#[derive(Clone, Debug)]
#[must_use]
pub struct Draw<'a> {
    code: &'a Buffer,
    uniforms: &'a [u32],
    rectangles: Vec<Rectangle>,
    depth_test: DepthTest,
    threaded: Option<bool>,
}

impl<'a> Draw<'a> {
    /// Draws with `code`. Until told otherwise, every Z that it writes passes and is kept.
    pub fn new(code: &'a Buffer) -> Self {
        Self {
            code,
            uniforms: &[],
            rectangles: Vec::new(),
            depth_test: DepthTest {
                compare: Compare::Always,
                updates: true,
            },
            threaded: None,
        }
    }

    /// The uniforms that every batch of fragments reads from the start.
    pub fn uniforms(self, uniforms: &'a [u32]) -> Self {
        Self { uniforms, ..self }
    }

    /// Adds a rectangle. Where two overlap, the later reaches the tile buffer later.
    pub fn rectangle(mut self, rectangle: Rectangle) -> Self {
        self.rectangles.push(rectangle);
        self
    }

    /// When the Z that a fragment writes lets it pass.
    pub fn depth_test(mut self, compare: Compare) -> Self {
        self.depth_test.compare = compare;
        self
    }

    /// Whether a fragment that passes leaves its Z in the frame.
    pub fn depth_updates(mut self, updates: bool) -> Self {
        self.depth_test.updates = updates;
        self
    }

    /// Whether each QPU runs two threads. By default it does if the code has a thread switch.
    pub fn threaded(self, threaded: bool) -> Self {
        let threaded = Some(threaded);
        Self { threaded, ..self }
    }

    /// Draws on `frame`, a tile at a time. After a fault, it holds the tiles that were finished.
    ///
    /// # Errors
    /// If a rectangle has too many varyings, or the program faults.
    pub fn run(&self, emulator: &mut Emulator, frame: &mut Frame) -> Result<Stats, Error> {
        (self.rectangles.iter().try_for_each(Rectangle::check)).map_err(Error::Invalid)?;
        let threaded = self.threaded.unwrap_or_else(|| {
            let words = emulator.read::<[u8; 8]>(self.code).into_iter();
            let mut code = words.flat_map(|word| Instruction::decode(u64::from_le_bytes(word)));
            code.any(|instruction| instruction.signal().switches_thread())
        });
        emulator.prepare_run();
        let (before, start) = (emulator.instructions(), Instant::now());
        let uniforms = emulator.upload(self.uniforms)?;
        let [across, down] = (frame.size).map(|side| (0..side).step_by(tile::SIDE as usize));
        let mut tiles = down.flat_map(|y| across.clone().map(move |x| [x, y]));
        let result = tiles.try_for_each(|origin| {
            let end = [0, 1].map(|axis| frame.size[axis].min(origin[axis] + tile::SIDE));
            let batches = (self.rectangles.iter()).flat_map(|shape| shape.batches(origin, end));
            (emulator.machine.shared.tile).load(frame, origin, self.depth_test);
            self.shade(emulator, &uniforms, threaded, batches)?;
            emulator.machine.shared.tile.store(frame, origin);
            Ok(())
        });
        emulator.free(uniforms);
        result.map(|()| emulator.stats_since(before, start))
    }

    /// Hands out one tile's batches as QPUs fall idle, until all are done.
    fn shade(
        &self,
        emulator: &mut Emulator,
        uniforms: &Buffer,
        threaded: bool,
        mut batches: impl Iterator<Item = Batch>,
    ) -> Result<(), Fault> {
        loop {
            while let Some(idle) = emulator.machine.running.iter().position(Option::is_none)
                && let Some(first) = batches.next()
            {
                let second = if threaded { batches.next() } else { None };
                emulator.launch(self.code.address(), uniforms.address());
                let machine = &mut emulator.machine;
                let (qpu, tile) = (&mut machine.qpus[idle], &mut machine.shared.tile);
                thread::start(qpu, tile, (first, second), threaded);
            }
            match emulator.progress() {
                Progress::Idle => return Ok(()),
                Progress::Stalled => return Err(emulator.deadlock()),
                Progress::Running => emulator.advance(u64::MAX)?,
            };
        }
    }
}
