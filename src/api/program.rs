//! An assembled program, and running it as its directives say.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::error::{Error, within_memory};
use crate::assemble::{self, Input, Loader};
use crate::base::diagnostic::Diagnostic;
use crate::base::files;
use crate::device::{Executor, NoopSink, Options, Plain};
use crate::ir::Module;
use crate::ir::script::{Script, SnapshotSpec};
use crate::runner::{Report, Session, kernel, model};
use crate::tools::check::Checker;
use crate::tools::snapshot::Recorder;
use crate::tools::trace::{InMemory, Settings, Tracer};

/// Assembled `.sasm` or PTX, with the buffers, launches and expectations that it declares.
#[derive(Clone)]
pub struct Program {
    pub(super) module: Arc<Module>,
    pub(super) script: Script,
    pub(super) options: Options,
    /// Whether it came from a file, and so may name other files.
    pub(super) has_path: bool,
}

const NO_FILES: &str = "a program made from text reads no files; use `Program::from_path`";

impl Program {
    /// Assembles text, which is PTX if it has a `.version` line. Such a program reads no files.
    pub fn assemble(text: &str) -> Result<Self, Error> {
        Self::new("<source>", text, &mut |_, _| Err(NO_FILES.into()), false)
    }

    /// Assembles a file. Its includes and data files are found beside it.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let text = within_memory(|| files::source(path.as_ref()).map_err(Error::new))?;
        Self::new(&path.as_ref().display().to_string(), &text, &mut files::include, true)
    }

    fn new(name: &str, text: &str, load: &mut Loader<'_>, has_path: bool) -> Result<Self, Error> {
        let (mut module, script) = within_memory(|| {
            assemble::assemble(&Input { name, text, overrides: &[] }, load)
                .accept()
                .map_err(|rejection| Error::render(rejection.diagnostics, &rejection.sources))
        })?;
        if has_path {
            module.read_origins();
        }
        Ok(Self { module: Arc::new(module), script, options: Options::default(), has_path })
    }

    /// The same program, to be run with these options.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The exact names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.module.kernels().map(|id| self.module.function(id).name.as_str())
    }

    /// Runs its `.launch` lines and judges its `.expect` lines. A fault or a failed expectation is
    /// among the report's findings; an error means that nothing could run.
    pub fn run(&self) -> Result<Report, Error> {
        self.execute(&mut Plain)
    }

    /// Runs it as `warpstep check` does: races, uninitialised values and broken synchronisation are
    /// among the findings too, even where the results came out right.
    pub fn check(&self) -> Result<Report, Error> {
        self.execute(&mut Checker::default())
    }

    /// Runs it, and returns the text that `warpstep trace` prints. A fault or a failed expectation
    /// is an error here, so that a snapshot test also checks the program's own `.expect` lines.
    pub fn trace(&self) -> Result<String, Error> {
        let mut snapshot = InMemory::default();
        let mut tracer = Tracer::new(Settings::default(), &mut snapshot);
        let report = self.execute(&mut tracer)?;
        tracer.finish().map_err(|error| Error::new(error.to_string()))?;
        if report.passed() {
            return Ok(snapshot.into_text());
        }
        Err(Error::of_findings(report.findings, &self.module.sources))
    }

    /// Runs it, and returns the snapshot that `warpstep test` stores: the one that its `.snapshot`
    /// without a name asks for, or else that of a bare `.snapshot;`. A fault or a failed expectation
    /// is an error here.
    pub fn snapshot(&self) -> Result<String, Error> {
        let asked = self.script.snapshots.iter().find(|spec| spec.name.is_none());
        self.take(asked.unwrap_or(&SnapshotSpec::default()))
    }

    /// The same for its `.snapshot name "NAME"`.
    pub fn named_snapshot(&self, name: &str) -> Result<String, Error> {
        let asked = self.script.snapshots.iter().find(|spec| spec.name.as_deref() == Some(name));
        self.take(asked.ok_or_else(|| Error::new(format!("there is no snapshot named `{name}`")))?)
    }

    fn take(&self, spec: &SnapshotSpec) -> Result<String, Error> {
        let sources = &self.module.sources;
        let fail = |error: Box<Diagnostic>| Error::render([*error], sources);
        let report = self.run()?;
        if !report.passed() {
            return Err(Error::of_findings(report.findings, sources));
        }
        let mut program = self.clone();
        let own_model = spec.model.as_ref().map(model).transpose().map_err(fail)?;
        program.options.reconvergence = own_model.or(self.options.reconvergence);
        let mut recorder = Recorder::new(spec, &self.script);
        // Under its own model it may fault, which the snapshot then shows.
        drop(program.execute(&mut recorder)?);
        within_memory(|| Ok(recorder.finish().map_err(fail)?.text()))
    }

    /// A device with its module and its buffers, and what had to be assumed of its data files.
    pub(super) fn session(&self) -> Result<(Session, Vec<String>), Error> {
        let sources = &self.module.sources;
        let fail = |error: Box<Diagnostic>| Error::render([*error], sources);
        let mut read = |span, path: &str| match self.has_path {
            true => files::data(&files::beside(&sources.file(span).name, path)),
            false => Err(NO_FILES.into()),
        };
        within_memory(|| {
            let options = self.options.clone();
            let mut session =
                Session::new(self.module.clone(), &self.script, options).map_err(fail)?;
            session.load_machine(&self.script, &mut read).map_err(fail)?;
            let warnings = session.make_buffers(&self.script, &mut read).map_err(fail)?;
            Ok((session, warnings))
        })
    }

    fn execute(&self, executor: &mut dyn Executor) -> Result<Report, Error> {
        let launchable = kernel::require_launch(&self.module, &self.script);
        launchable.map_err(|error| Error::render([*error], &self.module.sources))?;
        let report = self.session()?.0.run(&self.script.steps, executor, &mut NoopSink);
        report.map_err(|error| Error::render([*error], &self.module.sources))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program")
            .field("kernels", &self.kernels().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
