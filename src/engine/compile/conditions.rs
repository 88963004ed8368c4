//! Predicates that depend on the thread and the block alone, such as `x < n`.
//!
//! Each is kept as a *flag*: a mask in one word of a warp's rows, which a guard reads as it is. The
//! flags are set when a block starts. Mostly a comparison holds for all of a block's threads or for
//! none, just as it did for the block before, and then there is nothing to do.

use warpstep_isa::lanes::{ALL, Mask, Row, Values, WARP, mask_of};
use warpstep_isa::simd;

use crate::engine::memory::address::dot;

/// Where a mask is among a warp's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag {
    pub slot: u32,
    pub word: u8,
}

impl Flag {
    #[inline(always)]
    pub fn of(self, rows: &mut [Row]) -> &mut Mask {
        &mut rows[self.slot as usize].0[usize::from(self.word) % WARP]
    }
}

#[derive(Default)]
pub struct Conditions {
    pub comparisons: Vec<Comparison>,
    /// Each comes after those whose flags it reads.
    pub combinations: Vec<Combination>,
}

pub struct Comparison {
    pub flag: Flag,
    pub sides: [Side; 2],
    /// Whether it holds where the first side is below, at and above the second.
    pub holds: [bool; 3],
}

/// A number that is affine in the block's index. It is shifted to the top of 64 bits, and has its
/// top bit flipped if it is signed, so that it wraps round and compares as a `u64` does.
pub struct Side {
    /// By warp.
    first_block: Vec<Values>,
    strides: [u64; 3],
    /// The first block's values are this, and up to `span` more.
    least: u64,
    span: u64,
}

pub struct Combination {
    pub flag: Flag,
    pub operands: [Flag; 2],
    pub function: fn(Mask, Mask) -> Mask,
}

/// How a comparison turns out for a block's threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Holds,
    Fails,
    Depends,
}

impl Side {
    pub fn new(first_block: Vec<Values>, strides: [u64; 3]) -> Self {
        let origin = first_block[0][0];
        let distances = first_block.iter().flatten().map(|value| value.wrapping_sub(origin) as i64);
        let (low, high) = distances.fold((0, 0), |(low, high), it| (it.min(low), it.max(high)));
        Self {
            first_block,
            strides,
            least: origin.wrapping_add_signed(low),
            span: high.abs_diff(low),
        }
    }

    /// The least and the most, unless the values wrap round in this block.
    #[inline(always)]
    fn bounds(&self, block: &[u64; 3]) -> Option<(u64, u64)> {
        let least = self.least.wrapping_add(dot(&self.strides, block));
        Some((least, least.checked_add(self.span)?))
    }
}

impl Comparison {
    #[inline(always)]
    fn verdict(&self, block: &[u64; 3]) -> Verdict {
        let (Some(a), Some(b)) = (self.sides[0].bounds(block), self.sides[1].bounds(block)) else {
            return Verdict::Depends;
        };
        let possible = [a.0 < b.1, a.0 <= b.1 && b.0 <= a.1, a.1 > b.0];
        let can_be = |truth| (0..3).any(|place| possible[place] && self.holds[place] == truth);
        match (can_be(true), can_be(false)) {
            (true, true) => Verdict::Depends,
            (true, false) => Verdict::Holds,
            (false, _) => Verdict::Fails,
        }
    }

    #[inline(always)]
    fn lanes(&self, block: &[u64; 3], warp: usize) -> Mask {
        let [a, b] = &self.sides;
        let (shift_a, shift_b) = (dot(&a.strides, block), dot(&b.strides, block));
        let a = |lane: usize| a.first_block[warp][lane].wrapping_add(shift_a);
        let b = |lane: usize| b.first_block[warp][lane].wrapping_add(shift_b);
        let below = mask_of(|lane| a(lane) < b(lane));
        let at = mask_of(|lane| a(lane) == b(lane));
        let kept = |place: usize, lanes: Mask| if self.holds[place] { lanes } else { 0 };
        kept(0, below) | kept(1, at) | kept(2, !(below | at))
    }
}

impl Conditions {
    /// Updates the verdicts for a new block, and says whether its flags may differ from the last's.
    #[inline(always)]
    pub fn judge(&self, block: &[u64; 3], verdicts: &mut Vec<Verdict>) -> bool {
        verdicts.resize(self.comparisons.len(), Verdict::Depends);
        let mut may_differ = false;
        for (comparison, kept) in self.comparisons.iter().zip(verdicts) {
            let verdict = comparison.verdict(block);
            may_differ |= verdict != *kept || verdict == Verdict::Depends;
            *kept = verdict;
        }
        may_differ
    }

    pub fn set_flags(
        &self,
        block: &[u64; 3],
        verdicts: &[Verdict],
        warps: std::slice::ChunksMut<'_, Row>,
    ) {
        simd::vectorized(Setting(self, block, verdicts, warps));
    }
}

struct Setting<'a>(&'a Conditions, &'a [u64; 3], &'a [Verdict], std::slice::ChunksMut<'a, Row>);

impl simd::Work for Setting<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self(conditions, block, verdicts, warps) = self;
        for (warp, rows) in warps.enumerate() {
            for (comparison, verdict) in conditions.comparisons.iter().zip(verdicts) {
                *comparison.flag.of(rows) = match verdict {
                    Verdict::Holds => ALL,
                    Verdict::Fails => 0,
                    Verdict::Depends => comparison.lanes(block, warp),
                };
            }
            for Combination { flag, operands: [a, b], function } in &conditions.combinations {
                *flag.of(rows) = function(*a.of(rows), *b.of(rows));
            }
        }
    }
}
