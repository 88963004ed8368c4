//! The debugger, for a caller that has its own screen.

use std::fmt;

use super::device::Device;
use super::error::{Error, within_memory};
use super::launch::Launch;
use crate::engine::Finding;
use crate::tools::debug::{self, Reply, Settings};

/// Steps through a launch, forwards and backwards. It has a copy of the device's memory, so it
/// borrows nothing and changes nothing.
pub struct Debugger(debug::Debugger);

impl Device {
    /// Stops before a launch's first instruction. A [checked](Launch::checked) launch also stops
    /// at races, uninitialised values and broken barriers.
    pub fn debug(&mut self, launch: &Launch) -> Result<Debugger, Error> {
        if launch.is_timed {
            return Err(Error::new("only `launch` and `observe` time a launch".into()));
        }
        let prepared = self.prepare(launch)?;
        let device = &self.session.device;
        within_memory(|| {
            let checker = launch.is_checked.then(|| self.checker.clone());
            let settings = Settings::default();
            Ok(Debugger(debug::Debugger::new(
                &prepared,
                &device.memory,
                &device.jobs,
                checker,
                settings,
            )))
        })
    }
}

impl Debugger {
    /// Carries out a command of `warpstep debug`, such as `step`, `break 7` or `print %x`, and gives
    /// what a script would print for it.
    pub fn execute(&mut self, command: &str) -> Result<String, Error> {
        self.execute_while(command, || true)
    }

    /// The same, asking every few milliseconds whether to go on.
    pub fn execute_while(
        &mut self,
        command: &str,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<String, Error> {
        within_memory(|| match self.0.execute(command, &mut |_| goes_on()).map_err(Error::new)? {
            Reply::Moved(reason) => {
                let mut parts = vec![reason, self.0.whereabouts(), self.0.explanation()];
                parts.retain(|part| !part.is_empty());
                Ok(parts.join("\n"))
            }
            Reply::Text(text) => Ok(text),
            Reply::NextLaunch => Ok(self.0.whereabouts()),
            Reply::Screen { .. } | Reply::Quit => {
                Err(Error::new(format!("`{}` is only for the command line", command.trim())))
            }
        })
    }

    /// The current block's index in the grid, and the current warp's in it. `None` once that warp
    /// has exited.
    pub fn warp(&self) -> Option<([u32; 3], usize)> {
        self.0.current().map(|(block, warp, _)| (self.0.launch().block_index(block), warp))
    }

    /// The source line that the current warp runs next.
    pub fn line(&self) -> Option<u32> {
        self.0.current().map(|(.., path)| self.0.launch().line(path.pc))
    }

    /// The lanes that run it. Bit `n` is lane `n`.
    pub fn active(&self) -> u32 {
        self.0.current().map_or(0, |(.., path)| path.lanes)
    }

    /// What is wrong with the step that comes next.
    pub fn findings(&self) -> Vec<&Finding> {
        self.0.findings()
    }

    /// Whether it stands at the end of the launch. It can still go back from there.
    pub fn is_at_end(&self) -> bool {
        self.0.is_at_end()
    }
}

impl fmt::Debug for Debugger {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Debugger").field(&self.0.whereabouts()).finish()
    }
}
