//! What the core tells the tools that watch it.

use std::ops::{ControlFlow, Range};

use warpstep_isa::lanes::{Mask, Values, WARP};
use warpstep_isa::{Order, Space};

use super::{Block, BufferId, Kernel, Memory, Pc, Writes};
use crate::finding::Finding;
use crate::ir::{FunctionId, Instruction, VariableId};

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

    /// Offered instructions that are about to run for all the `active` lanes, and only compute
    /// registers. Returns how many of the first it has taken note of, and needs no [`Step`] for.
    fn absorb(&mut self, _block: &Block, _warp: usize, _pcs: Range<Pc>, _active: Mask) -> u32 {
        0
    }

    /// Called before each instruction that is not absorbed. `Break` abandons the launch.
    fn before(&mut self, _scene: &Scene<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called after each instruction. `Break` abandons the launch.
    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()>;
}

/// What a warp has around it between two instructions.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub kernel: &'a Kernel,
    /// Without `writes`, which its SM has not yet committed.
    pub memory: &'a Memory,
    pub writes: &'a Writes,
    /// What the SM has printed in this turn.
    pub output: &'a [u8],
    pub block: &'a Block,
    pub warp: usize,
}

/// One instruction of one warp, just executed.
pub struct Step<'a> {
    pub kernel: &'a Kernel,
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
    /// For a collective: what its reads held beforehand.
    pub reads: &'a [Values],
    pub accesses: &'a [Access],
    pub changes: &'a [Change],
    /// It stops the launch.
    pub fault: Option<&'a Finding>,
    pub tolerated: &'a [Finding],
    /// What it printed.
    pub printed: &'a [u8],
    pub(super) writes: &'a Writes,
    pub(super) output: &'a [u8],
}

impl<'a> Step<'a> {
    pub fn instruction(&self) -> &'a Instruction {
        self.instruction
    }

    pub fn scene(&self) -> Scene<'a> {
        let Self { kernel, memory, writes, output, block, warp, .. } = *self;
        Scene { kernel, memory, writes, output, block, warp }
    }

    /// False for a closing brace, which returns or exits without being an instruction.
    pub fn is_issued(&self) -> bool {
        !self.instruction().is_end()
    }

    /// What its write number `index` now holds; `None` for `_`.
    pub fn written(&self, index: usize) -> Option<Values> {
        let register = self.instruction().writes[index].register?;
        Some(self.block.register(self.kernel, self.warp, self.kernel.site(self.pc).0, register))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

/// The storage that an access's offsets count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A buffer, or a global or const variable.
    Buffer(BufferId),
    /// The block's shared memory, as it is laid out in the banks; the array is the one named.
    Shared(VariableId),
    /// Each lane's own stack.
    Local,
    /// The kernel's parameters.
    Parameters,
}

/// The lanes of one instruction that access one target. They are in bounds and aligned.
#[derive(Clone, Debug)]
pub struct Access {
    pub kind: AccessKind,
    /// Never generic.
    pub space: Space,
    pub target: Target,
    pub order: Order,
    pub lanes: Mask,
    /// For each lane.
    pub bytes: u32,
    pub offsets: [u32; WARP],
    /// What a store writes or an atomic leaves: `bytes` for each of the 32 lanes. Empty for a load.
    pub data: Vec<u8>,
}

/// What an instruction did to the warp's control state. Unless it says otherwise, it is about the
/// warp of the step.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A branch split the active lanes. Each group is given with where it goes, in running order.
    Diverged {
        groups: Vec<(Pc, Mask)>,
        join: Option<Pc>,
    },
    /// Under the stack model: an entry was pushed.
    Pushed {
        pc: Pc,
        lanes: Mask,
    },
    /// Under the stack model: the top entry reached its join, or lost its last lane.
    Popped {
        lanes: Mask,
    },
    /// Lanes that were apart go on together.
    Reconverged {
        pc: Pc,
        lanes: Mask,
    },
    /// Spinning lanes let others of their warp run.
    Yielded {
        lanes: Mask,
    },
    /// The callee's frame starts at `frame` in each lane's stack.
    Called {
        function: FunctionId,
        lanes: Mask,
        frame: u32,
    },
    /// They go back to after the call at `call`, and their frames are gone.
    Returned {
        function: FunctionId,
        lanes: Mask,
        call: Pc,
        frame: u32,
    },
    Exited {
        lanes: Mask,
    },
    /// They arrived at a barrier; unless it is a `bar.arrive`, they wait there.
    Arrived {
        barrier: usize,
        lanes: Mask,
    },
    /// A barrier opened. Each arrival is a warp, an instruction and its lanes.
    Released {
        barrier: usize,
        arrivals: Vec<(usize, Pc, Mask)>,
    },
    /// They wait at a `.sync` instruction for the `missing` lanes.
    Waiting {
        lanes: Mask,
        missing: Mask,
    },
    /// A collective took place, among lanes at these instructions. `members` is what the ISA's
    /// exchange was given, and `sources` is the lane that each lane of a shuffle read.
    Exchanged {
        parties: Vec<(Pc, Mask)>,
        members: Box<[Mask; WARP]>,
        sources: Option<[u8; WARP]>,
    },
}

/// What the current instruction has done, gathered only while an observer watches.
#[derive(Default)]
pub(super) struct Log {
    pub is_on: bool,
    pub tolerates: bool,
    pub accesses: Vec<Access>,
    pub changes: Vec<Change>,
    pub tolerated: Vec<Finding>,
}

impl Log {
    #[inline(always)]
    pub fn change(&mut self, change: impl FnOnce() -> Change) {
        if self.is_on {
            self.changes.push(change());
        }
    }
}

impl AccessKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Atomic => "atomic",
        }
    }
}
