//! How deep a thread's stack is, and the instructions that move its top.

use warpstep_isa::StackOperation;
use warpstep_isa::lanes::{Mask, WARP, each};

use super::context::{At, Context, Faulting};
use crate::base::limits;
use crate::engine::compile::launch::Launch;
use crate::engine::memory::global::{SHORT_SLOTS, short_address, short_slot};
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::warp::block::Block;

/// What `alloca` aligns to, unless it is asked for more.
const ALIGNMENT: u64 = 8;

/// How much of their stacks some lanes have in use.
pub(super) struct Depth {
    /// Where the variables of the running function end.
    pub fixed_end: u32,
    /// The same with what `alloca` has added.
    pub end: u32,
    /// The bytes that a thread on a GPU would have in use.
    pub on_gpu: u32,
}

impl Block {
    #[inline(always)]
    pub(super) fn depth(&self, warp: usize, lanes: Mask, launch: &Launch) -> Depth {
        let warp = &self.warps[warp];
        let (fixed_end, on_gpu) = match warp.calls().last() {
            Some(it) => (it.start + launch.module.function(it.callee).frame_bytes, it.gpu_stack),
            None => (launch.function().frame_bytes, launch.function().gpu_frame_bytes()),
        };
        let end = fixed_end.max(warp.stacks.top(lanes));
        Depth { fixed_end, end, on_gpu: on_gpu.saturating_add(end - fixed_end) }
    }

    /// The fault of a thread that needs more stack than a CUDA program has asked for.
    #[cold]
    pub(super) fn overflow(&self, at: At, what: &str, bytes: u32, launch: &Launch) -> Box<Finding> {
        let limit = launch.config.stack_limit.unwrap_or(limits::LOCAL_BYTES);
        let message = format!("{what} take a thread's stack to {bytes} bytes, and it has {limit}");
        let thread = self.thread(at.warp, at.lanes);
        let mut fault = launch.finding(FindingKind::StackOverflow, at.pc, thread, message);
        fault.diagnostic.help = launch.config.stack_limit.map(|_| {
            "ask for more before the launch, with `cudaDeviceSetLimit(cudaLimitStackSize, BYTES)`".into()
        });
        fault
    }

    pub(super) fn move_stack(
        &mut self,
        at: At,
        operation: StackOperation,
        context: &mut Context<'_, '_>,
    ) -> Faulting<()> {
        let launch = context.launch;
        let At { warp, pc, lanes, .. } = at;
        let reads = launch.instruction(pc).reads.len();
        let reads: Vec<_> = (0..reads).map(|index| self.read(warp, pc, index)).collect();
        let mut addresses = [0; WARP];
        for lane in each(lanes) {
            let own = At { lanes: 1 << lane, ..at };
            let depth = self.depth(warp, own.lanes, launch);
            let (start, end) = match operation {
                StackOperation::Save => (depth.end, depth.end),
                StackOperation::Restore => match short_slot(reads[0][lane] as u32) {
                    (_, top) if (depth.fixed_end..=depth.end).contains(&(top as u32)) => {
                        (0, top as u32)
                    }
                    _ => {
                        let why = "`stackrestore` needs a value from this function's `stacksave`";
                        let thread = self.thread(warp, own.lanes);
                        return Err(launch.finding(
                            FindingKind::InvalidOperand,
                            pc,
                            thread,
                            why.into(),
                        ));
                    }
                },
                StackOperation::Allocate => {
                    let alignment = reads.get(1).map_or(0, |all| all[lane]).max(ALIGNMENT);
                    let start = u64::from(depth.end).next_multiple_of(alignment);
                    let end =
                        u32::try_from(start.saturating_add(reads[0][lane])).unwrap_or(u32::MAX);
                    let on_gpu = depth.on_gpu.saturating_add(end - depth.end);
                    if end > limits::LOCAL_BYTES
                        || launch.config.stack_limit.is_some_and(|it| on_gpu > it)
                    {
                        return Err(self.overflow(own, "calls of `alloca`", on_gpu, launch));
                    }
                    (start as u32, end)
                }
            };
            self.warps[warp].stacks.set_top(lane, end);
            addresses[lane] = short_address(SHORT_SLOTS - 1, start).into();
        }
        self.write(warp, pc, 0, &addresses, lanes);
        Ok(())
    }
}
