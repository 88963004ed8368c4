//! The console, output files, signals and the exit status.

pub mod console;
pub mod diff;
pub mod invocation;
pub mod output;
pub mod signals;
pub mod snapshots;
pub mod status;
pub mod terminal;
pub mod unused;
