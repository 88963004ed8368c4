//! A block's state: its warps, their registers, its shared memory and its barriers.

use std::sync::Arc;

use warpstep_isa::lanes::{ALL, Mask, Row, Rows, SharedMemory, Values, WARP};
use warpstep_isa::{Special, Type};

use super::barriers::Barriers;
use super::reconvergence::Paths;
use super::stacks::Stacks;
use super::state::{Spin, Warp};
use crate::base::host_memory;
use crate::engine::compile::conditions::Verdict;
use crate::engine::compile::launch::Launch;
use crate::engine::compile::plan::Plan;
use crate::engine::compile::special;
use crate::engine::compile::uniformity::{Uniformity, uniformity};
use crate::engine::results::place::Thread;
use crate::ir::{FunctionId, RegisterId};

pub struct Block {
    pub(in crate::engine) index: u64,
    /// The same along each axis.
    pub(in crate::engine) coordinates: [u64; 3],
    pub(in crate::engine) plan: Arc<Plan>,
    /// What its flags were last set for.
    verdicts: Vec<Verdict>,
    pub(in crate::engine) file: Vec<Row>,
    pub warps: Vec<Warp>,
    pub shared: SharedMemory,
    pub(in crate::engine) barriers: Barriers,
    /// The threads that have not exited.
    pub(in crate::engine) live: u32,
    pub(in crate::engine) next_warp: usize,
}

impl Clone for Block {
    fn clone(&self) -> Self {
        host_memory::require(self.footprint());
        Self {
            plan: self.plan.clone(),
            verdicts: self.verdicts.clone(),
            file: self.file.clone(),
            warps: self.warps.clone(),
            shared: self.shared.clone(),
            barriers: self.barriers.clone(),
            ..*self
        }
    }
}

/// A warp's view of a register file.
#[inline(always)]
pub(in crate::engine) fn rows<'a>(file: &'a mut [Row], plan: &Plan, warp: usize) -> Rows<'a> {
    Rows(&mut file[warp * plan.rows..][..plan.rows])
}

impl Block {
    /// Starts the block with this linear index, in the storage of a finished one if there is one.
    /// Only an `observed` block can be stepped, or have its registers read.
    pub fn start(launch: &Launch, index: u64, observed: bool, finished: Option<Self>) -> Self {
        let observed = observed || launch.is_inspectable || launch.config.shuffle.is_some();
        let reused = finished.filter(|block| block.plan.is_plain == observed);
        let mut block = reused.unwrap_or_else(|| Self::allocate(launch, launch.plan(observed)));
        block.restart(launch, index);
        block
    }

    /// Turns a finished block into the one with this index.
    pub fn restart(&mut self, launch: &Launch, index: u64) {
        self.index = index;
        self.coordinates = launch.block_index(index).map(u64::from);
        self.live = launch.threads_per_block();
        self.next_warp = 0;
        self.shared.was_written = false;
        self.shared.bytes.fill(0);
        self.barriers.reset();
        let plan = &*self.plan;
        let frame_bytes = launch.function().frame_bytes;
        let mut fill = |slot: u32, value: u32| {
            let mut at = slot as usize;
            while let Some(row) = self.file.get_mut(at) {
                *row = Row([value; WARP]);
                at += plan.rows;
            }
        };
        for &(special, slot) in &plan.specials {
            if let Some(value) =
                special::of_block(special, index, self.coordinates, launch.config.sms)
            {
                fill(slot, value);
            }
        }
        plan.zeroed.iter().for_each(|&slot| fill(slot, 0));
        if plan.conditions.judge(&self.coordinates, &mut self.verdicts) {
            let warps = self.file.chunks_mut(plan.rows);
            plan.conditions.set_flags(&self.coordinates, &self.verdicts, warps);
        }
        let mut left = self.live;
        for warp in &mut self.warps {
            let threads = left.min(launch.warp_size.lanes() as u32);
            left -= threads;
            warp.live = ALL >> (WARP as u32 - threads);
            warp.clock = 0;
            warp.spin = Spin::default();
            warp.paths.start(warp.live);
            warp.stacks.reset(frame_bytes);
        }
    }

    fn allocate(launch: &Launch, plan: &Arc<Plan>) -> Self {
        host_memory::require(launch.block_footprint(plan.is_plain));
        let count = launch.warps_per_block();
        let warp = Warp {
            paths: Paths::new(launch.model, launch.config.first, launch.image.has_own_joins),
            live: 0,
            clock: 0,
            spin: Spin::default(),
            stacks: Stacks::default(),
        };
        Self {
            index: 0,
            coordinates: [0; 3],
            plan: plan.clone(),
            verdicts: Vec::new(),
            file: plan.warps.concat(),
            warps: vec![warp; count],
            shared: SharedMemory {
                bytes: vec![0; launch.shared_bytes() as usize],
                was_written: false,
            },
            barriers: Barriers::default(),
            live: 0,
            next_warp: 0,
        }
    }

    pub(in crate::engine) fn read_clocks(&mut self, launch: &Launch, warp: usize) {
        let mut rows = rows(&mut self.file, &self.plan, warp);
        for &(special, slot) in &self.plan.specials {
            if uniformity(special) == Uniformity::Time {
                let values =
                    special::values(special, launch, self.index, warp, self.warps[warp].clock);
                rows.set_values(slot, special.ty(), &values, ALL);
            }
        }
    }

    /// Its linear index in the grid.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The first of `lanes`.
    pub fn thread(&self, warp: usize, lanes: Mask) -> Thread {
        Thread { block: self.index(), warp, lane: lanes.trailing_zeros() as usize % WARP }
    }

    /// About how much host memory it takes now, with its threads' stacks.
    fn footprint(&self) -> usize {
        let stacks: usize = self.warps.iter().map(|warp| warp.stacks.footprint()).sum();
        size_of_val(&self.file[..]) + self.shared.bytes.len() + stacks
    }

    pub fn is_finished(&self) -> bool {
        self.live == 0
    }

    /// What a register of an observed block holds, cut to its type.
    pub fn register(
        &self,
        launch: &Launch,
        warp: usize,
        function: FunctionId,
        id: RegisterId,
    ) -> Values {
        if self.plan.is_plain {
            self.row_of_register(launch, warp, function, id)
        } else {
            [0; WARP]
        }
    }

    /// The same for any block. The optimised plan gives a dead register's row to another.
    pub(in crate::engine) fn row_of_register(
        &self,
        launch: &Launch,
        warp: usize,
        function: FunctionId,
        id: RegisterId,
    ) -> Values {
        let placed = launch.image.functions.get_index_of(&function);
        let Some(slot) = placed.and_then(|index| self.plan.functions[index].slots[id.index()])
        else {
            return [0; WARP];
        };
        let ty = launch.module.function(function).register(id).ty;
        let first = warp * self.plan.rows + slot as usize;
        let mut copy = [self.file[first], self.file[first + usize::from(ty.is_wide())]];
        Rows(&mut copy)
            .values(0, if ty.is_wide() { Type::B64 } else { Type::B32 })
            .map(|value| ty.truncate(value))
    }

    pub fn special(&self, launch: &Launch, warp: usize, special: Special) -> Values {
        special::values(special, launch, self.index, warp, self.warps[warp].clock)
    }
}
