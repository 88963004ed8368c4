//! The inner loop: a warp's basic blocks, and their terminators.

use warpstep_isa::lanes::{Mask, Rows, mask_of};

use super::context::{Context, Faulting, Slice};
use super::storage::Storage;
use crate::engine::compile::image::Edge;
use crate::engine::compile::plan::{BasicBlock, Guard, Op, Plan, Terminator, UNGUARDED, Work};
use crate::engine::costs;
use crate::engine::results::finding::Finding;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};
use crate::engine::warp::reconvergence::{Bounds, Wait};
use crate::engine::warp::state::Warp;

impl Guard {
    #[inline(always)]
    pub(super) fn filter(self, rows: &Rows<'_>, lanes: Mask) -> Mask {
        if self.slot == UNGUARDED {
            return lanes;
        }
        let row = rows.narrow(self.slot);
        (mask_of(|lane| (row[lane] as i32) < 0) ^ self.flip) & lanes
    }
}

impl Warp {
    #[inline(always)]
    fn charge(&mut self, cost: i64, context: &mut Context<'_, '_>) {
        context.fuel -= cost;
        self.clock += cost as u64;
    }
}

/// On a fault, says which instruction it was.
#[inline(always)]
pub(super) fn operate(
    ops: &[Op],
    rows: &mut Rows<'_>,
    active: Mask,
    is_logged: bool,
    storage: &mut Storage<'_>,
    context: &mut Context<'_, '_>,
) -> Result<(), (Pc, Box<Finding>)> {
    for op in ops {
        match &op.work {
            Work::Lanes(work) => work(rows.0, active, storage.shared),
            Work::Guarded(guard, work) => {
                let lanes = guard.filter(rows, active);
                work(rows.0, lanes, storage.shared);
            }
            Work::Memory(guard, operation) => {
                let lanes = guard.filter(rows, active);
                if lanes != 0 {
                    operation
                        .run(op.pc, rows, lanes, is_logged, storage, context)
                        .map_err(|fault| (op.pc, fault))?;
                }
            }
        }
    }
    Ok(())
}

/// Runs basic blocks for as long as the running lanes stay together, and can meet no others.
/// Returns the last, counted but with its terminator still to do, and the lanes that its branch takes.
#[inline(always)]
fn run_together<'p>(
    plan: &'p Plan,
    rows: &mut Rows<'_>,
    storage: &mut Storage<'_>,
    end: i64,
    context: &mut Context<'_, '_>,
) -> Faulting<(&'p BasicBlock, Mask)> {
    let Warp { paths, spin, .. } = &*storage.warp;
    let bounds = if spin.seen.is_some() { Bounds::TIGHT } else { paths.bounds() };
    let (mut at, lanes) = paths.position();
    let basic_blocks = plan.basic_blocks.as_slice();
    let ops = plan.ops.as_slice();
    let mut cost = 0;
    let mut jumping = 0;
    let last = loop {
        let basic_block = &basic_blocks[at.pc as usize];
        if !basic_block.ops.is_empty() {
            let ops = &ops[basic_block.ops.start as usize..basic_block.ops.end as usize];
            if let Err((pc, fault)) = operate(ops, rows, lanes, false, storage, context) {
                context.counters.cut_short(context.launch, plan, at.pc..=pc, lanes);
                break Err(fault);
            }
        }
        context.counters.ran(basic_block, lanes.count_ones());
        cost += i64::from(basic_block.cost);
        jumping = basic_block.guard.filter(rows, lanes);
        let edge = match jumping {
            0 => &basic_block.successors[0],
            _ if jumping == lanes => &basic_block.successors[1],
            _ => break Ok(basic_block),
        };
        if !bounds.are_clear_of(edge) || context.fuel - cost <= end {
            break Ok(basic_block);
        }
        at.pc = edge.pc;
        at.rank = edge.rank;
    };
    storage.warp.paths.pass(&at);
    storage.warp.charge(cost, context);
    Ok((last?, jumping))
}

impl Block {
    #[inline(always)]
    pub(super) fn slice(
        &mut self,
        plan: &Plan,
        warp: usize,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let end = context.fuel - costs::SLICE;
        loop {
            let block = self.index();
            let state = &mut self.warps[warp];
            let Some(path) = state.running().filter(|_| context.fuel > end) else {
                return Ok(Slice::Ran);
            };
            let lanes = path.lanes;
            let mut rows = rows(&mut self.file, plan, warp);
            let mut storage = Storage { block, index: warp, warp: state, shared: &mut self.shared };
            let (basic_block, jumping) = run_together(plan, &mut rows, &mut storage, end, context)?;

            // Mostly a whole warp stops, and that sets no other going.
            let state = storage.warp;
            match basic_block.terminator {
                _ if state.paths().len() > 1 => {}
                Terminator::Barrier { barrier, next }
                    if self.barriers.arrive_early(
                        barrier,
                        (warp, basic_block.stop, lanes),
                        self.live,
                    ) =>
                {
                    state.paths.block_all(basic_block.stop, Wait::Barrier(barrier), next);
                    return Ok(Slice::Ran);
                }
                Terminator::Exit { .. } if !self.barriers.any_in_use() => {
                    state.paths.exit(lanes, Edge::default(), &mut context.log);
                    (state.live, self.live) = (0, self.live - lanes.count_ones());
                    return Ok(Slice::Ran);
                }
                _ => {}
            }
            let slice = self.terminate(basic_block, jumping, warp, lanes, context)?;
            if slice != Slice::Ran {
                return Ok(slice);
            }
        }
    }

    /// Runs one instruction's own operations.
    #[inline(always)]
    pub(super) fn operate(
        &mut self,
        plan: &Plan,
        pc: Pc,
        warp: usize,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let block = self.index();
        let mut rows = rows(&mut self.file, plan, warp);
        let mut storage =
            Storage { block, index: warp, warp: &mut self.warps[warp], shared: &mut self.shared };
        operate(
            plan.ops(&plan.decoded[pc as usize].ops),
            &mut rows,
            active,
            context.log.is_on || context.lane_order.is_some(),
            &mut storage,
            context,
        )
        .map_err(|(_, fault)| fault)
    }

    #[inline(always)]
    pub(super) fn charge(&mut self, warp: usize, cost: u32, context: &mut Context<'_, '_>) {
        self.warps[warp].charge(cost.into(), context);
    }

    /// Executes a terminator, once its basic block has been counted and paid for.
    #[inline(always)]
    pub(super) fn terminate(
        &mut self,
        basic_block: &BasicBlock,
        jumping: Mask,
        warp: usize,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        debug_assert_eq!(jumping & !lanes, 0, "only running lanes can jump");
        let [next, taken] = &basic_block.successors;
        match basic_block.terminator {
            Terminator::Branch if jumping != 0 && jumping != lanes => Ok(self.branch(
                warp,
                basic_block.stop,
                &mut [(*next, lanes & !jumping), (*taken, jumping)],
                context,
            )),
            Terminator::Branch | Terminator::Fall => {
                Ok(self.follow(warp, if jumping == 0 { *next } else { *taken }, context))
            }
            Terminator::Barrier { barrier, next } => {
                self.warps[warp].paths.set_pc(basic_block.stop);
                self.wait_at_barrier(warp, basic_block.stop, barrier, lanes, next, context);
                Ok(Slice::Ran)
            }
            Terminator::Exit { .. } => {
                self.exit(warp, lanes, Edge::default(), context).map(|()| Slice::Ran)
            }
            Terminator::Other => {
                self.warps[warp].paths.set_pc(basic_block.stop);
                self.execute_other(warp, basic_block.stop, lanes, context)
            }
        }
    }

    /// All of the running path's lanes go the same way.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        warp: usize,
        edge: Edge,
        context: &mut Context<'_, '_>,
    ) -> Slice {
        let state = &mut self.warps[warp];
        state.paths.go(edge, &mut context.log);
        if edge.is_backward && state.spin.seen.is_some() {
            self.go_round(warp, context)
        } else {
            Slice::Ran
        }
    }

    /// The running path's lanes go these ways, of which there are at least two.
    #[inline(always)]
    pub(super) fn branch(
        &mut self,
        warp: usize,
        pc: Pc,
        groups: &mut [(Edge, Mask)],
        context: &mut Context<'_, '_>,
    ) -> Slice {
        if let [(first, _), (second, _)] = *groups
            && first.pc == second.pc
        {
            return self.follow(warp, first, context);
        }
        let paths = &mut self.warps[warp].paths;
        let depth =
            paths.diverge(groups, (pc, &context.launch.image.sites[pc as usize]), &mut context.log);
        context.counters.split(pc, true, depth);
        context.fuel -= costs::DIVERGENCE;
        Slice::Ran
    }

    /// A loop that polls is going round again. If it saw what it saw last time, it is spinning.
    #[cold]
    fn go_round(&mut self, warp: usize, context: &mut Context<'_, '_>) -> Slice {
        let state = &mut self.warps[warp];
        let seen = state.spin.seen.take().unwrap_or_default();
        state.spin.polling_loops = state.spin.polling_loops.wrapping_add(1);
        let repeats = std::mem::replace(&mut state.spin.seen_before, seen) == seen;
        let spins = repeats || state.spin.polling_loops.is_multiple_of(costs::POLLS_BEFORE_YIELD);
        if spins && !state.paths.yield_to_others(&mut context.log) {
            Slice::Spinning
        } else {
            Slice::Ran
        }
    }
}
