//! The inner loop: a warp's basic blocks, and their terminators.

use warpstep_isa::lanes::{Mask, Rows, mask_of};
use warpstep_isa::simd;

use super::context::{Context, Faulting, Slice};
use super::storage::Storage;
use crate::engine::compile::image::Edge;
use crate::engine::compile::plan::{BasicBlock, Guard, Op, Plan, Terminator, UNGUARDED, Work};
use crate::engine::costs;
use crate::engine::results::finding::Finding;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};
use crate::engine::warp::reconvergence::{Cursor, Wait};

impl Guard {
    #[inline(always)]
    pub(super) fn filter(self, rows: &Rows<'_>, lanes: Mask) -> Mask {
        if self.slot == UNGUARDED {
            return lanes;
        }
        let row = rows.narrow(self.slot);
        let holding = match row.get(usize::from(self.word)) {
            Some(flag) => *flag,
            None => mask_of(|lane| (row[lane] as i32) < 0),
        };
        (holding ^ self.flip) & lanes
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

/// A warp's slice of the block's time.
#[derive(Clone, Copy)]
pub struct Turn {
    pub warp: usize,
    /// The fuel at which it is over.
    pub end: i64,
}

/// Runs basic blocks for as long as the cursor can take their edges by itself. Returns the last,
/// counted but with its terminator still to do, its lanes, and those that its branch takes.
#[inline(always)]
fn run_together<'p>(
    plan: &'p Plan,
    rows: &mut Rows<'_>,
    storage: &mut Storage<'_>,
    mut cursor: Cursor,
    end: i64,
    context: &mut Context<'_, '_>,
) -> Faulting<(&'p BasicBlock, Mask, Mask)> {
    let mut cost = 0;
    macro_rules! settle_up {
        () => {
            let warp = &mut storage.warps[storage.index];
            warp.paths.put_back(cursor);
            warp.charge(cost, context);
        };
    }
    loop {
        let Cursor { pc, lanes, .. } = cursor;
        let basic_block = &plan.basic_blocks[pc as usize];
        if !basic_block.ops.is_empty()
            && let Err((last, fault)) =
                operate(plan.ops(&basic_block.ops), rows, lanes, false, storage, context)
        {
            context.counters.cut_short(context.launch, plan, pc..=last, lanes);
            settle_up!();
            return Err(fault);
        }
        context.counters.ran(basic_block, lanes);
        cost += i64::from(basic_block.cost);
        let jumping = basic_block.guard.filter(rows, lanes);
        let left = context.fuel - cost - end;
        // A choice of address would make the next basic block wait for the guard.
        let goes_on = if jumping == lanes {
            std::hint::black_box(());
            left > 0 && cursor.go(&basic_block.successors[1])
        } else if jumping == 0 {
            left > 0 && cursor.go(&basic_block.successors[0])
        } else if left > costs::DIVERGENCE
            && cursor.fork(&basic_block.successors, jumping, &storage.warps[storage.index].paths)
        {
            context.counters.split(basic_block.stop, true, 2);
            context.fuel -= costs::DIVERGENCE;
            true
        } else {
            false
        };
        if !goes_on {
            settle_up!();
            return Ok((basic_block, lanes, jumping));
        }
    }
}

/// What ends [`Block::run_simply`].
enum Stop<'p> {
    /// The turn is over.
    Over(Slice),
    /// These lanes are at a terminator that has more to do.
    At(&'p BasicBlock, Mask),
}

struct Simply<'a, 'p, 'b, 'c>(&'a mut Block, &'p Plan, &'a mut Turn, &'a mut Context<'b, 'c>);

impl<'p> simd::Work for Simply<'_, 'p, '_, '_> {
    type Output = Faulting<Stop<'p>>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        self.0.run_simply(self.1, self.2, self.3)
    }
}

impl Block {
    /// Runs a warp's turn. If the warps after it have nothing unusual to do, it goes on to their
    /// turns, and leaves `turn` as the last of them.
    #[inline(always)]
    pub(super) fn slice(
        &mut self,
        plan: &Plan,
        turn: &mut Turn,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        while let Some(path) = self.warps[turn.warp].running().filter(|_| context.fuel > turn.end) {
            if context.must_park(path.pc) {
                return Ok(Slice::Parked);
            }
            let slice = match simd::vectorized(Simply(self, plan, turn, context))? {
                Stop::Over(slice) => return Ok(slice),
                Stop::At(basic_block, lanes) => {
                    self.terminate(basic_block, lanes, turn.warp, lanes, context)?
                }
            };
            if slice != Slice::Ran {
                return Ok(slice);
            }
        }
        Ok(Slice::Ran)
    }

    /// The part of that which needs no other warp's state: branches, and a whole warp's stop at a
    /// barrier or an exit that sets no other going. It is kept small, for the host's registers.
    #[inline(always)]
    fn run_simply<'p>(
        &mut self,
        plan: &'p Plan,
        turn: &mut Turn,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Stop<'p>> {
        let Self { index, coordinates, warps, shared, file, barriers, live, .. } = self;
        let storage = &mut Storage { block: *index, coordinates, index: turn.warp, warps, shared };
        let mut rest = &mut file[turn.warp * plan.rows..];
        let mut cursor = storage.warps[turn.warp].cursor();
        while let Some(mut from) = cursor {
            let mut rows = Rows(&mut rest[..plan.rows]);
            if context.head_start.holds(turn.warp, rows.0, plan, context.writes) {
                from = context.head_start.cursor;
                storage.warps[turn.warp].charge(context.head_start.cost, context);
            }
            let (basic_block, lanes, jumping) =
                run_together(plan, &mut rows, storage, from, turn.end, context)?;
            let state = &mut storage.warps[turn.warp];
            let stop = basic_block.stop;
            match basic_block.terminator {
                Terminator::Branch | Terminator::Fall => {
                    let slice = state.take_branch(basic_block, jumping, lanes, context);
                    if slice != Slice::Ran || context.fuel <= turn.end {
                        return Ok(Stop::Over(slice));
                    }
                    cursor = state.cursor();
                    continue;
                }
                _ if state.paths().len() > 1 => return Ok(Stop::At(basic_block, lanes)),
                Terminator::Barrier { barrier, next }
                    if barriers.arrive_early(barrier, (turn.warp, stop, lanes), *live) =>
                {
                    state.paths.block_all(stop, Wait::Barrier(barrier), next);
                }
                Terminator::Exit { .. } if !barriers.any_in_use() => {
                    state.paths.clear();
                    (state.live, *live) = (0, *live - lanes.count_ones());
                }
                _ => return Ok(Stop::At(basic_block, lanes)),
            }
            cursor = match storage.warps.get(turn.warp + 1) {
                Some(next) if context.fuel > 0 => next.cursor(),
                _ => None,
            };
            if cursor.is_some() {
                *turn = Turn { warp: turn.warp + 1, end: context.fuel - costs::SLICE };
                storage.index = turn.warp;
                rest = &mut rest[plan.rows..];
            }
        }
        Ok(Stop::Over(Slice::Ran))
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
        let (coordinates, shared) = (&self.coordinates, &mut self.shared);
        let mut storage =
            Storage { block, coordinates, index: warp, warps: &mut self.warps, shared };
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
        match basic_block.terminator {
            Terminator::Branch | Terminator::Fall => {
                Ok(self.warps[warp].take_branch(basic_block, jumping, lanes, context))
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
        self.warps[warp].follow(edge, context)
    }
}
