//! The last step of compiling: micro-operations are bound to the host's vector loops.
//!
//! In the optimised plan, unguarded arithmetic is linked into *chains*, in which each loop jumps
//! straight to the next. That spares the interpreter a dispatch for each instruction.

use warpstep_isa::lanes::{ALL, Binding, LaneFn, Mask, Slots};
use warpstep_isa::operands::Places;

use super::image::{Image, Kind};
use super::linked::Linked;
use super::memory_operation::Source;
use super::micro::{Lowered, MicroOp, Purpose, slots};
use super::plan::{BasicBlock, LockstepRule, Op, Plan, UNGUARDED, Work};
use crate::engine::results::event::AccessKind;
use crate::engine::results::place::Pc;

/// Where the compiler makes a chain's jumps calls, as in a debug build, this bounds the stack.
const LONGEST_CHAIN: usize = 32;

pub fn bind(launch: &Linked, Lowered { mut plan, ops, instructions }: Lowered) -> Plan {
    let mut binder = Binder::default();
    let mut ops = ops.into_iter();
    for (pc, own) in instructions {
        let lockstep = lockstep(&ops.as_slice()[..own.len()]);
        if lockstep.can_resume {
            binder.end_chain(pc);
        }
        plan.decoded[pc as usize].lockstep = lockstep;
        let start = binder.ops.len() as u32;
        ops.by_ref().take(own.len()).for_each(|op| binder.add(op, pc));
        if plan.is_plain || !runs_on(&launch.image, pc) {
            binder.end_chain(pc);
        }
        plan.decoded[pc as usize].ops = start..binder.ops.len() as u32;
    }
    debug_assert!(ops.next().is_none() && binder.chain.is_empty(), "every operation is bound");
    plan.ops = binder.ops;

    plan.basic_blocks = vec![BasicBlock::default(); launch.code_len()];
    for pc in (0..launch.code_len() as Pc).rev() {
        plan.basic_blocks[pc as usize] = plan.basic_block(launch, pc);
    }
    plan
}

/// For an instruction with these operations.
fn lockstep(ops: &[MicroOp]) -> LockstepRule {
    let is_allowed = |op: &MicroOp| match op {
        MicroOp::Compute { purpose, .. } => *purpose != Purpose::ProvenAccess,
        MicroOp::Memory(guard, access) => {
            (guard.slot, access.kind) == (UNGUARDED, AccessKind::Load)
                && matches!(access.address, Source::Affine(_))
        }
    };
    // An access ends a chain in any case.
    let can_resume = ops.iter().any(|op| matches!(op, MicroOp::Memory(..)));
    LockstepRule { is_allowed: ops.iter().all(is_allowed), can_resume }
}

/// Whether the next instruction always follows this one at once, for the same lanes.
fn runs_on(image: &Image, pc: Pc) -> bool {
    matches!(&image.sites[pc as usize..], [own, next, ..]
        if !own.ends_block && own.kind == Kind::Straight && next.kind == Kind::Straight)
}

#[derive(Default)]
struct Binder {
    ops: Vec<Op>,
    /// Each loop with its rows, and the lanes that it writes beside the active ones.
    chain: Vec<(LaneFn, Slots, Mask)>,
}

impl Binder {
    fn add(&mut self, op: MicroOp, pc: Pc) {
        let work = match op {
            MicroOp::Compute { work, guard, writes, reads, may_write_all, .. } => {
                let slots = slots(&writes, &reads);
                if guard.slot == UNGUARDED {
                    self.chain.push((work, slots, if may_write_all { ALL } else { 0 }));
                    if self.chain.len() == LONGEST_CHAIN {
                        self.end_chain(pc);
                    }
                    return;
                }
                Work::Guarded(guard, work.on(slots))
            }
            MicroOp::Memory(guard, operation) => Work::Memory(guard, operation),
        };
        self.end_chain(pc);
        self.ops.push(Op { work, pc });
    }

    fn end_chain(&mut self, pc: Pc) {
        let mut next = None;
        for (work, slots, also) in self.chain.drain(..).rev() {
            next = Some(work.bind(Binding { places: Places::new(slots), also, next }));
        }
        self.ops.extend(next.map(|chain| Op { work: Work::Lanes(chain), pc }));
    }
}
