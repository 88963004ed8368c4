//! Block-wide barriers.

use warpstep_isa::lanes::{ALL, Mask, WARP, each};
use warpstep_isa::{Action, Barrier};

use super::context::{At, Context, Faulting, Slice};
use crate::base::limits;
use crate::base::warp_size::WarpSize;
use crate::engine::compile::image::Edge;
use crate::engine::results::event::{Change, Log};
use crate::engine::results::finding::FindingKind;
use crate::engine::results::place::Pc;
use crate::engine::warp::barriers::Gate;
use crate::engine::warp::block::Block;
use crate::engine::warp::reconvergence::Wait;
use crate::engine::warp::state::Warp;

impl Block {
    pub(super) fn barrier(
        &mut self,
        at: At,
        kind: Barrier,
        context: &mut Context<'_, '_>,
    ) -> Faulting<Slice> {
        let At { warp, pc, lanes, next } = at;
        let first = lanes.trailing_zeros() as usize;
        let thread = self.thread(warp, lanes);
        let refuse =
            |message| Err(context.launch.finding(FindingKind::InvalidOperand, pc, thread, message));
        let barrier = self.read(warp, pc, 0)[first] as usize;
        if barrier >= limits::BARRIERS {
            return refuse(format!(
                "there is no barrier {barrier}; they go from 0 to {}",
                limits::BARRIERS - 1
            ));
        }
        if kind.counted {
            let threads = self.read(warp, pc, 1)[first] as u32;
            let lanes = context.launch.warp_size.lanes();
            if !threads.is_multiple_of(lanes as u32) {
                return refuse(format!(
                    "a barrier's thread count must be a multiple of {lanes}, not {threads}"
                ));
            }
            self.barriers.each[barrier].expected = Some(threads).filter(|&threads| threads > 0);
        }
        if kind.reduction.is_some() {
            let votes = self.read(warp, pc, 1 + usize::from(kind.counted));
            *self.barriers.each[barrier].trues.get_or_insert(0) +=
                each(lanes).map(|lane| votes[lane] as u32).sum::<u32>();
        }
        if kind.waits {
            self.wait_at_barrier(warp, pc, barrier, lanes, next, context);
            return Ok(Slice::Ran);
        }
        self.barriers.arrive(barrier, (warp, pc, lanes), &mut context.log);
        let slice = self.follow(warp, next, context);
        self.open_barriers(warp, context);
        Ok(slice)
    }

    #[inline(always)]
    pub(super) fn wait_at_barrier(
        &mut self,
        warp: usize,
        pc: Pc,
        barrier: usize,
        lanes: Mask,
        next: Edge,
        context: &mut Context<'_, '_>,
    ) {
        let gate = self.barriers.arrive(barrier, (warp, pc, lanes), &mut context.log);
        gate.waiting += lanes.count_ones();
        let may_open = gate.waiting == self.live || gate.expected.is_some();
        self.warps[warp].paths.block(lanes, Wait::Barrier(barrier), next, &mut context.log);
        if may_open {
            self.open_barriers(warp, context);
        }
        if self.warps[warp].paths().len() > 1 {
            self.warps[warp].paths.settle(&mut context.log);
        }
    }

    /// Threads that have exited are not waited for. A count is in whole warps, however few lanes
    /// a warp has left.
    fn is_complete(&self, gate: &Gate, size: WarpSize) -> bool {
        let arrived = |(index, warp): (usize, &Warp)| {
            let own = gate.arrivals.iter().filter(|(warp, ..)| *warp == index);
            let lanes: u32 = own.map(|(.., lanes)| lanes.count_ones()).sum();
            lanes.checked_div(warp.live.count_ones()).unwrap_or(lanes.min(1))
        };
        match gate.expected {
            None => gate.waiting == self.live,
            Some(threads) => {
                let warps: u32 = self.warps.iter().enumerate().map(arrived).sum();
                let exited = self.warps.iter().filter(|warp| warp.live == 0).count() as u32;
                warps * size.lanes() as u32 >= threads
                    || (gate.waiting == self.live
                        && (warps + exited) * size.lanes() as u32 >= threads)
            }
        }
    }

    /// Opens the barriers that `current`, the running warp, has just completed.
    pub(super) fn open_barriers(&mut self, current: usize, context: &mut Context<'_, '_>) {
        for barrier in each(self.barriers.in_use) {
            if !self.is_complete(&self.barriers.each[barrier], context.launch.warp_size) {
                continue;
            }
            let mut gate = std::mem::take(&mut self.barriers.each[barrier]);
            context.log.change(|| Change::Released { barrier, arrivals: gate.arrivals.clone() });
            if let Some(trues) = gate.trues {
                for &(warp, pc, lanes) in &gate.arrivals {
                    if let Action::Barrier(Barrier { reduction: Some(reduction), .. }) =
                        context.launch.instruction(pc).action()
                    {
                        self.write(
                            warp,
                            pc,
                            0,
                            &[reduction.result(trues, gate.waiting); WARP],
                            lanes,
                        );
                    }
                }
            }
            let mut discarded = Log::default();
            for &(warp, ..) in &gate.arrivals {
                let log = if warp == current { &mut context.log } else { &mut discarded };
                self.warps[warp].paths.release(Wait::Barrier(barrier), ALL, log);
            }
            gate.clear();
            self.barriers.each[barrier] = gate;
            self.barriers.in_use &= !(1 << barrier);
        }
    }
}
