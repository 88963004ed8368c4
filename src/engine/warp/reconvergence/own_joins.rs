//! Joins that branches name themselves, which their lanes need not all reach.
//!
//! Every path of the stack stops at the first pending join that it comes to, and is taken out of those
//! that it has missed.

use super::paths::{Path, Paths};
use crate::engine::compile::image::Edge;
use crate::engine::results::event::{Change, Log};
use crate::engine::results::place::Pc;

impl Paths {
    /// Gives the running lanes a join at `pc`, unless one is pending there.
    pub(super) fn await_at(&mut self, pc: Pc) {
        if self.pending_join(pc).is_none() {
            let from = self.list.pop().expect("a warp that runs has a path");
            self.list.push(from.to(Edge { pc, ..Edge::default() }, from.lanes));
            self.list.push(Path { join: Some(pc), ..from });
        }
    }

    /// The innermost entry that waits at `pc` for the top entry's lanes, in the same call.
    pub(super) fn pending_join(&self, pc: Pc) -> Option<usize> {
        let (top, below) = self.list.split_last()?;
        let is_it = |entry: &Path| entry.pc == pc && entry.calls.len() == top.calls.len();
        below.iter().rposition(|entry| is_it(entry) && entry.lanes & top.lanes != 0)
    }

    /// The top entry has come to the join at `index`, which is further out than its own.
    #[cold]
    pub(super) fn stop_at(&mut self, index: usize, log: &mut Log) {
        let Path { pc, lanes, .. } = self.list.pop().expect("a warp that runs has a path");
        log.change(|| Change::Popped { lanes });
        for missed in
            self.list[index + 1..].iter_mut().rev().filter(|entry| entry.lanes & lanes != 0)
        {
            log.change(|| Change::Missed { join: missed.pc, lanes: missed.lanes & lanes });
            missed.lanes &= !lanes;
        }
        self.list.retain(|entry| entry.lanes != 0);
        if self.list.len() == index + 1 {
            log.change(|| Change::Reconverged { pc, lanes: self.list[index].lanes });
        }
    }
}
