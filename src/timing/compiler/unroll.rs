//! Short counted loops, several turns of which are scheduled as one.

use rustc_hash::FxHashMap;
use warpstep_isa::{Opcode, Unit};

use super::{Body, Node, is_global_load};
use crate::base::diagnostic::Sources;
use crate::ir::Value;
use crate::ir::flow::loops::{Counter, Invariant};
use crate::ir::flow::targets;

/// The most operations in a turn of a loop that `ptxas` unrolls.
const LONGEST: u64 = 20;
/// The same for one with loads from global memory, which gain the most.
const LONGEST_WITH_LOADS: u64 = 44;
/// The most instructions of PTX in such a turn, dropped or not.
const LONGEST_WRITTEN: usize = 128;

impl Body<'_> {
    pub(super) fn choose_loops(&mut self, sources: &Sources) {
        if self.machine.compiler.unroll == 1 {
            return;
        }
        let (code, flow) = (&self.function.code, self.function.flow());
        let steps_evenly =
            |counter: &Counter| matches!(counter.step, Invariant::Value(Value::Immediate(_)));
        let counted: FxHashMap<_, _> = (self.function.loops().iter())
            .map(|it| (it.ranks.start, it.counters.iter().any(steps_evenly)))
            .collect();
        for block in &flow.blocks {
            let (head, branch) = (block.start as usize, block.end as usize - 1);
            let turn = &code[head..branch];
            let loads = turn.iter().any(is_global_load);
            let slots: u64 = self.nodes[head..=branch].iter().map(Node::slots).sum();
            if targets(&code[branch]) == [block.start]
                && counted.get(&flow.ranks[head]) == Some(&true)
                && self.has_one_test(branch)
                && turn.len() <= LONGEST_WRITTEN
                && turn.iter().all(|it| it.issues() == 1)
                && self.nodes[head..branch].iter().all(|node| node.is_straight)
                && slots <= if loads { LONGEST_WITH_LOADS } else { LONGEST }
                && !self.is_kept_rolled(head, sources)
            {
                self.nodes[head].control.turns = self.machine.compiler.unroll as u8;
                for at in head..branch {
                    self.nodes[at].control.is_loop_overhead = self.is_overhead(at, branch);
                }
            }
        }
    }

    /// With a second way out, the number of turns would not be known beforehand.
    fn has_one_test(&self, branch: usize) -> bool {
        let test = self.values.operands(branch).first().and_then(|&it| self.values.only_writer(it));
        test.map(|at| &self.function.code[at])
            .is_some_and(|test| test.form.opcode == Opcode::Setp && test.reads.len() == 2)
    }

    /// `nvcc` puts the pragma just before the loop's first instruction.
    fn is_kept_rolled(&self, head: usize, sources: &Sources) -> bool {
        let span = self.function.code[head].span;
        let before = self.function.code[..head].last().map_or(self.function.span, |it| it.span);
        let between = sources.file(span).text.get(before.end as usize..span.start as usize);
        before.file == span.file && between.is_some_and(|text| text.contains("\"nounroll\""))
    }

    /// The loop's test, or a constant step of a counter or pointer, which goes into offsets.
    fn is_overhead(&self, at: usize, branch: usize) -> bool {
        let (instruction, node) = (&self.function.code[at], &self.nodes[at]);
        match (instruction.form.opcode, &node.reads[..]) {
            (Opcode::Setp, _) => node
                .writes
                .iter()
                .all(|&value| self.values.readers(value).all(|reader| reader == branch)),
            (Opcode::Add | Opcode::Sub, [counter]) => {
                node.writes.contains(counter) && node.unit == Unit::Integer
            }
            _ => false,
        }
    }
}

/// Each of so many turns' nodes, with its turn. All but the last write values of their own, which
/// are numbered from `spare`, so that a turn does not wait for the one before to read its results.
pub fn unroll(turn: &[Node], turns: usize, mut spare: u32) -> Vec<(Node, usize)> {
    let mut names = FxHashMap::default();
    let mut all = Vec::new();
    for index in 0..turns {
        let is_last = index + 1 == turns;
        let needed = |it: &&Node| !it.is_dropped && (is_last || !it.control.is_loop_overhead);
        for mut node in turn.iter().filter(needed).cloned() {
            node.reads.iter_mut().for_each(|value| *value = *names.get(value).unwrap_or(value));
            for value in &mut node.writes {
                let name = if is_last { *value } else { spare };
                spare += 1;
                names.insert(std::mem::replace(value, name), name);
            }
            all.push((node, index));
        }
    }
    all
}
