//! Lowering: from linked instructions to the operations of a [`Plan`].

mod access;
mod basic_blocks;
mod code;
mod fold;
mod instructions;
mod lifetimes;
mod rows;
mod state;

use crate::engine::compile::linked::Linked;
use crate::engine::compile::plan::{BasicBlock, Decoded, Placement, Plan};
use crate::engine::results::place::Pc;
use code::Code;
use lifetimes::lifetimes;
use state::{Allocator, Lowering};

/// About what a plan and its counts take in host memory.
const BYTES_PER_INSTRUCTION: usize = 2048;

pub fn lower(launch: &Linked, optimize: bool) -> Plan {
    crate::base::host_memory::require(launch.code_len() * BYTES_PER_INSTRUCTION);
    let warps = vec![Vec::new(); launch.warps_per_block()];
    let mut plan = Plan { is_plain: !optimize, warps, ..Plan::default() };
    plan.decoded.resize_with(launch.code_len(), Decoded::default);
    let mut rows = Allocator::default();
    for (&id, linked) in &launch.image.functions {
        let function = launch.module.function(id);
        let sites = &launch.image.sites[linked.entry as usize..];
        let placement = Placement {
            slots: vec![None; function.registers.len()],
            frame: plan.new_rows(false),
            saved: Vec::new(),
        };
        let mut code = Code::as_written(function);
        if optimize {
            code.fold(sites, &lifetimes(&code, sites));
        }
        let lifetimes = if optimize { lifetimes(&code, sites) } else { Vec::new() };
        let mut lowering = Lowering {
            launch,
            code: &code,
            plan: &mut plan,
            rows: &mut rows,
            placement,
            lifetimes,
            chain: Vec::new(),
            pc: 0,
        };
        lowering.function(linked.entry);
        let placement = lowering.placement;
        plan.functions.push(placement);
    }
    plan.basic_blocks = vec![BasicBlock::default(); launch.code_len()];
    (0..launch.code_len() as Pc)
        .rev()
        .for_each(|pc| plan.basic_blocks[pc as usize] = plan.run(launch, pc));
    plan
}
