//! Keeps a submission's kernels from the buffers that they are not given.

use std::collections::BTreeSet;

use warpstep_isa::Space;

use super::taint::{Inheritance, Taint};
use crate::device::{Execution, Executor, Observed};
use crate::engine::{BufferId, Jobs, Launch, Memory, OnProgress};
use crate::ir::script::{LaunchSpec, Script};
use crate::ir::{Module, Variable};
use crate::runner::kernel::split_prefix;

pub fn is_buffer(variable: &Variable) -> bool {
    matches!(variable.space, Space::Global | Space::Const)
}

pub fn is_under(prefix: &str, name: &str) -> bool {
    split_prefix(name).0 == Some(prefix)
}

/// The buffers that a launch does not hand to the submission.
pub fn hidden_buffers<'a>(
    module: &Module,
    script: &'a Script,
    launch: &LaunchSpec,
) -> Vec<&'a str> {
    let passed = launch.buffers().into_iter().map(|(name, _)| name);
    let variables = module.variables.iter().filter(|variable| is_buffer(variable));
    let reachable: BTreeSet<_> = passed.chain(variables.map(|it| it.name.as_str())).collect();
    script.buffers.keys().map(String::as_str).filter(|name| !reachable.contains(name)).collect()
}

/// Carries out one launch of a grader, and notes what it has to do with earlier faults.
pub struct Confined<'a> {
    pub inner: &'a mut dyn Executor,
    /// Addresses can be guessed, so these are empty while the launch runs.
    pub hidden: &'a [&'a str],
    pub taint: &'a mut Taint,
    pub has_read_taint: bool,
    pub written: BTreeSet<BufferId>,
}

impl Executor for Confined<'_> {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let mut taken = Vec::new();
        for name in self.hidden {
            if let Some(id) = memory.find(name) {
                taken.push((id, std::mem::take(&mut memory.buffer_mut(id).bytes)));
            }
        }
        if !self.taint.is_empty() {
            let mut watch = Inheritance { taint: self.taint, has_read_taint: false };
            memory.trial(|memory| Observed(&mut watch).execute(launch, memory, jobs, progress));
            self.has_read_taint = watch.has_read_taint;
        }
        let execution = self.inner.execute(launch, memory, jobs, progress);
        for (id, bytes) in taken {
            memory.buffer_mut(id).bytes = bytes;
        }
        self.written = execution.outcome.written.clone();
        execution
    }

    fn checks(&self) -> bool {
        self.inner.checks()
    }
}
