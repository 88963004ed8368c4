//! The coalescer and the shared-memory banks: what a warp's addresses cost.
//!
//! Offsets are aligned to the access's size, and count from the start of a line.

use warpstep_isa::lanes::{ALL, Mask, WARP, each, mask_of, per_lane};

use super::AccessKind;
use crate::counters::{GlobalCounters, LINE_BYTES, SECTOR_BYTES, SharedCounters};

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
        let (offset, skipped) = (offsets[earlier], &UP_TO[earlier]);
        least = per_lane(|lane| least[lane].min((offsets[lane] ^ offset) | skipped[lane]));
    }
    least
}

/// Vectors of the host hold at least this many offsets.
const CHUNK: usize = 8;

/// The offsets of a request's lanes, with no gaps, so that few lanes are counted quickly.
pub struct List {
    /// A chunk that is near no offset, then the offsets.
    offsets: [u32; CHUNK + WARP],
    length: usize,
}

impl List {
    #[inline(always)]
    pub fn new() -> Self {
        Self { offsets: [u32::MAX; CHUNK + WARP], length: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, offset: u32) {
        self.offsets[CHUNK + self.length % WARP] = offset;
        self.length += 1;
    }

    #[inline(always)]
    pub fn cost(&self, bytes: u32) -> GlobalCounters {
        let (own, before) = (self.window::<WARP>(CHUNK), self.window::<WARP>(CHUNK - 1));
        let filled = ALL >> (WARP - self.length);
        let [transactions, sectors, distinct] = if self.length <= CHUNK {
            let (own, mut least) = (self.window::<CHUNK>(CHUNK), [u32::MAX; CHUNK]);
            for earlier in 1..CHUNK {
                for ((least, own), earlier) in
                    least.iter_mut().zip(own).zip(self.window::<CHUNK>(earlier))
                {
                    *least = (*least).min(own ^ earlier);
                }
            }
            firsts(|at| if at < CHUNK { least[at] } else { 0 }, filled)
        } else if mask_of(|at| own[at] < before[at]) & filled == 1 {
            // They ascend, so the nearest earlier offset is the one just before.
            firsts(|at| own[at] ^ before[at], filled)
        } else {
            let novelty = novelty(own, filled);
            firsts(|at| novelty[at], filled)
        };
        GlobalCounters { requests: 1, transactions, sectors, bytes: distinct * u64::from(bytes) }
    }

    #[inline(always)]
    fn window<const N: usize>(&self, start: usize) -> &[u32; N] {
        self.offsets[start..start + N].try_into().expect("it has that length")
    }
}

/// How many lanes are the first in their line, in their sector and at their offset.
#[inline(always)]
fn firsts(novelty: impl Fn(usize) -> u32, lanes: Mask) -> [u64; 3] {
    let mut counts = [0; 3];
    for (count, size) in counts.iter_mut().zip([LINE_BYTES, SECTOR_BYTES, 1]) {
        *count = u64::from((!mask_of(|lane| novelty(lane) / size == 0) & lanes).count_ones());
    }
    counts
}

#[inline(always)]
pub fn global(offsets: &[u32; WARP], lanes: Mask, bytes: u32) -> GlobalCounters {
    let mut list = List::new();
    for lane in each(lanes) {
        list.push(offsets[lane]);
    }
    list.cost(bytes)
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
    let (mut wavefronts, mut groups) = (0, 0);
    for first in (0..WARP as u32).step_by(group as usize) {
        let served = lanes & (ALL >> (WARP as u32 - group) << first);
        if served != 0 {
            // Loads and stores of one word are served together; atomics take their turns.
            let wanted =
                if kind == AccessKind::Atomic { served } else { distinct_words(offsets, served) };
            (wavefronts, groups) = (wavefronts + busiest_bank(offsets, wanted), groups + 1);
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
    each(lanes).for_each(|lane| wanted[(offsets[lane] / BANK_BYTES % BANKS) as usize] += 1);
    wanted.iter().fold(0, |most, &count| most.max(count)).into()
}
