//! What can be told of a launch's registers before it runs.

use rustc_hash::FxHashMap;
use warpstep_isa::Action;
use warpstep_isa::lanes::Mask;

use super::padding::copies_of_fields;
use super::rules::Rule;
use crate::engine::Launch;
use crate::ir::{Function, FunctionId, RegisterId};
use crate::tools::check::shadow::WarpShadow;

/// The search for unwritten reads visits at most this many basic blocks for each instruction.
const VISITS_PER_INSTRUCTION: usize = 64;

pub struct Code {
    /// By program counter.
    pub(super) sites: Vec<Site>,
    pub(super) first_registers: FxHashMap<FunctionId, usize>,
    pub(super) register_count: usize,
    /// Whether a thread may read a register of the kernel before it has written it.
    pub(super) may_read_unwritten: bool,
}

/// An instruction, with its registers as indices into a warp's shadow.
pub(super) struct Site {
    pub rule: Rule,
    /// Where its function's registers start.
    pub first: usize,
    reads: Vec<usize>,
    writes: Vec<usize>,
    /// Whether all that it does is to compute its writes.
    pub computes: bool,
    /// Whether it is a store that may be part of a struct's copy.
    pub copies_fields: bool,
}

impl Site {
    pub fn is_clean(&self, warp: &WarpShadow, lanes: Mask) -> bool {
        self.reads.iter().all(|&index| warp.registers[index].any() & lanes == 0)
    }

    pub fn define_writes(&self, warp: &mut WarpShadow, lanes: Mask) {
        self.writes.iter().for_each(|&index| warp.registers[index].clear(lanes));
    }
}

impl Code {
    pub fn new(launch: &Launch) -> Self {
        let mut sites = Vec::new();
        let mut first_registers = FxHashMap::default();
        let mut register_count = 0;
        for id in launch.functions() {
            let function = launch.module.function(id);
            let index = |id: RegisterId| register_count + id.index();
            let code = function.code.iter().zip(copies_of_fields(function));
            sites.extend(code.map(|(instruction, copies_fields)| Site {
                copies_fields,
                rule: Rule::of(instruction),
                first: register_count,
                reads: instruction.read_registers().map(index).collect(),
                writes: instruction.written_registers().map(index).collect(),
                computes: matches!(
                    instruction.action(),
                    Action::Lanes(_) | Action::Copy | Action::ActiveMask
                ),
            }));
            first_registers.insert(id, register_count);
            register_count += function.registers.len();
        }
        let may_read_unwritten = may_read_unwritten(launch.function());
        Self { sites, first_registers, register_count, may_read_unwritten }
    }
}

/// Whether some way leads from the start to a read, past no write of that register. It also says so
/// if the search takes too long.
fn may_read_unwritten(function: &Function) -> bool {
    let flow = function.flow();
    let mut predecessors = vec![Vec::new(); flow.blocks.len()];
    // For each register: the basic blocks that write it, and those that read it before that.
    let mut writers = vec![Vec::new(); function.registers.len()];
    let mut readers = writers.clone();
    for (block, range) in flow.blocks.iter().enumerate() {
        flow.successors[block].iter().for_each(|&next| predecessors[next].push(block));
        for instruction in &function.code[range.start as usize..range.end as usize] {
            for id in instruction.read_registers() {
                if writers[id.index()].last() != Some(&block) {
                    readers[id.index()].push(block);
                }
            }
            if instruction.guard.is_none() {
                instruction.written_registers().for_each(|id| writers[id.index()].push(block));
            }
        }
    }
    let mut visits = 0;
    // For each basic block: the latest register that the search need not pass it for.
    let mut settled_for = vec![usize::MAX; flow.blocks.len()];
    for (register, mut pending) in readers.into_iter().enumerate() {
        writers[register].iter().for_each(|&block| settled_for[block] = register);
        while let Some(block) = pending.pop() {
            visits += 1;
            if block == 0 || visits > VISITS_PER_INSTRUCTION * function.code.len() {
                return true;
            }
            for &before in &predecessors[block] {
                if std::mem::replace(&mut settled_for[before], register) != register {
                    pending.push(before);
                }
            }
        }
    }
    false
}
