//! The synchronisations within a block that order its accesses.

use warpstep_isa::Action;
use warpstep_isa::lanes::{ALL, Mask, each};

use crate::engine::{Change, Pc, Step};

pub enum Meeting {
    /// A barrier of the whole block has opened.
    Block,
    /// The step's warp has arrived at a counted barrier, and goes on.
    Arrival { barrier: usize },
    /// A barrier of some warps has opened. Each is given with whether it waited.
    Warps { barrier: usize, warps: Vec<(usize, bool)> },
    /// Lanes of the step's warp have met. They may be all that it has left.
    Lanes { lanes: Mask, is_whole_warp: bool },
}

/// Visits those that a step has brought about, in order.
#[inline]
pub fn meetings(step: &Step<'_>, mut visit: impl FnMut(Meeting)) {
    let action = |pc| step.launch.instruction(pc).action();
    let waits = |pc| matches!(action(pc), Action::Barrier(at) if at.waits);
    let is_counted = |pc| matches!(action(pc), Action::Barrier(at) if at.counted);
    let orders_memory = |pc| matches!(action(pc), Action::Collective(it) if it.orders_memory);
    for change in step.changes {
        match change {
            &Change::Arrived { barrier, .. } if matches!(step.instruction().action(), Action::Barrier(at) if !at.waits) => {
                visit(Meeting::Arrival { barrier })
            }
            Change::Released { barrier, arrivals }
                if arrivals.iter().any(|&(_, pc, _)| is_counted(pc)) =>
            {
                let waited = |&(warp, pc, _): &(usize, Pc, Mask)| (warp, waits(pc));
                let warps = arrivals.iter().map(waited).collect();
                visit(Meeting::Warps { barrier: *barrier, warps });
            }
            Change::Released { .. } => visit(Meeting::Block),
            Change::Exchanged { parties, members, .. } if orders_memory(parties[0].0) => {
                let mut rest = ALL;
                while let Some(lanes) = each(rest).map(|lane| members[lane]).find(|&it| it != 0) {
                    let is_whole_warp = step.block.warps[step.warp].live & !lanes == 0;
                    visit(Meeting::Lanes { lanes, is_whole_warp });
                    rest &= !lanes;
                }
            }
            _ => {}
        }
    }
}
