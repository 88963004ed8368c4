//! Analyses of a launch: its trace, its bugs, its steps back and forth, and its models side by side.

pub mod check;
pub mod compare;
pub mod debug;
mod selection;
pub mod trace;

pub use selection::Selection;
