//! Which instructions write and read each value.
//!
//! A value is what a scoreboard tracks. It is a register, but a write that only its own basic block
//! can see may be given a value of its own. Reusing a name then costs nothing, as on a GPU.

use smallvec::SmallVec;

use super::Node;
use crate::ir::Function;

pub struct Values {
    /// For each value, in the order of the code.
    writers: Vec<SmallVec<[u32; 2]>>,
    readers: Vec<SmallVec<[u32; 2]>>,
    /// For each instruction: the value of each register that it reads, as it is written.
    operands: Vec<SmallVec<[u32; 4]>>,
}

impl Values {
    pub fn new(function: &Function, nodes: &mut [Node], renames: bool) -> Self {
        let count = if renames { rename(function, nodes) } else { function.registers.len() };
        let mut writers = vec![SmallVec::new(); count];
        let mut readers = vec![SmallVec::new(); count];
        for (at, node) in (0..).zip(&*nodes) {
            node.writes.iter().for_each(|&value| writers[value as usize].push(at));
            node.reads.iter().for_each(|&value| readers[value as usize].push(at));
        }
        Self { writers, readers, operands: nodes.iter().map(|node| node.reads.clone()).collect() }
    }

    pub fn len(&self) -> usize {
        self.writers.len()
    }

    pub fn only_writer(&self, value: u32) -> Option<usize> {
        match self.writers[value as usize][..] {
            [at] => Some(at as usize),
            _ => None,
        }
    }

    pub fn writers(&self, value: u32) -> impl ExactSizeIterator<Item = usize> {
        self.writers[value as usize].iter().map(|&at| at as usize)
    }

    /// An instruction is there once for each time that it names the value.
    pub fn readers(&self, value: u32) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.readers[value as usize].iter().map(|&at| at as usize)
    }

    /// Whether an instruction after `first` and before `last` names the value.
    pub fn is_named_between(&self, value: u32, first: usize, last: usize) -> bool {
        [&self.writers, &self.readers].into_iter().any(|all| {
            let all = &all[value as usize];
            let next = all.get(all.partition_point(|&at| at as usize <= first));
            next.is_some_and(|&at| (at as usize) < last)
        })
    }

    pub fn operands(&self, at: usize) -> &[u32] {
        &self.operands[at]
    }

    /// The value of its first address, if that has a register.
    pub fn address(&self, function: &Function, at: usize) -> Option<u32> {
        let instruction = &function.code[at];
        let mut terms = instruction.addresses.first()?.terms.iter();
        terms.find(|(term, _)| term.value.register().is_some())?;
        let before = instruction.reads.iter().filter_map(|read| read.value.register()).count();
        Some(self.operands[at][before])
    }
}

/// Returns how many values there then are.
fn rename(function: &Function, nodes: &mut [Node]) -> usize {
    const NOWHERE: usize = usize::MAX;
    let registers = function.registers.len();
    let blocks = || function.flow().blocks.iter().map(|it| it.start as usize..it.end as usize);

    // A guarded write keeps some lanes of the old value, so it counts as a read of that.
    let mut crosses_blocks = vec![false; registers];
    let mut last_write = vec![NOWHERE; registers];
    let mut is_final = vec![SmallVec::<[bool; 2]>::new(); nodes.len()];
    for block in blocks() {
        for at in block.clone() {
            let is_guarded = function.code[at].guard.is_some();
            let kept = nodes[at].writes.iter().filter(|_| is_guarded);
            for &register in nodes[at].reads.iter().chain(kept) {
                crosses_blocks[register as usize] |=
                    !block.contains(&last_write[register as usize]);
            }
            if !is_guarded {
                nodes[at].writes.iter().for_each(|&register| last_write[register as usize] = at);
            }
        }
        for at in block {
            is_final[at] =
                nodes[at].writes.iter().map(|&it| last_write[it as usize] == at).collect();
        }
    }

    let mut count = registers as u32;
    let mut current: Vec<_> = (0..count).collect();
    for (at, node) in nodes.iter_mut().enumerate() {
        node.reads.iter_mut().for_each(|register| *register = current[*register as usize]);
        for (register, &is_final) in node.writes.iter_mut().zip(&is_final[at]) {
            let value = &mut current[*register as usize];
            if is_final && crosses_blocks[*register as usize] {
                *value = *register;
            } else if function.code[at].guard.is_none() {
                *value = count;
                count += 1;
            }
            *register = *value;
        }
    }
    count as usize
}
