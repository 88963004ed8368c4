//! The asynchronous copies that a warp has in flight.

use std::collections::VecDeque;

use warpstep_isa::Action;
use warpstep_isa::lanes::Mask;

use crate::engine::{Access, Pc, Step};
use crate::ir::Value;

/// In groups, of which the last is still open.
#[derive(Clone, Default)]
pub struct Copies(VecDeque<Vec<(Pc, Access)>>);

impl Copies {
    pub fn start(&mut self, pc: Pc, access: &Access) {
        let mut open = self.0.pop_back().unwrap_or_default();
        open.push((pc, access.clone()));
        self.0.push_back(open);
    }

    /// Returns the accesses that a step has waited for. They count as ordinary ones, made now.
    #[inline]
    pub fn step(&mut self, step: &Step<'_>) -> Vec<(Pc, Access)> {
        match step.instruction().action() {
            Action::AsyncCommit if step.executed != 0 => self.0.push_back(Vec::new()),
            Action::AsyncWait if step.executed != 0 => return self.wait(step),
            _ => {}
        }
        Vec::new()
    }

    fn wait(&mut self, step: &Step<'_>) -> Vec<(Pc, Access)> {
        let left = match step.instruction().reads.first().map(|read| read.value) {
            Some(Value::Immediate(groups)) => (groups as u32 as usize).saturating_add(1),
            _ => 0,
        };
        self.take(step.executed, left)
    }

    /// Takes out some lanes' copies, but for those of the `left` latest groups.
    pub fn take(&mut self, lanes: Mask, left: usize) -> Vec<(Pc, Access)> {
        let groups = &mut self.0;
        let done = groups.len().saturating_sub(left);
        let mut landed = Vec::new();
        // Other lanes of a split warp wait for their own copies.
        for (pc, access) in
            groups.iter_mut().take(done).flatten().filter(|(_, it)| it.lanes & lanes != 0)
        {
            landed.push((*pc, Access { lanes: access.lanes & lanes, ..access.clone() }));
            access.lanes &= !lanes;
        }
        groups.iter_mut().for_each(|group| group.retain(|(_, access)| access.lanes != 0));
        groups.drain(..groups.iter().take(done).take_while(|group| group.is_empty()).count());
        landed
    }

    /// Forgets them all, and says whether there were any.
    pub fn abandon(&mut self) -> bool {
        self.0.drain(..).any(|group| !group.is_empty())
    }
}
