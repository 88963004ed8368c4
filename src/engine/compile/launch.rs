//! A launch that is ready to run: its linked code, and the plans that are lowered from that.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use warpstep_isa::lanes::WARP;

use super::bind::bind;
use super::linked::Linked;
use super::lower::{Analysis, analyze, lower};
use super::micro::Lowered;
use super::plan::Plan;
use crate::engine::memory::journal::Pages;
use crate::engine::results::place::Pc;

/// It borrows nothing, and holds no state: a `Grid` has that.
#[derive(Clone)]
pub struct Launch {
    pub(super) linked: Linked,
    pub(super) analyses: Arc<OnceLock<Vec<Analysis>>>,
    pub(super) plans: Arc<Plans>,
    pub(in crate::engine) is_inspectable: bool,
    pub(in crate::engine) outside_writes: Arc<BTreeMap<u64, Pages>>,
}

/// Each is made when a block first needs it.
#[derive(Default)]
pub(super) struct Plans {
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
    /// The same launch, in which an observer can take up any block at any time.
    pub fn inspectable(&self) -> Self {
        Self { is_inspectable: true, ..self.clone() }
    }

    /// The same launch, for running again one that has waited for the host or for other launches.
    /// After each of these numbers of rounds, it finds memory as they had left it by then.
    pub fn with_outside_writes(&self, writes: BTreeMap<u64, Pages>) -> Self {
        Self { outside_writes: Arc::new(writes), ..self.clone() }
    }

    /// An observed block runs the plain plan, in which every register is where it is expected.
    pub(in crate::engine) fn plan(&self, observed: bool) -> &Arc<Plan> {
        let plan = if observed { &self.plans.plain } else { &self.plans.optimized };
        plan.get_or_init(|| Arc::new(bind(self, self.lower(!observed))))
    }

    pub(super) fn lower(&self, optimize: bool) -> Lowered {
        let analyses = optimize.then(|| &self.analyses.get_or_init(|| analyze(self))[..]);
        lower(self, analyses)
    }

    /// The end of the instructions from `pc` on that no other warp could notice the timing of.
    pub fn straight_until(&self, pc: Pc) -> Pc {
        self.plan(true).basic_blocks[pc as usize].stop
    }

    /// About how much host memory one resident block takes.
    pub fn block_footprint(&self, observed: bool) -> usize {
        let thread = self.plan(observed).rows * 4 + self.function().frame_bytes as usize;
        (thread * WARP).saturating_mul(self.warps_per_block()) + self.shared_bytes() as usize + 1024
    }
}
