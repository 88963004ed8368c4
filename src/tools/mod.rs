//! Analyses of a launch: its trace, its snapshot, its bugs, its steps, and its models side by side.

pub mod check;
pub mod compare;
pub mod debug;
mod selection;
pub mod snapshot;
pub mod trace;

pub use selection::Selection;
