//! Starts what a command was given: a whole CUDA program, or a file's launches.

use std::sync::Arc;

use super::execute::{Ran, Target, status};
use crate::cli::io::console::Refusal;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::device::Executor;

impl Target {
    /// Runs the program, tells of its findings, saves its buffers and prints its JSON.
    pub fn execute(
        &self,
        executor: &mut dyn Executor,
        terminal: Terminal<'_>,
    ) -> Result<Ran, Refusal> {
        if self.is_whole_program()? {
            #[cfg(all(feature = "cuda", target_os = "linux"))]
            return super::program::run(self, executor, terminal);
            #[cfg(not(feature = "cuda"))]
            return Err(crate::cli::flags::cuda::LEFT_OUT.to_owned().into());
            #[cfg(all(feature = "cuda", not(target_os = "linux")))]
            return Err("whole CUDA programs run only on Linux; `--launch` runs a kernel"
                .to_owned()
                .into());
        }
        let (module, script) = self.flags.assemble(&self.file)?;
        let module = Arc::new(module);
        let mut session = self.flags.start(&module, &script, terminal.console)?;
        let report = self.finish(&mut session, &script, executor, terminal)?;
        // What a flag asked for has not been done.
        let is_undone = report.abandoned && !(self.save.is_empty() && self.flags.expect.is_empty());
        let status =
            if is_undone && report.passed() { Status::InputAtFault } else { status(&report) };
        Ok(Ran { status, report, module, cuda_sources: None, unshown_launches: 0 })
    }
}
