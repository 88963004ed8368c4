//! What an editor asks about a text, however broken it is. The language server and the playground
//! both pass these answers on.

mod complete;
mod document;
mod format;
mod help;
mod navigate;
mod pieces;
mod position;
mod problems;
#[cfg(test)]
mod tests;

pub use complete::Sort;
pub use document::Document;
pub use format::{format, reformatted};
pub use help::Help;
pub use pieces::{Class, highlights};
pub use position::{Edit, Position, Range};
pub use problems::Problem;
