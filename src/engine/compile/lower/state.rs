//! What lowering keeps track of while it goes through one function.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::lifetimes::Lifetime;
use crate::engine::compile::linked::Linked;
use crate::engine::compile::micro::MicroOp;
use crate::engine::compile::plan::{Placement, Plan};
use crate::engine::compile::special::Uniformity;
use crate::engine::results::place::Pc;

pub struct Lowering<'a> {
    pub launch: &'a Linked,
    pub code: &'a Code<'a>,
    pub plan: &'a mut Plan,
    pub rows: &'a mut Allocator,
    pub placement: Placement,
    /// Empty for the plain plan.
    pub lifetimes: &'a [Lifetime],
    pub ops: &'a mut Vec<MicroOp>,
    pub instructions: &'a mut Vec<(Pc, Range<usize>)>,
    pub pc: Pc,
}

/// What is known of the rows handed out so far.
#[derive(Default)]
pub struct Allocator {
    pub constants: FxHashMap<(u64, bool), u32>,
    /// The rows that no instruction writes, and what they differ by.
    pub fixed: FxHashMap<u32, Uniformity>,
    pub scratch: FxHashSet<u32>,
    /// Free scratch rows: narrow, then wide.
    pub free: [Vec<u32>; 2],
    /// Scratch rows to free after this instruction.
    pub borrowed: FxHashSet<(u32, bool)>,
}
