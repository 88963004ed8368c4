//! How the lanes of a warp part and meet again.

mod cursor;
mod first;
mod own_joins;
mod paths;

pub use cursor::Cursor;
pub use paths::{Frame, Path, Paths, Wait};
