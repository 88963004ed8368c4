//! A launch that its caller advances.

use std::collections::BTreeSet;

use super::report::LaunchReport;
use crate::engine::{BufferId, Grid, Jobs, Launch, Memory, Outcome};

/// It borrows nothing, so it can be kept between the calls of a browser or of an interpreter.
pub struct Running {
    name: String,
    launch: Launch,
    grid: Grid,
    is_over: bool,
}

impl Running {
    pub fn new(name: &str, launch: Launch) -> Self {
        Self { name: name.into(), launch, grid: Grid::default(), is_over: false }
    }

    /// Runs one round, and says whether there is more to do.
    pub fn advance(&mut self, memory: &mut Memory, jobs: &Jobs) -> bool {
        self.is_over = self.is_over || !self.grid.round(&self.launch, memory, jobs, None);
        !self.is_over
    }

    pub fn finished_blocks(&self) -> u64 {
        self.grid.finished_blocks()
    }

    /// The buffers that it has written to.
    pub fn written(&self) -> &BTreeSet<BufferId> {
        self.grid.written()
    }

    /// What it has done so far.
    pub fn finish(self) -> (LaunchReport, Outcome) {
        let outcome = self.grid.outcome(&self.launch);
        (LaunchReport::new(&self.name, &self.launch, &outcome.profile), outcome)
    }
}
