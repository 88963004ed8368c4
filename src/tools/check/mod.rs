//! The checker: races, uninitialised values and broken synchronisation, all found in one run.
//!
//! Most launches have nothing to find, and the quick, parallel [`screen`] proves that. Any other is
//! run again under the full check, [`Watch`], which sees all steps in one order.

mod copies;
mod dependence;
mod findings;
mod meetings;
mod purposes;
mod races;
mod roles;
mod screen;
mod shadow;
mod sync;
#[cfg(test)]
mod tests;
mod undefined;
mod written;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Mask;

use crate::base::limits;
use crate::device::{Execution, Executor};
use crate::engine;
use crate::engine::{
    Block, Both, BufferId, Finding, Jobs, Launch, Memory, Observer, OnProgress, Pc, Rehearsal,
    Step, Writes, rehearse,
};
use findings::Findings;
#[cfg(all(feature = "cuda", target_os = "linux"))]
pub use roles::{Usage, usages};
use screen::{Setup, Verdict, screen};

/// How often the screen may find out for itself which buffers to follow, before a rehearsal tells it.
const GUESSES: usize = 2;

/// Checks a session's launches. It remembers which global bytes the earlier ones wrote.
#[derive(Clone, Default)]
pub struct Checker {
    written: written::Written,
}

impl Executor for Checker {
    fn checks(&self) -> bool {
        true
    }

    fn host_wrote(&mut self, memory: &Memory, buffer: BufferId, bytes: Range<usize>) {
        self.written.define(memory, buffer, bytes);
    }

    fn written(&self, memory: &Memory, buffer: BufferId) -> Option<&[bool]> {
        self.written.flags(memory, buffer)
    }

    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        self.check(launch, memory, jobs, None, progress)
    }
}

impl Checker {
    /// Drops what it knows of a buffer that has been freed.
    pub fn forget(&mut self, buffer: BufferId) {
        self.written.forget(buffer);
    }

    /// Checks a launch, which an `other` observer may watch too.
    pub fn check(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        other: Option<&mut dyn Observer>,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let mut rehearsed = None;
        if other.is_none()
            && let Verdict::Clean(clean) =
                self.screen(launch, memory, jobs, &mut rehearsed, progress)
        {
            let outcome = clean.accept(&mut self.written, memory);
            return Execution { outcome, ..Execution::default() };
        }
        let (writes, rehearsal) =
            rehearsed.unwrap_or_else(|| rehearse(launch, memory, jobs, usize::MAX, progress));
        let mut watch = Watch::new(launch, std::mem::take(self), writes);
        let mut outcome = match other {
            Some(other) => {
                let both = &mut Both([&mut watch, other]);
                engine::observe(launch, memory, jobs, both, rehearsal, progress)
            }
            None => engine::observe(launch, memory, jobs, &mut watch, rehearsal, progress),
        };
        let (mut findings, checker) = watch.finish();
        *self = checker;
        // A launch that goes on and on after a bad access ends with that access as its fault.
        if let Some(fault) = &mut outcome.fault
            && let Some(at) = findings
                .iter()
                .position(|found| (found.kind, &found.place) == (fault.kind, &fault.place))
        {
            *fault = findings.remove(at);
        }
        Execution { outcome, findings, divergence: None }
    }

    /// If it needs a rehearsal, it leaves that in `rehearsed`.
    fn screen(
        &self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        rehearsed: &mut Option<(Writes, Rehearsal)>,
        progress: &mut OnProgress<'_>,
    ) -> Verdict {
        let mut setup = Setup::new(launch, &self.written);
        for _ in 0..GUESSES {
            match screen(&setup, memory, jobs, false, progress) {
                Verdict::Needs(buffers) => setup.followed.extend(buffers),
                Verdict::Unfinished => break,
                verdict => return verdict,
            }
        }
        let (writes, _) = rehearsed.insert(rehearse(launch, memory, jobs, usize::MAX, progress));
        let Some(writes) = writes else { return Verdict::Doubtful };
        setup.followed.extend(writes.iter());
        screen(&setup, memory, jobs, true, progress)
    }
}

/// The full check of one launch. Whatever came before a launch is ordered before all of it.
pub struct Watch {
    races: races::Races,
    undefined: undefined::Undefined,
    hazards: sync::Hazards,
    findings: Findings,
    /// The blocks that have started and not finished.
    blocks: FxHashMap<u64, BlockState>,
}

struct BlockState {
    races: races::BlockRaces,
    shadow: shadow::BlockShadow,
    sync: sync::BlockSync,
    returns: sync::Returns,
    /// By warp.
    issued: Vec<u64>,
}

impl Watch {
    pub fn new(launch: &Launch, Checker { written }: Checker, writes: Writes) -> Self {
        let code = Arc::new(undefined::Code::new(launch));
        Self {
            races: races::Races::new(launch, writes),
            undefined: undefined::Undefined::new(code, Some(written)),
            hazards: sync::Hazards::new(launch),
            findings: Findings::default(),
            blocks: FxHashMap::default(),
        }
    }

    /// In the order that they were first found.
    pub fn found(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter()
    }

    /// The findings, and the checker for the next launch.
    pub fn finish(self) -> (Vec<Finding>, Checker) {
        (self.findings.finish(), Checker { written: self.undefined.written.unwrap_or_default() })
    }
}

impl Observer for Watch {
    fn cost(&self) -> u64 {
        100
    }

    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        let Some(state) = self.blocks.get_mut(&block.index()) else { return 0 };
        let pcs = pcs.start..state.races.next_use(warp, pcs);
        let count = self.undefined.absorb(&mut state.shadow.warps[warp], pcs, active);
        state.issued[warp] += u64::from(count);
        count
    }

    fn tolerates_bad_accesses(&self) -> bool {
        true
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let Self { races, undefined, hazards, findings, blocks } = self;
        findings.begin(step);
        let running = blocks.len() as u64;
        let block = blocks.entry(step.block.index()).or_insert_with(|| {
            if running + 1 == step.launch.blocks() && running >= limits::SMS as u64 {
                hazards.all_resident(step.launch, findings);
            }
            let mut shadow = shadow::BlockShadow::default();
            undefined.start_block(step.launch, &mut shadow);
            BlockState {
                races: races.start_block(step),
                shadow,
                sync: sync::BlockSync::new(step.launch),
                returns: sync::Returns::new(step.launch),
                issued: vec![0; step.launch.warps_per_block()],
            }
        });
        block.issued[step.warp] += u64::from(step.is_issued());
        for fault in step.tolerated {
            findings.add(step.launch, fault.kind, [step.pc; 2], fault.count, || {
                Box::new(fault.clone())
            });
        }
        undefined.step(&mut block.shadow, step, findings);
        races.step(&mut block.races, step, findings);
        block.sync.step(step, findings);
        block.returns.step(step);
        hazards.step(step, findings);
        findings.amend(|finding| block.returns.explain(step.launch, finding));
        findings.date(|thread| Some(blocks.get(&thread.block)?.issued[thread.warp]));
        if step.block.is_finished() {
            blocks.remove(&step.block.index());
        }
        ControlFlow::Continue(())
    }
}
