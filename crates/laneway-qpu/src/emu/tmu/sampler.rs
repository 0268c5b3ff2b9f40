//! Choosing texels and blending them.
//!
//! The hardware's precision is unpublished, so this follows the formulas of OpenGL ES 2.0 in
//! double precision, and rounds once.

use super::config::Config;
use super::config::{Filter, Wrap};
use super::layout::Level;
use crate::emu::math::pack::{from_half, to_half};
use crate::emu::texel::Texel;

/// A texel's share of a sample.
#[derive(Clone, Copy, Debug)]
pub(in crate::emu) struct Tap {
    /// The address of the word in which it starts, and the bit; `None` for the border.
    pub place: Option<(u32, u32)>,
    pub weight: f64,
}

pub(in crate::emu) struct Sampler {
    config: Config,
    levels: Vec<Level>,
}

impl Sampler {
    pub fn new(config: Config) -> Self {
        let last = config.mipmaps.map_or(0, |_| config.last_level as usize);
        let levels = Level::chain(config.format, config.size).take(last + 1);
        Self {
            config,
            levels: levels.collect(),
        }
    }

    /// The level of detail, before bias, of a quad whose lanes look up these points.
    pub fn detail(&self, quad: &[[f64; 2]]) -> f64 {
        if self.config.bias_only {
            return 0.0;
        }
        let squared_step = |lane: usize| {
            let along = |i: usize| (quad[lane][i] - quad[0][i]) * f64::from(self.config.size[i]);
            along(0) * along(0) + along(1) * along(1)
        };
        libm::log2(squared_step(1).max(squared_step(2))) / 2.0
    }

    /// Calls `tap` for each texel that has a share of the sample at `point`.
    pub fn taps(&self, point: [f64; 2], detail: f64, mut tap: impl FnMut(Tap)) {
        let config = &self.config;
        let filter = if detail > 0.0 {
            config.minify
        } else {
            config.magnify
        };
        let detail = detail.clamp(0.0, (self.levels.len() - 1) as f64);
        let levels = match config.mipmaps {
            Some(Filter::Linear) => between(detail),
            _ => only((detail - 0.5).ceil()),
        };
        for (number, level_weight) in shares(levels) {
            let level = &self.levels[number as usize];
            let [columns, rows] = [0, 1].map(|axis| {
                let texels = point[axis] * f64::from(level.size[axis]);
                match filter {
                    Filter::Linear => between(texels - 0.5),
                    Filter::Nearest => only(texels.floor()),
                }
            });
            for (y, row_weight) in shares(rows) {
                for (x, column_weight) in shares(columns) {
                    tap(Tap {
                        place: self.place(level, x, y),
                        weight: level_weight * row_weight * column_weight,
                    });
                }
            }
        }
    }

    fn place(&self, level: &Level, x: i64, y: i64) -> Option<(u32, u32)> {
        let (config, [width, height]) = (&self.config, level.size);
        let x = wrap(config.wrap[0], x, width)?;
        let y = wrap(config.wrap[1], y, height)?;
        let bit = level.bit(x, if config.flip_y { height - 1 - y } else { y });
        let start = config.base.wrapping_sub(level.below);
        Some((start.wrapping_add(bit / 32 * 4), bit % 32))
    }

    pub fn blend(&self, texels: &[(Texel, f64)]) -> Texel {
        if let [(texel, _)] = texels {
            return *texel;
        }
        let is_float = self.config.format.is_float();
        let value = |bits: u16| match is_float {
            true => f64::from(f32::from_bits(from_half(bits.into()))),
            false => f64::from(bits),
        };
        std::array::from_fn(|channel| {
            let terms = texels.iter().map(|(t, weight)| value(t[channel]) * weight);
            match (is_float, terms.sum::<f64>()) {
                // The sign of a NaN differs between hosts.
                (true, sum) if sum.is_nan() => to_half(f32::INFINITY.to_bits()) as u16,
                (true, sum) => to_half((sum as f32).to_bits()) as u16,
                (false, sum) => sum.round() as u16,
            }
        })
    }
}

/// An index, and the weight of the one after it.
type Blend = (f64, f64);

fn between(position: f64) -> Blend {
    (position.floor(), position - position.floor())
}

fn only(index: f64) -> Blend {
    (index, 0.0)
}

fn shares((first, fraction): Blend) -> impl Iterator<Item = (i64, f64)> {
    let both = [(first, 1.0 - fraction), (first + 1.0, fraction)].into_iter();
    both.filter_map(|(index, weight)| (weight > 0.0).then_some((index as i64, weight)))
}

fn wrap(mode: Wrap, index: i64, size: u32) -> Option<u32> {
    let size = i64::from(size);
    let index = match mode {
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::Clamp => index.clamp(0, size - 1),
        Wrap::Mirror => {
            let phase = index.rem_euclid(2 * size);
            phase.min(2 * size - 1 - phase)
        }
        Wrap::Border => index,
    };
    (0..size).contains(&index).then_some(index as u32)
}
