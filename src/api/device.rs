//! The public device, and how it runs a launch.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::error::{Error, within_memory};
use super::launch::Launch;
use super::program::Program;
use super::step::{Step, Watcher};
use crate::base::diagnostic::Diagnostic;
use crate::device::{Execution, Executor, NoopSink, Observed, Plain};
use crate::engine::{self, BufferId, Jobs, Memory, Observer, OnProgress};
use crate::ir::script;
use crate::runner::{Report, Session, kernel};
use crate::timing::GpuDescription;
use crate::tools::check::Checker;

/// An emulated GPU with programs loaded, and the named buffers that their launches share.
pub struct Device {
    pub(super) session: Session,
    /// It knows which bytes have been written.
    pub(super) checker: Checker,
    /// Stands for this device and its buffers. Freeing one makes a new token.
    pub(super) buffers: Arc<()>,
    warnings: Vec<String>,
}

impl Device {
    /// Starts with the program's module variables and `.buffer`s, and launches nothing.
    pub fn new(program: &Program) -> Result<Self, Error> {
        program.session().map(|(session, warnings)| Self {
            session,
            checker: Checker::default(),
            buffers: Arc::new(()),
            warnings,
        })
    }

    /// What had to be assumed in reading the program's data files, such as that a row is a header.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Adds another program's kernels and module variables, and nothing of its directives or its
    /// options. Where two programs have the same name, it means the later one's.
    pub fn load(&mut self, program: &Program) -> Result<(), Error> {
        let fail = |error: Box<Diagnostic>| Error::render([*error], &program.module.sources);
        within_memory(|| {
            self.session.device.load(program.module.clone(), &|_| false).map_err(fail)
        })?;
        Ok(())
    }

    /// Chooses what [timed](Launch::timed) launches run on: `teaching`, `hopper`, or the text of a
    /// machine file.
    pub fn set_machine(&mut self, machine: &str) -> Result<(), Error> {
        let name = if machine.contains('=') { "custom.toml" } else { machine };
        let text = || if name == machine { Err(NO_TEXT.into()) } else { Ok(machine.into()) };
        let found = GpuDescription::find(name, text);
        self.session.device.timer.machine = found.map_err(|error| self.explain(error))?;
        Ok(())
    }

    /// Runs a kernel to its end. A fault is among the report's findings; an error means that the
    /// launch could not start.
    pub fn launch(&mut self, launch: &Launch) -> Result<Report, Error> {
        self.execute(launch, None)
    }

    /// The same, with a call to `watch` after each instruction of each warp, in a repeatable order.
    pub fn observe(
        &mut self,
        launch: &Launch,
        watch: impl FnMut(&Step<'_>),
    ) -> Result<Report, Error> {
        self.execute(launch, Some(&mut Watcher(watch)))
    }

    fn execute(
        &mut self,
        launch: &Launch,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Report, Error> {
        self.choose_module(launch);
        let steps = [script::Step::Launch(launch.spec.clone())];
        let checker = launch.is_checked.then_some(&mut self.checker);
        let mut tools = Tools { checker, observer, is_timed: launch.is_timed };
        self.session.run(&steps, &mut tools, &mut NoopSink).map_err(|error| self.explain(error))
    }

    pub(super) fn prepare(&mut self, launch: &Launch) -> Result<engine::Launch, Error> {
        self.choose_module(launch);
        within_memory(|| self.session.prepare(&launch.spec).map_err(|error| self.explain(error)))
    }

    /// The latest module that has the kernel. If none has, the latest explains that.
    fn choose_module(&mut self, launch: &Launch) {
        let modules = &self.session.device.modules;
        let has_kernel = |loaded: &&Arc<engine::LoadedModule>| {
            let mut kernels = loaded.module.kernels().map(|id| loaded.module.function(id));
            kernels.any(|function| kernel::is_named(function, &launch.spec.kernel.0))
        };
        if let [_, .., latest] = &modules[..] {
            self.session.choose(modules.iter().rfind(has_kernel).unwrap_or(latest).clone());
        }
    }

    #[expect(clippy::boxed_local, reason = "errors arrive boxed")]
    pub(super) fn explain(&self, error: Box<Diagnostic>) -> Error {
        Error::render([*error], &self.session.module.sources)
    }
}

const NO_TEXT: &str = "give a machine file's text, and not its path";

/// Nothing says which bytes an unchecked launch wrote, so none of those buffers' may raise an alarm.
pub(super) fn trust(memory: &mut Memory, written: &BTreeSet<BufferId>) {
    written.iter().for_each(|&id| memory.buffer_mut(id).initialized = true);
}

/// Whatever a launch is to be run with.
struct Tools<'a, 'o> {
    checker: Option<&'a mut Checker>,
    observer: Option<&'o mut dyn Observer>,
    is_timed: bool,
}

impl Executor for Tools<'_, '_> {
    fn execute(
        &mut self,
        launch: &engine::Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let execution = match (&mut self.checker, self.observer.take()) {
            (Some(checker), other) => return checker.check(launch, memory, jobs, other, progress),
            (None, Some(observer)) => Observed(observer).execute(launch, memory, jobs, progress),
            (None, None) => Plain.execute(launch, memory, jobs, progress),
        };
        trust(memory, &execution.outcome.written);
        execution
    }

    fn times(&self) -> bool {
        self.is_timed
    }

    fn checks(&self) -> bool {
        self.checker.is_some()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffers = &self.session.device.memory.buffers;
        let names: Vec<_> = buffers.iter().map(|buffer| &buffer.name).collect();
        out.debug_struct("Device").field("buffers", &names).finish_non_exhaustive()
    }
}
