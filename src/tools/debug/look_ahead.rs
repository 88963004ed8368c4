//! The checker, run only as far ahead as the debugger has been, and where it found what.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Mask;

use super::replay::Position;
use crate::engine::{
    Block, Finding, Grid, Jobs, Launch, Memory, Observer, Pc, Rehearsal, Step, rehearse,
};
use crate::runner::is_waived;
use crate::tools::check::{Checker, Watch};

/// A rehearsal cannot be interrupted, so it is held to a second or two.
const REHEARSED_ROUNDS: usize = 100;

pub struct LookAhead {
    /// `None` once it has ended.
    run: Option<(Grid, Memory)>,
    notes: Notes,
    rehearsal: Rehearsal,
    /// Whether it was cut short, as it is in a launch that never ends.
    pub gave_up: bool,
}

struct Notes {
    watch: Watch,
    round: usize,
    /// By block, in this round.
    steps: FxHashMap<u64, u32>,
    /// The first of each kind on each pair of lines, with the moment before its step.
    found: Vec<(Position, Finding)>,
}

impl Observer for Notes {
    fn cost(&self) -> u64 {
        self.watch.cost()
    }

    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        let count = self.watch.absorb(block, warp, pcs, active);
        *self.steps.entry(block.index()).or_default() += count;
        count
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let block = step.block.index();
        let verdict = self.watch.step(step);
        let steps = self.steps.entry(block).or_default();
        let position = Position { round: self.round, block, tick: 2 * *steps };
        *steps += 1;
        let new = self
            .watch
            .found()
            .filter(|it| !is_waived(&step.launch.module, it))
            .skip(self.found.len());
        self.found.extend(new.map(|finding| (position, finding.clone())));
        verdict
    }
}

impl LookAhead {
    pub fn new(launch: &Launch, memory: &Memory, jobs: &Jobs, checker: Checker) -> Self {
        let mut memory = memory.clone();
        let (writes, rehearsal) =
            rehearse(launch, &mut memory, jobs, REHEARSED_ROUNDS, &mut |_| {});
        let watch = Watch::new(launch, checker, writes);
        let notes = Notes { watch, round: 0, steps: FxHashMap::default(), found: Vec::new() };
        Self { run: Some((Grid::default(), memory)), notes, rehearsal, gave_up: false }
    }

    /// Checks one more round, unless it has checked this one. Says whether it did.
    pub fn approach(&mut self, round: usize, launch: &Launch, jobs: &Jobs) -> bool {
        let Some((grid, memory)) = self.run.as_mut().filter(|_| self.notes.round <= round) else {
            return false;
        };
        if !grid.round(launch, memory, jobs, Some(&mut self.notes)) {
            self.run = None;
        } else if !self.rehearsal.after_round(launch, grid, memory, jobs, &mut |_| {}) {
            self.gave_up = true;
            self.run = None;
        }
        self.notes.steps.clear();
        self.notes.round += 1;
        true
    }

    pub fn found(&self) -> &[(Position, Finding)] {
        &self.notes.found
    }

    pub fn finish(self) -> (Vec<Finding>, Checker) {
        self.notes.watch.finish()
    }
}
