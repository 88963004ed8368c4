//! How a warp goes from one basic block to the next.

use warpstep_isa::lanes::Mask;

use super::context::{Context, Slice};
use crate::engine::compile::image::Edge;
use crate::engine::compile::plan::BasicBlock;
use crate::engine::costs;
use crate::engine::results::place::Pc;
use crate::engine::warp::reconvergence::Cursor;
use crate::engine::warp::state::Warp;

impl Warp {
    #[inline(always)]
    pub(super) fn charge(&mut self, cost: i64, context: &mut Context<'_, '_>) {
        context.fuel -= cost;
        self.clock += cost as u64;
    }

    /// That of its running lanes. While they poll, each edge that they take must be looked at.
    #[inline(always)]
    pub(super) fn cursor(&self) -> Option<Cursor> {
        self.paths.cursor(self.spin.seen.is_some())
    }

    /// Those of the running `lanes` that are `jumping` take the second successor.
    #[inline(always)]
    pub(super) fn take_branch(
        &mut self,
        basic_block: &BasicBlock,
        jumping: Mask,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Slice {
        let [next, taken] = basic_block.successors;
        if jumping == 0 || jumping == lanes || next.pc == taken.pc {
            return self.follow(if jumping == lanes { taken } else { next }, context);
        }
        self.diverge(basic_block.stop, &mut [(next, lanes & !jumping), (taken, jumping)], context);
        Slice::Ran
    }

    /// All of the running path's lanes go the same way.
    #[inline(always)]
    pub(super) fn follow(&mut self, edge: Edge, context: &mut Context<'_, '_>) -> Slice {
        self.paths.go(edge, &mut context.log);
        if edge.is_backward && self.spin.seen.is_some() {
            self.go_round(context)
        } else {
            Slice::Ran
        }
    }

    /// The running path's lanes go these ways, of which there are at least two.
    #[inline(always)]
    pub(super) fn diverge(
        &mut self,
        pc: Pc,
        groups: &mut [(Edge, Mask)],
        context: &mut Context<'_, '_>,
    ) {
        let site = &context.launch.image.sites[pc as usize];
        let depth = self.paths.diverge(groups, (pc, site), &mut context.log);
        context.counters.split(pc, true, depth);
        context.fuel -= costs::DIVERGENCE;
    }

    /// A loop that polls is going round again. If it saw what it saw last time, it is spinning.
    #[cold]
    fn go_round(&mut self, context: &mut Context<'_, '_>) -> Slice {
        let seen = self.spin.seen.take().unwrap_or_default();
        self.spin.polling_loops = self.spin.polling_loops.wrapping_add(1);
        let repeats = std::mem::replace(&mut self.spin.seen_before, seen) == seen;
        let spins = repeats || self.spin.polling_loops.is_multiple_of(costs::POLLS_BEFORE_YIELD);
        if spins && !self.paths.yield_to_others(&mut context.log) {
            Slice::Spinning
        } else {
            Slice::Ran
        }
    }
}
