//! Runs a file's script on a device: its named buffers, its launches, its expectations
//! and their marks.

mod agenda;
mod arguments;
pub mod data;
mod expect;
pub mod grading;
pub mod kernel;
mod report;
mod session;
mod waivers;

pub use expect::counter_names;
pub use report::Report;
pub use session::{Session, model, stated_memory};
pub use waivers::is_waived;
