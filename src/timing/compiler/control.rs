//! Branches: short ones become guards, and the others pay for joining their lanes again.

use std::ops::Range;

use rustc_hash::FxHashSet;
use warpstep_isa::{Action, Opcode, Space, Unit};

use super::lanes::Knowledge;
use super::{Body, is_global_load};
use crate::ir::flow::targets;

/// A side that loads from global memory may be this many times as long, since the load can then
/// start sooner.
const FOR_A_LOAD: u64 = 3;

impl Body<'_> {
    /// The lanes that skip a side then wait for its instructions, but for no branch.
    pub(super) fn predicate(&mut self) {
        if self.machine.compiler.predicate == 0 {
            return;
        }
        let code = &self.function.code;
        for (block, join) in self.function.flow().blocks.iter().zip(&self.function.flow().joins) {
            let branch = block.end as usize - 1;
            let Some(join) = join.at.filter(|_| !join.is_final).map(|at| at as usize) else {
                continue;
            };
            let sides = branch + 1..join;
            if !self.is_conditional(branch) || !self.can_predicate(branch, sides.clone()) {
                continue;
            }
            let guard = self.nodes[branch].reads.clone();
            for (at, instruction) in code.iter().enumerate().take(join).skip(branch) {
                let node = &mut self.nodes[at];
                node.reads.extend(guard.iter().copied());
                if instruction.addresses.iter().any(|address| address.space == Space::Shared) {
                    node.traffic.least_wavefronts = node.traffic.least_wavefronts.max(1);
                }
                if let &[target] = targets(instruction) {
                    node.is_dropped = true;
                    node.control.is_predicated = true;
                    self.nodes[target as usize].control.entries -= 1;
                }
            }
        }
    }

    fn is_conditional(&self, at: usize) -> bool {
        let instruction = &self.function.code[at];
        matches!(instruction.action(), Action::Branch) && instruction.guard.is_some()
    }

    /// Whether the sides lie in a row after the branch, are short, and have no way in or out but it
    /// and the join.
    fn can_predicate(&self, branch: usize, sides: Range<usize>) -> bool {
        let code = &self.function.code;
        let mut limit = self.machine.compiler.predicate;
        let is_plain = |at: usize| match code[at].action() {
            Action::Branch => code[at].guard.is_none(),
            _ => self.nodes[at].is_straight && !self.nodes[at].blocks && code[at].issues() == 1,
        };
        if sides.is_empty() || !sides.clone().all(is_plain) {
            return false;
        }
        let jumps =
            (branch..sides.end).filter_map(|at| Some((at, *targets(&code[at]).first()? as usize)));
        let from_outside =
            sides.clone().map(|at| self.nodes[at].control.entries as usize).sum::<usize>()
                - jumps.clone().filter(|(_, target)| sides.contains(target)).count();
        if from_outside > 0 || jumps.clone().any(|(at, target)| target <= at || target > sides.end)
        {
            return false;
        }
        if code[sides.clone()].iter().any(is_global_load) {
            limit *= FOR_A_LOAD;
        }
        let mut length = 0;
        sides.into_iter().all(|at| {
            length =
                if targets(&code[at]).is_empty() { length + self.nodes[at].slots() } else { 0 };
            length <= limit
        })
    }

    /// A GPU opens a barrier for the warp's lanes before they may part, and waits at it where they
    /// join. Both are charged to the first branch that joins there, unless it closes a loop.
    pub(super) fn add_joins(&mut self, known: &Knowledge<'_>) {
        let flow = self.function.flow();
        let mut joins = FxHashSet::default();
        for (index, (block, join)) in flow.blocks.iter().zip(&flow.joins).enumerate() {
            let branch = block.end as usize - 1;
            if self.function.code[branch].is_choice()
                && !self.nodes[branch].is_dropped
                && !self.values.operands(branch).iter().all(|&value| known.of(value).is_uniform)
                && flow.successors[index].iter().all(|&next| next > index)
                && join.at.is_some_and(|at| !join.is_final && joins.insert(at))
            {
                let node = &mut self.nodes[branch];
                node.add_helpers(2, Unit::Move);
                node.control.falls += self.machine.latency.branch;
                node.control.jumps += self.machine.latency.branch;
            }
        }
    }

    /// A guard, a branch or a vote needs its predicate sooner than arithmetic would.
    pub(super) fn delay_guards(&mut self) {
        let mut is_guard = vec![false; self.values.len()];
        for (node, instruction) in self.nodes.iter().zip(&self.function.code) {
            if instruction.guard.is_some() || instruction.form.opcode == Opcode::Vote {
                node.reads.last().into_iter().for_each(|&value| is_guard[value as usize] = true);
            }
        }
        for node in &mut self.nodes {
            if node.writes.iter().any(|&value| is_guard[value as usize]) {
                node.latency = node.latency.max(self.machine.latency.predicate);
            }
        }
    }
}
