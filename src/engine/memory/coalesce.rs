//! The coalescer and the shared-memory banks: what a warp's addresses cost.
//!
//! Offsets are aligned to the access's size, and count from the start of a line.

use warpstep_isa::lanes::{ALL, Mask, WARP, each, for_each, mask_of, per_lane};
use wide::u32x4;

use super::shape::previous;
use crate::base::counters::{GlobalCounters, LINE_BYTES, SECTOR_BYTES, SharedCounters};
use crate::engine::results::event::AccessKind;

pub const BANKS: u32 = 32;
pub const BANK_BYTES: u32 = 4;

/// Row `n` is all ones in lanes 0 to `n`.
static UP_TO: [[u32; WARP]; WARP] = {
    let mut rows = [[0; WARP]; WARP];
    let mut cell = 0;
    while cell < WARP * WARP {
        rows[cell / WARP][cell % WARP] = if cell % WARP <= cell / WARP { u32::MAX } else { 0 };
        cell += 1;
    }
    rows
};

/// For each lane, the least exclusive-or of its offset with that of an earlier lane. A lane is the
/// first in its aligned span of `2^n` bytes exactly if this is at least `2^n`.
#[inline(always)]
fn novelty(offsets: &[u32; WARP], lanes: Mask) -> [u32; WARP] {
    let mut least = [u32::MAX; WARP];
    for earlier in each(lanes) {
        let offset = offsets[earlier];
        let skipped = &UP_TO[earlier];
        least = per_lane(|lane| least[lane].min((offsets[lane] ^ offset) | skipped[lane]));
    }
    least
}

/// Every host has vectors of this many offsets. Left to itself, the compiler takes such short
/// loops apart.
const CHUNK: usize = 4;

/// How many lanes are the first in their line, in their sector and at their offset: a byte each.
#[derive(Clone, Copy)]
struct Firsts(u32);

impl Firsts {
    const LANE: u32 = 0x01_01_01;

    /// For a lane with this [`novelty`].
    #[inline(always)]
    const fn of(novelty: u32) -> u32 {
        (novelty >= LINE_BYTES) as u32
            | ((novelty >= SECTOR_BYTES) as u32) << 8
            | ((novelty > 0) as u32) << 16
    }

    #[inline(always)]
    fn cost(self, bytes: u32) -> GlobalCounters {
        let [transactions, sectors, distinct, _] = self.0.to_le_bytes().map(u64::from);
        GlobalCounters { requests: 1, transactions, sectors, bytes: distinct * u64::from(bytes) }
    }
}

/// [`Firsts::of`] by the novelty's leading zeros.
const FIRSTS: [u32; 33] = {
    let mut table = [0; 33];
    let mut zeros = 0;
    while zeros < 32 {
        table[zeros] = Firsts::of(u32::MAX >> zeros);
        zeros += 1;
    }
    table
};

/// Costs a request a lane at a time, so that few lanes are counted quickly.
pub trait Tally {
    /// `first` is the offset that will be added first.
    fn new(first: u32) -> Self;
    /// `count` offsets have been added before.
    fn add(&mut self, count: usize, offset: u32);
    /// `None` if it cannot tell.
    fn cost(&self, count: usize, bytes: u32) -> Option<GlobalCounters>;
}

/// For offsets that ascend, so that the nearest earlier one is the one just before.
pub struct Ascending {
    last: u32,
    firsts: u32,
    /// Negative once an offset has been lower than the one before.
    descents: i64,
}

impl Tally for Ascending {
    #[inline(always)]
    fn new(first: u32) -> Self {
        Self { last: first, firsts: Firsts::LANE, descents: 0 }
    }

    #[inline(always)]
    fn add(&mut self, _: usize, offset: u32) {
        self.firsts += FIRSTS[(offset ^ self.last).leading_zeros() as usize];
        self.descents |= i64::from(offset) - i64::from(self.last);
        self.last = offset;
    }

    #[inline(always)]
    fn cost(&self, _: usize, bytes: u32) -> Option<GlobalCounters> {
        (self.descents >= 0).then_some(Firsts(self.firsts).cost(bytes))
    }
}

/// For any offsets, which it keeps with no gaps. A chunk of filler comes first and more after. It is
/// near no offset, and counts for nothing itself.
pub struct List([u32; CHUNK + WARP]);

impl Tally for List {
    #[inline(always)]
    fn new(_: u32) -> Self {
        Self([u32::MAX; CHUNK + WARP])
    }

    #[inline(always)]
    fn add(&mut self, count: usize, offset: u32) {
        self.0[CHUNK + count % WARP] = offset;
    }

    #[inline(always)]
    fn cost(&self, count: usize, bytes: u32) -> Option<GlobalCounters> {
        Some(Firsts(self.firsts(count)).cost(bytes))
    }
}

impl List {
    /// Compares each of its first `length` offsets with all before it.
    #[inline(always)]
    fn firsts(&self, length: usize) -> u32 {
        let ends = CHUNK + length.min(WARP);
        let mut repeats = u32x4::ZERO;
        let mut start = CHUNK;
        while start < ends {
            let own = self.window(start);
            let mut least = u32x4::MAX;
            let mut earlier = 0;
            while earlier < start {
                let near = |shift: usize| own ^ self.window(earlier + shift);
                least = least.min(near(0).min(near(1))).min(near(2).min(near(3)));
                earlier += CHUNK;
            }
            let within = |size: u32, byte: u32| {
                (least & u32x4::splat(size.wrapping_neg())).simd_eq(u32x4::ZERO)
                    & u32x4::splat(1 << (8 * byte))
            };
            repeats += within(LINE_BYTES, 0) | within(SECTOR_BYTES, 1) | within(1, 2);
            start += CHUNK;
        }
        let [a, b, c, d] = repeats.to_array();
        length.next_multiple_of(CHUNK) as u32 * Firsts::LANE - (a + b + c + d)
    }

    #[inline(always)]
    fn window(&self, start: usize) -> u32x4 {
        let start = start.min(WARP);
        u32x4::from_array(self.0[start..start + CHUNK].try_into().expect("it has that length"))
    }
}

#[inline(always)]
pub fn global(offsets: &[u32; WARP], lanes: Mask, bytes: u32) -> GlobalCounters {
    if lanes == ALL {
        let before = previous(offsets);
        let novelty = match mask_of(|lane| offsets[lane] < before[lane]) {
            0 => per_lane(|lane| offsets[lane] ^ before[lane] | UP_TO[0][lane]),
            _ => novelty(offsets, ALL),
        };
        let mut firsts = 0;
        for lane in novelty {
            firsts += Firsts::of(lane);
        }
        return Firsts(firsts).cost(bytes);
    }
    match tally::<Ascending>(offsets, lanes, bytes) {
        Some(cost) => cost,
        None => tally::<List>(offsets, lanes, bytes).expect("a list can always tell"),
    }
}

#[inline(always)]
fn tally<T: Tally>(offsets: &[u32; WARP], lanes: Mask, bytes: u32) -> Option<GlobalCounters> {
    let mut tally = T::new(offsets[lanes.trailing_zeros() as usize % WARP]);
    for (count, lane) in each(lanes).enumerate() {
        tally.add(count, offsets[lane]);
    }
    tally.cost(lanes.count_ones() as usize, bytes)
}

/// The same for `length` bytes in a row.
#[inline(always)]
pub fn global_span(start: u32, length: u32) -> GlobalCounters {
    let spans = |size: u32| u64::from((start + length - 1) / size - start / size + 1);
    GlobalCounters {
        requests: 1,
        transactions: spans(LINE_BYTES),
        sectors: spans(SECTOR_BYTES),
        bytes: length.into(),
    }
}

#[inline(always)]
pub fn shared(offsets: &[u32; WARP], lanes: Mask, bytes: u32, kind: AccessKind) -> SharedCounters {
    // Within 32 words in a row, no two share a bank.
    let first = offsets[lanes.trailing_zeros() as usize % WARP] / BANK_BYTES * BANK_BYTES;
    let near = mask_of(|lane| offsets[lane].wrapping_sub(first) < BANKS * BANK_BYTES);
    if bytes <= BANK_BYTES && kind != AccessKind::Atomic && near & lanes == lanes {
        return SharedCounters { requests: 1, wavefronts: 1, bank_conflicts: 0 };
    }
    if bytes <= BANK_BYTES && kind == AccessKind::Atomic {
        let wavefronts = busiest_bank(offsets, lanes);
        return SharedCounters { requests: 1, wavefronts, bank_conflicts: wavefronts - 1 };
    }
    let mut wavefronts = 0;
    let mut groups = 0;
    for served in lane_groups(offsets, lanes, bytes, kind) {
        // Loads and stores of one word are served together; atomics take their turns.
        let wanted =
            if kind == AccessKind::Atomic { served } else { distinct_words(offsets, served) };
        wavefronts += busiest_bank(offsets, wanted);
        groups += 1;
    }
    SharedCounters { requests: 1, wavefronts, bank_conflicts: wavefronts - groups }
}

/// The banks serve 128 bytes at a time, so a wide access goes by half or quarter warps.
#[inline(always)]
fn lane_groups(
    offsets: &[u32; WARP],
    lanes: Mask,
    bytes: u32,
    kind: AccessKind,
) -> impl Iterator<Item = Mask> {
    let mut group = WARP as u32 * BANK_BYTES / bytes.max(BANK_BYTES);
    if group < WARP as u32
        && kind == AccessKind::Load
        && (pairs_agree(offsets, lanes, 1) || pairs_agree(offsets, lanes, 2))
    {
        group *= 2;
    }
    let firsts = (0..WARP as u32).step_by(group as usize);
    let groups = firsts.map(move |first| lanes & (ALL >> (WARP as u32 - group) << first));
    groups.filter(|&served| served != 0)
}

/// Lanes that the banks serve at once.
#[derive(Clone, Copy)]
pub struct Wavefront {
    pub lanes: Mask,
    /// Whether they had to wait, because other lanes wanted their banks.
    pub is_conflict: bool,
}

/// The wavefronts that [`shared`] counts, one by one, for a picture of them.
pub fn wavefronts(
    offsets: &[u32; WARP],
    lanes: Mask,
    bytes: u32,
    kind: AccessKind,
) -> Vec<Wavefront> {
    let mut all = Vec::new();
    for group in lane_groups(offsets, lanes, bytes, kind) {
        let mut waiting = group;
        while waiting != 0 {
            let mut served = 0;
            let mut words = [None; BANKS as usize];
            for lane in each(waiting) {
                let word = offsets[lane] / BANK_BYTES;
                let taken = &mut words[(word % BANKS) as usize];
                if taken.is_none_or(|other| other == word && kind != AccessKind::Atomic) {
                    *taken = Some(word);
                    served |= 1 << lane;
                }
            }
            all.push(Wavefront { lanes: served, is_conflict: waiting != group });
            waiting &= !served;
        }
    }
    all
}

fn pairs_agree(offsets: &[u32; WARP], lanes: Mask, distance: usize) -> bool {
    each(lanes).all(|lane| {
        lanes >> (lane ^ distance) & 1 == 0 || offsets[lane] == offsets[lane ^ distance]
    })
}

#[inline(always)]
fn distinct_words(offsets: &[u32; WARP], lanes: Mask) -> Mask {
    if all_banks_differ(offsets, lanes) {
        return lanes;
    }
    let novelty = novelty(offsets, lanes);
    mask_of(|lane| novelty[lane] >= BANK_BYTES) & lanes
}

#[inline(always)]
fn all_banks_differ(offsets: &[u32; WARP], lanes: Mask) -> bool {
    let banks = per_lane(|lane| (lanes >> lane & 1) << (offsets[lane] / BANK_BYTES % BANKS));
    banks.iter().fold(0, |all, bank| all | bank).count_ones() == lanes.count_ones()
}

/// A wide access is aligned, so its other words meet the same conflicts as its first.
#[inline(always)]
fn busiest_bank(offsets: &[u32; WARP], lanes: Mask) -> u64 {
    if all_banks_differ(offsets, lanes) {
        return 1;
    }
    let mut wanted = [0_u8; BANKS as usize];
    for_each(lanes, |lane| wanted[(offsets[lane] / BANK_BYTES % BANKS) as usize] += 1);
    wanted.iter().fold(0, |most, &count| most.max(count)).into()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(2000))]

        #[test]
        fn a_global_request_costs_the_lines_and_sectors_that_it_touches(
            mut offsets in proptest::array::uniform32(0..3000_u32),
            (spread, is_sorted) in (1..3000_u32, any::<bool>()),
            lanes in prop_oneof![Just(ALL), 1..=ALL, 1..256_u32],
        ) {
            offsets = offsets.map(|offset| offset % spread);
            if is_sorted {
                offsets.sort_unstable();
            }
            let spans = |size| each(lanes).map(|lane| offsets[lane] / size).collect::<BTreeSet<_>>().len() as u64;
            let cost = global(&offsets, lanes, 1);
            prop_assert_eq!([cost.transactions, cost.sectors, cost.bytes], [LINE_BYTES, SECTOR_BYTES, 1].map(spans));
        }

        #[test]
        fn the_wavefronts_drawn_are_those_counted(
            slots in proptest::array::uniform32(0..200_u32),
            (spread, shared_by) in (1..200_u32, 0..3_usize),
            lanes in prop_oneof![Just(ALL), 1..=ALL],
            bytes in proptest::sample::select(&[1, 2, 4, 8, 16][..]),
            kind in proptest::sample::select(&[AccessKind::Load, AccessKind::Store, AccessKind::Atomic][..]),
        ) {
            let offsets = per_lane(|lane| slots[lane >> shared_by] % spread * bytes);
            let counted = shared(&offsets, lanes, bytes, kind);
            let drawn = wavefronts(&offsets, lanes, bytes, kind);
            prop_assert_eq!(drawn.len() as u64, counted.wavefronts);
            let conflicts = drawn.iter().filter(|it| it.is_conflict).count();
            prop_assert_eq!(conflicts as u64, counted.bank_conflicts);
            prop_assert_eq!(drawn.iter().map(|it| u64::from(it.lanes)).sum::<u64>(), u64::from(lanes));
        }
    }
}
