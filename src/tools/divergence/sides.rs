//! What is issued on each side of a divergent branch, until the join.

use warpstep_isa::lanes::{Mask, WARP, each};

use super::code::Way;
use crate::engine::Pc;

/// A side that some lanes are still on.
pub struct Open {
    pub branch: Pc,
    pub way: Way,
    pub lanes: Mask,
    pub join: Option<Pc>,
    /// The calls that its lanes were in at the branch.
    depth: u32,
}

/// Of one warp.
#[derive(Default)]
pub struct Sides {
    /// The innermost is last.
    open: Vec<Open>,
    /// For each lane, the calls that it is in.
    depths: [u32; WARP],
}

impl Sides {
    pub fn enter(&mut self, branch: Pc, join: Option<Pc>, (way, lanes): (Way, Mask)) {
        // In a loop or a recursion, the same instruction must not count twice for one branch.
        let depth = self.depths[lanes.trailing_zeros() as usize];
        self.leave(lanes, |side| side.branch == branch && side.depth == depth);
        self.open.push(Open { branch, way, lanes, join, depth });
    }

    /// Tells `count` of each side that these lanes issue on. `jumps_to` is for a jump with no guard.
    #[inline]
    pub fn issue(
        &mut self,
        pc: Pc,
        active: Mask,
        jumps_to: Option<Pc>,
        mut count: impl FnMut(&Open, Mask),
    ) {
        if self.open.is_empty() {
            return;
        }
        let depths = self.depths;
        for side in self.open.iter_mut().filter(|side| side.join == Some(pc)) {
            let arrived = each(side.lanes & active).filter(|&lane| depths[lane] == side.depth);
            side.lanes &= !arrived.fold(0, |lanes, lane| lanes | 1 << lane);
        }
        self.open.retain(|side| side.lanes != 0);
        for (at, side) in self.open.iter().enumerate().filter(|(_, side)| side.lanes & active != 0)
        {
            let is_nested = |inner: &Open| {
                inner.branch == side.branch && inner.lanes & side.lanes & active != 0
            };
            let ends_it = jumps_to.is_some() && jumps_to == side.join;
            if !ends_it && !self.open[at + 1..].iter().any(is_nested) {
                count(side, side.lanes & active);
            }
        }
    }

    pub fn call(&mut self, lanes: Mask) {
        each(lanes).for_each(|lane| self.depths[lane] += 1);
    }

    pub fn finish_call(&mut self, lanes: Mask) {
        for lane in each(lanes) {
            let depth = self.depths[lane];
            self.leave(1 << lane, |side| side.depth == depth);
            self.depths[lane] -= 1;
        }
    }

    /// They have stopped at a join further out.
    pub fn miss(&mut self, join: Pc, lanes: Mask) {
        self.leave(lanes, |side| side.join == Some(join));
    }

    pub fn exit(&mut self, lanes: Mask) {
        self.leave(lanes, |_| true);
    }

    fn leave(&mut self, lanes: Mask, is_left: impl Fn(&Open) -> bool) {
        self.open.iter_mut().filter(|side| is_left(side)).for_each(|side| side.lanes &= !lanes);
        self.open.retain(|side| side.lanes != 0);
    }
}
