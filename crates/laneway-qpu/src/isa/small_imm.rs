//! The constants and rotations that fit in the B read address.

/// A small immediate: a constant on the B port and, from code 48 up, a rotation of the mul result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmallImm(u8);

/// How far the mul result moves: lane i goes to lane i + n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rotation {
    /// By the low four bits of r5's lane 0.
    ByR5,
    /// By 1 to 15 lanes.
    By(u8),
}

/// The exponent field of 2^-8, the least float among the small immediates.
const LEAST_EXPONENT: u32 = 127 - 8;

impl SmallImm {
    /// The immediate with the low six bits of `code`.
    pub const fn from_code(code: u8) -> Self {
        Self(code & 63)
    }

    /// Its six bits.
    pub const fn code(self) -> u8 {
        self.0
    }

    /// The immediate that gives these 32 bits and rotates nothing.
    pub const fn from_value(bits: u32) -> Option<Self> {
        let power = (bits >> 23).wrapping_sub(LEAST_EXPONENT);
        if matches!(bits as i32, -16..=15) {
            Some(Self(bits as u8 & 31))
        } else if bits & 0x007f_ffff == 0 && power < 16 {
            Some(Self(32 + (power as u8 ^ 8)))
        } else {
            None
        }
    }

    /// The immediate that asks for this rotation.
    pub const fn from_rotation(rotation: Rotation) -> Self {
        match rotation {
            Rotation::ByR5 => Self(48),
            Rotation::By(lanes) => Self(48 + (lanes & 15)),
        }
    }

    /// The bits that the B port gives in every lane.
    pub const fn value(self) -> u32 {
        let code = self.0 as u32;
        match code {
            0..16 => code,
            32..48 => (LEAST_EXPONENT + ((code - 32) ^ 8)) << 23,
            _ => code | !15,
        }
    }

    /// Whether [`value`](Self::value) is meant as a float.
    pub(crate) const fn is_float(self) -> bool {
        matches!(self.0, 32..48)
    }

    /// What it does to the mul result.
    pub const fn rotation(self) -> Option<Rotation> {
        match self.0 {
            48 => Some(Rotation::ByR5),
            49.. => Some(Rotation::By(self.0 - 48)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SmallImm;

    #[test]
    fn values_follow_the_hardware_table() {
        let value = |code| SmallImm::from_code(code).value();
        assert_eq!(
            [15, 16, 31, 48, 63].map(|c| value(c) as i32),
            [15, -16, -1, -16, -1]
        );
        assert_eq!(
            [32, 39, 40, 47].map(|c| f32::from_bits(value(c))),
            [1.0, 128.0, 1.0 / 256.0, 0.5]
        );
        for code in 0..48 {
            assert_eq!(
                SmallImm::from_value(value(code)),
                Some(SmallImm::from_code(code))
            );
        }
        for bits in [
            16,
            -17i32 as u32,
            256f32.to_bits(),
            (-1f32).to_bits(),
            1.5f32.to_bits(),
        ] {
            assert_eq!(SmallImm::from_value(bits), None);
        }
    }
}
