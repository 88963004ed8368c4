//! Runs the optimised plan for a caller that decides when each warp goes on, as the timing model does.
//!
//! A warp advances by a basic block's straight instructions, or by its terminator. The caller hears
//! only of accesses and of barriers that open. That is far quicker than showing an observer each
//! instruction of the plain plan, and a block takes far fewer rows.

use warpstep_isa::lanes::{Mask, each};
use warpstep_isa::{Space, simd};

use super::context::{Context, Faulting, Slice};
use super::inner_loop::operate;
use super::storage::Storage;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::plan::{Terminator, Work};
use crate::engine::results::event::{Access, Change, Log};
use crate::engine::results::place::Pc;
use crate::engine::warp::block::{Block, rows};

/// Whoever wants to know what a paced warp does.
pub trait Pacer {
    /// In the order of the code. An instruction that accesses nothing may be left out.
    fn accessed(&mut self, pc: Pc, accesses: &[Access]);

    /// In place of that, for an access that can only be to one shared array.
    fn used_banks(&mut self, pc: Pc, wavefronts: u32);

    /// Whether such an access's wavefronts do not tell it enough.
    fn needs_lanes(&self, pc: Pc) -> bool;

    /// The branch that follows the straight instructions has been executed with them.
    fn branched(&mut self);

    fn opened_barrier(&mut self);
}

/// What is kept between calls, so that its memory is reused.
pub struct PacingLog(Log);

impl Default for PacingLog {
    fn default() -> Self {
        Self(Log { omits_data: true, ..Log::default() })
    }
}

impl Launch {
    /// Whether its blocks run the optimised plan unless they are observed.
    pub fn can_be_paced(&self) -> bool {
        self.config.shuffle.is_none() && !self.is_inspectable
    }

    /// The accesses that a [`Pacer`] does not hear of. Each is one wavefront of shared memory.
    pub fn proven_accesses(&self) -> impl Iterator<Item = Pc> {
        self.plan(false).proven.iter().map(|&(pc, _)| pc)
    }
}

impl Block {
    /// Runs the straight instructions that a warp of an unobserved block is at, or else one terminator.
    /// A branch goes with the straight instructions if no other warp could come between them.
    ///
    /// `jumping` is the warp's own. It keeps each lane's choice from the end of the straight
    /// instructions to their branch, since another path of the warp may reuse the guard's row in between.
    #[inline(always)]
    pub fn pace(
        &mut self,
        (warp, jumping): (usize, &mut Mask),
        PacingLog(log): &mut PacingLog,
        pacer: &mut impl Pacer,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        std::mem::swap(log, &mut context.log);
        let slice = simd::vectorized(Paced { block: self, warp, jumping, pacer, context });
        std::mem::swap(log, &mut context.log);
        slice
    }

    /// Whether a barrier that another warp opens could change which of this one's lanes run.
    #[inline(always)]
    fn has_arrived(&self, warp: usize) -> bool {
        let mut gates = each(self.barriers.in_use).map(|barrier| &self.barriers.each[barrier]);
        gates.any(|gate| gate.arrivals.iter().any(|arrival| arrival.0 == warp))
    }
}

struct Paced<'a, 'b, 'c, P> {
    block: &'a mut Block,
    warp: usize,
    jumping: &'a mut Mask,
    pacer: &'a mut P,
    context: &'a mut Context<'b, 'c>,
}

impl<P: Pacer> simd::Work for Paced<'_, '_, '_, P> {
    type Output = Faulting<Slice>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Some(path) = self.block.warps[self.warp].running() else { return Ok(Slice::Ran) };
        let (pc, lanes) = (path.pc, path.lanes);
        match self.block.plan.basic_blocks[pc as usize].stop == pc {
            true => self.terminator(pc, lanes),
            false => self.straight(pc, lanes),
        }
    }
}

impl<P: Pacer> Paced<'_, '_, '_, P> {
    #[inline(always)]
    fn straight(self, pc: Pc, lanes: Mask) -> Faulting<Slice> {
        let Self { block, warp, jumping, pacer, context } = self;
        let plan = context.launch.plan(false);
        let basic_block = &plan.basic_blocks[pc as usize];
        let mut rows = rows(&mut block.file, plan, warp);
        let mut storage = Storage {
            block: block.index,
            coordinates: &block.coordinates,
            index: warp,
            warps: &mut block.warps,
            shared: &mut block.shared,
        };
        // The counters take several arrays for one request, and the timing model does not.
        let has_one_array = context.launch.layout.shared.len() == 1;
        for op in plan.ops(&basic_block.ops) {
            let counted = match &op.work {
                Work::Memory(_, access)
                    if access.space == Space::Shared
                        && has_one_array
                        && !pacer.needs_lanes(op.pc) =>
                {
                    Some(access)
                }
                _ => None,
            };
            let wavefronts = |context: &mut Context<'_, '_>| {
                let access = counted?;
                Some(
                    context.counters.traffic(access.memory_site).shared[access.kind as usize]
                        .wavefronts,
                )
            };
            let before = wavefronts(context);
            let is_logged = before.is_none();
            context.log.is_on = is_logged;
            operate(std::slice::from_ref(op), &mut rows, lanes, is_logged, &mut storage, context)
                .map_err(|(_, fault)| fault)?;
            if let Some((before, after)) = before.zip(wavefronts(context)) {
                pacer.used_banks(op.pc, (after - before) as u32);
            } else if !context.log.accesses.is_empty() {
                pacer.accessed(op.pc, &context.log.accesses);
                context.log.accesses.clear();
            }
        }
        context.log.is_on = false;
        if let Terminator::Fall = basic_block.terminator {
            block.charge(warp, basic_block.cost, context);
            return Ok(block.follow(warp, basic_block.successors[0], context));
        }
        *jumping = *jumping & !lanes | basic_block.guard.filter(&rows, lanes);
        block.warps[warp].paths.set_pc(basic_block.stop);
        // A loop that polls is found to spin only once its branch is issued.
        if matches!(basic_block.terminator, Terminator::Branch)
            && block.warps[warp].spin.seen.is_none()
            && !block.has_arrived(warp)
        {
            pacer.branched();
            block.charge(warp, basic_block.cost, context);
            return block.terminate(basic_block, *jumping & lanes, warp, lanes, context);
        }
        let terminator = &plan.basic_blocks[basic_block.stop as usize];
        block.charge(warp, basic_block.cost - terminator.cost, context);
        Ok(Slice::Ran)
    }

    #[inline(always)]
    fn terminator(self, pc: Pc, lanes: Mask) -> Faulting<Slice> {
        let Self { block, warp, jumping, pacer, context } = self;
        let plan = context.launch.plan(false);
        let basic_block = &plan.basic_blocks[pc as usize];
        let before = pc.checked_sub(1).map(|before| &plan.basic_blocks[before as usize]);
        let jumping = match before {
            Some(before) if before.stop == pc && !matches!(before.terminator, Terminator::Fall) => {
                *jumping & lanes
            }
            _ => basic_block.guard.filter(&rows(&mut block.file, plan, warp), lanes),
        };
        block.charge(warp, basic_block.cost, context);
        if let Terminator::Branch = basic_block.terminator {
            return block.terminate(basic_block, jumping, warp, lanes, context);
        }
        context.log.is_on = true;
        let slice = block.terminate(basic_block, jumping, warp, lanes, context);
        let Log { is_on, accesses, changes, .. } = &mut context.log;
        *is_on = false;
        if !accesses.is_empty() {
            pacer.accessed(pc, accesses);
            accesses.clear();
        }
        if changes.iter().any(|change| matches!(change, Change::Released { .. })) {
            pacer.opened_barrier();
        }
        changes.clear();
        slice
    }
}
