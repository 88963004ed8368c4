//! A launch in the form that the interpreter runs: basic blocks of operations on rows.
//!
//! A launch has two plans. The *plain* plan gives every register a row, and can be run an instruction
//! at a time for an observer. The *optimised* plan differs in five ways:
//!
//! - A value that no block changes, such as `%tid.x * 4`, is computed once for the launch.
//! - A short-lived value's row is reused, so that a block stays in the host's first-level cache.
//! - An address or a guard that is affine in the block's index is worked out from that, not computed.
//! - The 64-bit arithmetic of `a[i]` is folded into the access.
//! - A shared access that is proven to be in bounds and free of bank conflicts is not checked again.
//!
//! Both plans have the same basic blocks at the same cost, so a traced block is scheduled exactly
//! like an untraced one. Each function has rows of its own. They are saved, lane by lane, only where
//! the function can recurse.

use std::ops::Range;

use warpstep_isa::lanes::{Bound, Row, Rows, Values, per_lane};
use warpstep_isa::{Kind, Special, Type};

use super::conditions::Conditions;
use super::image::Edge;
use super::memory_operation::MemoryOperation;
use crate::engine::memory::address::Pointer;
use crate::engine::results::event::AccessKind;
use crate::engine::results::place::Pc;

/// In place of a guard's slot.
pub const UNGUARDED: u32 = u32::MAX;

#[derive(Default)]
pub struct Plan {
    /// Whether observers can read every register.
    pub is_plain: bool,
    pub ops: Vec<Op>,
    /// By [`Pc`].
    pub decoded: Vec<Decoded>,
    /// By [`Pc`]: the basic block that starts there.
    pub basic_blocks: Vec<BasicBlock>,
    /// How many rows a warp has.
    pub rows: usize,
    /// Each warp's rows, with all that no block changes filled in. Each has its own copy even of
    /// the constants, so that an operand's row is found with one addition.
    pub warps: Vec<Vec<Row>>,
    /// The accesses that do not count themselves, since each issue is one wavefront.
    pub proven: Vec<(Pc, AccessKind)>,
    pub conditions: Conditions,
    pub specials: Vec<(Special, u32)>,
    /// The rows that each block starts with zeros in.
    pub zeroed: Vec<u32>,
    /// In the image's order.
    pub functions: Vec<Placement>,
}

impl Plan {
    #[inline(always)]
    pub fn ops(&self, range: &Range<u32>) -> &[Op] {
        &self.ops[range.start as usize..range.end as usize]
    }
}

/// Where a function's registers are.
#[derive(Default)]
pub struct Placement {
    /// By register; `None` for one that no reachable instruction uses.
    pub slots: Vec<Option<u32>>,
    /// Where its frame starts in the thread's stack.
    pub frame: u32,
    /// What a recursive call must save.
    pub saved: Vec<Operand>,
}

#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub slot: u32,
    /// All ones if the guard is negated.
    pub flip: u32,
    /// The word of that row that is its flag, or else [`Self::ROW`].
    pub word: u8,
}

impl Guard {
    /// The whole row is the predicate.
    pub const ROW: u8 = u8::MAX;
}

impl Default for Guard {
    fn default() -> Self {
        Self { slot: UNGUARDED, flip: 0, word: Self::ROW }
    }
}

pub struct Op {
    pub work: Work,
    pub pc: Pc,
}

pub enum Work {
    /// In the optimised plan, a chain of several instructions.
    Lanes(Bound),
    Guarded(Guard, Bound),
    Memory(Guard, Box<MemoryOperation>),
}

#[derive(Default)]
pub struct Decoded {
    pub ops: Range<u32>,
    pub guard: Guard,
    pub lockstep: LockstepRule,
    /// The operands of an instruction that the core carries out itself.
    pub reads: Vec<Operand>,
    pub writes: Vec<Option<Operand>>,
    pub addresses: Vec<Pointer>,
}

/// What a straight instruction means for warps that run in lockstep.
#[derive(Clone, Copy, Default)]
pub struct LockstepRule {
    pub is_allowed: bool,
    /// Whether its operations are all its own, and are not chained to those of the one before.
    pub can_resume: bool,
}

/// A value that is read or written whole, without any operation before or after.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub slot: u32,
    pub ty: Type,
    /// Whether the register has two rows, whatever the type.
    pub is_wide: bool,
    pub negated: bool,
    /// For the address of a local variable, whose row holds the frame's start.
    pub plus: u64,
}

impl Operand {
    pub fn new(slot: u32, ty: Type) -> Self {
        Self { slot, ty, is_wide: ty.is_wide(), negated: false, plus: 0 }
    }

    #[inline(always)]
    pub fn read(&self, rows: &Rows<'_>) -> Values {
        let flip = u64::from(self.negated);
        let plus = self.plus;
        if !self.is_wide && self.ty.bits() == 32 && self.ty.kind() != Kind::Signed && plus == 0 {
            let row = rows.narrow(self.slot);
            return per_lane(|lane| row[lane].into());
        } else if self.is_wide {
            let row = rows.wide(self.slot);
            return per_lane(|lane| self.ty.extend(row[lane]));
        }
        let row = rows.narrow(self.slot);
        per_lane(|lane| self.ty.extend(u64::from(row[lane]).wrapping_add(plus)) ^ flip)
    }

    #[inline(always)]
    pub fn write(&self, rows: &mut Rows<'_>, values: &Values, lanes: u32) {
        if self.is_wide {
            rows.set_wide(self.slot, per_lane(|lane| self.ty.extend(values[lane])), lanes);
        } else {
            rows.set_values(self.slot, self.ty, values, lanes);
        }
    }
}

/// Instructions that run one after another with no chance for another warp in between.
#[derive(Clone, Default)]
pub struct BasicBlock {
    /// The operations of the instructions before `stop`.
    pub ops: Range<u32>,
    /// Theirs, and that of the terminator, unless it is [`Terminator::Other`].
    pub cost: u32,
    /// Where it is counted: the two plans' counts are kept apart.
    pub counter: u32,
    pub stop: Pc,
    /// The instructions before this one have no guard, and change nothing but registers.
    pub computes_until: Pc,
    /// The instructions before this one only compute, or load from affine addresses. A warp can
    /// go on from there, so several warps may run them in lockstep.
    pub lockstep_until: Pc,
    pub terminator: Terminator,
    /// Picks the lanes that take the second successor.
    pub guard: Guard,
    /// Where lanes go on to, without and with a jump. For any terminator that has more to do than
    /// that, both are [`Edge::NOWHERE`].
    pub successors: [Edge; 2],
}

impl BasicBlock {
    /// The end of the instructions that count as issued with it.
    pub fn issued_until(&self) -> Pc {
        let has_terminator = matches!(
            self.terminator,
            Terminator::Branch | Terminator::Barrier { .. } | Terminator::Exit { issued: true }
        );
        self.stop + u32::from(has_terminator)
    }
}

/// What ends a basic block, at its `stop`. The commonest have what they need at hand.
#[derive(Clone, Copy, Default)]
pub enum Terminator {
    /// No instruction: other paths lead to the next one too.
    Fall,
    Branch,
    /// A plain `bar.sync` with a constant number.
    Barrier {
        barrier: usize,
        next: Edge,
    },
    /// An exit without a guard; a closing brace is not `issued`.
    Exit {
        issued: bool,
    },
    #[default]
    Other,
}
