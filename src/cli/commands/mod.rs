//! One module for each command.

pub mod asm;
pub mod check;
pub mod compare;
pub mod debug;
pub mod examples;
pub mod fmt;
pub mod isa;
pub mod lsp;
pub mod machine;
pub mod occupancy;
pub mod report;
pub mod review;
pub mod run;
pub mod sweep;
pub mod test;
pub mod time;
pub mod trace;
