//! An emulated GPU: its memory, any number of modules, and the bookkeeping of a launch.
//!
//! It knows memory by address. Scripts, named buffers and CUDA's API are built on top of it.

mod divergence;
mod executor;
mod report;
mod running;

use std::sync::Arc;

use crate::base::diagnostic::Fallible;
use crate::base::limits;
use crate::engine::{
    First, Jobs, Launch, LaunchConfig, LoadedModule, Memory, Progress, Reconvergence,
};
use crate::ir::{FunctionId, Module, VariableId};
use crate::timing::{GpuDescription, Timer};

pub use divergence::{Branch, Cause, Divergence, Packing, Regrouping, Side, SourceLine};
pub use executor::{Execution, Executor, Listener, NoopSink, Observed, Plain, Timed};
pub use report::{LaunchReport, LineReport};
pub use running::Running;

/// How to run. Start from `Options::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Wins over the program's `.reconvergence` and over its target's default.
    pub reconvergence: Option<Reconvergence>,
    /// Which side of a divergent branch runs first. It wins over the program's `.first`.
    pub first: Option<First>,
    /// A seed for the order of blocks, of warps and of lanes. It wins over the program's `.shuffle`.
    pub shuffle: Option<u64>,
    /// A hard limit on the steps taken without any block finishing. By default a launch runs for
    /// as long as it makes progress.
    pub max_steps: Option<u64>,
    /// Host threads; by default one for each core. It changes no result.
    pub jobs: Option<usize>,
}

pub struct Device {
    pub memory: Memory,
    pub timer: Timer,
    pub jobs: Jobs,
    pub options: Options,
    /// In the order that they were loaded.
    pub modules: Vec<Arc<LoadedModule>>,
    /// How many launches it has carried out.
    pub launches: u64,
}

impl Device {
    pub fn new(options: Options) -> Self {
        Self {
            memory: Memory::default(),
            timer: Timer::new(GpuDescription::teaching()),
            jobs: Jobs::new(options.jobs),
            options,
            modules: Vec::new(),
            launches: 0,
        }
    }

    /// Gives a module's variables their memory. A managed one gets an address that a host process
    /// can map too.
    pub fn load(
        &mut self,
        module: Arc<Module>,
        is_managed: &dyn Fn(VariableId) -> bool,
    ) -> Fallible<Arc<LoadedModule>> {
        let addresses = self.memory.add_module(&module, is_managed)?;
        let loaded = Arc::new(LoadedModule::new(module, addresses));
        self.modules.push(loaded.clone());
        Ok(loaded)
    }

    /// A launch under this device's options, with no arguments and no dynamic shared memory yet.
    pub fn config(&self, kernel: FunctionId, grid: [u32; 3], block: [u32; 3]) -> LaunchConfig {
        LaunchConfig {
            kernel,
            grid,
            block,
            shared_bytes: 0,
            parameters: Vec::new(),
            workspace: 0,
            sms: limits::SMS as u32,
            grid_id: self.launches + 1,
            stack_limit: None,
            reconvergence: self.options.reconvergence,
            first: self.options.first.unwrap_or_default(),
            shuffle: self.options.shuffle,
            max_steps: self.options.max_steps,
        }
    }

    /// Carries out one launch to its end, and then times it if it `is_timed`.
    pub fn execute(
        &mut self,
        name: &str,
        launch: &Launch,
        is_timed: bool,
        executor: &mut dyn Executor,
        listener: &mut dyn Listener,
    ) -> (LaunchReport, Execution) {
        let start = listener.now();
        self.launches += 1;
        let mut progress = |progress: &Progress<'_>| listener.progress(name, progress);
        let mut run = |memory: &mut _| executor.execute(launch, memory, &self.jobs, &mut progress);
        let (mut execution, before) = if is_timed {
            let (execution, before) = self.memory.record(run);
            (execution, Some(before))
        } else {
            (run(&mut self.memory), None)
        };
        // The timing model would only stumble over an access that the checker has let pass.
        let before = before.filter(|_| execution.bad_access().is_none());
        let outcome = &mut execution.outcome;
        let mut report = LaunchReport::new(name, launch, &outcome.profile);
        report.divergence = execution.divergence.take();
        if let Some(before) = before.filter(|_| outcome.fault.is_none() && !outcome.abandoned) {
            let issued = report.counters.warp_instructions;
            let timing = self.memory.revisit(before, |memory| {
                self.timer.time(launch, (memory, issued), executor.watcher(), &mut progress)
            });
            match timing {
                Ok(timing) => report.timing = Some(timing),
                Err(fault) => outcome.fault = Some(*fault),
            }
        }
        report.seconds = listener.now() - start;
        (report, execution)
    }
}
