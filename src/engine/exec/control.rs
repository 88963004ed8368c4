//! The instructions that end a basic block and have no fast path.

use std::hash::{Hash, Hasher};

use warpstep_isa::lanes::{Mask, Values, WARP, each};
use warpstep_isa::{Action, Special, simd};

use super::context::{At, Context, Faulting, Slice};
use super::group::group_by;
use crate::engine::compile::image::{Edge, Kind};
use crate::engine::compile::launch::Launch;
use crate::engine::costs;
use crate::engine::results::event::Change;
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::results::place::{Pc, Thread};
use crate::engine::warp::block::{Block, rows};
use crate::ir::{Value, flow};

struct Operations<'a, 'b, 'c>(&'a mut Block, usize, Pc, Mask, &'a mut Context<'b, 'c>);

impl simd::Work for Operations<'_, '_, '_> {
    type Output = Faulting<()>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(block, warp, pc, active, context) = self;
        let plan = context.launch.plan(block.plan.is_plain);
        block.operate(plan, pc, warp, active, context)
    }
}

impl Block {
    pub(super) fn read(&mut self, warp: usize, pc: Pc, index: usize) -> Values {
        self.plan.decoded[pc as usize].reads[index].read(&rows(&mut self.file, &self.plan, warp))
    }

    pub(super) fn write(
        &mut self,
        warp: usize,
        pc: Pc,
        index: usize,
        values: &Values,
        lanes: Mask,
    ) {
        if let Some(Some(operand)) = self.plan.decoded[pc as usize].writes.get(index) {
            operand.write(&mut rows(&mut self.file, &self.plan, warp), values, lanes);
        }
    }

    /// Runs the instruction's own operations: all of a memory access, or else its address arithmetic.
    pub(super) fn run_operations(
        &mut self,
        warp: usize,
        pc: Pc,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        simd::vectorized(Operations(self, warp, pc, lanes, context))
    }

    #[inline(always)]
    pub(super) fn execute_other(
        &mut self,
        warp: usize,
        pc: Pc,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        struct Other<'a, 'b, 'c>(&'a mut Block, usize, Pc, Mask, &'a mut Context<'b, 'c>);
        impl simd::Work for Other<'_, '_, '_> {
            type Output = Faulting<Slice>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                let Self(block, warp, pc, active, context) = self;
                block.carry_out(warp, pc, active, context)
            }
        }
        simd::vectorized(Other(self, warp, pc, active, context))
    }

    #[inline(always)]
    fn carry_out(
        &mut self,
        warp: usize,
        pc: Pc,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let launch = context.launch;
        let site = &launch.image.sites[pc as usize];
        let instruction = launch.instruction(pc);
        if context.must_park(pc) {
            return Ok(Slice::Parked);
        }
        context.counters.issued(pc, pc + u32::from(!instruction.is_end()), active);
        self.charge(warp, site.cost + costs::TERMINATOR, context);
        let guard = self.plan.decoded[pc as usize].guard;
        let lanes = guard.filter(&rows(&mut self.file, &self.plan, warp), active);
        let at = At { warp, pc, lanes, next: launch.image.edge(pc, pc + 1) };
        match instruction.action() {
            _ if lanes == 0 => {}
            Action::Trap => return Err(trap(launch, pc, self.thread(warp, lanes))),
            Action::Assert => {
                let thread = self.thread(warp, lanes);
                let holds = self.read(warp, pc, 0);
                if let Some(lane) = each(lanes).find(|&lane| holds[lane] == 0) {
                    let thread = Thread { lane, ..thread };
                    return Err(launch.finding(
                        FindingKind::Assertion,
                        pc,
                        thread,
                        "assertion failed".into(),
                    ));
                }
            }
            Action::Switch => return self.switch(at, active, context),
            Action::Call => return self.call(at, context),
            Action::Return if site.function != launch.config.kernel => {
                self.ret(at, context);
                return Ok(Slice::Ran);
            }
            Action::Return | Action::Exit => {
                return self.exit(warp, lanes, at.next, context).map(|()| Slice::Ran);
            }
            Action::Barrier(barrier) => return self.barrier(at, *barrier, context),
            Action::Collective(_) | Action::MatrixRows(_) | Action::Fragment(_) => {
                return self.collective(at, context);
            }
            Action::ActiveMask => self.write(warp, pc, 0, &[lanes.into(); WARP], lanes),
            Action::Printf => self.printf(at, context)?,
            Action::AsyncCopy => self.async_copy(at, context)?,
            Action::Stack(operation) => self.move_stack(at, *operation, context)?,
            Action::Lanes(_)
            | Action::Copy
            | Action::BulkCopy
            | Action::Mbarrier(..)
            | Action::Load(_)
            | Action::Store(_)
            | Action::Atomic(_)
            | Action::Fence(_)
            | Action::AsyncCommit
            | Action::AsyncWait
            | Action::Nothing => return self.communicate(at, site.kind, context),
            Action::Branch => unreachable!("a branch is a terminator of its own kind"),
        }
        Ok(self.follow(warp, at.next, context))
    }

    /// An ordinary instruction that the scheduler takes note of.
    #[inline(always)]
    fn communicate(
        &mut self,
        at: At,
        kind: Kind,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let At { warp, pc, lanes, next } = at;
        if kind == Kind::Timed {
            self.read_clocks(context.launch, warp);
        }
        let logged = context.writes.weight();
        let wrote_shared = std::mem::take(&mut self.shared.was_written);
        self.run_operations(warp, pc, lanes, context)?;
        match *context.launch.instruction(pc).action() {
            Action::BulkCopy => self.bulk_copy(at, context)?,
            Action::Mbarrier(operation, order) => {
                self.update_mbarrier(at, 0, (operation, order), context)?
            }
            _ => {}
        }
        let wrote = self.shared.was_written || context.writes.weight() != logged;
        self.shared.was_written |= wrote_shared;
        if let Kind::Poll { .. } = kind {
            let mut hasher = rustc_hash::FxHasher::default();
            (self.warps[warp].spin.seen, lanes).hash(&mut hasher);
            let decoded = &self.plan.decoded[pc as usize];
            if let Some(Some(result)) = decoded.writes.first() {
                let values = result.read(&rows(&mut self.file, &self.plan, warp));
                each(lanes).for_each(|lane| values[lane].hash(&mut hasher));
            }
            let swaps = matches!(context.launch.instruction(pc).action(), Action::Atomic(atomic) if atomic.operation.swaps());
            let spin = &mut self.warps[warp].spin;
            spin.seen = Some(hasher.finish());
            spin.has_polled = true;
            spin.has_failed_swap |= swaps && !wrote;
            context.has_polled = true;
        }
        let slice = self.follow(warp, next, context);
        if wrote {
            self.warps[warp].paths.wake(&mut context.log);
        }
        Ok(slice)
    }

    fn switch(&mut self, at: At, active: Mask, context: &mut Context<'_, '_>) -> Faulting<Slice> {
        let launch = context.launch;
        let At { warp, pc, lanes, next } = at;
        let labels = flow::targets(launch.instruction(pc));
        let indices = self.read(warp, pc, 0);
        if let Some(lane) = each(lanes).find(|&lane| indices[lane] >= labels.len() as u64) {
            let message = format!(
                "`brx.idx` has {} labels, but the index is {}",
                labels.len(),
                indices[lane]
            );
            return Err(launch.finding(
                FindingKind::InvalidOperand,
                pc,
                self.thread(warp, 1 << lane),
                message,
            ));
        }
        let entry = pc - launch.site(pc).1;
        let target = |lane: usize| {
            if lanes >> lane & 1 == 1 { entry + labels[indices[lane] as usize] } else { next.pc }
        };
        let mut groups: Vec<_> = group_by(active, target)
            .map(|(to, lanes)| (launch.image.edge(pc, to), lanes))
            .collect();
        Ok(match groups[..] {
            [(only, _)] => self.follow(warp, only, context),
            _ => {
                self.warps[warp].diverge(pc, &mut groups, context);
                Slice::Ran
            }
        })
    }

    #[inline(always)]
    pub(super) fn exit(
        &mut self,
        warp: usize,
        lanes: Mask,
        next: Edge,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        context.log.change(|| Change::Exited { lanes });
        let state = &mut self.warps[warp];
        debug_assert_eq!(lanes & !state.live, 0, "a lane exits only once");
        state.live &= !lanes;
        state.paths.exit(lanes, next, &mut context.log);
        self.live -= lanes.count_ones();
        // Others may have been waiting for just these threads.
        if state.live != 0 {
            self.pair_waiting_lanes(warp, context)?;
        }
        if self.barriers.any_in_use() {
            self.open_barriers(warp, context);
        }
        Ok(())
    }
}

#[cold]
fn trap(launch: &Launch, pc: Pc, thread: Thread) -> Box<Finding> {
    let mut fault = launch.finding(FindingKind::Trap, pc, thread, "the kernel trapped".into());
    let mut values = launch.code().flat_map(|it| it.values());
    // Cooperative groups trap if they find no place to synchronise the grid at.
    if launch.config.workspace == 0 && values.any(|it| it == Value::Special(Special::WorkspaceLow))
    {
        let help =
            "a kernel that calls `grid.sync()` must be started by `cudaLaunchCooperativeKernel`";
        fault.diagnostic.help = Some(help.into());
    }
    fault
}
