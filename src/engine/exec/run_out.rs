//! The turns of warps whose head start has left them one basic block and an exit, as it does in most
//! kernels that load, compute and store. It does what the inner loop would, with less to keep track of.

use warpstep_isa::lanes::{ALL, WARP, each};
use warpstep_isa::simd;

use super::context::{Context, Faulting};
use super::inner_loop::operate;
use super::storage::Storage;
use crate::engine::compile::plan::{BasicBlock, Plan, Terminator};
use crate::engine::costs;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};

impl Block {
    /// It leaves any turns that are unusual, and all after them, to the inner loop.
    pub(super) fn run_out(&mut self, plan: &Plan, context: &mut Context<'_, '_>) -> Faulting<()> {
        if context.head_start.pending == 0 {
            return Ok(());
        }
        let pc = context.head_start.cursor.pc;
        let last = &plan.basic_blocks[pc as usize];
        let exit = match last.terminator {
            Terminator::Exit { .. } => None,
            Terminator::Fall => match &plan.basic_blocks[last.stop as usize] {
                exit @ BasicBlock { terminator: Terminator::Exit { .. }, .. }
                    if exit.stop == last.stop =>
                {
                    Some(exit)
                }
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        simd::vectorized(RunningOut { block: self, plan, pc, exit, context })
    }
}

struct RunningOut<'a, 'b, 'c> {
    block: &'a mut Block,
    plan: &'a Plan,
    /// Where the last basic block starts.
    pc: Pc,
    /// The exit, if it is a basic block of its own.
    exit: Option<&'a BasicBlock>,
    context: &'a mut Context<'b, 'c>,
}

impl simd::Work for RunningOut<'_, '_, '_> {
    type Output = Faulting<()>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { block, plan, pc, exit, context } = self;
        let Block { index, coordinates, warps, shared, file, live, next_warp, .. } = block;
        let storage = &mut Storage { block: *index, coordinates, index: 0, warps, shared };
        let last = &plan.basic_blocks[pc as usize];
        let ops = plan.ops(&last.ops);
        let cost = context.head_start.cost + i64::from(last.cost);
        for warp in each(context.head_start.pending) {
            let rows = &mut rows(file, plan, warp);
            if context.fuel <= 0 || !context.head_start.holds(warp, rows.0, plan, context.writes) {
                break;
            }
            *next_warp = if warp + 1 == storage.warps.len() { 0 } else { warp + 1 };
            let end = context.fuel - costs::SLICE;
            storage.index = warp;
            let result = operate(ops, rows, ALL, false, storage, context);
            let state = &mut storage.warps[warp];
            if let Err((at, fault)) = result {
                context.counters.cut_short(context.launch, plan, pc..=at, ALL);
                state.paths.put_back(context.head_start.cursor);
                state.charge(context.head_start.cost, context);
                return Err(fault);
            }
            context.counters.ran(last, ALL);
            state.charge(cost, context);
            if let Some(exit) = exit {
                if context.fuel <= end {
                    state.follow(last.successors[0], context);
                    break;
                }
                context.counters.ran(exit, ALL);
                state.charge(exit.cost.into(), context);
            }
            state.paths.clear();
            (state.live, *live) = (0, *live - WARP as u32);
        }
        Ok(())
    }
}
