//! The loops that are measured. Each takes a list of numbers `x`.

use crate::options::Options;

/// What a loop does with an item.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Adds a multiple of `x` to `y`, which is bound by memory.
    Scale,
    /// Adds `x` to a total.
    Sum,
    /// Adds the end of a chain of `x` multiplications to `y`.
    Compute,
}

pub struct Loop {
    pub name: String,
    pub kind: Kind,
    pub x: Vec<u32>,
}

#[inline]
pub fn scale(x: u32) -> u32 {
    x.wrapping_mul(3)
}

#[inline]
pub fn compute(x: u32) -> u32 {
    (0..x).fold(x | 1, |y, _| (y ^ (y >> 13)).wrapping_mul(0x9e37_79b9))
}

/// Loops of tens of microseconds, and of milliseconds.
#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    /// The items of a loop that is bound by memory.
    elements: usize,
    /// The items of one that computes, and their mean number of steps.
    items: usize,
    steps: f64,
}

const SIZES: [Size; 2] = [
    Size {
        name: "small",
        elements: 1 << 18,
        items: 1 << 10,
        steps: 64.0,
    },
    Size {
        name: "large",
        elements: 1 << 24,
        items: 1 << 14,
        steps: 256.0,
    },
];

fn sizes(options: &Options) -> [Size; 2] {
    SIZES.map(|size| Size {
        elements: options.scaled(size.elements),
        items: options.scaled(size.items),
        ..size
    })
}

impl Size {
    fn streaming(self, name: &str, kind: Kind) -> Loop {
        let (name, x) = (
            format!("{name}, {}", self.name),
            (0..self.elements as u32).collect(),
        );
        Loop { name, kind, x }
    }

    /// Shares the steps out by the `weight` of each place from 0 to 1.
    fn computing(self, name: &str, weight: impl FnMut(f64) -> f64) -> Loop {
        let places = (0..self.items).map(|item| item as f64 / self.items as f64);
        let weights: Vec<f64> = places.map(weight).collect();
        let unit = self.steps * self.items as f64 / weights.iter().sum::<f64>();
        Loop {
            name: format!("{name}, {}", self.name),
            kind: Kind::Compute,
            x: weights
                .iter()
                .map(|weight| (weight * unit).round() as u32)
                .collect(),
        }
    }
}

pub fn even(options: &Options) -> impl Iterator<Item = Loop> {
    sizes(options).into_iter().flat_map(|size| {
        [
            size.streaming("scale", Kind::Scale),
            size.streaming("sum", Kind::Sum),
            size.computing("compute", |_| 1.0),
        ]
    })
}

pub fn skewed(options: &Options) -> impl Iterator<Item = Loop> {
    // One item in 64 has four fifths of the work.
    let cluster = |from: f64| {
        move |place| {
            if (from..from + 1.0 / 64.0).contains(&place) {
                252.0
            } else {
                1.0
            }
        }
    };
    sizes(options).into_iter().flat_map(move |size| {
        let mut random = fastrand::Rng::with_seed(1);
        let pareto = |_| random.f64().max(1e-4).powf(-1.0 / 1.2);
        [
            size.computing("ramp up", |place| place),
            size.computing("ramp down", |place| 1.0 - place),
            size.computing("heavy tail", pareto),
            size.computing("cluster at the start", cluster(0.0)),
            size.computing("cluster in the middle", cluster(0.4)),
        ]
    })
}
