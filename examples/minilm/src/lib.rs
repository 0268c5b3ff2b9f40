//! Sentence embeddings from a BERT encoder such as all-MiniLM-L6-v2, as a laneway program.
//!
//! Start reading at `tasks.rs`, the only file that submits work. The rest loads a [`Model`], reads
//! [`Lines`], does arithmetic on plain arrays, and writes an [`NpyWriter`].

mod kernels;
mod lines;
mod model;
mod npy;
mod tasks;

pub use lines::{Line, Lines};
pub use model::{DEFAULT_MODEL, Model, ModelFiles};
pub use npy::NpyWriter;
pub use tasks::{Grain, embed};
