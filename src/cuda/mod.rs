//! Whole CUDA programs: the host code runs natively, in a process of its own, and a stand-in for
//! libcudart hands each of its calls to [`runtime`]. Nothing below this module knows CUDA's API.

#[cfg(target_os = "linux")]
pub mod runtime;
pub mod toolchain;
#[cfg(target_os = "linux")]
pub mod transport;
