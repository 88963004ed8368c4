//! What a launch gives back: findings, and the events of each instruction.

pub mod event;
pub mod finding;
pub mod place;
