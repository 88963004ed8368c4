//! From a module and a launch to operations on rows: linking, analyses and lowering.

mod basic_blocks;
mod bind;
pub mod conditions;
pub mod config;
pub mod image;
pub mod launch;
pub mod layout;
pub mod linked;
pub mod loaded;
pub mod lower;
pub mod memory_operation;
mod micro;
pub mod plan;
pub mod proven;
pub mod rules;
pub mod shuffle;
pub mod special;
#[cfg(test)]
mod tests;
pub mod uniformity;
