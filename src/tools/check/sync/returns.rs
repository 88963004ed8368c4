//! Threads that return before a barrier. That is legal, and often why a shared array has gaps.

use warpstep_isa::Action;
use warpstep_isa::lanes::{WARP, each};

use crate::engine::{Change, Finding, FindingKind, Launch, Pc, Step, Target, Thread};

pub struct Returns {
    /// By warp and lane: the latest instruction at which it had a choice of ways.
    choices: Vec<[Option<Pc>; WARP]>,
    /// The first thread of the block to exit, and where it chose to.
    first: Option<(Pc, Thread)>,
    /// Whether a barrier has opened since.
    was_early: bool,
}

impl Returns {
    pub fn new(launch: &Launch) -> Self {
        let warps = if launch.shared_bytes() > 0 { launch.warps_per_block() } else { 0 };
        Self { choices: vec![[None; WARP]; warps], first: None, was_early: false }
    }

    pub fn step(&mut self, step: &Step<'_>) {
        let Some(choices) = self.choices.get_mut(step.warp).filter(|_| !self.was_early) else {
            return;
        };
        let instruction = step.instruction();
        let leaves = matches!(instruction.action(), Action::Return | Action::Exit);
        if instruction.is_choice() || leaves && instruction.guard.is_some() {
            each(step.active).for_each(|lane| choices[lane] = Some(step.pc));
        }
        for change in step.changes {
            match *change {
                Change::Exited { lanes } if self.first.is_none() => {
                    let thread = step.block.thread(step.warp, lanes);
                    self.first = choices[thread.lane].map(|pc| (pc, thread));
                }
                Change::Released { .. } => self.was_early = self.first.is_some(),
                _ => {}
            }
        }
    }

    /// Adds the likely cause to a finding of this block's.
    pub fn explain(&self, launch: &Launch, finding: &mut Finding) {
        if let Some((pc, thread)) = self.first.filter(|_| self.was_early)
            && let (FindingKind::Uninitialized, Some((Target::Shared(_), _))) =
                (finding.kind, finding.byte)
        {
            let label = format!(
                "{} returns here, before the barrier{}",
                launch.thread_name(thread),
                launch.origin_suffix(pc)
            );
            finding.diagnostic.labels.push((launch.instruction(pc).span, label));
            finding.diagnostic.help = Some(format!(
                "the threads that return at line {} fill no elements: keep them until after the barrier, and have them write a neutral value",
                launch.shown_line(pc)
            ));
        }
    }
}
