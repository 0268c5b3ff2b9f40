//! The one shape that can be drawn, and how it is cut into batches of 16 fragments.

use super::frame::FAR;
use crate::emu::math::Vector;
use crate::isa::LANES;

/// Pixels along the side of a batch.
const BLOCK: u32 = 4;

/// A rectangle of pixels, with what its fragments are given.
///
/// What varies across it is stated at three corners: top left, top right and bottom left. A
/// fragment gets the value at its pixel's centre.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rectangle {
    origin: [i32; 2],
    size: [u32; 2],
    depth: [f32; 3],
    w: [f32; 3],
    varyings: Vec<[f32; 3]>,
}

/// What one run of a fragment program is given: four quads that make a 4×4 block.
#[derive(Clone, Debug)]
pub(in crate::emu) struct Batch {
    /// The block's top left pixel.
    pub origin: [u32; 2],
    /// A bit for each lane whose pixel may still be written.
    pub covered: u16,
    pub w: Vector,
    pub z: Vector,
    /// Each varying that is yet to be read, the next one last: its partial value and its constant.
    pub varyings: Vec<(Vector, u32)>,
}

impl Batch {
    pub fn pixel(&self, lane: usize) -> [u32; 2] {
        pixel(self.origin, lane)
    }

    pub fn covers(&self, lane: usize) -> bool {
        self.covered >> lane & 1 != 0
    }
}

/// The lanes of a quad, and the quads of a block, go left to right and then down.
fn pixel([x, y]: [u32; 2], lane: usize) -> [u32; 2] {
    let bit = |n: u32| lane as u32 >> n & 1;
    [x + bit(0) + 2 * bit(2), y + bit(1) + 2 * bit(3)]
}

impl Rectangle {
    /// The most varyings that the hardware can interpolate.
    pub const MAX_VARYINGS: usize = 32;

    /// Its top left corner and size. It may reach outside the frame. Z is 0 and W is 1.
    pub fn new(x: i32, y: i32, width: u32, height: u32) -> Self {
        Self {
            origin: [x, y],
            size: [width, height],
            depth: [0.0; 3],
            w: [1.0; 3],
            varyings: Vec::new(),
        }
    }

    /// Adds a varying. `[0.0, 1.0, 0.0]` and `[0.0, 0.0, 1.0]` make s and t span a texture.
    pub fn varying(mut self, corners: [f32; 3]) -> Self {
        self.varyings.push(corners);
        self
    }

    /// Sets Z, from 0 (near) to 1 (far). A program finds it in rb15, as 24 bits.
    pub fn depth(self, corners: [f32; 3]) -> Self {
        Self {
            depth: corners,
            ..self
        }
    }

    /// Sets W, the distance from the eye, which puts the varyings in perspective. A program
    /// finds it in ra15.
    pub fn w(self, corners: [f32; 3]) -> Self {
        Self { w: corners, ..self }
    }

    pub(in crate::emu) fn check(&self) -> Result<(), String> {
        let values = self.varyings.iter().chain([&self.depth, &self.w]);
        let [a, b, c] = self.w.map(|w| 1.0 / f64::from(w));
        if self.varyings.len() > Self::MAX_VARYINGS {
            let (most, count) = (Self::MAX_VARYINGS, self.varyings.len());
            Err(format!("there can be {most} varyings, not {count}"))
        } else if let Some(value) = values.flatten().find(|value| !value.is_finite()) {
            Err(format!("a varying, Z or W is {value} at a corner"))
        } else if self.w.iter().any(|&w| w <= 0.0) || b + c <= a {
            Err(format!(
                "W must be above 0 at all four corners, which {:?} is not",
                self.w
            ))
        } else {
            Ok(())
        }
    }

    /// Its batches in the area from `start` to before `end`, in rows.
    pub(in crate::emu) fn batches(
        &self,
        start: [u32; 2],
        end: [u32; 2],
    ) -> impl Iterator<Item = Batch> {
        let [columns, rows] = [0, 1].map(|axis| {
            let clip = |at: i64| at.clamp(start[axis].into(), end[axis].into()) as u32;
            let first = i64::from(self.origin[axis]);
            clip(first)..clip(first + i64::from(self.size[axis]))
        });
        let [across, down] = [&columns, &rows]
            .map(|pixels| (pixels.start / BLOCK * BLOCK..pixels.end).step_by(BLOCK as usize));
        let origins = down.flat_map(move |y| across.clone().map(move |x| [x, y]));
        origins.filter_map(move |origin| {
            let covered = (0..LANES).fold(0, |bits, lane| {
                let [x, y] = pixel(origin, lane);
                bits | u16::from(columns.contains(&x) && rows.contains(&y)) << lane
            });
            (covered != 0).then(|| self.batch(origin, covered))
        })
    }

    fn batch(&self, origin: [u32; 2], covered: u16) -> Batch {
        let centres: [_; LANES] = std::array::from_fn(|lane| {
            let pixel = pixel(origin, lane);
            [0, 1].map(|i| {
                (f64::from(pixel[i]) + 0.5 - f64::from(self.origin[i])) / f64::from(self.size[i])
            })
        });
        let plane = |[a, b, c]: [f64; 3]| centres.map(|[u, v]| a + (b - a) * u + (c - a) * v);
        let floats = |lanes: [f64; LANES]| Vector(lanes.map(|value| (value as f32).to_bits()));
        let over_w =
            |corners: [f64; 3]| plane([0, 1, 2].map(|i| corners[i] / f64::from(self.w[i])));
        let varying = |corners: &[f32; 3]| {
            let partial = over_w(corners.map(|value| f64::from(value) - f64::from(corners[0])));
            (floats(partial), corners[0].to_bits())
        };
        let fixed = |z: f64| (z.clamp(0.0, 1.0) * f64::from(FAR)).round() as u32;
        Batch {
            origin,
            covered,
            w: floats(over_w([1.0; 3]).map(f64::recip)),
            z: Vector(plane(self.depth.map(f64::from)).map(fixed)),
            varyings: self.varyings.iter().rev().map(varying).collect(),
        }
    }
}
