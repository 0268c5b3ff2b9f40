//! Pixels: the frame, the shapes that are drawn on it, and the tile buffer between the two.

pub mod frame;
pub mod rectangle;
pub mod tile;
