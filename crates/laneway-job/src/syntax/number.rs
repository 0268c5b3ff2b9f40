//! Numbers and their arithmetic, as in Python: whole numbers stay exact.

use std::fmt;

use anyhow::{Result, bail};

/// Up to here an `f64` holds every whole number.
pub const MAX_EXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Min,
    Max,
}

impl Number {
    /// A decimal number that is finite.
    pub fn parse(text: &str) -> Option<Self> {
        let float = || text.parse().ok().filter(|x: &f64| x.is_finite());
        (text.parse().ok().map(Self::Int)).or_else(|| float().map(Self::Float))
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(n) => n as f64,
            Self::Float(x) => x,
        }
    }

    /// Its value if that is whole, saturating at the ends of `i128`.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Int(n) => Some(n),
            Self::Float(x) => (x.fract() == 0.0).then_some(x as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(n) => write!(f, "{n}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

impl Operator {
    pub fn apply(self, a: Number, b: Number) -> Result<Number> {
        if let (Number::Int(a), Number::Int(b)) = (a, b)
            && let Some(exact) = self.on_integers(a, b)
        {
            return Ok(Number::Int(exact));
        }
        self.on_floats(a.to_f64(), b.to_f64()).map(Number::Float)
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        // Python's remainder has the divisor's sign.
        let remainder = || {
            let rest = a.checked_rem(b)?;
            Some(if rest.signum() == -b.signum() {
                rest + b
            } else {
                rest
            })
        };
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => None,
            Self::FloorDivide => a.checked_sub(remainder()?)?.checked_div(b),
            Self::Remainder => remainder(),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
        }
    }

    fn on_floats(self, a: f64, b: f64) -> Result<f64> {
        let remainder = || {
            let rest = a % b;
            if rest * b < 0.0 { rest + b } else { rest }
        };
        Ok(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ if b == 0.0 => bail!("division by zero"),
            Self::Divide => a / b,
            _ if a.abs() >= MAX_EXACT => bail!("{a} is too large to divide exactly"),
            Self::FloorDivide => ((a - remainder()) / b).round(),
            Self::Remainder => remainder(),
        })
    }
}

#[test]
fn integers_and_floats_agree_where_both_are_exact() {
    use Operator::*;
    for operator in [
        Add,
        Subtract,
        Multiply,
        Divide,
        FloorDivide,
        Remainder,
        Min,
        Max,
    ] {
        for (a, b) in (-7..=7).flat_map(|a| (-7..=7).map(move |b| (a, b))) {
            let exact = operator.apply(Number::Int(a), Number::Int(b));
            let plain = operator.on_floats(a as f64, b as f64);
            assert_eq!(
                exact.ok().map(Number::to_f64),
                plain.ok(),
                "{a} {operator:?} {b}"
            );
        }
    }
}
