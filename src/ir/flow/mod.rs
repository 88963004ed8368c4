//! A function's control-flow graph, and where its branches reconverge.
//!
//! A branch joins at its immediate post-dominator: the first block that every path from it reaches.
//! One early `exit` would move that to the function's end, so such a join is looked for again without
//! the dead ends. An endless loop is given a virtual way out, so that its branches have joins too.

mod dominators;
mod liveness;
pub mod loops;
mod order;

use std::ops::Range;

use warpstep_isa::Action;

use crate::ir::{Detail, Instruction};
use dominators::{Dominators, reversed};
pub use liveness::register_pressure;
use order::Position;

pub struct Flow {
    /// The basic blocks, in text order, as ranges of the function's code.
    pub blocks: Vec<Range<u32>>,
    pub successors: Vec<Vec<usize>>,
    /// For each block: where the lanes that its last instruction splits meet again.
    pub joins: Vec<Join>,
    /// For each instruction: its place in the order that independent threads run in.
    pub ranks: Vec<u32>,
    /// For each block that heads a loop: the rank just after the loop's body.
    pub loop_ends: Vec<Option<u32>>,
    dominators: Dominators,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Join {
    /// An index into the code; `None` if the paths never meet in this function.
    pub at: Option<u32>,
    /// The paths only meet to finish, so an enclosing branch's join takes precedence.
    pub is_final: bool,
    /// The one that the branch names itself, in place of `at`.
    pub own: Option<OwnJoin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnJoin {
    pub at: u32,
    /// Whether lanes can get there before the post-dominator, which then catches those that miss it.
    pub is_early: bool,
}

impl Join {
    /// Where the lanes are meant to meet.
    pub fn meant(&self) -> Option<u32> {
        self.own.map(|own| own.at).or(self.at)
    }
}

impl Flow {
    /// `own_joins` are branches, each with the instruction that it names as its join.
    pub fn new(code: &[Instruction], own_joins: &[(u32, u32)]) -> Self {
        let blocks = basic_blocks(code, own_joins.iter().map(|&(_, join)| join));
        let block_at = |index: u32| blocks.partition_point(|block| block.end <= index);
        let successors: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| {
                let last = &code[block.end as usize - 1];
                let falls = last.guard.is_some() || !leaves_block(last);
                let targets = targets(last).iter().copied().chain(falls.then_some(block.end));
                let mut next: Vec<_> = targets.map(block_at).collect();
                next.sort_unstable();
                next.dedup();
                next
            })
            .collect();

        let mut ranks = vec![0; code.len()];
        let mut loop_ends = vec![None; blocks.len()];
        let mut in_order = Vec::with_capacity(blocks.len());
        let mut next_rank = 0..;
        for position in order::order(&successors) {
            match position {
                Position::Block(block) => {
                    in_order.push(block);
                    for (index, rank) in blocks[block].clone().zip(&mut next_rank) {
                        ranks[index as usize] = rank;
                    }
                }
                Position::LoopEnd(header) => loop_ends[header] = next_rank.next(),
            }
        }

        let dominators = Dominators::new(&successors, 0);
        let mut flow = Self { blocks, successors, joins: Vec::new(), ranks, loop_ends, dominators };
        flow.joins = flow.find_joins(code, &in_order);
        for &(branch, at) in own_joins {
            let block = flow.block_of(branch);
            let is_early = flow.leads_to(branch, at, flow.joins[block].at);
            flow.joins[block].own = Some(OwnJoin { at, is_early });
        }
        flow
    }

    /// Whether control can get from a branch to the start of a basic block, without passing another.
    pub fn leads_to(&self, branch: u32, to: u32, without: Option<u32>) -> bool {
        let mut seen = vec![false; self.blocks.len()];
        let mut pending = self.successors[self.block_of(branch)].clone();
        while let Some(block) = pending.pop() {
            if without != Some(self.blocks[block].start)
                && !std::mem::replace(&mut seen[block], true)
            {
                pending.extend(&self.successors[block]);
            }
        }
        seen[self.block_of(to)]
    }

    pub fn block_of(&self, index: u32) -> usize {
        self.blocks.partition_point(|block| block.end <= index)
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.dominators.is_reachable(block)
    }

    pub fn dominates(&self, above: usize, block: usize) -> bool {
        self.dominators.dominates(above, block)
    }

    /// The indices of the instructions that can run.
    pub fn reachable(&self) -> impl Iterator<Item = u32> {
        let live = (0..self.blocks.len()).filter(|&block| self.is_reachable(block));
        live.flat_map(|block| self.blocks[block].clone())
    }

    /// A branch joins at its immediate post-dominator. But one early exit drags that to the very
    /// end for every branch around it, so those are asked again as if the exit were not there.
    fn find_joins(&self, code: &[Instruction], in_order: &[usize]) -> Vec<Join> {
        let only_finishes = |block: usize| {
            let first = &code[self.blocks[block].start as usize];
            first.guard.is_none() && finishes(first)
        };
        let mut entries = vec![0; self.blocks.len()];
        let live = (0..self.blocks.len()).filter(|&block| self.is_reachable(block));
        live.flat_map(|block| &self.successors[block]).for_each(|&next| entries[next] += 1);
        // A dead end is a way out that meets no other path before it finishes.
        let mut dead_end = vec![false; self.blocks.len()];
        for &block in in_order.iter().rev() {
            let onward = self.successors[block].iter().all(|&next| dead_end[next]);
            dead_end[block] = only_finishes(block) || (entries[block] == 1 && onward);
        }
        let survivors = self.successors.iter().map(|all| {
            let kept: Vec<_> = all.iter().copied().filter(|&next| !dead_end[next]).collect();
            if kept.is_empty() { all.clone() } else { kept }
        });
        let survivors: Vec<_> = survivors.collect();

        let strict = post_dominators(&self.successors, in_order);
        let lenient = post_dominators(&survivors, in_order);
        let start = |block: usize| self.blocks[block].start;
        let join = |block: usize| {
            let among_survivors = lenient[block].filter(|_| survivors[block].len() > 1);
            let found = [strict[block], among_survivors].into_iter().flatten();
            match found.into_iter().find(|&join| !only_finishes(join)) {
                Some(join) => Join { at: Some(start(join)), is_final: false, own: None },
                None => Join { at: strict[block].map(start), is_final: true, own: None },
            }
        };
        (0..self.blocks.len()).map(join).collect()
    }
}

/// Each block's immediate post-dominator. An endless loop is given a way out at its last block,
/// so that the branches inside it still join.
fn post_dominators(successors: &[Vec<usize>], in_order: &[usize]) -> Vec<Option<usize>> {
    let exit = successors.len();
    let mut backward = reversed(successors);
    let mut ways_out = Vec::new();
    let mut reaches_exit = vec![false; exit];
    let finishing = (0..exit).filter(|&block| successors[block].is_empty());
    for block in finishing.chain(in_order.iter().rev().copied()) {
        ways_out.extend((!reaches_exit[block]).then_some(block));
        let mut stack = vec![block];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut reaches_exit[block], true) {
                stack.extend(&backward[block]);
            }
        }
    }
    backward.push(ways_out);
    let tree = Dominators::new(&backward, exit);
    (0..exit).map(|block| tree.immediate(block).filter(|&join| join != exit)).collect()
}

fn basic_blocks(code: &[Instruction], joins: impl Iterator<Item = u32>) -> Vec<Range<u32>> {
    let mut starts = vec![false; code.len() + 1];
    joins.for_each(|join| starts[join as usize] = true);
    for (index, instruction) in code.iter().enumerate() {
        targets(instruction).iter().for_each(|&target| starts[target as usize] = true);
        starts[index] |= instruction.is_end();
        starts[index + 1] |= leaves_block(instruction);
    }
    let ends = (1..=code.len() as u32).filter(|&index| starts[index as usize]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
}

pub fn targets(instruction: &Instruction) -> &[u32] {
    match &instruction.detail {
        Detail::Targets(targets) => targets,
        _ => &[],
    }
}

fn finishes(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Return | Action::Exit | Action::Trap)
}

fn leaves_block(instruction: &Instruction) -> bool {
    finishes(instruction) || matches!(instruction.action(), Action::Branch | Action::Switch)
}
