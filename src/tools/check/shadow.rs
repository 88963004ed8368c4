//! Which bytes and registers hold a value that nothing wrote, and where each such value came from.

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::{ALL, Mask, WARP, each};

use crate::base::host_memory;
use crate::engine::{BufferId, Memory};

/// An index into the launch's list of origins, or one of the two constants.
pub type Origin = u32;
pub const DEFINED: Origin = u32::MAX;
/// Nothing has written it, and no instruction has read it yet.
pub const UNWRITTEN: Origin = u32::MAX - 1;

/// The bytes that have been written, of the buffers that started uninitialised.
#[derive(Clone, Default)]
pub struct Written(FxHashMap<BufferId, Vec<bool>>);

impl Written {
    pub fn forget(&mut self, id: BufferId) {
        self.0.remove(&id);
    }

    /// `None` for a buffer that is defined throughout.
    pub fn bytes(&mut self, memory: &Memory, id: BufferId) -> Option<&mut [bool]> {
        let buffer = Some(memory.buffer(id)).filter(|buffer| !buffer.initialized)?;
        Some(self.0.entry(id).or_insert_with(|| {
            host_memory::require(buffer.bytes.len());
            vec![false; buffer.bytes.len()]
        }))
    }
}

/// The state of one value in each lane.
#[derive(Clone, Default)]
pub struct Taint {
    /// The lanes in which it is undefined.
    pub lanes: Mask,
    /// The lanes in which only some bytes are, as in a struct with padding.
    pub partly: Mask,
    /// `None` stands for [`UNWRITTEN`] throughout.
    origins: Option<Box<[Origin; WARP]>>,
}

impl Taint {
    pub const UNWRITTEN: Self = Self { lanes: ALL, partly: 0, origins: None };

    pub fn any(&self) -> Mask {
        self.lanes | self.partly
    }

    pub fn origin(&self, lane: usize) -> Origin {
        match &self.origins {
            _ if self.any() >> lane & 1 == 0 => DEFINED,
            Some(origins) => origins[lane],
            None => UNWRITTEN,
        }
    }

    /// The origin, unless any byte is defined.
    pub fn whole_origin(&self, lane: usize) -> Origin {
        if self.lanes >> lane & 1 == 1 { self.origin(lane) } else { DEFINED }
    }

    pub fn set(&mut self, lane: usize, origin: Origin, partly: bool) {
        self.clear(1 << lane);
        if origin != DEFINED {
            *if partly { &mut self.partly } else { &mut self.lanes } |= 1 << lane;
            self.origins.get_or_insert_with(|| Box::new([UNWRITTEN; WARP]))[lane] = origin;
        }
    }

    pub fn clear(&mut self, lanes: Mask) {
        (self.lanes, self.partly) = (self.lanes & !lanes, self.partly & !lanes);
    }

    /// Takes on the state of `other` in these lanes.
    pub fn assign(&mut self, other: &Self, lanes: Mask) {
        self.clear(lanes);
        each(lanes & other.any())
            .for_each(|lane| self.set(lane, other.origin(lane), other.partly >> lane & 1 == 1));
    }

    /// Becomes wholly undefined in those of these lanes where `other` is undefined at all.
    pub fn spread(&mut self, other: &Self, lanes: Mask) {
        each(lanes & other.any() & !self.lanes)
            .for_each(|lane| self.set(lane, other.origin(lane), false));
    }
}

#[derive(Clone)]
pub struct WarpShadow {
    /// Of all linked functions.
    pub registers: Vec<Taint>,
    /// For each lane; grown as it is used.
    pub stacks: Vec<Vec<Origin>>,
    /// For each lane: the functions that it is in, and where their frames start.
    pub frames: Vec<Vec<(crate::ir::FunctionId, u32)>>,
}

impl WarpShadow {
    pub fn stack(&mut self, lane: usize, range: std::ops::Range<usize>) -> &mut [Origin] {
        self.stacks.resize(WARP, Vec::new());
        let stack = &mut self.stacks[lane];
        host_memory::reserve(stack, range.end);
        stack.resize(stack.len().max(range.end), UNWRITTEN);
        &mut stack[range]
    }
}

pub struct BlockShadow {
    pub warps: Vec<WarpShadow>,
    pub shared: Vec<Origin>,
}
