//! The coalescer and the shared-memory banks: what a warp's addresses cost.
//!
//! Offsets are aligned to the access's size, and count from the start of a line.

use warpstep_isa::lanes::{ALL, Mask, WARP, each, for_each, mask_of, per_lane};
use wide::u32x4;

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

/// The offsets of a request's lanes, with no gaps, so that few lanes are counted quickly. A chunk of
/// filler comes first and more after. It is near no offset, and counts for nothing itself.
pub struct List([u32; CHUNK + WARP]);

impl List {
    #[inline(always)]
    pub fn new() -> Self {
        Self([u32::MAX; CHUNK + WARP])
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, offset: u32) {
        self.0[CHUNK + at % WARP] = offset;
    }

    /// That of its first `length` offsets.
    #[inline(always)]
    pub fn cost(&self, length: usize, bytes: u32) -> GlobalCounters {
        let ends = CHUNK + length.min(WARP);
        let mut repeats = Repeats::default();
        if length <= 2 * CHUNK || !self.add_ascending(ends, &mut repeats) {
            repeats = Repeats::default();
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
                repeats.add(least);
                start += CHUNK;
            }
        }
        let [transactions, sectors, distinct] = repeats.firsts(length.next_multiple_of(CHUNK));
        GlobalCounters { requests: 1, transactions, sectors, bytes: distinct * u64::from(bytes) }
    }

    /// If they ascend, the nearest earlier offset is the one just before.
    #[inline(always)]
    fn add_ascending(&self, ends: usize, repeats: &mut Repeats) -> bool {
        let mut start = CHUNK;
        let mut descents = u32x4::ZERO;
        while start < ends {
            let own = self.window(start);
            let before = self.window(start - 1);
            descents |= own.simd_lt(before) & before.simd_lt(u32x4::MAX);
            repeats.add((own ^ before) & own.simd_lt(u32x4::MAX));
            start += CHUNK;
        }
        descents.none()
    }

    #[inline(always)]
    fn window(&self, start: usize) -> u32x4 {
        let start = start.min(WARP);
        u32x4::from_array(self.0[start..start + CHUNK].try_into().expect("it has that length"))
    }
}

/// How many lanes follow another into its line, into its sector and to its offset: a byte each.
#[derive(Default)]
struct Repeats(u32x4);

impl Repeats {
    /// Takes in a chunk of what [`novelty`] gives.
    #[inline(always)]
    fn add(&mut self, novelty: u32x4) {
        let within = |size: u32, byte: u32| {
            (novelty & u32x4::splat(size.wrapping_neg())).simd_eq(u32x4::ZERO)
                & u32x4::splat(1 << (8 * byte))
        };
        self.0 += within(LINE_BYTES, 0) | within(SECTOR_BYTES, 1) | within(1, 2);
    }

    /// How many of `lanes` are the first there.
    #[inline(always)]
    fn firsts(&self, lanes: usize) -> [u64; 3] {
        let [a, b, c, d] = self.0.to_array();
        let [lines, sectors, offsets, _] =
            (lanes as u32 * 0x01_01_01 - (a + b + c + d)).to_le_bytes();
        [lines.into(), sectors.into(), offsets.into()]
    }
}

#[inline(always)]
pub fn global(offsets: &[u32; WARP], lanes: Mask, bytes: u32) -> GlobalCounters {
    let mut list = List::new();
    let mut length = 0;
    for lane in each(lanes) {
        list.set(length, offsets[lane]);
        length += 1;
    }
    list.cost(length, bytes)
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
    let first = offsets[lanes.trailing_zeros() as usize % WARP];
    let near = mask_of(|lane| offsets[lane].wrapping_sub(first) < BANKS * BANK_BYTES);
    if bytes == BANK_BYTES && kind != AccessKind::Atomic && near & lanes == lanes {
        return SharedCounters { requests: 1, wavefronts: 1, bank_conflicts: 0 };
    }
    let mut group = WARP as u32 * BANK_BYTES / bytes.max(BANK_BYTES);
    if group < WARP as u32
        && kind == AccessKind::Load
        && (pairs_agree(offsets, lanes, 1) || pairs_agree(offsets, lanes, 2))
    {
        group *= 2;
    }
    let mut wavefronts = 0;
    let mut groups = 0;
    for first in (0..WARP as u32).step_by(group as usize) {
        let served = lanes & (ALL >> (WARP as u32 - group) << first);
        if served != 0 {
            // Loads and stores of one word are served together; atomics take their turns.
            let wanted =
                if kind == AccessKind::Atomic { served } else { distinct_words(offsets, served) };
            wavefronts += busiest_bank(offsets, wanted);
            groups += 1;
        }
    }
    SharedCounters { requests: 1, wavefronts, bank_conflicts: wavefronts - groups }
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
