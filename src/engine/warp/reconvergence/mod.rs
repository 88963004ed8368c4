//! How the lanes of a warp part and meet again.

mod first;
mod own_joins;
mod paths;

pub use paths::{Bounds, Frame, Path, Paths, Wait};
