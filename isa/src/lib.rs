//! The instruction set of warpstep: one [`Definition`] per instruction, from which the assembler's
//! type checks, the emulator's semantics and the manual all derive.
//!
//! This crate is an internal part of `warpstep` and promises no stable interface.

mod binding;
mod definitions;
mod float;
mod form;
pub mod lanes;
mod manual;
mod mbarrier;
mod opcode;
pub mod operands;
mod rows;
pub mod simd;
mod special;
mod spelling;
mod targets;
mod tensor;
mod types;
mod unsupported;
mod words;

pub use definitions::{Definition, Group, decode, definitions, find, groups};
pub use float::{float_bits, float_value};
pub use form::*;
pub use manual::{manual, mini_manual};
pub use mbarrier::Mbarrier;
pub use opcode::{Modifiers, Opcode};
pub use special::Special;
pub use spelling::{Dialect, Refusal, Shape};
pub use targets::OLDEST_GPU;
pub use types::{Extension, Kind, Space, Type};
pub use words::word_class;
