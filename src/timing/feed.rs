//! Drives the execution core, and turns what it does into work for the memory system.

use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;
use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, WARP, each, mask_of};

use super::code::{Code, Port};
use crate::base::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::engine::{
    Access, AccessKind, Block, Change, Context, Finding, Launch, Memory, Observer, Pacer,
    PacingLog, Pause, Pc, RawCounters, Slice, Step, StoreBuffer, StoreForwarding, Target, coalesce,
};

/// The sectors of one 128-byte line that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transaction {
    /// Counted through all buffers.
    pub line: u32,
    pub sectors: u8,
    pub kind: AccessKind,
}

/// A stretch has at most 256 accesses of 32 lanes, so 16 bits count them.
type Transactions = SmallVec<[Transaction; 3]>;

/// What an access that has been executed will ask of the memory port, once it is given its cycle.
#[derive(Clone, Default)]
pub struct Request {
    /// Into [`Record::transactions`].
    pub transactions: Range<u16>,
    pub wavefronts: u16,
    /// Passes through L1 for local and const memory.
    pub private_passes: u16,
}

/// What a warp's latest instructions did.
#[derive(Default)]
pub struct Record {
    /// The lanes that they were issued for.
    pub active: Mask,
    /// The engine's own note, on the branch that follows them.
    jumping: Mask,
    /// The [`Port::recorded_before`] of the first of them.
    first_request: u32,
    requests: SmallVec<[Request; 3]>,
    pub transactions: Transactions,
    /// Whether they end with the branch after their stretch.
    pub has_branched: bool,
    pub opened_barrier: bool,
    pub is_spinning: bool,
}

impl Record {
    #[inline(always)]
    fn add(&mut self, port: Port, request: Request) {
        while self.requests.len() < (port.recorded_before - self.first_request) as usize {
            self.requests.push(Request::default());
        }
        self.requests.push(request);
    }

    #[inline(always)]
    pub fn request(&self, port: Port) -> Request {
        if !port.is_recorded {
            return Request { wavefronts: 1, ..Request::default() };
        }
        let at = port.recorded_before - self.first_request;
        self.requests.get(at as usize).cloned().unwrap_or_default()
    }
}

/// Adds an access to the transactions from `first` on, which are those of its instruction. They stay
/// in the order of their first lanes.
#[inline(always)]
fn add_transactions(all: &mut Transactions, first: usize, access: &Access, first_line: u32) {
    let Access { offsets, lanes, kind, .. } = access;
    let sector = |lane: usize| offsets[lane % WARP] / SECTOR_BYTES;
    let repeats = mask_of(|lane| sector(lane) == sector(lane + WARP - 1)) & lanes << 1;
    let mut lanes = each(lanes & !repeats).map(|lane| offsets[lane]).peekable();
    // A Bloom filter spares most searches among the lines of a gather.
    let mut filter = [if all.len() > first { u64::MAX } else { 0 }; 8];
    let sector_bit = |offset: u32| 1_u8 << (offset % LINE_BYTES / SECTOR_BYTES);
    while let Some(offset) = lanes.next() {
        let mut sectors = sector_bit(offset);
        while let Some(next) = lanes.next_if(|next| next / LINE_BYTES == offset / LINE_BYTES) {
            sectors |= sector_bit(next);
        }
        let line = first_line + offset / LINE_BYTES;
        let hash = line.wrapping_mul(0x9e37_79b9) >> 23;
        let (word, bit) = (&mut filter[hash as usize / 64], 1 << (hash % 64));
        if *word & bit != 0
            && let Some(known) = all[first..].iter_mut().rfind(|known| known.line == line)
        {
            known.sectors |= sectors;
        } else {
            *word |= bit;
            all.push(Transaction { line, sectors, kind: *kind });
        }
    }
}

struct Recorder<'a> {
    record: &'a mut Record,
    code: &'a Code,
    memory: &'a Memory,
}

impl Pacer for Recorder<'_> {
    #[inline(always)]
    fn accessed(&mut self, pc: Pc, accesses: &[Access]) {
        let port = self.code.ports[pc as usize];
        if !port.is_recorded {
            return;
        }
        let transactions = &mut self.record.transactions;
        let first = transactions.len();
        let mut request = Request::default();
        for access in accesses {
            let Access { offsets, lanes, bytes, kind, .. } = access;
            match (access.space, access.target) {
                (Space::Global, Target::Buffer(id)) => {
                    add_transactions(transactions, first, access, self.memory.first_line(id))
                }
                (Space::Shared, _) => {
                    request.wavefronts +=
                        coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts as u16;
                }
                _ => request.private_passes += bytes.div_ceil(4) as u16,
            }
        }
        request.transactions = first as u16..transactions.len() as u16;
        self.record.add(port, request);
    }

    #[inline(always)]
    fn used_banks(&mut self, pc: Pc, wavefronts: u32) {
        let request = Request { wavefronts: wavefronts as u16, ..Request::default() };
        self.record.add(self.code.ports[pc as usize], request);
    }

    #[inline(always)]
    fn branched(&mut self) {
        self.record.has_branched = true;
    }

    fn opened_barrier(&mut self) {
        self.record.opened_barrier = true;
    }
}

/// For a launch that is not paced.
impl Observer for Recorder<'_> {
    fn absorb(&mut self, _: &Block, _: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.accessed(step.pc, step.accesses);
        self.record.opened_barrier |=
            step.changes.iter().any(|change| matches!(change, Change::Released { .. }));
        ControlFlow::Continue(())
    }
}

pub struct Feed<'a> {
    launch: &'a Launch,
    memory: &'a mut Memory,
    writes: StoreBuffer,
    forwarding: StoreForwarding,
    counters: RawCounters,
    log: PacingLog,
}

impl<'a> Feed<'a> {
    pub fn new(launch: &'a Launch, memory: &'a mut Memory) -> Self {
        let (writes, forwarding, log) = Default::default();
        Self { launch, memory, writes, forwarding, counters: RawCounters::new(launch), log }
    }

    /// Executes a warp's next `count` instructions: a whole stretch, or one terminator. Their writes
    /// take effect at once.
    pub fn execute(
        &mut self,
        (block, warp): (&mut Block, usize),
        count: u32,
        code: &Code,
        record: &mut Record,
    ) -> Result<(), Box<Finding>> {
        let path = block.warps[warp].running().expect("the warp has something to run");
        let pc = path.pc;
        record.active = path.lanes;
        record.first_request = code.ports[pc as usize].recorded_before;
        record.has_branched = false;
        record.requests.clear();
        record.transactions.clear();

        let Self { launch, memory, writes, forwarding, counters, log } = self;
        let mut jumping = record.jumping;
        let mut recorder = Recorder { record, code, memory };
        let slice = if code.is_paced {
            let mut context = Context::new(launch, memory, writes, forwarding, counters, None);
            block.pace((warp, &mut jumping), log, &mut recorder, &mut context)?
        } else {
            let mut context =
                Context::new(launch, memory, writes, forwarding, counters, Some(&mut recorder));
            match block.advance(warp, count, &mut context) {
                Err(Pause::Fault(fault)) => return Err(fault),
                slice => slice.unwrap_or(Slice::Ran),
            }
        };
        record.jumping = jumping;
        record.is_spinning |= slice == Slice::Spinning;
        if writes.weight() > 0 {
            writes.commit(memory);
            writes.clear();
            forwarding.clear();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use proptest::prelude::*;
    use warpstep_isa::lanes::{ALL, per_lane};

    use super::*;
    use crate::engine::BufferId;

    fn access() -> impl Strategy<Value = Access> {
        let slots = proptest::array::uniform32(0..100_000_u32);
        let spread = prop_oneof![1..200_u32, Just(100_000)];
        (slots, spread, 0..4_usize, prop_oneof![Just(ALL), 1..=ALL]).prop_map(
            |(slots, spread, shared_by, lanes)| Access {
                kind: AccessKind::Load,
                space: Space::Global,
                target: Target::Buffer(BufferId(0)),
                order: Default::default(),
                lanes,
                bytes: 4,
                offsets: per_lane(|lane| slots[lane >> shared_by] % spread * 4),
                halves: Default::default(),
                data: Vec::new(),
            },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]

        #[test]
        fn each_line_is_one_transaction_in_the_order_of_its_first_lane(
            accesses in prop::collection::vec(access(), 1..3),
        ) {
            let mut got = Transactions::new();
            let mut wanted = IndexMap::<u32, u8>::new();
            for access in &accesses {
                add_transactions(&mut got, 0, access, 7);
                for offset in each(access.lanes).map(|lane| access.offsets[lane]) {
                    *wanted.entry(7 + offset / 128).or_default() |= 1 << (offset / 32 % 4);
                }
            }
            let got: Vec<_> = got.iter().map(|it| (it.line, it.sectors)).collect();
            prop_assert_eq!(got, Vec::from_iter(wanted));
        }
    }
}
