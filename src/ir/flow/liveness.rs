//! How many registers a function needs at once.

use super::dominators::reversed;
use crate::ir::{Function, Instruction, RegisterId};
use warpstep_isa::Type;

/// A guarded write may leave the old value, so it ends no life.
fn overwritten(instruction: &Instruction) -> impl Iterator<Item = RegisterId> {
    instruction.written_registers().filter(|_| instruction.guard.is_none())
}

/// In 32-bit registers. Predicates have their own file.
fn size(function: &Function, id: RegisterId) -> u32 {
    match function.register(id).ty {
        Type::Pred => 0,
        ty => 1 + u32::from(ty.is_wide()),
    }
}

/// The most 32-bit registers that are live at any one instruction, or `limit` if that is less. The
/// limit bounds the work for each basic block.
pub fn register_pressure(function: &Function, limit: u32) -> u32 {
    let size = |id| size(function, id);
    let Some(live_out) = live_out(function, limit) else { return limit };
    // For each register: the block in whose backward walk it is live now.
    let mut live_in = vec![usize::MAX; function.registers.len()];
    let mut most = 0;
    for (block, live_out) in live_out.into_iter().enumerate() {
        let mut live = live_out.iter().map(|&id| size(id)).sum::<u32>();
        live_out.iter().for_each(|id| live_in[id.index()] = block);
        for index in function.flow().blocks[block].clone().rev() {
            let instruction = &function.code[index as usize];
            most = most.max(live);
            for id in overwritten(instruction) {
                let was_live = std::mem::replace(&mut live_in[id.index()], usize::MAX) == block;
                live -= if was_live { size(id) } else { 0 };
            }
            for id in instruction.read_registers() {
                let was_live = std::mem::replace(&mut live_in[id.index()], block) == block;
                live += if was_live { 0 } else { size(id) };
            }
        }
        most = most.max(live);
    }
    most.min(limit)
}

/// For each block, the registers that are live at its end. Each is followed up from its reads.
/// Predicates are left out. `None` as soon as some block has more than `limit`.
fn live_out(function: &Function, limit: u32) -> Option<Vec<Vec<RegisterId>>> {
    let flow = function.flow();
    let registers = function.registers.len();
    let mut readers = vec![Vec::new(); registers];
    let mut writers = vec![Vec::new(); registers];
    for (block, range) in flow.blocks.iter().enumerate() {
        for instruction in &function.code[range.start as usize..range.end as usize] {
            for id in instruction.read_registers() {
                if writers[id.index()].last() != Some(&block) {
                    readers[id.index()].push(block);
                }
            }
            overwritten(instruction).for_each(|id| writers[id.index()].push(block));
        }
    }
    let predecessors = reversed(&flow.successors);
    let mut live_out = vec![Vec::new(); flow.blocks.len()];
    for (index, mut pending) in readers.into_iter().enumerate() {
        let id = RegisterId(index as u32);
        if size(function, id) == 0 {
            continue;
        }
        while let Some(block) = pending.pop() {
            for &before in &predecessors[block] {
                if live_out[before].last() != Some(&id) {
                    live_out[before].push(id);
                    if live_out[before].len() > limit as usize {
                        return None;
                    }
                    pending
                        .extend(writers[index].binary_search(&before).is_err().then_some(before));
                }
            }
        }
    }
    Some(live_out)
}
