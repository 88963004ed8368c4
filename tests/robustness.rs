//! No file is lost, nothing hangs, and honest work is not refused.

mod constants;
mod flags;
#[cfg(target_os = "linux")]
mod host_memory;
mod outputs;
mod random_input;
#[cfg(target_os = "linux")]
mod signals;
mod text;
mod watchdog;
