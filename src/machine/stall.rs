//! Launches that make no progress: noticing them, and saying who waits for whom.

use indexmap::IndexMap;
use warpstep_isa::lanes::Mask;

use super::fault::{lane_list, numbered};
use super::{Block, Kernel, Path, Pc, Reconvergence, Wait};
use crate::diagnostic::{Diagnostic, plural};
use crate::finding::{Finding, FindingKind};
use crate::limits;

/// What a round costs for each resident block, however little the block did.
pub const ROUND_COST: u64 = 100;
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
    /// Whether each has failed to take a lock in the latest round.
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
            self.all_want_locks &= std::mem::take(&mut warp.spin.has_failed_swap);
            warp.spin.has_polled &= !wrote;
        }
        if wrote {
            self.quiet_steps = 0;
        }
        // A wait that counts its own tries is never quiet.
        self.all_poll && (self.quiet_steps > POLLING_STEPS || self.steps > POLLING_STEPS << 8)
    }

    /// Whether the launch is past its `--max-steps`, or only tries locks that nothing frees.
    pub fn is_hopeless(&self, kernel: &Kernel) -> bool {
        kernel.launch.max_steps.is_some_and(|limit| self.steps > limit)
            || (self.all_want_locks && self.quiet_steps > lock_steps(kernel).max(POLLING_STEPS))
    }
}

fn lock_steps(kernel: &Kernel) -> u64 {
    kernel.launch.max_steps.unwrap_or(limits::STALLED_WORK) / LOCK_SHARE
}

/// Each path with the lanes that are really there, the running one first.
fn occupied(paths: &[Path]) -> impl Iterator<Item = (&Path, Mask)> {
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
        for (path, lanes) in occupied(warp.paths()) {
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

/// The fault of a launch that is given up, with the blocks that were running: at least one.
/// `has_polled` is whether any of them polled in the latest round.
pub fn explain_stall(
    kernel: &Kernel,
    blocks: &[&Block],
    stall: &Stall,
    has_polled: bool,
) -> Finding {
    let is_split = |block: &Block| {
        block.warps.iter().any(|warp| warp.running().is_some() && warp.paths().len() > 1)
    };
    let block = blocks.iter().find(|block| is_split(block)).unwrap_or(&blocks[0]);
    let name = kernel.block_name(block.index());
    let all_poll = stall.all_poll && has_polled;
    let mut finding = match kernel.launch.max_steps {
        _ if all_poll && stall.quiet_steps > lock_steps(kernel) => {
            let title = format!("threads of {name} spin on memory that no running thread changes");
            finding(FindingKind::Deadlock, kernel, block, title, "spinning")
        }
        Some(limit) => {
            let steps = plural(limit, "step");
            let title = format!("no block finished in {steps}, and {name} is still running");
            finding(FindingKind::StepLimit, kernel, block, title, "looping")
        }
        None => {
            let title = format!("{name} makes no progress, and seems to loop for ever");
            let mut finding = finding(FindingKind::StepLimit, kernel, block, title, "looping");
            let why = "it reaches no new memory, and no loop counter shows that it will end soon";
            finding.diagnostic.notes.push(why.into());
            finding
        }
    };
    let help = match kernel.launch.max_steps {
        _ if all_poll && kernel.model == Reconvergence::Stack && is_split(block) => TRY_INDEPENDENT,
        Some(_) => "if the kernel is only slow, raise `--max-steps`",
        None => "if the kernel is only slow, give it more time, as with `--max-steps 1e12`",
    };
    finding.diagnostic.help = Some(help.into());
    finding
}

/// Where the warps of the oldest of these blocks are, for someone who has interrupted the launch.
pub fn whereabouts<'a>(
    kernel: &Kernel,
    blocks: impl Iterator<Item = &'a Block>,
) -> Box<Diagnostic> {
    let Some(block) = blocks.min_by_key(|block| block.index()) else {
        return Diagnostic::new("no block was half done");
    };
    let title = format!("this is where {} was", kernel.block_name(block.index()));
    Box::new(Diagnostic { message: title, ..*describe(kernel, block, "running", Box::default()) })
}
