//! One warp's state, apart from its registers.

use warpstep_isa::lanes::Mask;

use super::reconvergence::{Frame, Path, Paths};
use super::stacks::Stacks;

#[derive(Clone, Debug, PartialEq)]
pub struct Warp {
    pub(in crate::engine) paths: Paths,
    /// The lanes that have not exited.
    pub live: Mask,
    /// The steps that it has taken.
    pub clock: u64,
    pub(in crate::engine) spin: Spin,
    pub(in crate::engine) stacks: Stacks,
}

/// What tells a loop that waits from a loop that works.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spin {
    /// A hash of what has been polled since the last backward branch.
    pub seen: Option<u64>,
    /// The same for the time round before.
    pub seen_before: u64,
    pub polling_loops: u32,
    /// Whether it has polled since memory last changed.
    pub has_polled: bool,
    /// Whether it has tried a `cas` or `exch` in vain in this round.
    pub has_failed_swap: bool,
}

impl Warp {
    /// Under the stack model, the stack from the bottom up. The last is the one that runs.
    pub fn paths(&self) -> &[Path] {
        self.paths.list()
    }

    /// The path that some of these lanes are on now. Those below it only wait for them.
    pub fn path_of(&self, lanes: Mask) -> Option<&Path> {
        self.paths().iter().rfind(|path| path.lanes & lanes != 0)
    }

    /// The calls that the running path is in.
    #[inline(always)]
    pub(in crate::engine) fn calls(&self) -> &[Frame] {
        self.paths().last().map_or(&[], |path| &path.calls)
    }

    /// `None` if it has exited or waits.
    #[inline(always)]
    pub fn running(&self) -> Option<&Path> {
        self.paths.running()
    }
}
