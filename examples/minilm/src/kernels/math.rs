//! Functions of floats with no branch and no call, so that a loop over them is vectorised.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// `e^x` for `x <= 0`. Results under 1e-26 are raised to that, because subnormals are slow.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, which it leaves in the lowest bits.
    const ROUND: f32 = 1.5 * (1 << 23) as f32;
    // ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    const TAYLOR: [f32; 7] = [1. / 720., 1. / 120., 1. / 24., 1. / 6., 0.5, 1., 1.];

    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x * LOG2_E + ROUND;
    let n = rounded - ROUND;
    let two_to_the_n = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    two_to_the_n * polynomial(TAYLOR, x - n * LN_2.0 - n * LN_2.1)
}

/// `x` times the normal distribution function, by Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    const A: [f32; 5] = [
        1.061_405_4,
        -1.453_152,
        1.421_413_8,
        -0.284_496_72,
        0.254_829_6,
    ];

    let z = x.abs() * FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + 0.327_591_1 * z);
    let tail = 0.5 * t * polynomial(A, t) * exp(-z * z);
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

/// The highest power comes first.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_good_to_a_few_bits() {
        for x in (0..60_000).map(|i| i as f32 / -1000.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 5e-7, "at {x}");
        }
        assert!((0.0..1e-26).contains(&exp(f32::NEG_INFINITY)));
    }

    #[test]
    fn gelu_matches_the_error_function() {
        for x in (-20_000..20_000).map(|i| i as f32 / 1000.0) {
            let exact = 0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2));
            assert!((gelu(x) - exact).abs() < 1e-6, "at {x}");
        }
    }
}
