//! A function's code as a plan runs it, with the optimiser's changes.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Address, Function, Instruction, RegisterId};

pub struct Code<'a> {
    pub function: &'a Function,
    pub rewrites: Cow<'a, Rewrites>,
}

/// What the optimiser has changed in one function, by the instruction's index.
#[derive(Clone)]
pub struct Rewrites {
    /// The addresses that have arithmetic folded into them.
    pub folded: FxHashMap<u32, Address>,
    pub dropped: Vec<bool>,
}

impl<'a> Code<'a> {
    pub fn as_written(function: &'a Function) -> Self {
        let rewrites =
            Rewrites { folded: FxHashMap::default(), dropped: vec![false; function.code.len()] };
        Self { function, rewrites: Cow::Owned(rewrites) }
    }

    /// The reachable instructions, each with its block, after those that dominate it.
    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = (usize, u32)> + use<'a> {
        let blocks = &self.function.flow().blocks;
        let numbered = |block: usize| blocks[block].clone().map(move |index| (block, index));
        blocks_in_order(self.function).into_iter().flat_map(numbered)
    }

    /// `None` if it is dropped.
    pub fn instruction(&self, index: u32) -> Option<&'a Instruction> {
        Some(&self.function.code[index as usize]).filter(|_| !self.rewrites.dropped[index as usize])
    }

    /// That of a load, store or atomic.
    pub fn address(&self, index: u32) -> &Address {
        self.rewrites.folded.get(&index).unwrap_or(&self.function.code[index as usize].addresses[0])
    }

    pub fn read_registers(&self, index: u32) -> SmallVec<[RegisterId; 8]> {
        let Some(instruction) = self.instruction(index) else { return SmallVec::new() };
        let Some(address) = self.rewrites.folded.get(&index) else {
            return instruction.read_registers().collect();
        };
        let reads = instruction.reads.iter().chain(address.terms.iter().map(|(read, _)| read));
        let guard = instruction.guard.map(|guard| guard.register);
        reads.filter_map(|read| read.value.register()).chain(guard).collect()
    }
}

/// The function's reachable blocks, each after those that dominate it.
pub fn blocks_in_order(function: &Function) -> Vec<usize> {
    let flow = function.flow();
    let mut blocks: Vec<_> =
        (0..flow.blocks.len()).filter(|&block| flow.is_reachable(block)).collect();
    blocks.sort_by_key(|&block| flow.ranks[flow.blocks[block].start as usize]);
    blocks
}
