//! Cuts a plan's operations into basic blocks.

use warpstep_isa::Action;

use crate::base::limits;
use crate::engine::compile::image::{Edge, Kind};
use crate::engine::compile::linked::Linked;
use crate::engine::compile::plan::{BasicBlock, Plan, Terminator, Work};
use crate::engine::costs;
use crate::engine::results::place::Pc;
use crate::ir::{Read, Value, flow};

impl Plan {
    /// Needs the basic block of the instruction after.
    pub(super) fn basic_block(&self, launch: &Linked, pc: Pc) -> BasicBlock {
        let site = &launch.image.sites[pc as usize];
        let decoded = &self.decoded[pc as usize];
        let instruction = launch.instruction(pc);
        let next = launch.image.edge(pc, pc + 1);
        let ops = decoded.ops.clone();
        let counter = pc + if self.is_plain { launch.code_len() as u32 } else { 0 };
        let empty = BasicBlock {
            ops: ops.start..ops.start,
            counter,
            stop: pc,
            computes_until: pc,
            lockstep_until: pc,
            successors: [Edge::NOWHERE; 2],
            ..BasicBlock::default()
        };
        if site.kind == Kind::Straight && site.ends_block {
            return BasicBlock {
                ops,
                cost: site.cost,
                stop: pc + 1,
                lockstep_until: pc + u32::from(decoded.lockstep.is_allowed),
                terminator: Terminator::Fall,
                successors: [next; 2],
                ..empty
            };
        } else if site.kind == Kind::Straight {
            let rest = &self.basic_blocks[pc as usize + 1];
            let own = &self.ops[ops.start as usize..ops.end as usize];
            let computes = instruction.guard.is_none()
                && !instruction.writes.is_empty()
                && own.iter().all(|op| matches!(op.work, Work::Lanes(..)));
            let computes_until = if computes { rest.computes_until } else { pc };
            let ops = ops.start..rest.ops.end;
            let cost = site.cost + rest.cost;
            let can_stop = rest.lockstep_until > pc + 1
                || rest.stop == pc + 1
                || self.decoded[pc as usize + 1].lockstep.can_resume;
            let lockstep_until =
                if decoded.lockstep.is_allowed && can_stop { rest.lockstep_until } else { pc };
            return BasicBlock { ops, cost, counter, computes_until, lockstep_until, ..*rest };
        }
        let terminator = match (instruction.action(), instruction.reads.as_slice()) {
            (Action::Branch, _) => {
                let target = pc - site.index + flow::targets(instruction)[0];
                let successors = [next, launch.image.edge(pc, target)];
                return BasicBlock {
                    cost: costs::BRANCH,
                    terminator: Terminator::Branch,
                    guard: decoded.guard,
                    successors,
                    ..empty
                };
            }
            _ if instruction.guard.is_some() => Terminator::Other,
            (Action::Barrier(_), &[Read { value: Value::Immediate(barrier), .. }])
                if barrier < limits::BARRIERS as u64 =>
            {
                Terminator::Barrier { barrier: barrier as usize, next }
            }
            (Action::Exit, _) => Terminator::Exit { issued: true },
            (Action::Return, _) if site.function == launch.config.kernel => {
                Terminator::Exit { issued: !instruction.is_end() }
            }
            _ => Terminator::Other,
        };
        let cost = match terminator {
            Terminator::Barrier { .. } => costs::BARRIER,
            Terminator::Exit { .. } => costs::EXIT,
            _ => 0,
        };
        BasicBlock { cost, terminator, ..empty }
    }
}
