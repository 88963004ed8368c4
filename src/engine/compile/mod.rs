//! From a module and a launch to operations on rows: linking, analyses and lowering.

pub mod config;
pub mod image;
pub mod launch;
pub mod layout;
pub mod linked;
pub mod lower;
pub mod memory_operation;
pub mod plan;
pub mod proven;
pub mod special;
