//! Runs a program with a submission in place of one of its includes.

use std::path::Path;
use std::sync::Arc;

use warpstep_isa::Space;

use super::Arguments;
use super::results::{Tested, Verdict};
use crate::base::diagnostic::Diagnostic;
use crate::base::files;
use crate::cli::io::console::{Console, Refusal, within_memory};
use crate::cli::io::unused;
use crate::device::{Execution, Executor, Plain};
use crate::engine::{Jobs, Launch, Memory, OnProgress};
use crate::ir::script::{Argument, Script};
use crate::ir::{Module, Variable};
use crate::syntax;

pub struct Grader<'a> {
    path: &'a Path,
    arguments: &'a Arguments,
    /// Which of its includes a submission replaces. The same file may be the reference too.
    place: usize,
    /// The variables of the replaced file, which the grader may fill and read by name.
    agreed_variables: Vec<String>,
}

impl<'a> Grader<'a> {
    /// Runs the grader as it is written, so that no submission is blamed for the grader's errors.
    pub fn new(
        path: &'a Path,
        arguments: &'a Arguments,
        console: &mut Console,
    ) -> Result<Self, Refusal> {
        let (module, script) = arguments.flags.assemble(path)?;
        let module = Arc::new(module);
        let prefix = arguments.prefix.as_str();
        let main = &module.sources.files[0];
        let includes = syntax::includes(&main.text, 0);
        let places = (0..includes.len()).filter(|&place| includes[place].1 == Some(prefix));
        let [place] = places.collect::<Vec<_>>()[..] else {
            let why = format!("a grader needs exactly one `.include \"FILE\" as {prefix};`");
            return Err(Diagnostic::new(why).help("`--as NAME` chooses another include").into());
        };
        if !script.launches().any(|launch| is_under(prefix, &launch.kernel.0)) {
            return Err(format!("the grader launches no kernel of `{prefix}`").into());
        }
        // Its findings do not count: the included file may be a skeleton for students to fill in.
        drop(arguments.execute(&module, &script, &mut Plain, console)?);

        let replaced = files::beside(&main.name, includes[place].0.text).display().to_string();
        let agreed = module.variables.iter().filter(|variable| is_buffer(variable));
        let agreed = agreed.filter(|variable| module.sources.file(variable.span).name == replaced);
        let agreed_variables = agreed.map(|variable| variable.name.clone()).collect();
        Ok(Self { path, arguments, place, agreed_variables })
    }

    pub fn grade(&self, submission: &Path, console: &mut Console) -> Tested {
        within_memory(|| self.run(submission, console))
            .unwrap_or_else(|refusal| Tested::refused(&refusal, Verdict::Failed))
    }

    fn run(&self, submission: &Path, console: &mut Console) -> Result<Tested, Refusal> {
        let (module, script) = self.assemble(submission)?;
        let module = Arc::new(module);
        let prefix = self.arguments.prefix.as_str();
        let hidden = hidden_buffers(&module, &script, prefix);
        let mut confined = Confined { inner: self.arguments.executor(), prefix, hidden };
        let report = self.arguments.execute(&module, &script, &mut confined, console)?;
        unused::expectations(console, &report);
        let tested = Tested::ran(report, &module.sources, confined.checks());
        Ok(Tested { is_timed: script.expects_timing(), ..tested })
    }

    fn assemble(&self, submission: &Path) -> Result<(Module, Script), Refusal> {
        let name = submission.display().to_string();
        let text = files::source(submission)?;
        if !syntax::includes(&text, 0).is_empty() {
            // It could otherwise include the reference, and pass for it.
            return Err(
                String::from("a submission is one file, and may not `.include` another").into()
            );
        }
        let mut places = 0..;
        let mut load = |referrer: &str, path: &str| match places.next() == Some(self.place) {
            true => Ok((name.clone(), text.clone())),
            false => files::include(referrer, path),
        };
        let (mut module, script) = self.arguments.flags.assemble_with(self.path, &mut load)?;

        // A variable and a `.buffer` of one name are one piece of memory.
        for variable in &mut module.variables {
            let is_submitted = module.sources.file(variable.span).name == name;
            if is_submitted
                && is_buffer(variable)
                && !self.agreed_variables.contains(&variable.name)
            {
                variable.name = format!("{}.{}", self.arguments.prefix, variable.name);
            }
        }
        Ok((module, script))
    }
}

fn is_buffer(variable: &Variable) -> bool {
    matches!(variable.space, Space::Global | Space::Const)
}

fn is_under(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.'))
}

/// The buffers that no launch hands to the submission.
fn hidden_buffers<'a>(module: &Module, script: &'a Script, prefix: &str) -> Vec<&'a str> {
    fn names(argument: &Argument, buffer: &str) -> bool {
        match argument {
            Argument::Number(..) => false,
            Argument::Buffer(name) => name == buffer,
            Argument::Fields(fields) => fields.iter().any(|(field, _)| names(field, buffer)),
        }
    }
    let is_hidden = |buffer: &&str| {
        let launches = script.launches().filter(|launch| is_under(prefix, &launch.kernel.0));
        let mut arguments = launches.flat_map(|launch| &launch.arguments);
        let mut variables = module.variables.iter().filter(|variable| is_buffer(variable));
        !arguments.any(|(argument, _)| names(argument, buffer))
            && !variables.any(|variable| variable.name == *buffer)
    };
    script.buffers.keys().map(String::as_str).filter(is_hidden).collect()
}

/// Addresses can be guessed, so the hidden buffers are empty while a submission's kernel runs.
struct Confined<'a> {
    inner: Box<dyn Executor>,
    prefix: &'a str,
    hidden: Vec<&'a str>,
}

impl Executor for Confined<'_> {
    fn execute(
        &mut self,
        kernel: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let is_submitted =
            is_under(self.prefix, &kernel.module.function(kernel.config.kernel).name);
        let mut taken = Vec::new();
        for name in self.hidden.iter().filter(|_| is_submitted) {
            if let Some(id) = memory.find(name) {
                taken.push((id, std::mem::take(&mut memory.buffer_mut(id).bytes)));
            }
        }
        let execution = self.inner.execute(kernel, memory, jobs, progress);
        for (id, bytes) in taken {
            memory.buffer_mut(id).bytes = bytes;
        }
        execution
    }

    fn checks(&self) -> bool {
        self.inner.checks()
    }
}
