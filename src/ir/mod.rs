//! What the assembler makes, as plain data: a module, its host script and its control-flow graphs.

pub mod flow;
mod module;
pub mod script;

pub use module::*;
