//! The program that a command is given, and running it.

pub mod execute;
#[cfg(all(feature = "cuda", target_os = "linux"))]
pub mod program;
mod start;
pub mod varying;
