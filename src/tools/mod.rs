//! What can be made of a launch's events and counts. They are headless, and strangers to each other.

pub mod check;
pub mod compare;
pub mod profile;
mod selection;
pub mod show;
pub mod time;
pub mod trace;

pub use selection::Selection;
