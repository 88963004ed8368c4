//! The user's compiler and binutils.

pub mod cache;
pub mod compiler;
#[cfg(target_os = "linux")]
pub mod contained;
pub mod libraries;
pub mod lines;
pub mod ptxas;
