//! Whole CUDA programs: the host code runs natively, in a process of its own, and a stand-in for
//! libcudart hands each of its calls to [`runtime`]. Nothing below this module knows CUDA's API.

mod cache;
pub mod compiler;
#[cfg(target_os = "linux")]
mod fatbin;
#[cfg(target_os = "linux")]
pub mod lines;
#[cfg(target_os = "linux")]
pub mod link;
#[cfg(target_os = "linux")]
pub mod runtime;
