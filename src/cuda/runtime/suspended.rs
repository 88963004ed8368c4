//! A launch that waits for the host, or for work in another stream.
//!
//! It runs a slice at a time, and other work runs in between. A tool expects to have a launch to itself,
//! so it is given a replay at the end. For that, each slice keeps the pages that it used, as they were
//! when it began.

use std::collections::BTreeMap;

use super::footprint::{Footprint, Gatherer, Use};
use crate::device::{Execution, Executor};
use crate::engine::{BufferId, Grid, Jobs, Launch, Memory, OnProgress, Outcome, Pages};

/// A slice ends once no block has finished for this many steps.
const SLICE_STEPS: u64 = 1 << 22;

/// Runs a launch at full speed, and abandons it if it cannot end without help.
pub struct Probe;

impl Executor for Probe {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let mut grid = Grid::default();
        while grid.round(launch, memory, jobs, None) && !grid.is_waiting() {
            grid.tell(launch, progress);
        }
        let is_waiting = grid.is_waiting();
        let outcome = grid.outcome(launch);
        // A loop that works while it waits, or counts its tries, is left to the watchdog.
        let abandoned = is_waiting || outcome.has_stalled();
        Execution { outcome: Outcome { abandoned, ..outcome }, ..Execution::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It may get further by itself.
    Busy,
    /// It only polls.
    Waiting,
    Ended,
}

pub struct Suspended {
    pub launch: Launch,
    pub state: State,
    /// Of all its slices.
    pub footprint: Footprint,
    /// Whether anything that it polled has been changed from outside.
    pub was_helped: bool,
    grid: Grid,
    /// By the number of rounds before each slice.
    slices: BTreeMap<u64, Pages>,
    /// What its latest slice polled: where that is, and what it held at the end.
    polled: Vec<(BufferId, usize, Vec<u8>)>,
}

impl Suspended {
    pub fn new(launch: Launch) -> Self {
        let (footprint, grid, slices, polled) = Default::default();
        Self { launch, state: State::Busy, footprint, was_helped: false, grid, slices, polled }
    }

    /// Whether something that it polls has changed since its latest slice.
    pub fn has_news(&self, memory: &Memory) -> bool {
        self.polled.iter().any(|(id, start, seen)| {
            memory.buffer(*id).bytes.get(*start..start + seen.len()) != Some(seen)
        })
    }

    /// Whether it has used a buffer, and may have signalled that it is done with it.
    pub fn may_have_handed_over(&self, id: BufferId) -> bool {
        let signals = |(_, how, _)| matches!(how, Use::Signal | Use::Update);
        self.footprint.uses(id) && self.footprint.iter().any(signals)
    }

    /// Runs a slice, or else all the rest, and returns what that used.
    pub fn run(
        &mut self,
        to_end: bool,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Footprint {
        self.was_helped |= self.has_news(memory);
        let Self { launch, grid, .. } = self;
        let gatherer = Gatherer::new(launch, true);
        let start = grid.rounds();
        grid.resume();
        let (state, mut pages) = memory.record(|memory| {
            loop {
                if !grid.parallel_round(launch, memory, jobs, &gatherer) {
                    return State::Ended;
                } else if grid.is_waiting() && !to_end {
                    return State::Waiting;
                } else if grid.steps_since_finish() > SLICE_STEPS && !to_end {
                    return State::Busy;
                }
                grid.tell(launch, progress);
            }
        });
        let used = gatherer.finish();
        self.polled.clear();
        for (id, how, bytes) in used.iter() {
            let range = bytes.start as usize..bytes.end as usize;
            memory.keep(&mut pages, id, range.clone());
            if how == Use::Poll {
                self.polled.push((id, range.start, memory.buffer(id).bytes[range].to_vec()));
            }
            self.footprint.add(id, how, bytes);
        }
        self.slices.insert(start, pages);
        self.state = state;
        used
    }

    /// The launch for a tool to run, and the pages to start it from. If it has not ended, the replay
    /// goes on past its last slice, with memory as it is now.
    pub fn replay(&mut self, memory: &Memory) -> (Launch, Pages) {
        let mut slices = std::mem::take(&mut self.slices);
        if self.state != State::Ended {
            let mut now = Pages::default();
            for (id, _, bytes) in self.footprint.iter() {
                memory.keep(&mut now, id, bytes.start as usize..bytes.end as usize);
            }
            slices.insert(self.grid.rounds(), now);
        }
        let first = slices.remove(&0).unwrap_or_default();
        (self.launch.with_outside_writes(slices), first)
    }
}
