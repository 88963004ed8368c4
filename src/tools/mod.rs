//! Analyses of a launch: its trace, its snapshot, its bugs, its steps, its branches, and two runs side by side.

pub mod check;
pub mod compare;
pub mod debug;
pub mod divergence;
mod mirror;
mod selection;
pub mod snapshot;
pub mod trace;

pub use selection::Selection;
