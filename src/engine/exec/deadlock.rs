//! Says where the warps of a block are, and who waits for whom.

use indexmap::IndexMap;
use warpstep_isa::lanes::Mask;

use crate::base::diagnostic::Diagnostic;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::rules::Reconvergence;
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::results::place::{Pc, lane_list, numbered};
use crate::engine::warp::block::Block;
use crate::engine::warp::reconvergence::{Path, Wait};
use crate::engine::warp::state::Warp;

const MOST_LABELS: usize = 6;

pub const TRY_INDEPENDENT: &str =
    "this needs independent thread scheduling: try `--reconvergence independent`";

/// Each path with the lanes that are really there, the running one first.
fn occupied(paths: &[Path]) -> impl Iterator<Item = (&Path, Mask)> {
    let own = paths.iter().rev().scan(0, |above, path| {
        Some((path, path.lanes & !std::mem::replace(above, *above | path.lanes)))
    });
    own.filter(|(_, lanes)| *lanes != 0)
}

fn user_pc(launch: &Launch, path: &Path) -> Pc {
    launch.user_pc(path.pc, path.calls.iter().map(|frame| frame.call))
}

/// The lanes at each instruction, with the warps that are in the same state folded together.
fn describe(
    launch: &Launch,
    block: &Block,
    running: &str,
    mut report: Box<Diagnostic>,
) -> Box<Diagnostic> {
    let mut states: IndexMap<(Pc, Mask, String), Vec<usize>> = IndexMap::new();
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
                        lane_list(scratch.awaited(launch, index, path.pc, lanes) & !lanes)
                    )
                }
                _ if lanes == busy || path.wait == Wait::Yielded => running.to_owned(),
                _ if path.lanes != lanes => {
                    format!("waiting at this join for {}", lane_list(path.lanes & !lanes))
                }
                _ => format!("waiting for their turn after {}", lane_list(busy)),
            };
            states
                .entry((user_pc(launch, path), if lanes == warp.live { 0 } else { lanes }, doing))
                .or_default()
                .push(index);
        }
    }
    states.sort_by_cached_key(|(.., doing), _| doing != running);
    for ((pc, lanes, doing), mut warps) in states.into_iter().take(MOST_LABELS) {
        warps.dedup();
        let warps = numbered("warp", &warps);
        let who = if lanes == 0 { warps } else { format!("{} of {warps}", lane_list(lanes)) };
        let label = format!("{who}: {doing}{}", launch.origin_suffix(pc));
        let origin = launch.module.origin(launch.instruction(pc));
        let place = origin.unwrap_or_else(|| format!("line {}", launch.line(pc)));
        report.message += &format!("; {who} at {place}: {doing}");
        report = report.label(launch.instruction(pc).span, label);
    }
    report
}

/// The title stays short on the terminal, where the labels say the rest; the JSON message has all.
pub fn stuck_finding(
    kind: FindingKind,
    launch: &Launch,
    block: &Block,
    title: String,
    running: &str,
) -> Finding {
    let mut finding = Finding::new(
        kind,
        describe(launch, block, running, Diagnostic::new(&title)),
        &launch.module.sources,
    );
    finding.diagnostic.message = title;
    let runs =
        block.warps.iter().enumerate().find_map(|(index, warp)| Some((index, warp.running()?)));
    let waits = || {
        block.warps.iter().enumerate().find_map(|(index, warp)| Some((index, warp.paths().last()?)))
    };
    if let Some((warp, path)) = runs.or_else(waits) {
        let thread = block.thread(warp, path.lanes);
        finding.place = launch.place(user_pc(launch, path), thread);
        finding.occasion.thread = Some(thread);
    }
    finding
}

pub fn explain_deadlock(launch: &Launch, block: &Block) -> Box<Finding> {
    let title = format!("every thread of {} is waiting", launch.block_name(block.index()));
    let mut finding = stuck_finding(FindingKind::Deadlock, launch, block, title, "");
    let at_sync = |warp: &Warp| warp.paths().iter().filter(|path| path.wait == Wait::Sync).count();
    finding.diagnostic.help = Some(match block.warps.iter().map(at_sync).max() {
        Some(2..) if launch.model == Reconvergence::Stack => TRY_INDEPENDENT,
        Some(1..) => "every lane that a `.sync` mask names must reach the same kind of instruction with the same mask",
        _ => "all threads that a barrier waits for must reach that same barrier",
    }.into());
    Box::new(finding)
}

/// Where the warps of the oldest of these blocks are, for someone who has interrupted the launch.
pub fn whereabouts<'a>(
    launch: &Launch,
    blocks: impl Iterator<Item = &'a Block>,
) -> Box<Diagnostic> {
    let Some(block) = blocks.min_by_key(|block| block.index()) else {
        return Diagnostic::new("no block was half done");
    };
    let title = format!("this is where {} was", launch.block_name(block.index()));
    Box::new(Diagnostic { message: title, ..*describe(launch, block, "running", Box::default()) })
}
