//! What an observer is shown of each instruction.

use std::fmt;
use std::ops::ControlFlow;

use crate::engine::{self, Change, Observer};

/// One instruction of one warp, just executed. In a mask, bit `n` is lane `n`.
pub struct Step<'a>(&'a engine::Step<'a>);

impl Step<'_> {
    /// The block's index in the grid.
    pub fn block(&self) -> [u32; 3] {
        self.0.launch.block_index(self.0.block.index())
    }

    /// The warp's index in the block.
    pub fn warp(&self) -> usize {
        self.0.warp
    }

    /// The source line, counted from 1.
    pub fn line(&self) -> u32 {
        self.0.launch.line(self.0.pc)
    }

    /// The instruction as it is written, without its semicolon.
    pub fn instruction(&self) -> &str {
        self.0.launch.module.sources.text(self.0.instruction().span)
    }

    /// The lanes that it was issued for.
    pub fn active(&self) -> u32 {
        self.0.active
    }

    /// Those of them that its guard let through.
    pub fn executed(&self) -> u32 {
        self.0.executed
    }

    /// Whether it sent the active lanes different ways.
    pub fn diverged(&self) -> bool {
        self.0.changes.iter().any(|change| matches!(change, Change::Diverged { .. }))
    }

    /// The bits that its destination number `index` now holds in each lane, if it has one.
    pub fn written(&self, index: usize) -> Option<[u64; 32]> {
        self.0.instruction().writes.get(index)?;
        self.0.written(index)
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Step")
            .field("block", &self.block())
            .field("warp", &self.warp())
            .field("line", &self.line())
            .finish_non_exhaustive()
    }
}

pub(super) struct Watcher<F>(pub F);

impl<F: FnMut(&Step<'_>)> Observer for Watcher<F> {
    fn step(&mut self, step: &engine::Step<'_>) -> ControlFlow<()> {
        if step.is_issued() {
            self.0(&Step(step));
        }
        ControlFlow::Continue(())
    }
}
