//! A program under test. It runs once for each seed, and again for each snapshot.

use std::path::Path;
use std::sync::Arc;

use super::Arguments;
use super::results::Tested;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::terminal::Terminal;
use crate::device::Executor;
use crate::engine::Reconvergence;
use crate::ir::Module;
use crate::ir::script::Script;

/// A CUDA program's directives stand in comments that start like this.
pub const COMMENT: &str = "// warpstep:";

pub trait Subject {
    /// Its script's spans point into the module's sources.
    fn program(&self) -> (&Module, &Script);

    /// Runs it from the start, on memory of its own. `model` wins over every other choice.
    fn run(
        &self,
        seed: u64,
        model: Option<Reconvergence>,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<Tested, Refusal>;
}

/// A file's launches.
pub struct Launches<'a> {
    arguments: &'a Arguments,
    module: Arc<Module>,
    script: Script,
    has_run: std::cell::Cell<bool>,
}

impl<'a> Launches<'a> {
    pub fn new(path: &Path, arguments: &'a Arguments) -> Result<Self, Refusal> {
        let cuda = &arguments.flags.cuda;
        let (mut module, script) =
            arguments.assemble(path, &mut |from, path| cuda.include(from, path))?;
        cuda.show_source(&mut module);
        Ok(Self { arguments, module: Arc::new(module), script, has_run: false.into() })
    }
}

impl Subject for Launches<'_> {
    fn program(&self) -> (&Module, &Script) {
        (&self.module, &self.script)
    }

    fn run(
        &self,
        seed: u64,
        model: Option<Reconvergence>,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<Tested, Refusal> {
        let Self { arguments: Arguments { flags, .. }, module, .. } = self;
        let script = self.script.seeded(seed);
        let mut session = match self.has_run.replace(true) {
            false => flags.start(module, &script, console)?,
            true => flags.start_quietly(module, &script)?.0,
        };
        let options = &mut session.device.options;
        options.reconvergence = model.or(options.reconvergence);
        let report = session.run(&script.steps, executor, &mut Terminal::new(console, None));
        let mut report = report.map_err(Refusal::within(&module.sources))?;
        if script.seeds.is_some() {
            let note = format!("this is with seed {seed}");
            report.findings.iter_mut().for_each(|it| it.diagnostic.notes.push(note.clone()));
        }
        Ok(Tested::ran(report, &module.sources, executor.checks()))
    }
}
