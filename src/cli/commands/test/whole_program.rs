//! A whole CUDA program under test. It passes if it exits with 0, and nothing is found.

use std::path::Path;
use std::sync::Arc;

use super::Arguments;
use super::results::{Tested, Verdict};
use super::subject::{COMMENT, Subject};
use crate::assemble::{self, Input};
use crate::base::diagnostic::{Diagnostic, unix_lines};
use crate::base::files;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::running::program::{Built, Ended};
use crate::device::Executor;
use crate::engine::Reconvergence;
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
        arguments.flags.rules.check_for_whole_program()?;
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
        if has_others
            || script.seeds.is_some()
            || script.shuffle.is_some()
            || !module.functions.is_empty()
        {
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
        let (Ended { report, sources, code, .. }, printed) =
            self.built.capture(&[], device, executor, console)?;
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
