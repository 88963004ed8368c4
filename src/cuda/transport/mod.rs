//! The running program: its calls, its memory and its embedded PTX.

pub mod fatbin;
pub mod link;
pub mod process;
pub mod shared;
pub mod touch;
