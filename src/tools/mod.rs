//! What can be made of a launch's events and counts. They are headless.

pub mod check;
pub mod compare;
#[cfg(feature = "cli")]
pub mod debug;
pub mod profile;
pub mod report;
mod selection;
pub mod show;
pub mod time;
pub mod trace;

pub use selection::Selection;
