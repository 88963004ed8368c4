//! The ways to carry out a launch. Each tool is one more.

use std::ops::Range;

use super::divergence::Divergence;
use super::report::LaunchReport;
use crate::base::diagnostic::Sources;
use crate::engine::{
    self, Buffer, BufferId, Finding, Jobs, Launch, Memory, Observer, OnProgress, Outcome, Progress,
    Rehearsal,
};
use crate::timing::Watcher;

/// A way to carry out a launch.
pub trait Executor {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution;

    /// Whether every launch is also timed, and not only those that an `.expect` bounds.
    fn times(&self) -> bool {
        false
    }

    /// Who watches the cycles of the launch that was just executed.
    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        None
    }

    /// Between launches, the host has written these bytes of a buffer. It hears of every copy and set
    /// of a CUDA program, but not of the host code's own writes to mapped memory.
    fn host_wrote(&mut self, _memory: &Memory, _buffer: BufferId, _bytes: Range<usize>) {}

    /// A flag for each byte of a buffer that has been written, if it keeps track and some may not be.
    /// They are empty if none has been.
    fn written(&self, _memory: &Memory, _buffer: BufferId) -> Option<&[bool]> {
        None
    }

    /// An expectation about the latest launch does not hold. Memory must be left as it is.
    fn expectation_failed(&mut self, _memory: &mut Memory) {}

    /// There is something to judge or to save afterwards, so a closed pipe must not end the run.
    fn insist_on_finishing(&mut self) {}

    /// One more key for the run's JSON.
    fn additions(&self) -> Option<(&'static str, serde_json::Value)> {
        None
    }

    /// Whether it only runs the launch, so that any other run at full speed can stand in for it.
    fn is_plain(&self) -> bool {
        false
    }

    /// Whether it looks for the kinds of finding that only the checker knows.
    fn checks(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Execution {
    pub outcome: Outcome,
    /// What was found that did not stop the launch.
    pub findings: Vec<Finding>,
    pub divergence: Option<Divergence>,
}

impl Execution {
    /// The first of the accesses that the checker let pass, and that would stop any other run.
    pub fn bad_access(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.access.is_some())
    }
}

/// Runs at full speed.
pub struct Plain;

impl Executor for Plain {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        Execution { outcome: engine::run(launch, memory, jobs, progress), ..Execution::default() }
    }

    fn is_plain(&self) -> bool {
        true
    }
}

/// Runs at full speed, then times.
pub struct Timed<'a>(pub Option<&'a mut dyn Watcher>);

impl Executor for Timed<'_> {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        Plain.execute(launch, memory, jobs, progress)
    }

    fn times(&self) -> bool {
        true
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        self.0.as_mut().map(|watcher| &mut **watcher as _)
    }
}

/// Shows each step to an observer.
pub struct Observed<'a>(pub &'a mut dyn Observer);

impl Executor for Observed<'_> {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        Execution {
            outcome: engine::observe(launch, memory, jobs, self.0, Rehearsal::default(), progress),
            ..Execution::default()
        }
    }
}

/// Whoever waits for a run. It has the clock and the terminal.
pub trait Listener {
    /// Seconds since any fixed moment.
    fn now(&self) -> f64 {
        0.0
    }

    fn progress(&mut self, _kernel: &str, _progress: &Progress<'_>) {}

    fn launched(&mut self, _sources: &Sources, _launch: &LaunchReport, _output: &[u8]) {}

    /// A `.print` shows a buffer.
    fn printed(&mut self, _buffer: &Buffer) {}
}

/// For a caller that shows nothing while it waits.
pub struct NoopSink;

impl Listener for NoopSink {}
