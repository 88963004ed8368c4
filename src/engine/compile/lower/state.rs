//! What lowering keeps track of while it goes through one function.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::formula::Formula;
use super::lifetimes::Lifetime;
use crate::engine::compile::conditions::Flag;
use crate::engine::compile::linked::Linked;
use crate::engine::compile::micro::MicroOp;
use crate::engine::compile::plan::{Placement, Plan};
use crate::engine::compile::uniformity::Uniformity;
use crate::engine::results::place::Pc;
use crate::ir::RegisterId;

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
    pub invariants: Invariants,
}

/// The function's registers that depend on the thread and the block alone.
#[derive(Default)]
pub struct Invariants {
    pub formulas: FxHashMap<RegisterId, Formula>,
    pub flags: FxHashMap<RegisterId, Flag>,
    /// The instructions whose address is affine, and those whose guard is a flag.
    pub addressed: Vec<u32>,
    pub flagged: FxHashSet<u32>,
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
    pub latest_flag: Option<Flag>,
}
