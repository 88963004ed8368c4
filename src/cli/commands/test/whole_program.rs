//! A whole CUDA program under test. It passes if it exits with 0, and nothing is found.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use super::Arguments;
use super::results::{Tested, Verdict};
use super::subject::{COMMENT, Subject};
use crate::assemble::{self, Input};
use crate::base::diagnostic::{Diagnostic, Sources, unix_lines};
use crate::base::files;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::terminal::Terminal;
use crate::cli::running::program::{Built, Ended, captured_text};
use crate::cuda::runtime::ProgressSink;
use crate::device::{Executor, Listener};
use crate::engine::{Progress, Reconvergence};
use crate::ir::Module;
use crate::ir::script::Script;

/// Of what a program that failed has printed.
const LAST_LINES: usize = 10;

pub struct WholeProgram<'a> {
    arguments: &'a Arguments,
    built: Built,
    /// It has no code, only the text of the directives.
    module: Module,
    script: Script,
}

impl<'a> WholeProgram<'a> {
    pub fn new(path: &Path, arguments: &'a Arguments) -> Result<Self, Refusal> {
        let text = unix_lines(&files::source(path)?);
        // Every line keeps its place, so that messages have the source's line numbers.
        let directives =
            text.lines().map(|line| line.trim_start().strip_prefix(COMMENT).unwrap_or(""));
        let text = directives.collect::<Vec<_>>().join("\n");
        let input = Input {
            name: &path.display().to_string(),
            text: &text,
            overrides: &arguments.overrides()?,
        };
        let no_includes = &mut |_: &str, _: &str| Err("a comment includes no file".into());
        let (module, script) = assemble::assemble(&input, no_includes).accept()?;
        let has_others =
            !script.steps.is_empty() || !script.buffers.is_empty() || !script.settings.is_empty();
        if has_others || script.seeds.is_some() || !module.functions.is_empty() {
            let why = Diagnostic::new(
                "a whole CUDA program takes only `.snapshot`, since it has its own buffers and launches",
            );
            return Err(why
                .help("to test one kernel, use `--launch`, or `.include` the file in a .sasm file")
                .into());
        }
        Ok(Self { arguments, built: Built::new(&[path], &arguments.flags)?, module, script })
    }
}

/// Shows progress, but keeps findings back until the result is shown.
struct Quiet<'a>(Terminal<'a>);

impl Listener for Quiet<'_> {
    fn progress(&mut self, kernel: &str, progress: &Progress<'_>) {
        self.0.progress(kernel, progress);
    }
}

impl ProgressSink for Quiet<'_> {
    fn tell(&mut self, _: &Diagnostic, _: &Sources) {}

    fn end_progress(&mut self) {
        self.0.end_progress();
    }
}

impl Subject for WholeProgram<'_> {
    fn program(&self) -> (&Module, &Script) {
        (&self.module, &self.script)
    }

    fn run(
        &self,
        _seed: u64,
        model: Option<Reconvergence>,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<Tested, Refusal> {
        let mut device = self.arguments.flags.open(&Arc::default(), &Script::default())?.device;
        device.options.reconvergence = model.or(device.options.reconvergence);
        console.outputs.check()?;
        let mut run = |device| {
            let mut printed = tempfile::tempfile()?;
            let mut command = self.built.command();
            command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
            let sink = &mut Quiet(Terminal::new(console, None));
            Ok((
                self.built.run(command, device, executor, sink, false)?,
                captured_text(&mut printed)?,
            ))
        };
        let (Ended { report, sources, refusals, code, .. }, printed) =
            run(device).map_err(|error| self.built.cannot_run(error))?;
        if !refusals.is_empty() {
            return Err(Refusal::new(refusals, &sources));
        }
        match code {
            Some(code @ 1..) if report.passed() => {
                let mut why = Diagnostic::new(format!("the program exited with status {code}"));
                let lines: Vec<_> = printed.lines().collect();
                let last = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
                why.notes.extend((!last.is_empty()).then(|| format!("it printed last:\n{last}")));
                Ok(Tested::refused(&why.into(), Verdict::Failed))
            }
            _ => Ok(Tested::ran(report, &sources, executor.checks())),
        }
    }
}
