//! The trait, and the usual arithmetic.

use std::iter;
use std::ops::{AddAssign, MulAssign};

/// How partial results are combined, element by element. They are merged in a fixed tree, in the
/// order of submission, so the operation should be associative. It should be commutative too with
/// [`Reduce::shared`](super::Reduce::shared), or if tasks reduce different views that overlap.
///
/// Tasks share a tree only if their reducers are equal.
///
/// ```
/// use laneway::{Runtime, reduce::Reducer};
/// use std::collections::BTreeSet;
///
/// #[derive(Clone, PartialEq)]
/// struct Union;
///
/// impl<T: Ord> Reducer<BTreeSet<T>> for Union {
///     fn identity(&self) -> BTreeSet<T> {
///         BTreeSet::new()
///     }
///
///     fn merge(&self, total: &mut BTreeSet<T>, part: BTreeSet<T>) {
///         total.extend(part);
///     }
/// }
///
/// let (text, mut words) = (String::from("to be or\nnot to be"), BTreeSet::new());
/// Runtime::new()?.stream(|s| {
///     let words = s.lend_value(&mut words);
///     for line in text.lines() {
///         s.task("scan", words.reduce(Union), |words| words.extend(line.split(' ')))?;
///     }
///     Ok(())
/// })?;
/// assert_eq!(Vec::from_iter(words), ["be", "not", "or", "to"]);
/// # Ok::<(), laneway::Error>(())
/// ```
pub trait Reducer<T>: Clone + PartialEq + Send + Sync + 'static {
    /// What each element of a copy starts as. Merging it changes nothing.
    fn identity(&self) -> T;

    /// Adds an element of a copy to the element of the data.
    fn merge(&self, total: &mut T, part: T);
}

/// Adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum;

impl<T: iter::Sum + AddAssign> Reducer<T> for Sum {
    #[inline]
    fn identity(&self) -> T {
        iter::empty().sum()
    }

    #[inline]
    fn merge(&self, total: &mut T, part: T) {
        *total += part;
    }
}

/// Multiplies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Product;

impl<T: iter::Product + MulAssign> Reducer<T> for Product {
    #[inline]
    fn identity(&self) -> T {
        iter::empty().product()
    }

    #[inline]
    fn merge(&self, total: &mut T, part: T) {
        *total *= part;
    }
}

/// Keeps the least number. Like [`f64::min`], it passes over NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Min;

/// Keeps the greatest number. Like [`f64::max`], it passes over NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Max;

macro_rules! extremes {
    ($reducer:ident, $choose:ident, $identity:ident: $($number:ident)*) => {$(
        impl Reducer<$number> for $reducer {
            #[inline]
            fn identity(&self) -> $number {
                $number::$identity
            }

            #[inline]
            fn merge(&self, total: &mut $number, part: $number) {
                *total = part.$choose(*total);
            }
        }
    )*};
}

extremes!(Min, min, MAX: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
extremes!(Max, max, MIN: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
extremes!(Min, min, INFINITY: f32 f64);
extremes!(Max, max, NEG_INFINITY: f32 f64);
