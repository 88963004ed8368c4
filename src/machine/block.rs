//! A block's state, and the order in which its warps take turns.

use std::sync::Arc;

use warpstep_isa::lanes::{ALL, Mask, Row, Rows, SharedMemory, Values, WARP};
use warpstep_isa::simd;
use warpstep_isa::{Special, Type};

use super::barrier::Barriers;
use super::execute::{Context, Slice};
use super::paths::{Path, Paths};
use super::plan::Plan;
use super::special::{self, Variation};
use super::{Kernel, stall};
use crate::finding::Finding;
use crate::host_memory;
use crate::ir::{FunctionId, RegisterId};

/// Why a block stopped before its end.
#[derive(Clone, Debug)]
pub enum Pause {
    /// It used up its fuel, or only spins; it goes on in the next round.
    Later,
    /// A warp needs the serial phase.
    Parked,
    Fault(Box<Finding>),
    /// By the observer.
    Abandoned,
}

impl From<Box<Finding>> for Pause {
    fn from(fault: Box<Finding>) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warp {
    pub(super) paths: Paths,
    /// The lanes that have not exited.
    pub live: Mask,
    /// The steps that it has taken.
    pub clock: u64,
    pub(super) spin: Spin,
    /// Each lane's stack; empty until a frame needs one.
    pub(super) stacks: Vec<Stack>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stack {
    pub bytes: Vec<u8>,
    /// The registers of the recursive calls in progress.
    pub saved: Vec<u64>,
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

    /// `None` if it has exited or waits.
    pub fn running(&self) -> Option<&Path> {
        self.paths.running()
    }
}

pub struct Block {
    index: u64,
    pub(super) plan: Arc<Plan>,
    pub(super) file: Vec<Row>,
    pub warps: Vec<Warp>,
    pub shared: SharedMemory,
    pub(super) barriers: Barriers,
    /// The threads that have not exited.
    pub(super) live: u32,
    next_warp: usize,
}

impl Clone for Block {
    fn clone(&self) -> Self {
        host_memory::require(self.footprint());
        Self {
            plan: self.plan.clone(),
            file: self.file.clone(),
            warps: self.warps.clone(),
            shared: self.shared.clone(),
            barriers: self.barriers.clone(),
            ..*self
        }
    }
}

/// Since a warp last got anywhere: how many have had a turn, and what stopped them.
#[derive(Clone, Copy, Default)]
struct Stuck {
    warps: usize,
    any_spinning: bool,
    /// This stays set.
    any_parked: bool,
}

impl Stuck {
    #[cold]
    fn note(&mut self, slice: Slice, has_moved: bool) {
        self.warps += 1;
        match slice {
            Slice::Spinning => self.any_spinning = true,
            _ if has_moved => (self.warps, self.any_spinning) = (0, false),
            _ => {}
        }
        self.any_parked |= slice == Slice::Parked;
    }
}

/// A warp's view of a register file.
#[inline(always)]
pub(super) fn rows<'a>(file: &'a mut [Row], plan: &Plan, warp: usize) -> Rows<'a> {
    Rows(&mut file[warp * plan.rows..][..plan.rows])
}

impl Block {
    /// Starts the block with this linear index, in the storage of a finished one if there is one.
    /// Only an `observed` block can be stepped, or have its registers read.
    pub fn start(kernel: &Kernel, index: u64, observed: bool, finished: Option<Self>) -> Self {
        let observed = observed || kernel.is_inspectable;
        let reused = finished.filter(|block| block.plan.is_plain == observed);
        let mut block = reused.unwrap_or_else(|| Self::allocate(kernel, kernel.plan(observed)));
        block.restart(kernel, index);
        block
    }

    /// Turns a finished block into the one with this index.
    pub fn restart(&mut self, kernel: &Kernel, index: u64) {
        (self.index, self.live, self.next_warp) = (index, kernel.threads_per_block(), 0);
        self.shared.was_written = false;
        self.shared.bytes.fill(0);
        self.barriers.reset();
        let (plan, frame_bytes) = (&*self.plan, kernel.function().frame_bytes as usize);
        let mut fill = |slot: u32, value: u32| {
            let mut at = slot as usize;
            while let Some(row) = self.file.get_mut(at) {
                (*row, at) = (Row([value; WARP]), at + plan.rows);
            }
        };
        for &(special, slot) in &plan.specials {
            if let Some(value) = special::of_block(special, kernel, index) {
                fill(slot, value);
            }
        }
        plan.zeroed.iter().for_each(|&slot| fill(slot, 0));
        let mut left = self.live;
        for warp in &mut self.warps {
            let missing = (WARP as u32).saturating_sub(left);
            left = left.saturating_sub(WARP as u32);
            (warp.live, warp.clock, warp.spin) = (ALL >> missing, 0, Spin::default());
            warp.paths.start(warp.live);
            for Stack { bytes, saved } in &mut warp.stacks {
                saved.clear();
                bytes.clear();
                bytes.resize(frame_bytes, 0);
            }
        }
    }

    fn allocate(kernel: &Kernel, plan: &Arc<Plan>) -> Self {
        host_memory::require(kernel.block_footprint(plan.is_plain));
        let count = kernel.warps_per_block();
        let has_frames = kernel.function().frame_bytes > 0 || kernel.functions().count() > 1;
        let warp = Warp {
            paths: Paths::new(kernel.model),
            live: 0,
            clock: 0,
            spin: Spin::default(),
            stacks: vec![Stack::default(); if has_frames { WARP } else { 0 }],
        };
        Self {
            index: 0,
            plan: plan.clone(),
            file: plan.warps.concat(),
            warps: vec![warp; count],
            shared: SharedMemory {
                bytes: vec![0; kernel.shared_bytes() as usize],
                was_written: false,
            },
            barriers: Barriers::default(),
            live: 0,
            next_warp: 0,
        }
    }

    pub(super) fn read_clocks(&mut self, kernel: &Kernel, warp: usize) {
        let mut rows = rows(&mut self.file, &self.plan, warp);
        for &(special, slot) in &self.plan.specials {
            if special::variation(special) == Variation::Time {
                let values =
                    special::values(special, kernel, self.index, warp, self.warps[warp].clock);
                rows.set_values(slot, special.ty(), &values, ALL);
            }
        }
    }

    /// Its linear index in the grid.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// About how much host memory it takes now, with its threads' stacks.
    fn footprint(&self) -> usize {
        let stacks = self.warps.iter().flat_map(|warp| &warp.stacks);
        let stacks: usize = stacks.map(|it| it.bytes.len() + size_of_val(&it.saved[..])).sum();
        size_of_val(&self.file[..]) + self.shared.bytes.len() + stacks
    }

    pub fn is_finished(&self) -> bool {
        self.live == 0
    }

    /// What a register of an observed block holds, cut to its type.
    pub fn register(
        &self,
        kernel: &Kernel,
        warp: usize,
        function: FunctionId,
        id: RegisterId,
    ) -> Values {
        if self.plan.is_plain {
            self.row_of_register(kernel, warp, function, id)
        } else {
            [0; WARP]
        }
    }

    /// The same for any block. The optimised plan gives a dead register's row to another.
    pub(super) fn row_of_register(
        &self,
        kernel: &Kernel,
        warp: usize,
        function: FunctionId,
        id: RegisterId,
    ) -> Values {
        let placed = kernel.image.functions.get_index_of(&function);
        let Some(slot) = placed.and_then(|index| self.plan.functions[index].slots[id.index()])
        else {
            return [0; WARP];
        };
        let ty = kernel.module.function(function).register(id).ty;
        let first = warp * self.plan.rows + slot as usize;
        let mut copy = [self.file[first], self.file[first + usize::from(ty.is_wide())]];
        Rows(&mut copy)
            .values(0, if ty.is_wide() { Type::B64 } else { Type::B32 })
            .map(|value| ty.truncate(value))
    }

    pub fn special(&self, kernel: &Kernel, warp: usize, special: Special) -> Values {
        special::values(special, kernel, self.index, warp, self.warps[warp].clock)
    }

    /// Gives each warp a slice in turn, for as long as there is fuel. `None` means that it finished.
    pub fn run(&mut self, context: &mut Context<'_, '_>) -> Option<Pause> {
        struct Turns<'a, 'b, 'c>(&'a mut Block, &'a mut Context<'b, 'c>);
        impl simd::Work for Turns<'_, '_, '_> {
            type Output = Result<(), Pause>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                self.0.take_turns(self.1)
            }
        }
        simd::vectorized(Turns(self, context)).err()
    }

    #[inline(always)]
    fn take_turns(&mut self, context: &mut Context<'_, '_>) -> Result<(), Pause> {
        let plan = context.kernel.plan(self.plan.is_plain);
        let is_watched = plan.is_plain && context.watches(self.index);
        let mut stuck = Stuck::default();
        while !self.is_finished() {
            if stuck.warps == self.warps.len() || context.fuel <= 0 {
                return Err(self.pause(stuck, context.kernel));
            }
            let (warp, fuel) = (self.next_warp, context.fuel);
            self.next_warp = if warp + 1 == self.warps.len() { 0 } else { warp + 1 };
            let slice = if is_watched {
                self.observed_slice(warp, context)?
            } else {
                self.slice(plan, warp, context)?
            };
            if slice == Slice::Ran && context.fuel != fuel {
                (stuck.warps, stuck.any_spinning) = (0, false);
            } else {
                stuck.note(slice, context.fuel != fuel);
            }
        }
        Ok(())
    }

    fn pause(&self, stuck: Stuck, kernel: &Kernel) -> Pause {
        match stuck {
            Stuck { any_parked: true, .. } => Pause::Parked,
            Stuck { any_spinning: false, warps, .. } if warps == self.warps.len() => {
                self.deadlock(kernel).into()
            }
            _ => Pause::Later,
        }
    }

    /// The fault of a block in which every warp waits.
    #[cold]
    pub fn deadlock(&self, kernel: &Kernel) -> Box<Finding> {
        stall::explain_deadlock(kernel, self)
    }
}
