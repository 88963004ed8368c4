//! Threads that go round a barrier, and on with their work.
//!
//! A thread that has exited is not waited for, so a GPU gets through this. But one that simply returns
//! is a common guard, and one that writes after the barrier's place was meant to wait there.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpstep_isa::lanes::Mask;
use warpstep_isa::{Action, Space};

use crate::engine::FindingKind::BarrierDivergence;
use crate::engine::{AccessKind, Change, Frame, Launch, Pc, Step};
use crate::tools::check::findings::Findings;

/// The calls that lead to an instruction, and then that instruction.
type Chain = SmallVec<[Pc; 2]>;

pub struct Skips {
    /// By warp: each lane's latest write since the latest barrier. It is empty if there is no barrier.
    writes: Vec<SmallVec<[(Chain, Mask); 2]>>,
    verdicts: FxHashMap<(Pc, Pc), bool>,
}

fn is_for_whole_block(launch: &Launch, pc: Pc) -> bool {
    matches!(launch.instruction(pc).action(), Action::Barrier(it) if !it.counted)
}

fn chain(calls: &[Frame], pc: Pc) -> Chain {
    calls.iter().map(|frame| frame.call).chain([pc]).collect()
}

impl Skips {
    pub fn new(launch: &Launch) -> Self {
        let has_barrier = (0..launch.code_len() as Pc).any(|pc| is_for_whole_block(launch, pc));
        let warps = if has_barrier { launch.warps_per_block() } else { 0 };
        Self { writes: vec![SmallVec::new(); warps], verdicts: FxHashMap::default() }
    }

    #[inline]
    pub fn step(&mut self, step: &Step<'_>, findings: &mut Findings) {
        let Some(writes) = self.writes.get_mut(step.warp) else { return };
        for access in step.accesses {
            if access.kind != AccessKind::Load && access.space != Space::Local {
                writes.retain(|(_, lanes)| {
                    *lanes &= !access.lanes;
                    *lanes != 0
                });
                writes.push((chain(step.calls(), step.pc), access.lanes));
            }
        }
        for change in step.changes {
            match change {
                Change::Released { arrivals, .. }
                    if is_for_whole_block(step.launch, arrivals[0].1) =>
                {
                    self.check(step, arrivals[0], findings)
                }
                Change::Exited { .. } if step.block.is_finished() => {
                    self.writes.iter_mut().for_each(SmallVec::clear)
                }
                _ => {}
            }
        }
    }

    fn check(
        &mut self,
        step: &Step<'_>,
        (waiter, pc, lanes): (usize, Pc, Mask),
        findings: &mut Findings,
    ) {
        let launch = step.launch;
        for (warp, writes) in self.writes.iter_mut().enumerate() {
            let live = step.block.warps[warp].live;
            for (write, writers) in writes.drain(..).filter(|(_, writers)| writers & !live != 0) {
                let path = step.block.warps[waiter].path_of(lanes);
                let barrier = chain(path.map_or(&[], |path| &path.calls), pc);
                let Some((&write, &barrier)) = write.iter().zip(&barrier).find(|(a, b)| a != b)
                else {
                    continue;
                };
                if !*self
                    .verdicts
                    .entry((write, barrier))
                    .or_insert_with(|| skips(launch, write, barrier))
                {
                    continue;
                }
                let pc = if launch.is_library(pc) { barrier } else { pc };
                findings.warn(launch, BarrierDivergence, [pc, write], || {
                    let message = "part of the block skips this barrier, and goes on working".into();
                    let skipper = step.block.thread(warp, writers & !live);
                    launch
                        .finding(BarrierDivergence, pc, step.block.thread(waiter, lanes), message)
                        .with_other(launch, write, skipper, "gets here without it")
                        .with_help("move the barrier out of the branch, or give every thread of the block the same number of turns of the loop")
                });
            }
        }
    }
}

/// Whether a write lies beyond a barrier of the same function, or beside it, and not on the way there.
fn skips(launch: &Launch, write: Pc, barrier: Pc) -> bool {
    let ((function, write), (other, barrier)) = (launch.site(write), launch.site(barrier));
    if function != other {
        return false;
    }
    let flow = launch.module.function(function).flow();
    let (from, to) = (flow.block_of(write), flow.block_of(barrier));
    let rank = |block: usize| flow.ranks[flow.blocks[block].start as usize];
    let reaches = |may_loop: bool| {
        let mut seen = vec![false; flow.blocks.len()];
        let mut pending = vec![from];
        while let Some(block) = pending.pop() {
            let onward =
                flow.successors[block].iter().filter(|&&next| may_loop || rank(next) > rank(block));
            pending.extend(onward.filter(|&&next| !std::mem::replace(&mut seen[next], true)));
        }
        seen[to]
    };
    // A write that follows the barrier in a loop is on the way to its next turn.
    from != to && !reaches(flow.dominates(to, from))
}
