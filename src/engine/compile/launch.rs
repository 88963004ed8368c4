//! A launch that is ready to run: its linked code, and the plans that are lowered from that.

use std::sync::{Arc, OnceLock};

use warpstep_isa::lanes::WARP;

use super::config::LaunchConfig;
use super::linked::Linked;
use super::lower::lower;
use super::plan::Plan;
use crate::base::diagnostic::Fallible;
use crate::engine::memory::global::Memory;
use crate::engine::results::place::Pc;
use crate::ir::Module;

#[derive(Clone)]
pub struct Launch {
    linked: Linked,
    pub(in crate::engine) is_inspectable: bool,
    optimized: OnceLock<Arc<Plan>>,
    plain: OnceLock<Arc<Plan>>,
}

impl std::ops::Deref for Launch {
    type Target = Linked;

    #[inline(always)]
    fn deref(&self) -> &Linked {
        &self.linked
    }
}

impl Launch {
    /// Refuses a launch that is past a limit, or that could reach an unsupported instruction.
    /// An error about the launch itself has no span.
    pub fn new(module: &Arc<Module>, memory: &Memory, config: LaunchConfig) -> Fallible<Self> {
        Ok(Self {
            linked: Linked::new(module, memory, config)?,
            is_inspectable: false,
            optimized: OnceLock::new(),
            plain: OnceLock::new(),
        })
    }

    /// The same launch, in which an observer can take up any block at any time.
    pub fn inspectable(&self) -> Self {
        Self { is_inspectable: true, ..self.clone() }
    }

    /// An observed block runs the plain plan, in which every register is where it is expected.
    pub(in crate::engine) fn plan(&self, observed: bool) -> &Arc<Plan> {
        let plan = if observed { &self.plain } else { &self.optimized };
        plan.get_or_init(|| Arc::new(lower(self, !observed)))
    }

    /// The end of the instructions from `pc` on that no other warp could notice the timing of.
    pub fn straight_until(&self, pc: Pc) -> Pc {
        self.plan(true).basic_blocks[pc as usize].stop
    }

    /// About how much host memory one resident block takes.
    pub fn block_footprint(&self, observed: bool) -> usize {
        let rows = self.plan(observed).rows * 4 + self.function().frame_bytes as usize;
        rows * WARP * self.warps_per_block() + self.shared_bytes() as usize + 1024
    }
}
