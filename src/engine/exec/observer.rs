//! What the engine tells the tools that watch it.

use std::ops::{ControlFlow, Range};

use warpstep_isa::lanes::{Mask, Values};

use super::group::group_by;
use crate::engine::compile::launch::Launch;
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::event::{Access, Change};
use crate::engine::results::finding::Finding;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::Block;
use crate::engine::warp::reconvergence::Frame;
use crate::ir::{Instruction, flow};

pub trait Observer {
    /// Whether to hear of this block, by its linear index. The others run at full speed.
    fn watches(&self, _block: u64) -> bool {
        true
    }

    /// What watching one instruction takes, in steps of a few nanoseconds. It changes no verdict:
    /// it only decides how long a launch that never ends is watched for.
    fn cost(&self) -> u64 {
        40
    }

    /// Whether a lane with a bad address is left out, and reported in [`Step::tolerated`], where
    /// it would otherwise stop the launch.
    fn tolerates_bad_accesses(&self) -> bool {
        false
    }

    /// Whether it looks at what accesses write. If not, their data is left empty.
    fn needs_data(&self) -> bool {
        true
    }

    /// Offered instructions that are about to run for all the `active` lanes, and only compute
    /// registers. Returns how many of the first it has taken note of, and needs no [`Step`] for.
    fn absorb(&mut self, _block: &Block, _warp: usize, _pcs: Range<Pc>, _active: Mask) -> u32 {
        0
    }

    /// Whether what it is offered may also end in a `bra`.
    fn absorbs_branches(&self) -> bool {
        false
    }

    /// Called before each instruction that is not absorbed. `Break` abandons the launch.
    fn before(&mut self, _scene: &Scene<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called after each instruction. `Break` abandons the launch.
    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()>;
}

/// Gives each turn of an SM an observer of its own, so that watched SMs can run at the same time.
pub trait ParallelObserver: Sync {
    /// Calls `take_turn`, unless it has seen enough.
    fn watch_turn(&self, take_turn: &mut dyn FnMut(&mut dyn Observer));

    /// Whether the rest of the launch is of no use to it.
    fn has_seen_enough(&self) -> bool;
}

/// Two observers of one run. Neither is offered anything to absorb, as the other may want its steps.
pub struct Both<'a>(pub [&'a mut dyn Observer; 2]);

impl Both<'_> {
    /// Tells each that watches the block. Either can abandon the launch.
    fn tell(
        &mut self,
        block: &Block,
        mut event: impl FnMut(&mut dyn Observer) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut watching = self.0.iter_mut().filter(|observer| observer.watches(block.index()));
        watching.try_for_each(|observer| event(*observer))
    }
}

impl Observer for Both<'_> {
    fn watches(&self, block: u64) -> bool {
        self.0.iter().any(|observer| observer.watches(block))
    }

    fn cost(&self) -> u64 {
        self.0.iter().map(|observer| observer.cost()).sum()
    }

    fn tolerates_bad_accesses(&self) -> bool {
        self.0.iter().any(|observer| observer.tolerates_bad_accesses())
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        self.tell(scene.block, |observer| observer.before(scene))
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.tell(step.block, |observer| observer.step(step))
    }
}

/// What a warp has around it between two instructions.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub launch: &'a Launch,
    /// Without `writes`, which its SM has not yet committed.
    pub memory: &'a Memory,
    pub writes: &'a StoreBuffer,
    /// What the SM has printed in this turn.
    pub output: &'a [u8],
    pub block: &'a Block,
    pub warp: usize,
}

/// One instruction of one warp, just executed.
pub struct Step<'a> {
    pub launch: &'a Launch,
    /// Without the writes that are not yet committed.
    pub memory: &'a Memory,
    pub block: &'a Block,
    pub warp: usize,
    pub pc: Pc,
    pub(super) instruction: &'a Instruction,
    /// The lanes that it was issued for.
    pub active: Mask,
    /// Those that its guard let through.
    pub executed: Mask,
    /// For a collective or `brx.idx`: what its reads held beforehand.
    pub reads: &'a [Values],
    pub accesses: &'a [Access],
    pub changes: &'a [Change],
    /// It stops the launch.
    pub fault: Option<&'a Finding>,
    pub tolerated: &'a [Finding],
    /// What it printed.
    pub printed: &'a [u8],
    pub(super) writes: &'a StoreBuffer,
    pub(super) output: &'a [u8],
}

impl<'a> Step<'a> {
    pub fn instruction(&self) -> &'a Instruction {
        self.instruction
    }

    pub fn scene(&self) -> Scene<'a> {
        let Self { launch, memory, writes, output, block, warp, .. } = *self;
        Scene { launch, memory, writes, output, block, warp }
    }

    /// The calls that its lanes are in now.
    pub fn calls(&self) -> &'a [Frame] {
        self.block.warps[self.warp].path_of(self.active).map_or(&[], |path| &path.calls)
    }

    /// Its instruction, or the user's call that it is under, if it is in a library's function.
    pub fn user_pc(&self) -> Pc {
        if !self.launch.is_library(self.pc) {
            return self.pc;
        }
        self.launch.user_pc(self.pc, self.calls().iter().map(|frame| frame.call))
    }

    /// False for a closing brace, which returns or exits without being an instruction.
    pub fn is_issued(&self) -> bool {
        !self.instruction().is_end()
    }

    /// For a branch: where its lanes go, each place once.
    pub fn successors(&self) -> impl Iterator<Item = (Pc, Mask)> {
        let entry = self.pc - self.launch.site(self.pc).1;
        let labels = flow::targets(self.instruction);
        let target = move |lane: usize| match self.reads.first() {
            _ if self.executed >> lane & 1 == 0 => None,
            Some(indices) => labels.get(indices[lane] as usize),
            None => labels.first(),
        };
        group_by(self.active, move |lane| target(lane).map_or(self.pc + 1, |label| entry + label))
    }

    /// What its write number `index` now holds; `None` for `_`.
    pub fn written(&self, index: usize) -> Option<Values> {
        let register = self.instruction().writes[index].register?;
        Some(self.block.register(self.launch, self.warp, self.launch.site(self.pc).0, register))
    }
}
