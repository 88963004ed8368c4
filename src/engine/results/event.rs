//! What an instruction did, as data: its memory accesses and its changes to control state.

use warpstep_isa::lanes::{ALL, Mask, WARP, each};
use warpstep_isa::{Order, Space};

use super::finding::Finding;
use super::place::Pc;
pub use super::place::{BufferId, Target};
use crate::ir::FunctionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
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
    pub halves: Halves,
    /// What a store writes or an atomic leaves: `bytes` for each of the 32 lanes. Empty for a load.
    pub data: Vec<u8>,
}

/// How the cells of each half of the warp lie, which can spare an observer a look at each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Halves {
    /// Each lane has the cell after that of the lane before.
    Runs,
    /// All lanes have the same cell.
    Cells,
    #[default]
    Other,
}

impl Access {
    /// The first lane of each half and its offset, if all lanes take part and the halves are runs.
    #[inline(always)]
    pub fn half_runs(&self) -> Option<[(usize, u32); 2]> {
        let are_runs = self.halves == Halves::Runs && self.lanes == ALL;
        are_runs.then(|| [0, WARP / 2].map(|lane| (lane, self.offsets[lane])))
    }

    /// Enough of its lanes to reach every cell, and to show which cells several lanes share.
    #[inline(always)]
    pub fn telling_lanes(&self) -> Mask {
        const TWO_OF_EACH: Mask = 0b11 | 0b11 << (WARP / 2);
        if self.halves == Halves::Cells && self.lanes == ALL { TWO_OF_EACH } else { self.lanes }
    }

    /// Adds other lanes of the same instruction and target.
    pub(in crate::engine) fn merge(mut self, other: Self) -> Self {
        let size = self.bytes as usize;
        for lane in each(other.lanes) {
            self.offsets[lane] = other.offsets[lane];
            if let Some(cell) = other.data.chunks(size).nth(lane) {
                self.data[lane * size..][..size].copy_from_slice(cell);
            }
        }
        Self { lanes: self.lanes | other.lanes, halves: Halves::Other, ..self }
    }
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
    /// Under the stack model: lanes stopped at a join further out, and will not come to the one at `join`.
    Missed {
        join: Pc,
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
    /// A lane took part in an even or an odd phase of the mbarrier at this offset in shared memory.
    Signalled {
        lane: usize,
        offset: u32,
        is_odd: bool,
    },
    /// A lane saw that such a phase has ended.
    Passed {
        lane: usize,
        offset: u32,
        is_odd: bool,
    },
    /// `malloc` gave out these bytes of the heap's buffer.
    Allocated {
        buffer: BufferId,
        bytes: std::ops::Range<usize>,
    },
}

/// What the current instruction has done, gathered only while an observer watches.
#[derive(Default)]
pub struct Log {
    pub is_on: bool,
    pub tolerates: bool,
    /// Whether accesses come without their data, which takes time to work out and to keep.
    pub omits_data: bool,
    pub accesses: Vec<Access>,
    pub changes: Vec<Change>,
    pub tolerated: Vec<Finding>,
}

impl Log {
    #[inline(always)]
    pub fn keeps_data(&self) -> bool {
        self.is_on && !self.omits_data
    }

    #[inline(always)]
    pub fn change(&mut self, change: impl FnOnce() -> Change) {
        if self.is_on {
            self.changes.push(change());
        }
    }
}
