//! A warp's running path, taken out of its list so that the inner loop can keep it in registers.
//!
//! Most divergence is a single `if` or loop. So a cursor also holds the one other path that this
//! makes, and the list hears of that only if it is still apart when the cursor is put back.

use warpstep_isa::lanes::Mask;

use super::paths::{Bounds, Path, Paths, Wait};
use crate::engine::compile::image::Edge;
use crate::engine::compile::rules::{First, Reconvergence};
use crate::engine::results::place::Pc;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub pc: Pc,
    pub lanes: Mask,
    rank: u32,
    bounds: Bounds,
    /// The lanes that have gone ahead, if any. Their rank is the horizon.
    ahead: Mask,
    ahead_pc: Pc,
}

impl Cursor {
    /// Moves along an edge, unless that takes the list.
    #[inline(always)]
    pub fn go(&mut self, edge: &Edge) -> bool {
        if self.bounds.are_clear_of(edge) {
            (self.pc, self.rank) = (edge.pc, edge.rank);
            return true;
        } else if self.ahead == 0 || edge.rank == Edge::NOWHERE.rank {
            return false;
        }
        (self.pc, self.rank) = (self.ahead_pc, self.bounds.horizon);
        if edge.pc == self.ahead_pc {
            self.lanes |= std::mem::take(&mut self.ahead);
            self.bounds.horizon = u32::MAX;
        } else {
            std::mem::swap(&mut self.lanes, &mut self.ahead);
            (self.ahead_pc, self.bounds.horizon) = (edge.pc, edge.rank);
        }
        true
    }

    /// Some lanes are `jumping` along the second edge, and others are not. It says whether it could
    /// see to that without the list, in which case there are two paths.
    #[inline(always)]
    pub fn fork(&mut self, [next, taken]: &[Edge; 2], jumping: Mask, paths: &Paths) -> bool {
        let (near, far, leaving) = match next.rank < taken.rank {
            true => (next, taken, jumping),
            false => (taken, next, self.lanes & !jumping),
        };
        if near.rank >= self.bounds.horizon || near.pc == far.pc {
            return false;
        } else if self.ahead == 0 && self.bounds.horizon == u32::MAX && paths.are_one_and_plain() {
            (self.ahead_pc, self.bounds.horizon) = (far.pc, far.rank);
        } else if self.ahead == 0 || self.ahead_pc != far.pc {
            return false;
        }
        self.ahead |= leaving;
        (self.pc, self.rank, self.lanes) = (near.pc, near.rank, self.lanes & !leaving);
        true
    }
}

impl Paths {
    /// That of the running path. If it `is_held`, it takes no edge by itself.
    #[inline(always)]
    pub fn cursor(&self, is_held: bool) -> Option<Cursor> {
        let &Path { pc, lanes, rank, .. } = self.running()?;
        let bounds = if is_held { Bounds::TIGHT } else { self.bounds() };
        Some(Cursor { pc, lanes, rank, bounds, ahead: 0, ahead_pc: 0 })
    }

    /// Leaves the list just as if it had made the cursor's moves itself.
    #[inline(always)]
    pub fn put_back(&mut self, cursor: Cursor) {
        let Cursor { pc, lanes, rank, bounds, ahead, ahead_pc } = cursor;
        let top = self.top();
        (top.pc, top.lanes, top.rank) = (pc, lanes, rank);
        if ahead != 0 {
            self.put_ahead(Edge { pc: ahead_pc, rank: bounds.horizon, is_backward: false }, ahead);
        }
    }

    #[inline(never)]
    fn put_ahead(&mut self, at: Edge, lanes: Mask) {
        let path = self.top().to(at, lanes);
        self.list.insert(0, path);
        self.horizon = at.rank;
    }

    #[inline(always)]
    fn are_one_and_plain(&self) -> bool {
        (self.model, self.first) == (Reconvergence::Independent, First::Earliest)
            && matches!(&self.list[..], [only] if only.wait == Wait::Ready && only.calls.is_empty())
    }
}
