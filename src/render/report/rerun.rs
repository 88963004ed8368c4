//! A launch that has run, and can be shown again to any number of observers.

use std::ops::{ControlFlow, Range};

use warpstep_isa::lanes::Mask;

use crate::device::Execution;
use crate::engine::{self, Block, Jobs, Launch, Memory, Observer, OnProgress, Pc, Scene, Step};

pub struct Rerun {
    pub launch: Launch,
    jobs: Jobs,
    /// Whether the checker let it go on past a bad access.
    is_tolerant: bool,
    /// Whether it would not end, so that only its start is shown.
    pub is_endless: bool,
}

impl Rerun {
    pub fn new(launch: &Launch, jobs: &Jobs, first: &Execution, was_checked: bool) -> Self {
        // Under the checker a bad access is a fault only if what follows it never ends.
        let runs_on = was_checked && first.outcome.fault.iter().any(|fault| fault.access.is_some());
        Self {
            launch: launch.clone(),
            jobs: jobs.clone(),
            is_tolerant: runs_on || first.bad_access().is_some(),
            is_endless: runs_on || first.outcome.has_stalled(),
        }
    }

    /// `memory` is as the launch found it, and stays so.
    pub fn show(
        &self,
        memory: &mut Memory,
        observer: &mut dyn Observer,
        progress: &mut OnProgress<'_>,
    ) {
        let observer: &mut dyn Observer =
            if self.is_tolerant { &mut Tolerant(observer) } else { observer };
        engine::replay(&self.launch, memory, &self.jobs, observer, self.is_endless, progress);
    }
}

/// It watches every block, since a bad access in an unwatched one would stop the launch.
struct Tolerant<'a>(&'a mut dyn Observer);

impl Observer for Tolerant<'_> {
    fn cost(&self) -> u64 {
        self.0.cost()
    }

    fn tolerates_bad_accesses(&self) -> bool {
        true
    }

    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        match self.0.watches(block.index()) {
            true => self.0.absorb(block, warp, pcs, active),
            false => pcs.end - pcs.start,
        }
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        match self.0.watches(scene.block.index()) {
            true => self.0.before(scene),
            false => ControlFlow::Continue(()),
        }
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        match self.0.watches(step.block.index()) {
            true => self.0.step(step),
            false => ControlFlow::Continue(()),
        }
    }
}
