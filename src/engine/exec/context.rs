//! What a block runs in, and the ways in which its turn can end.

use warpstep_isa::lanes::{Mask, Values, WARP, each};

use super::counting::RawCounters;
use super::head_start::HeadStart;
use super::observer::Observer;
use crate::base::counters::SECTOR_BYTES;
use crate::engine::compile::image::{Edge, Kind};
use crate::engine::compile::launch::Launch;
use crate::engine::compile::shuffle::LaneOrder;
use crate::engine::memory::forwarding::StoreForwarding;
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::event::{BufferId, Log};
use crate::engine::results::finding::Finding;
use crate::engine::results::place::Pc;

/// What a block runs in.
pub struct Context<'a, 'o> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    pub writes: &'a mut StoreBuffer,
    pub forwarding: &'a mut StoreForwarding,
    pub counters: &'a mut RawCounters,
    pub observer: Option<&'a mut (dyn Observer + 'o)>,
    /// The steps left in this turn.
    pub fuel: i64,
    /// Whether `writes` holds every uncommitted write, so that nothing needs to park.
    pub serial: bool,
    pub output: Vec<u8>,
    /// What the observer has taken, in steps.
    pub watching: u64,
    /// Whether a warp has read something that another thread may be about to write.
    pub has_polled: bool,
    /// If it is `Some`, it gets the sector of each global access's first lane.
    pub sectors: Option<Vec<Sector>>,
    /// For the current instruction, under `--shuffle`.
    pub(super) lane_order: Option<LaneOrder>,
    pub(super) log: Log,
    pub(super) head_start: HeadStart,
    /// Room for a collective's reads and writes.
    pub(super) operands: Vec<Values>,
}

/// 32 aligned bytes of a buffer.
#[derive(Clone, Copy)]
pub struct Sector {
    pub buffer: BufferId,
    pub index: u32,
}

impl<'a, 'o> Context<'a, 'o> {
    pub fn new(
        launch: &'a Launch,
        memory: &'a Memory,
        writes: &'a mut StoreBuffer,
        forwarding: &'a mut StoreForwarding,
        counters: &'a mut RawCounters,
        observer: Option<&'a mut (dyn Observer + 'o)>,
    ) -> Self {
        let omits_data = observer.as_ref().is_some_and(|observer| !observer.needs_data());
        Self {
            launch,
            memory,
            writes,
            forwarding,
            counters,
            observer,
            fuel: 0,
            serial: true,
            output: Vec::new(),
            watching: 0,
            has_polled: false,
            sectors: None,
            lane_order: None,
            log: Log { omits_data, ..Log::default() },
            head_start: HeadStart::default(),
            operands: Vec::new(),
        }
    }

    /// The order in which these lanes print.
    pub(super) fn in_order(&self, lanes: Mask) -> Vec<usize> {
        self.lane_order.map_or_else(|| each(lanes).collect(), |order| order.of(lanes).collect())
    }

    /// Whether this instruction has to wait for the serial phase.
    #[inline(always)]
    pub(super) fn must_park(&self, pc: Pc) -> bool {
        !self.serial && self.launch.image.sites[pc as usize].kind == (Kind::Poll { parks: true })
    }

    pub fn watches(&self, block: u64) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.watches(block))
    }
}

/// Adds an access to [`Context::sectors`]. `offset` gives the byte that a lane accesses.
#[inline(always)]
pub(super) fn reach(
    sectors: &mut Option<Vec<Sector>>,
    buffer: BufferId,
    lanes: Mask,
    offset: impl Fn(usize) -> u32,
) {
    if let Some(sectors) = sectors {
        push_sector(sectors, buffer, offset(lanes.trailing_zeros() as usize % WARP));
    }
}

#[cold]
fn push_sector(sectors: &mut Vec<Sector>, buffer: BufferId, offset: u32) {
    sectors.push(Sector { buffer, index: offset / SECTOR_BYTES });
}

/// How a warp's turn, or a part of it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slice {
    /// It may go on, if it has lanes that can.
    Ran,
    /// It needs the serial phase.
    Parked,
    /// It is waiting for another warp's write.
    Spinning,
}

pub type Faulting<T> = Result<T, Box<Finding>>;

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

/// An instruction being carried out for some lanes of a warp.
#[derive(Clone, Copy)]
pub struct At {
    pub warp: usize,
    pub pc: Pc,
    /// Those that its guard lets through.
    pub lanes: Mask,
    pub next: Edge,
}
