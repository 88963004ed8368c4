//! What the assembler makes, as plain data: a module, its host script and its control-flow graphs.

pub mod debug;
pub mod flow;
mod module;
mod origins;
pub mod script;

pub use module::*;
pub use origins::{Origin, OriginFile};
