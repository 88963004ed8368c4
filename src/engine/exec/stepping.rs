//! The warps of a block that is observed or shuffled, an instruction at a time.

use warpstep_isa::lanes::Mask;
use warpstep_isa::{Action, simd};

use super::context::{Context, Faulting, Pause, Slice};
use super::observer::{Observer, Scene, Step};
use crate::engine::compile::plan::{Plan, Terminator, Work};
use crate::engine::compile::shuffle::{LaneOrder, Permutation, mix};
use crate::engine::costs;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};

/// What an observer takes, in steps, for an instruction that it absorbs.
const ABSORBING: u64 = 4;
/// What it takes for each lane of an access, whose history may be far from the host's cache.
const ACCESSING: u64 = 40;
/// Under `--shuffle`, a warp's turn is one of these many instructions.
const TURN_LENGTHS: [u32; 8] = [1, 1, 1, 2, 3, 8, 32, 256];

impl Block {
    /// The turn of the warp at this position in the block's order.
    #[inline(never)]
    pub(super) fn stepped_slice(
        &mut self,
        position: usize,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let Some(seed) = context.launch.config.shuffle else {
            return self.step_at_most(position, u32::MAX, context);
        };
        let order = Permutation { key: mix(&[seed, self.index]), count: self.warps.len() as u64 };
        let warp = order.at(position as u64) as usize;
        let state = &self.warps[warp];
        // Short turns let warps come between each other's loads and stores, and long ones let a
        // warp get far ahead. One that polls must get round its loop to be seen to spin.
        let length = mix(&[order.key, warp as u64, state.clock]) % TURN_LENGTHS.len() as u64;
        let most = if state.spin.has_polled { u32::MAX } else { TURN_LENGTHS[length as usize] };
        let is_watched = context.watches(self.index);
        let other = context.observer.take_if(|_| !is_watched);
        let slice = self.step_at_most(warp, most, context);
        context.observer = other.or(context.observer.take());
        slice
    }

    /// Unless it has run `most` instructions first, it ends just where [`Self::slice`] would.
    fn step_at_most(
        &mut self,
        warp: usize,
        mut most: u32,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let end = context.fuel - costs::SLICE;
        let plan = context.launch.plan(true);
        while let Some(path) = self.warps[warp].running().filter(|_| context.fuel > end && most > 0)
        {
            let basic_block = &plan.basic_blocks[path.pc as usize];
            let count = basic_block.stop - path.pc
                + u32::from(!matches!(basic_block.terminator, Terminator::Fall));
            let slice = self.advance(warp, count.min(most), context)?;
            if slice != Slice::Ran {
                return Ok(slice);
            }
            most = most.saturating_sub(count);
        }
        Ok(Slice::Ran)
    }

    /// Runs `count` instructions of an observed block's warp, all within one basic block.
    pub fn advance(
        &mut self,
        warp: usize,
        count: u32,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        struct Advance<'a, 'b, 'c>(&'a mut Block, usize, u32, &'a mut Context<'b, 'c>);
        impl simd::Work for Advance<'_, '_, '_> {
            type Output = Result<Slice, Pause>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                let Self(block, warp, count, context) = self;
                block.absorb_or_step(warp, count, context)
            }
        }
        simd::vectorized(Advance(self, warp, count, context))
    }

    #[inline(always)]
    fn absorb_or_step(
        &mut self,
        warp: usize,
        mut count: u32,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let plan = context.launch.plan(true);
        let mut slice = Slice::Ran;
        while let Some(path) = self.warps[warp].running().filter(|_| count > 0) {
            let pc = path.pc;
            let active = path.lanes;
            let first = &plan.basic_blocks[pc as usize];
            let absorbed = context.observer.as_deref_mut().map_or(0, |observer| {
                let takes_branch = first.computes_until == first.stop
                    && matches!(first.terminator, Terminator::Branch)
                    && observer.absorbs_branches();
                let offered = pc..(first.computes_until + u32::from(takes_branch)).min(pc + count);
                if offered.is_empty() { 0 } else { observer.absorb(self, warp, offered, active) }
            });
            if absorbed == 0 {
                slice = self.step(plan, warp, pc, active, context)?;
                count -= 1;
                continue;
            }
            context.watching += ABSORBING * u64::from(absorbed);
            count -= absorbed;
            let end = (pc + absorbed).min(first.stop);
            let rest = &plan.basic_blocks[end as usize];
            let rows = rows(&mut self.file, plan, warp);
            for op in plan.ops(&(first.ops.start..rest.ops.start)) {
                if let Work::Lanes(work) = &op.work {
                    work(rows.0, active, &mut self.shared);
                }
            }
            if end < pc + absorbed {
                let jumping = first.guard.filter(&rows, active);
                context.counters.ran(first, active);
                self.charge(warp, first.cost, context);
                self.warps[warp].paths.set_pc(end);
                slice = self.terminate(first, jumping, warp, active, context)?;
            } else {
                context.counters.issued(pc, end, active);
                self.charge(warp, first.cost - rest.cost, context);
                self.warps[warp].paths.set_pc(end);
            }
        }
        Ok(slice)
    }

    /// Runs the instruction that a warp's `active` lanes are at, and shows it to the observer.
    #[inline(always)]
    fn step(
        &mut self,
        plan: &Plan,
        warp: usize,
        pc: Pc,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Result<Slice, Pause> {
        let launch = context.launch;
        if context.must_park(pc) {
            return Ok(Slice::Parked);
        }
        if let Context { observer: Some(observer), memory, writes, output, .. } = context
            && observer
                .before(&Scene { launch, memory, writes, output, block: self, warp })
                .is_break()
        {
            return Err(Pause::Abandoned);
        }
        let observer = context.observer.as_deref();
        let decoded = &plan.decoded[pc as usize];
        let printed = context.output.len();
        let view = rows(&mut self.file, plan, warp);
        let instruction = launch.instruction(pc);
        let executed = decoded.guard.filter(&view, active);
        let mut reads = Vec::new();
        if let Action::Collective(_) | Action::Switch = instruction.action() {
            reads.extend(decoded.reads.iter().map(|operand| operand.read(&view)));
        }
        if let Some(seed) = launch.config.shuffle
            && let Action::Store(_) | Action::Atomic(_) | Action::Printf | Action::Call =
                instruction.action()
        {
            let key = mix(&[seed, self.index, warp as u64, self.warps[warp].clock]);
            context.lane_order = Some(LaneOrder::new(key));
        }
        context.log.is_on = observer.is_some();
        context.log.tolerates = observer.is_some_and(Observer::tolerates_bad_accesses);

        let result = self.issue(plan, warp, pc, active, context);

        context.lane_order = None;
        let Context { observer, log, memory, writes, output, .. } = context;
        log.is_on = false;
        log.tolerates = false;
        if let Some(observer) = observer {
            let accesses = &log.accesses;
            let changes = &log.changes;
            let tolerated = &log.tolerated;
            let fault = result.as_ref().err().map(Box::as_ref);
            let printed = &output[printed..];
            let memory = *memory;
            let block = &*self;
            let reads = reads.as_slice();
            let step = Step {
                launch,
                memory,
                block,
                warp,
                pc,
                instruction,
                active,
                executed,
                reads,
                accesses,
                changes,
                fault,
                tolerated,
                printed,
                writes,
                output,
            };
            let verdict = observer.step(&step);
            let lanes: u32 = accesses.iter().map(|access| access.lanes.count_ones()).sum();
            context.watching += observer.cost() + ACCESSING * u64::from(lanes);
            log.accesses.clear();
            log.changes.clear();
            log.tolerated.clear();
            if verdict.is_break() {
                return Err(Pause::Abandoned);
            }
        }
        Ok(result?)
    }

    /// Runs one instruction of the plain plan.
    #[inline(always)]
    fn issue(
        &mut self,
        plan: &Plan,
        warp: usize,
        pc: Pc,
        active: Mask,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let basic_block = &plan.basic_blocks[pc as usize];
        if basic_block.stop == pc {
            context.counters.ran(basic_block, active);
            self.charge(warp, basic_block.cost, context);
            let jumping = basic_block.guard.filter(&rows(&mut self.file, plan, warp), active);
            return self.terminate(basic_block, jumping, warp, active, context);
        }
        context.counters.issued(pc, pc + 1, active);
        self.operate(plan, pc, warp, active, context)?;
        self.charge(warp, context.launch.image.sites[pc as usize].cost, context);
        match basic_block.terminator {
            Terminator::Fall if basic_block.stop == pc + 1 => {
                return Ok(self.follow(warp, basic_block.successors[0], context));
            }
            _ => self.warps[warp].paths.set_pc(pc + 1),
        }
        Ok(Slice::Ran)
    }
}
