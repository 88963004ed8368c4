//! A function's code as a plan runs it, with the optimiser's changes.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpstep_isa::Action;

use crate::engine::compile::image::{Kind, Site};
use crate::ir::{Address, Function, Instruction, Parameter, RegisterId};

pub struct Code<'a> {
    pub function: &'a Function,
    pub rewrites: Cow<'a, Rewrites>,
}

/// What the optimiser has changed in one function, by the instruction's index.
#[derive(Clone, Default)]
pub struct Rewrites {
    /// The addresses that have arithmetic folded into them.
    pub folded: FxHashMap<u32, Address>,
    pub dropped: Vec<bool>,
    /// Those that read a flag in place of their guard's register.
    pub flagged: FxHashSet<u32>,
}

impl<'a> Code<'a> {
    pub fn as_written(function: &'a Function) -> Self {
        let rewrites =
            Rewrites { dropped: vec![false; function.code.len()], ..Rewrites::default() };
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
        let addresses = match self.rewrites.folded.get(&index) {
            Some(address) => std::slice::from_ref(address),
            None => &instruction.addresses,
        };
        let terms = addresses.iter().flat_map(|address| &address.terms);
        let reads = instruction.reads.iter().chain(terms.map(|(read, _)| read));
        let guard = instruction.guard.filter(|_| !self.rewrites.flagged.contains(&index));
        reads.filter_map(|read| read.value.register()).chain(guard.map(|it| it.register)).collect()
    }

    /// Drops the arithmetic whose results nothing reads.
    pub fn drop_unread(&mut self, sites: &[Site]) {
        let mut readers = vec![0_u32; self.function.registers.len()];
        for result in &self.function.results {
            if let Parameter::Register(id) = result {
                readers[id.index()] += 1;
            }
        }
        for id in self.in_order().flat_map(|(_, index)| self.read_registers(index)) {
            readers[id.index()] += 1;
        }
        for (_, index) in self.in_order().rev() {
            let instruction = &self.function.code[index as usize];
            if sites[index as usize].kind == Kind::Straight
                && matches!(instruction.action(), Action::Lanes(_) | Action::Copy)
                && instruction.written_registers().all(|id| readers[id.index()] == 0)
            {
                self.read_registers(index).iter().for_each(|id| readers[id.index()] -= 1);
                self.rewrites.to_mut().dropped[index as usize] = true;
            }
        }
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
