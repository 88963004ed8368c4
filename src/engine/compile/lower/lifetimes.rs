//! How long each register's value lives, which decides where the optimised plan keeps it.

use super::code::{Code, blocks_in_order};
use crate::engine::compile::image::{Kind, Site};
use crate::ir::Parameter;

#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    /// Whether some thread could read it before writing it, so that it must start as zero.
    pub may_be_unset: bool,
    /// Whether it has one write, which comes before every read.
    pub is_set_once: bool,
    /// Its last use, if it lives within one basic block. Its row can then be reused.
    pub dies_at: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    writes: u32,
    /// The block of its first write without a guard.
    first_write: Option<usize>,
    /// The block of its latest one.
    latest_write: Option<usize>,
    basic_block: Option<u32>,
    escapes: bool,
    may_be_unset: bool,
    last_use: u32,
}

pub fn lifetimes(code: &Code<'_>, sites: &[Site]) -> Vec<Lifetime> {
    let function = code.function;
    let flow = code.function.flow();
    let mut seen = vec![Seen::default(); function.registers.len()];
    for parameter in function.parameters.iter().chain(&function.results) {
        if let Parameter::Register(id) = parameter {
            seen[id.index()].may_be_unset = true;
        }
    }
    for block in blocks_in_order(function) {
        let mut basic_block = flow.blocks[block].start;
        for index in flow.blocks[block].clone() {
            let Some(instruction) = code.instruction(index) else { continue };
            // A branch reads its guard at once; any other terminator may let other warps in first.
            let is_straight = sites[index as usize].kind == Kind::Straight
                || matches!(instruction.action(), warpstep_isa::Action::Branch);
            let touch = |seen: &mut Seen| {
                seen.escapes |=
                    !is_straight || *seen.basic_block.get_or_insert(basic_block) != basic_block;
                seen.last_use = index;
            };
            for id in code.read_registers(index) {
                let seen = &mut seen[id.index()];
                let dominated = seen.first_write.is_some_and(|above| flow.dominates(above, block));
                seen.may_be_unset |= !(dominated || seen.latest_write == Some(block));
                touch(seen);
            }
            for id in instruction.written_registers() {
                let seen = &mut seen[id.index()];
                seen.writes += 1;
                if instruction.guard.is_none() {
                    seen.first_write.get_or_insert(block);
                    seen.latest_write = Some(block);
                }
                touch(seen);
            }
            if !is_straight {
                basic_block = index + 1;
            }
        }
    }
    let lifetime = |seen: Seen| Lifetime {
        may_be_unset: seen.may_be_unset,
        is_set_once: seen.writes == 1 && seen.first_write.is_some() && !seen.may_be_unset,
        dies_at: (!seen.escapes && !seen.may_be_unset).then_some(seen.last_use),
    };
    seen.into_iter().map(lifetime).collect()
}
