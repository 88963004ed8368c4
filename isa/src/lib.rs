//! The instruction set of warpstep: one [`Definition`] per instruction, from which the assembler's
//! type checks, the emulator's semantics and the manual all derive.
//!
//! This crate is an internal part of `warpstep` and promises no stable interface.

mod definitions;
mod form;
pub mod lanes;
pub mod simd;
mod special;
mod spelling;
mod types;

pub use definitions::{Definition, Group, decode, definitions, find};
pub use form::*;
pub use special::Special;
pub use spelling::{Dialect, Refusal, Shape};
pub use types::{Kind, Space, Type};
