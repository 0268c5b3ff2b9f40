//! The engine under [laneway](https://docs.rs/laneway). Programs use that crate, and not this one.

pub mod record;
pub mod region;
pub mod sys;
