//! Starts what a command was given: a whole CUDA program, or a file's launches.

use std::sync::Arc;

use super::execute::{Ran, Target, status};
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::device::{Device, Executor};
use crate::runner::Report;

#[cfg(all(feature = "cuda", target_os = "linux"))]
use super::program;

/// Stands in where whole programs cannot run.
#[cfg(not(all(feature = "cuda", target_os = "linux")))]
mod program {
    use super::*;

    #[cfg(not(feature = "cuda"))]
    const WHY: &str = crate::cli::flags::cuda::LEFT_OUT;
    #[cfg(feature = "cuda")]
    const WHY: &str = "whole CUDA programs run only on Linux; `--launch` runs a kernel";

    pub fn run(_: &Target, _: &mut dyn Executor, _: Terminal<'_>) -> Result<Ran, Refusal> {
        Err(WHY.to_owned().into())
    }

    pub fn capture(
        _: &Target,
        _: Device,
        _: &mut dyn Executor,
        _: &mut Console,
    ) -> Result<(Report, Option<u8>), Refusal> {
        Err(WHY.to_owned().into())
    }
}

impl Target {
    /// Runs a whole CUDA program in silence. Gives its report and its exit status.
    pub fn capture(
        &self,
        device: Device,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<(Report, Option<u8>), Refusal> {
        program::capture(self, device, executor, console)
    }

    /// Runs the program, tells of its findings, saves its buffers and prints its JSON.
    pub fn execute(
        &self,
        executor: &mut dyn Executor,
        terminal: Terminal<'_>,
    ) -> Result<Ran, Refusal> {
        if self.is_whole_program()? {
            return program::run(self, executor, terminal);
        }
        let (module, script) = self.flags.assemble(&self.file)?;
        let module = Arc::new(module);
        let mut session = self.flags.start(&module, &script, terminal.console)?;
        let report = self.finish(&mut session, &script, executor, terminal)?;
        // What a flag asked for has not been done.
        let is_undone = report.abandoned && !(self.save.is_empty() && self.flags.expect.is_empty());
        let status =
            if is_undone && report.passed() { Status::InputAtFault } else { status(&report) };
        let unshown_launches = report.launches.iter().filter(|it| it.is_repetition).count() as u64;
        Ok(Ran { status, report, module, cuda_sources: None, unshown_launches })
    }
}
