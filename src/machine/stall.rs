//! Launches that make no progress: noticing them, and saying who waits for whom.

use indexmap::IndexMap;
use warpstep_isa::lanes::Mask;

use super::fault::{lane_list, numbered};
use super::{Block, Kernel, Path, Pc, Reconvergence, Wait};
use crate::diagnostic::{Diagnostic, plural};
use crate::finding::{Finding, FindingKind};
use crate::limits;

/// What a round costs for each resident block, however little the block did.
const ROUND_COST: u64 = 100;
/// Lanes that only try a lock, while nothing changes, are given this share of the steps.
const LOCK_SHARE: u64 = 64;
/// Blocks that have only polled for this long are taken to be waiting for other blocks.
const POLLING_STEPS: u64 = 1 << 16;
const MOST_LABELS: usize = 6;

/// What has happened since a block last finished.
#[derive(Clone, Default)]
pub struct Stall {
    steps: u64,
    /// Since memory last changed.
    quiet_steps: u64,
    /// Whether every warp that can run has polled since then.
    all_poll: bool,
    /// Whether each has also failed to take a lock.
    all_want_locks: bool,
}

impl Stall {
    pub fn add_steps(&mut self, steps: u64) {
        self.steps += steps;
        self.quiet_steps += steps;
    }

    /// Takes note of a round in which no block finished, and says whether the blocks only poll.
    pub fn observe(&mut self, blocks: &mut [&mut Block], mut wrote: bool) -> bool {
        self.add_steps(ROUND_COST * blocks.len() as u64);
        blocks.iter_mut().for_each(|block| wrote |= std::mem::take(&mut block.shared.was_written));
        (self.all_poll, self.all_want_locks) = (true, true);
        for warp in blocks
            .iter_mut()
            .flat_map(|block| &mut block.warps)
            .filter(|warp| warp.running().is_some())
        {
            self.all_poll &= warp.spin.has_polled;
            self.all_want_locks &= warp.spin.has_failed_swap;
            if wrote {
                (warp.spin.has_polled, warp.spin.has_failed_swap) = (false, false);
            }
        }
        if wrote {
            self.quiet_steps = 0;
        }
        // A wait that counts its own tries is never quiet.
        self.all_poll && (self.quiet_steps > POLLING_STEPS || self.steps > POLLING_STEPS << 8)
    }

    pub fn is_hopeless(&self, kernel: &Kernel) -> bool {
        let limit = kernel.launch.max_steps.unwrap_or(limits::DEFAULT_STEPS);
        self.steps > limit
            || (self.all_want_locks && self.quiet_steps > (limit / LOCK_SHARE).max(POLLING_STEPS))
    }
}

/// Each path with the lanes that are really there, the running one first.
fn whereabouts(paths: &[Path]) -> impl Iterator<Item = (&Path, Mask)> {
    let own = paths.iter().rev().scan(0, |above, path| {
        Some((path, path.lanes & !std::mem::replace(above, *above | path.lanes)))
    });
    own.filter(|(_, lanes)| *lanes != 0)
}

/// The lanes at each instruction, with the warps that are in the same state folded together.
fn describe(
    kernel: &Kernel,
    block: &Block,
    running: &str,
    mut report: Box<Diagnostic>,
) -> Box<Diagnostic> {
    let mut states: IndexMap<(Pc, Mask, String), u32> = IndexMap::new();
    let mut scratch = block.clone();
    for (index, warp) in block.warps.iter().enumerate() {
        let busy = warp.running().map_or(0, |path| path.lanes);
        for (path, lanes) in whereabouts(warp.paths()) {
            let doing = match path.wait {
                Wait::Barrier(barrier) => match block.barriers.expected(barrier) {
                    Some(threads) => format!("waiting at barrier {barrier} for {threads} threads"),
                    None => format!("waiting at barrier {barrier} for the whole block"),
                },
                Wait::Sync => {
                    format!(
                        "waiting for {}",
                        lane_list(scratch.awaited(kernel, index, path.pc, lanes) & !lanes)
                    )
                }
                _ if lanes == busy || path.wait == Wait::Yielded => running.to_owned(),
                _ if path.lanes != lanes => {
                    format!("waiting at this join for {}", lane_list(path.lanes & !lanes))
                }
                _ => format!("waiting for their turn after {}", lane_list(busy)),
            };
            *states
                .entry((path.pc, if lanes == warp.live { 0 } else { lanes }, doing))
                .or_default() |= 1 << index;
        }
    }
    states.sort_by_cached_key(|(.., doing), _| doing != running);
    for ((pc, lanes, doing), warps) in states.into_iter().take(MOST_LABELS) {
        let warps = numbered("warp", warps);
        let who = if lanes == 0 { warps } else { format!("{} of {warps}", lane_list(lanes)) };
        let label = format!("{who}: {doing}{}", kernel.origin_suffix(pc));
        let origin = kernel.module.origin(kernel.instruction(pc));
        let place = origin.unwrap_or_else(|| format!("line {}", kernel.line(pc)));
        report.message += &format!("; {who} at {place}: {doing}");
        report = report.label(kernel.instruction(pc).span, label);
    }
    report
}

/// The title stays short on the terminal, where the labels say the rest; the JSON message has all.
fn finding(
    kind: FindingKind,
    kernel: &Kernel,
    block: &Block,
    title: String,
    running: &str,
) -> Finding {
    let mut finding = Finding::new(
        kind,
        describe(kernel, block, running, Diagnostic::new(&title)),
        &kernel.module.sources,
    );
    finding.diagnostic.message = title;
    let runs =
        block.warps.iter().enumerate().find_map(|(index, warp)| Some((index, warp.running()?)));
    let waits = || {
        block.warps.iter().enumerate().find_map(|(index, warp)| Some((index, warp.paths().last()?)))
    };
    if let Some((warp, path)) = runs.or_else(waits) {
        finding.place = kernel.place(path.pc, block.thread(warp, path.lanes));
    }
    finding
}

const TRY_INDEPENDENT: &str =
    "this needs independent thread scheduling: try `--reconvergence independent`";

pub fn explain_deadlock(kernel: &Kernel, block: &Block) -> Box<Finding> {
    let title = format!("every thread of {} is waiting", kernel.block_name(block.index()));
    let mut finding = finding(FindingKind::Deadlock, kernel, block, title, "");
    let at_sync =
        |warp: &super::Warp| warp.paths().iter().filter(|path| path.wait == Wait::Sync).count();
    finding.diagnostic.help = Some(match block.warps.iter().map(at_sync).max() {
        Some(2..) if kernel.model == Reconvergence::Stack => TRY_INDEPENDENT,
        Some(1..) => "every lane that a `.sync` mask names must reach the same kind of instruction with the same mask",
        _ => "all threads that a barrier waits for must reach that same barrier",
    }.into());
    Box::new(finding)
}

/// The fault of a launch whose stall is hopeless. There is at least one block.
pub fn explain_stall(kernel: &Kernel, blocks: &[&mut Block], stall: &Stall) -> Finding {
    let is_split = |block: &Block| {
        block.warps.iter().any(|warp| warp.running().is_some() && warp.paths().len() > 1)
    };
    let block = blocks.iter().find(|block| is_split(block)).unwrap_or(&blocks[0]);
    let name = kernel.block_name(block.index());
    let limit = kernel.launch.max_steps.unwrap_or(limits::DEFAULT_STEPS);
    let raise = "if the kernel is only slow, raise `--max-steps`";
    let is_stuck = stall.all_poll && stall.quiet_steps > limit / LOCK_SHARE;
    let mut finding = if is_stuck {
        let title = format!("threads of {name} spin on memory that no running thread changes");
        finding(FindingKind::Deadlock, kernel, block, title, "spinning")
    } else {
        let title =
            format!("no block finished in {}, and {name} is still running", plural(limit, "step"));
        finding(FindingKind::StepLimit, kernel, block, title, "looping")
    };
    let needs_yield = stall.all_poll && kernel.model == Reconvergence::Stack && is_split(block);
    finding.diagnostic.help = Some(if needs_yield { TRY_INDEPENDENT } else { raise }.into());
    finding
}
