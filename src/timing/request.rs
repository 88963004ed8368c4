//! What an access asks of the memory system, worked out from its lanes' addresses.

use std::ops::Range;

use smallvec::SmallVec;
use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, WARP, each, mask_of};

use super::GpuDescription;
use super::cache::scatter;
use super::compiler::Traffic;
use crate::base::counters::{LINE_BYTES, SECTOR_BYTES};
use crate::engine::{Access, AccessKind, Memory, Target, coalesce};

/// The sectors of one 128-byte line that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transaction {
    /// Counted through all buffers.
    pub line: u32,
    pub sectors: u8,
    /// Those of them that a store fills only in part.
    pub partial: u8,
    /// How many more passes over them an atomic takes, for lanes on the same word.
    pub repeats: u8,
    pub kind: AccessKind,
}

/// A stretch has at most 1,024 accesses of 32 lanes, so 16 bits count them.
pub type Transactions = SmallVec<[Transaction; 3]>;

/// What an access that has been executed will ask of the memory port, once it is given its cycle.
#[derive(Clone, Default)]
pub struct Request {
    /// Into its stretch's.
    pub transactions: Range<u16>,
    /// The passes through L1 that those take if all of them hit.
    pub passes: u16,
    pub wavefronts: u16,
    /// Passes through L1 for local and const memory.
    pub private_passes: u16,
    /// The sectors that a store to local memory sends on to L2.
    pub private_sectors: u16,
}

impl Request {
    #[inline(always)]
    pub fn new(
        (accesses, traffic): (&[Access], Traffic),
        transactions: &mut Transactions,
        memory: &Memory,
        machine: &GpuDescription,
    ) -> Self {
        let first = transactions.len();
        let mut request = Self::default();
        for access in accesses {
            let Access { offsets, lanes, bytes, kind, .. } = access;
            match (access.space, access.target) {
                (Space::Global, Target::Buffer(id)) => {
                    add_transactions(transactions, first, access, memory.first_line(id));
                    if traffic.lanes_take_turns {
                        count_repeats(&mut transactions[first..], access, memory.first_line(id));
                    }
                }
                (Space::Shared, _) => {
                    let kind = if traffic.counts_lanes { AccessKind::Store } else { *kind };
                    let wavefronts = coalesce::shared(offsets, *lanes, *bytes, kind).wavefronts;
                    request.wavefronts += (wavefronts as u16) << u8::from(traffic.is_swap_loop);
                }
                _ => request.add_private(access, machine),
            }
        }
        request.passes = match (accesses, transactions.len() - first) {
            ([access], lines @ 1..) => passes(access, lines, machine),
            (_, lines) => lines as u16,
        };
        request.transactions = first as u16..transactions.len() as u16;
        request
    }

    fn add_private(&mut self, access: &Access, machine: &GpuDescription) {
        let words = access.bytes.div_ceil(4) as u16;
        let places = |lanes| distinct(&access.offsets, lanes).count_ones() as u16;
        let passes = match access.space {
            Space::Const if machine.interval.constant > 0 => {
                places(access.lanes) * machine.interval.constant as u16
            }
            // Each word of local memory is a line, which has that word of every lane.
            Space::Local if machine.memory.write_through => {
                let lines = places(access.lanes);
                if access.kind != AccessKind::Load {
                    let masks = if lines > 1 && machine.memory.partial_sectors { lines } else { 0 };
                    let eights = [0, 8, 16, 24].map(|first| access.lanes & 0xff << first);
                    self.private_sectors +=
                        words * (eights.map(places).iter().sum::<u16>() + masks);
                }
                lines.div_ceil(machine.memory.l1_lines_per_cycle as u16)
            }
            _ => 1,
        };
        self.private_passes += words * passes;
    }
}

/// An L1 that looks up several lines at once is still bound by its banks, and by the word a cycle
/// that it gives each lane.
#[inline(always)]
fn passes(access: &Access, lines: usize, machine: &GpuDescription) -> u16 {
    let Access { offsets, lanes, bytes, kind, .. } = access;
    let passes = match machine.memory.l1_lines_per_cycle {
        at_once if at_once == 1 || *kind != AccessKind::Load => lines as u64,
        _ if lines == 1 => bytes.div_ceil(4).into(),
        at_once => (coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts)
            .max((lines as u64).div_ceil(at_once))
            .max(u64::from(bytes / 4)),
    };
    passes as u16
}

/// The first lane with each offset.
fn distinct(offsets: &[u32; WARP], lanes: Mask) -> Mask {
    let (mut firsts, mut rest) = (0, lanes);
    while let Some(&offset) = offsets.get(rest.trailing_zeros() as usize) {
        firsts |= rest & rest.wrapping_neg();
        rest &= !mask_of(|lane| offsets[lane] == offset);
    }
    firsts
}

/// A pass over a sector serves one lane of each word, so its busiest word says how many it takes.
fn count_repeats(transactions: &mut [Transaction], access: &Access, first_line: u32) {
    let sectors = access.offsets.map(|offset| offset / SECTOR_BYTES);
    let mut waiting = access.lanes & !distinct(&access.offsets, access.lanes);
    while waiting != 0 {
        let served = distinct(&access.offsets, waiting);
        for lane in each(distinct(&sectors, served)) {
            let line = first_line + access.offsets[lane] / LINE_BYTES;
            transactions.iter_mut().filter(|it| it.line == line).for_each(|it| it.repeats += 1);
        }
        waiting &= !served;
    }
}

/// Adds an access to the transactions from `first` on, which are those of its instruction. They stay
/// in the order of their first lanes.
#[inline(always)]
fn add_transactions(all: &mut Transactions, first: usize, access: &Access, first_line: u32) {
    let Access { offsets, lanes, kind, bytes, .. } = access;
    let sector = |lane: usize| offsets[lane % WARP] / SECTOR_BYTES;
    let repeats = mask_of(|lane| sector(lane) == sector(lane + WARP - 1)) & lanes << 1 & lanes;
    let mut lanes = each(lanes & !repeats).peekable();
    // A Bloom filter spares most searches among the lines of a gather.
    let mut filter = [if all.len() > first { u64::MAX } else { 0 }; 8];
    // The lane's sector, and that again unless it and the lanes after it fill that.
    let sector_bits = |lane: usize| {
        let bit = 1_u8 << (offsets[lane] % LINE_BYTES / SECTOR_BYTES);
        let is_partial = *kind == AccessKind::Store
            && ((repeats >> lane >> 1).trailing_ones() + 1) * bytes < SECTOR_BYTES;
        (bit, if is_partial { bit } else { 0 })
    };
    while let Some(lane) = lanes.next() {
        let own_line = offsets[lane] / LINE_BYTES;
        let (mut sectors, mut partial) = sector_bits(lane);
        while let Some(next) = lanes.next_if(|&next| offsets[next] / LINE_BYTES == own_line) {
            let bits = sector_bits(next);
            sectors |= bits.0;
            partial |= bits.1;
        }
        let line = first_line + own_line;
        let hash = scatter(line) >> 23;
        let (word, bit) = (&mut filter[hash as usize / 64], 1 << (hash % 64));
        if *word & bit != 0
            && let Some(known) = all[first..].iter_mut().rfind(|known| known.line == line)
        {
            known.sectors |= sectors;
            known.partial |= partial;
        } else {
            *word |= bit;
            all.push(Transaction { line, sectors, partial, repeats: 0, kind: *kind });
        }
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
