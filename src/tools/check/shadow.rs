//! Which bytes and registers hold a value that nothing wrote, and where each such value came from.

use std::ops::Range;

use warpstep_isa::lanes::{ALL, Mask, WARP, each};

use crate::base::host_memory;

/// An index into the launch's list of origins, or one of the two constants.
pub type Origin = u32;
pub const DEFINED: Origin = u32::MAX;
/// Nothing has written it, and no instruction has read it yet.
pub const UNWRITTEN: Origin = u32::MAX - 1;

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

#[derive(Clone, Default)]
pub struct WarpShadow {
    /// Of all linked functions. It is empty for as long as no register that can be read is undefined.
    pub registers: Vec<Taint>,
    /// For each lane; grown as it is used.
    pub stacks: Vec<Vec<Origin>>,
    /// For each lane: the functions that it is in, and where their frames start.
    pub frames: Vec<Vec<(crate::ir::FunctionId, u32)>>,
}

impl WarpShadow {
    pub fn stack(&mut self, lane: usize, range: Range<usize>) -> &mut [Origin] {
        self.stacks.resize(WARP, Vec::new());
        let stack = &mut self.stacks[lane];
        host_memory::reserve(stack, range.end);
        stack.resize(stack.len().max(range.end), UNWRITTEN);
        &mut stack[range]
    }
}

#[derive(Default)]
pub struct SharedShadow {
    /// By byte.
    pub is_defined: Vec<bool>,
    /// Of the bytes that are not. It is empty until an undefined value is stored.
    origins: Vec<Origin>,
}

impl SharedShadow {
    pub fn reset(&mut self, bytes: usize) {
        self.is_defined.clear();
        self.is_defined.resize(bytes, false);
        self.origins.clear();
    }

    pub fn origin(&self, byte: usize) -> Origin {
        match self.is_defined[byte] {
            true => DEFINED,
            false => self.origins.get(byte).copied().unwrap_or(UNWRITTEN),
        }
    }

    pub fn fill(&mut self, bytes: Range<usize>, origin: Origin) {
        self.is_defined[bytes.clone()].fill(origin == DEFINED);
        if origin != DEFINED {
            self.origins.resize(self.is_defined.len(), UNWRITTEN);
            self.origins[bytes].fill(origin);
        }
    }
}

#[derive(Default)]
pub struct BlockShadow {
    pub warps: Vec<WarpShadow>,
    pub shared: SharedShadow,
}
