//! Operators and built-in functions on values. An `Err` is the message for the user.

use std::cmp::Ordering;

use super::Dialect;
use super::operator::Operator;
use super::value::{Place, Register, Value};
use crate::isa::{File, LoadForm, Rotation, Semaphore, SmallImm};

type Outcome = Result<Value, String>;

pub(super) fn binary(operator: Operator, left: Value, right: Value, dialect: Dialect) -> Outcome {
    use Operator as Op;
    let holds = |test: fn(Ordering) -> bool| order(left, right).map(|order| test(order).into());
    let equal = || order(left, right).map_or(left == right, Ordering::is_eq);
    let result = match (operator, left, right) {
        (Op::Identical, ..) => Some((left == right).into()),
        (Op::NotIdentical, ..) => Some((left != right).into()),
        (Op::Equal, ..) => Some(equal().into()),
        (Op::NotEqual, ..) => Some((!equal()).into()),
        (Op::Less, ..) => holds(Ordering::is_lt),
        (Op::LessOrEqual, ..) => holds(Ordering::is_le),
        (Op::Greater, ..) => holds(Ordering::is_gt),
        (Op::GreaterOrEqual, ..) => holds(Ordering::is_ge),
        (Op::Compare, ..) => order(left, right).map(|order| Value::Int(order as i64)),
        (Op::Divide | Op::Remainder, _, Value::Int(0)) => return Err("division by zero".into()),
        (_, Value::Int(a), Value::Int(b)) if dialect == Dialect::Qpuasm => {
            return javascript(operator, a, b);
        }
        (_, Value::Int(a), Value::Int(b)) => return integer(operator, a, b),
        (Op::Add, Value::Int(steps), other) | (Op::Add, other, Value::Int(steps))
            if other.as_float().is_none() =>
        {
            return step(other, steps);
        }
        (Op::Subtract, other, Value::Int(steps)) if other.as_float().is_none() => {
            return step(other, steps.saturating_neg());
        }
        (Op::ShiftLeft | Op::ShiftRight, Value::Register(register), _) => {
            return rotate(register, right, operator == Op::ShiftRight);
        }
        _ => (left.as_float().zip(right.as_float()))
            .and_then(|(a, b)| float(operator, a, b))
            .map(Value::Float),
    };
    result.ok_or_else(|| {
        format!(
            "`{}` does not work on {} and {}",
            operator.text(),
            left.describe(),
            right.describe()
        )
    })
}

fn order(left: Value, right: Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
        (Value::Register(a), Value::Register(b)) => match (a.place, b.place) {
            _ if (Register {
                place: b.place,
                ..a
            }) != b =>
            {
                None
            }
            (Place::Accumulator(a), Place::Accumulator(b)) => Some(a.cmp(&b)),
            (
                Place::Address {
                    addr: a,
                    file: of_a,
                    ..
                },
                Place::Address {
                    addr: b,
                    file: of_b,
                    ..
                },
            ) => (of_a == of_b).then(|| a.cmp(&b)),
            _ => None,
        },
        _ => left.as_float()?.partial_cmp(&right.as_float()?),
    }
}

fn integer(operator: Operator, a: i64, b: i64) -> Outcome {
    use Operator as Op;
    let count = || u32::try_from(b.min(64)).map_err(|_| format!("cannot shift by {b} bits"));
    Ok(Value::Int(match operator {
        Op::Add => a.wrapping_add(b),
        Op::Subtract => a.wrapping_sub(b),
        Op::Multiply => a.wrapping_mul(b),
        Op::Divide => a.wrapping_div(b),
        Op::Remainder => a.wrapping_rem(b),
        Op::Power if b < 0 => return Ok(Value::Float((a as f64).powf(b as f64))),
        Op::Power => (u32::try_from(b).ok().and_then(|b| a.checked_pow(b)))
            .ok_or("this power does not fit in 64 bits")?,
        Op::ShiftLeft | Op::LogicalShiftLeft => a.unbounded_shl(count()?),
        Op::ShiftRight => a.unbounded_shr(count()?),
        Op::LogicalShiftRight => (a as u64).unbounded_shr(count()?) as i64,
        Op::RotateLeft => (a as u32).rotate_left(b as u32).into(),
        Op::RotateRight => (a as u32).rotate_right(b as u32).into(),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Xnor => !(a ^ b),
        Op::LogicalAnd => (a != 0 && b != 0).into(),
        Op::LogicalOr => (a != 0 || b != 0).into(),
        Op::LogicalXor => ((a != 0) != (b != 0)).into(),
        Op::LogicalXnor => ((a != 0) == (b != 0)).into(),
        _ => unreachable!("comparisons are handled for all values at once"),
    }))
}

/// qpuasm.js leaves expressions to JavaScript, which shifts 32 bits and divides exactly.
fn javascript(operator: Operator, a: i64, b: i64) -> Outcome {
    Ok(match operator {
        Operator::Divide if a.wrapping_rem(b) != 0 => Value::Float(a as f64 / b as f64),
        Operator::ShiftLeft => Value::Int((a as i32).wrapping_shl(b as u32).into()),
        Operator::ShiftRight => Value::Int((a as i32).wrapping_shr(b as u32).into()),
        Operator::LogicalShiftRight => Value::Int((a as u32).wrapping_shr(b as u32).into()),
        _ => return integer(operator, a, b),
    })
}

/// Dividing by `0.0` is allowed: it is how sources spell infinity and NaN.
fn float(operator: Operator, a: f64, b: f64) -> Option<f64> {
    Some(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Remainder => a % b,
        Operator::Power => a.powf(b),
        Operator::ShiftLeft => a * b.exp2(),
        Operator::ShiftRight => a / b.exp2(),
        _ => return None,
    })
}

/// The register, semaphore or address `steps` further on.
fn step(value: Value, steps: i64) -> Outcome {
    let stepped = match value {
        Value::Register(register) => register.offset(steps).map(Value::Register),
        Value::Semaphore(Semaphore { number, acquire }) => {
            let number = u8::try_from(steps.saturating_add(number.into())).ok();
            number
                .filter(|&n| n < 16)
                .map(|number| Value::Semaphore(Semaphore { number, acquire }))
        }
        Value::Label { id, offset } => {
            let offset = i32::try_from(steps.saturating_add(offset.into())).ok();
            offset.map(|offset| Value::Label { id, offset })
        }
        _ => return Err(format!("cannot add a number to {}", value.describe())),
    };
    stepped.ok_or_else(|| format!("{} plus {steps} is out of range", value.describe()))
}

fn rotate(register: Register, by: Value, upward: bool) -> Outcome {
    let rotated = match by {
        Value::Int(lanes) => register.rotate(if upward { lanes } else { lanes.wrapping_neg() }),
        // The hardware has one direction, and assemblers disagree on how to write it.
        Value::Register(Register {
            place: Place::Accumulator(5),
            ..
        }) => {
            let rotated = Register {
                rotation: Some(Rotation::ByR5),
                ..register
            };
            register.rotation.is_none().then_some(rotated)
        }
        _ => return Err("lanes rotate by an integer or by r5".into()),
    };
    rotated
        .map(Value::Register)
        .ok_or_else(|| "a rotation by r5 combines with no other".into())
}

/// A function of one value that is written like a prefix operator.
#[derive(Clone, Copy)]
pub(super) enum Builtin {
    Float(fn(f64) -> f64),
    Round(fn(f64) -> f64),
    Abs,
    Test(fn(&Value) -> bool),
}

impl Builtin {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "abs" => Self::Abs,
            "ceil" => Self::Round(f64::ceil),
            "floor" => Self::Round(f64::floor),
            "sqrt" => Self::Float(f64::sqrt),
            // `libm` gives the same bits on every host, so a source gives the same words.
            "exp" => Self::Float(libm::exp),
            "exp2" => Self::Float(libm::exp2),
            "exp10" => Self::Float(libm::exp10),
            "log" => Self::Float(libm::log),
            "log2" => Self::Float(libm::log2),
            "log10" => Self::Float(libm::log10),
            "erf" => Self::Float(libm::erf),
            "erfc" => Self::Float(libm::erfc),
            "sin" => Self::Float(libm::sin),
            "cos" => Self::Float(libm::cos),
            "tan" => Self::Float(libm::tan),
            "asin" => Self::Float(libm::asin),
            "acos" => Self::Float(libm::acos),
            "atan" => Self::Float(libm::atan),
            "sinh" => Self::Float(libm::sinh),
            "cosh" => Self::Float(libm::cosh),
            "tanh" => Self::Float(libm::tanh),
            "asinh" => Self::Float(libm::asinh),
            "acosh" => Self::Float(libm::acosh),
            "atanh" => Self::Float(libm::atanh),
            _ => Self::Test(type_test(name)?),
        })
    }

    pub(super) fn apply(self, value: Value) -> Outcome {
        let number = || {
            value
                .as_float()
                .ok_or(format!("expected a number, found {}", value.describe()))
        };
        Ok(match (self, value) {
            (Self::Test(test), _) => test(&value).into(),
            (Self::Abs, Value::Int(value)) => Value::Int(value.wrapping_abs()),
            (Self::Abs, _) => Value::Float(number()?.abs()),
            (Self::Round(_), Value::Int(_)) => value,
            (Self::Round(round), _) => Value::Int(round(number()?) as i64),
            (Self::Float(function), _) => Value::Float(function(number()?)),
        })
    }
}

fn type_test(name: &str) -> Option<fn(&Value) -> bool> {
    fn place(value: &Value) -> Option<Place> {
        if let Value::Register(register) = value {
            Some(register.place)
        } else {
            None
        }
    }
    fn reaches(value: &Value, space: File) -> bool {
        matches!(place(value), Some(Place::Address { addr: ..32, file, .. }) if file == Some(space))
    }
    fn lanes_fit(value: &Value, form: LoadForm) -> bool {
        matches!(value, Value::Lanes(lanes) if lanes.form.is_none_or(|own| own == form))
    }
    Some(match name {
        "isConstant" => |value| value.as_float().is_some(),
        "isLabel" => |value| matches!(value, Value::Label { .. }),
        "isSemaphore" => |value| matches!(value, Value::Semaphore(_)),
        "isLdPE" => |value| matches!(value, Value::Lanes(_)),
        "isLdPES" => |value| lanes_fit(value, LoadForm::LanesSigned),
        "isLdPEU" => |value| lanes_fit(value, LoadForm::LanesUnsigned),
        "isRegister" => |value| place(value).is_some(),
        "isRegfileA" => |value| reaches(value, File::A),
        "isRegfileB" => |value| reaches(value, File::B),
        "isAccu" => |value| matches!(place(value), Some(Place::Accumulator(_))),
        "isRotate" => |value| {
            matches!(
                value,
                Value::Register(Register {
                    rotation: Some(_),
                    ..
                })
            )
        },
        "isReadable" => |value| {
            matches!(
                place(value),
                Some(Place::Accumulator(_) | Place::Address { readable: true, .. })
            )
        },
        "isWritable" => |value| {
            matches!(
                place(value),
                Some(Place::Accumulator(..4) | Place::Address { writable: true, .. })
            )
        },
        "isSmallImmd" => {
            |value| word_bits(*value).is_ok_and(|bits| SmallImm::from_value(bits).is_some())
        }
        _ => return None,
    })
}

/// The 32 bits that a number puts in a lane.
pub(super) fn word_bits(value: Value) -> Result<u32, String> {
    match value {
        Value::Int(int @ -0x8000_0000..=0xffff_ffff) => Ok(int as u32),
        Value::Int(int) => Err(format!("{int:#x} does not fit in 32 bits")),
        Value::Float(float) if float.is_finite() && (float as f32).is_infinite() => {
            Err(format!("{float:e} is too large for a 32-bit float"))
        }
        Value::Float(float) => Ok((float as f32).to_bits()),
        _ => Err(format!("expected a number, found {}", value.describe())),
    }
}
