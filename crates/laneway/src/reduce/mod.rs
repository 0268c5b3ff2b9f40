//! Ways to combine what tasks add to a [reduced](crate::Tensor::reduce) argument.
//!
//! ```
//! use laneway::{Runtime, Submit, reduce::{Max, Sum}};
//!
//! let (x, mut sum, mut largest) = (Vec::from_iter(0..1000), 0, 0);
//! Runtime::new()?.stream(|s| {
//!     let (x, sum, largest) = (s.lend(&x), s.lend_value(&mut sum), s.lend_value(&mut largest));
//!     let args = (x.read().split(0), sum.reduce(Sum), largest.reduce(Max));
//!     s.for_each("survey", 0..1000, args, |_, (x, sum, largest)| {
//!         *sum += x.sum();
//!         *largest = x.fold(*largest, |largest, &x| x.max(largest));
//!     })?;
//!     Ok(())
//! })?;
//! assert_eq!((sum, largest), (499_500, 999));
//! # Ok::<(), laneway::Error>(())
//! ```

// Tasks that reduce the same elements in the same way form a *group*, which has a copy of them for
// each thread. It is sound by these rules:
//
// 1. A group's copies belong to its *merge*, a task that updates those elements. Claims order it
//    after every member, and the front end drops it no sooner than it has ended.
// 2. A group takes no member once its merge is due, and no task is submitted while one is. No
//    argument makes due the merge of a group that its own task has joined.
// 3. A thread marks a copy as lent for as long as it reaches it.

mod argument;
mod copies;
mod groups;
mod merge;
mod reducers;

pub use argument::Reduce;
pub(crate) use argument::Reducing;
pub(crate) use copies::Loans;
pub(crate) use groups::Groups;
pub use reducers::{Max, Min, Product, Reducer, Sum};
