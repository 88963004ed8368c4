//! Whole CUDA programs: the host code runs natively, in a process of its own, and a stand-in for
//! libcudart hands each of its calls to [`runtime`]. Nothing below this module knows CUDA's API.
//!
//! In a process of its own, the host code's crash is only a report. The user's nvcc builds the stand-in
//! (`shim/`) on first use. It sends each call over a socket, as a name and ten words, and then reads,
//! writes and maps the program's memory as it is told. The kernels are the PTX that nvcc embedded.

#[cfg(target_os = "linux")]
pub mod runtime;
pub mod toolchain;
#[cfg(target_os = "linux")]
pub mod transport;
