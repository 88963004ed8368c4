//! What a host thread keeps for each memory instruction: its counts, and its short cut.

use warpstep_isa::lanes::{Row, SharedMemory};

use crate::base::counters::{GlobalCounters, SharedCounters};
use crate::engine::compile::memory_operation::MemoryOperation;
use crate::engine::memory::global::Memory;
use crate::engine::memory::inline_cache::InlineCache;
use crate::engine::memory::prefetch::Prefetcher;
use crate::engine::memory::store_buffer::StoreBuffer;

#[derive(Clone, Default)]
pub struct Traffic {
    pub global: [GlobalCounters; 3],
    pub shared: [SharedCounters; 3],
    /// Of global atomics: the bytes that their lanes asked for, each lane on its own, and the lanes.
    pub atomic_bytes: u64,
    pub atomic_lanes: u64,
    pub cache: InlineCache,
    pub short_cut: ShortCut,
}

/// What an instruction tries first. It is chosen to suit the instruction's recent accesses.
#[derive(Clone, Copy)]
pub struct ShortCut {
    pub routine: Routine,
    /// If so, it needs no pattern. An atomic on scattered shared words counts as one too.
    pub is_gather: bool,
}

impl Default for ShortCut {
    fn default() -> Self {
        Self { routine: |_, _, _, _, _| None, is_gather: false }
    }
}

/// Carries out an access, given its lanes and lane 0's offset. Returns the steps that it costs
/// beyond those of the instruction.
pub type Routine =
    fn(&MemoryOperation, &mut [Row], [u32; 2], &mut Traffic, &mut Reach<'_>) -> Option<u32>;

/// All else that a [`Routine`] may use.
pub struct Reach<'a> {
    pub shared: &'a mut SharedMemory,
    /// `None` while the watchdog wants to hear of global accesses, which only the general path tells.
    pub memory: Option<&'a Memory>,
    pub writes: &'a mut StoreBuffer,
    pub prefetcher: &'a mut Prefetcher,
}
