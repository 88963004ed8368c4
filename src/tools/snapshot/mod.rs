//! Snapshots: a text of a run that changes when its behaviour does, and only then.
//!
//! The control flow is listed by instruction, not by time. Each instruction that ran has one line, and
//! tables of the lanes that it had in each turn, for each group of warps that did the same. So an
//! inserted instruction adds its own lines and moves no others, however many warps and turns run it.

mod choice;
#[cfg(feature = "cli")]
mod explain;
mod flow;
mod fold;
#[cfg(feature = "cli")]
mod locate;
mod record;
mod results;
mod stored;
mod table;
pub mod text;
mod turn;
mod warps;

#[cfg(feature = "cli")]
pub use explain::explain;
pub use record::Recorder;
