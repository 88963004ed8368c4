//! Notices warps that only spin, and explains a launch that is given up.

use crate::base::diagnostic::plural;
use crate::base::limits;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::rules::Reconvergence;
use crate::engine::costs;
use crate::engine::exec::deadlock::{TRY_INDEPENDENT, stuck_finding};
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::warp::block::Block;

/// Lanes that only try a lock, while nothing changes, are given this share of the steps.
const LOCK_SHARE: u64 = 64;
/// Blocks that have only polled for this long are taken to be waiting for other blocks.
const POLLING_STEPS: u64 = 1 << 16;

/// What has happened since a block last finished.
#[derive(Clone, Default)]
pub struct SpinWatchdog {
    steps: u64,
    /// Since memory last changed.
    quiet_steps: u64,
    /// Whether every warp that can run has polled since then.
    pub all_poll: bool,
    /// Whether each has failed to take a lock in the latest round.
    all_want_locks: bool,
}

impl SpinWatchdog {
    pub fn add_steps(&mut self, steps: u64) {
        self.steps += steps;
        self.quiet_steps += steps;
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn is_quiet(&self) -> bool {
        self.all_poll && self.quiet_steps > POLLING_STEPS
    }

    /// Takes note of a round in which no block finished, and says whether the blocks only poll.
    pub fn observe(&mut self, blocks: &mut [&mut Block], mut wrote: bool) -> bool {
        self.add_steps(costs::ROUND * blocks.len() as u64);
        blocks.iter_mut().for_each(|block| wrote |= std::mem::take(&mut block.shared.was_written));
        self.all_poll = true;
        self.all_want_locks = true;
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
    pub fn is_hopeless(&self, launch: &Launch) -> bool {
        launch.config.max_steps.is_some_and(|limit| self.steps > limit)
            || (self.all_want_locks && self.quiet_steps > lock_steps(launch).max(POLLING_STEPS))
    }
}

fn lock_steps(launch: &Launch) -> u64 {
    launch.config.max_steps.unwrap_or(limits::STALLED_WORK) / LOCK_SHARE
}

/// The fault of a launch that is given up, with the blocks that were running: at least one.
/// `has_polled` is whether any of them polled in the latest round.
pub fn explain_stall(
    launch: &Launch,
    blocks: &[&Block],
    spinning: &SpinWatchdog,
    has_polled: bool,
) -> Finding {
    let is_split = |block: &Block| {
        block.warps.iter().any(|warp| warp.running().is_some() && warp.paths().len() > 1)
    };
    let block = blocks.iter().find(|block| is_split(block)).unwrap_or(&blocks[0]);
    let name = launch.block_name(block.index());
    let all_poll = spinning.all_poll && has_polled;
    let mut finding = match launch.config.max_steps {
        _ if all_poll && spinning.quiet_steps > lock_steps(launch) => {
            let title = format!("threads of {name} spin on memory that no running thread changes");
            stuck_finding(FindingKind::Deadlock, launch, block, title, "spinning")
        }
        Some(limit) => {
            let steps = plural(limit, "step");
            let title = format!("no block finished in {steps}, and {name} is still running");
            stuck_finding(FindingKind::StepLimit, launch, block, title, "looping")
        }
        None => {
            let title = format!("{name} makes no progress, and seems to loop for ever");
            let mut finding =
                stuck_finding(FindingKind::StepLimit, launch, block, title, "looping");
            let why = "it reaches no new memory, and no loop counter shows that it will end soon";
            finding.diagnostic.notes.push(why.into());
            finding
        }
    };
    let help = match launch.config.max_steps {
        _ if all_poll && launch.model == Reconvergence::Stack && is_split(block) => TRY_INDEPENDENT,
        Some(_) => "if the kernel is only slow, raise `--max-steps`",
        None => "if the kernel is only slow, give it more time, as with `--max-steps 1e12`",
    };
    finding.diagnostic.help = Some(help.into());
    finding
}
