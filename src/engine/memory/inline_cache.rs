//! The addresses that an instruction used last, as distances from lane 0's.
//!
//! Most instructions repeat one pattern, shifted. A few comparisons then settle its bounds, how to
//! move its words and what it costs. It is only ever a short cut, so host threads need not agree.
//!
//! For example, `ld [a + %i*4]` reads 32 words in a row in every warp. The first warp's access is
//! checked and costed in full. For the next, it is enough that its lanes are the same distances apart.
//! An observed step takes no such short cut, and the random tests hold the two ways against each other.

use std::ops::Range;

use warpstep_isa::lanes::{ALL, Mask, WARP, per_lane};

use super::address::{Addresses, Region};
use super::coalesce;
use super::shape::Shape;
use crate::base::counters::{GlobalCounters, LINE_BYTES, SharedCounters};
use crate::engine::results::event::{AccessKind, BufferId, Target};

const LONGEST_PAUSE: u32 = 256;

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub struct InlineCache {
    /// In bytes, and all multiples of 4.
    steps: [i32; WARP],
    /// The values of lane 0's address row that keep all lanes in bounds: so many from the first.
    first: u64,
    count: u64,
    /// The bits of the lanes and of the distance from `first` that the cost depends on.
    key: u64,
    key_bits: u64,
    /// Lane 0's offset at `first`.
    origin: u32,
    pub shape: Shape,
    least: i32,
    most: i32,
    pub buffer: BufferId,
    pub global: GlobalCounters,
    pub shared: SharedCounters,
    /// After each change of steps that follows another, it stops trying for twice as long.
    pause: u32,
    paused: u32,
}

#[inline(always)]
fn key(lanes: Mask, distance: u64) -> u64 {
    u64::from(lanes) << 32 | distance & 0xff
}

impl InlineCache {
    #[inline(always)]
    fn has_steps_of(&self, addresses: Addresses<'_>) -> bool {
        // If the compiler knows that lane 0 matches, it compares 31 lanes, in odd pieces.
        use std::hint::black_box;
        match addresses {
            Addresses::Short(row, _) => {
                let first = black_box(row[0]);
                let mut differing = 0;
                for (address, step) in row.iter().zip(&self.steps) {
                    differing |= address ^ first.wrapping_add_signed(*step);
                }
                differing == 0
            }
            Addresses::Index(row, ..) => {
                let first = black_box(row[0]);
                let mut differing = 0;
                for (index, step) in row.iter().zip(&self.steps) {
                    differing |= index ^ first.wrapping_add_signed(*step >> 2);
                }
                differing == 0
            }
            Addresses::Long(row, _) => {
                let first = black_box(row[0]);
                let mut differing = 0;
                for (address, step) in row.iter().zip(&self.steps) {
                    differing |= address.wrapping_sub(first).wrapping_sub(i64::from(*step) as u64);
                }
                black_box(differing) == 0
            }
        }
    }

    /// Lane 0's offset, if this access is the last one again, shifted, and as costly.
    #[inline(always)]
    pub fn recall(&mut self, addresses: Addresses<'_>, lanes: Mask) -> Option<u32> {
        let distance = addresses.row(0).wrapping_sub(self.first);
        if distance < self.count
            && key(lanes, distance) & self.key_bits == self.key
            && self.has_steps_of(addresses)
        {
            self.pause = 0;
            return Some(self.origin + distance as u32);
        }
        None
    }

    /// Whether to let this access pass without trying to learn it.
    #[inline(always)]
    pub fn sits_out(&mut self) -> bool {
        self.paused.checked_sub(1).map(|left| self.paused = left).is_some()
    }

    /// Takes on an access whose lane 0 is in `region`. Returns that lane's offset, if the words of
    /// all 32 lanes are aligned and in bounds.
    #[inline(always)]
    pub fn learn(
        &mut self,
        addresses: Addresses<'_>,
        lanes: Mask,
        region: Option<Region>,
    ) -> Option<u32> {
        self.count = 0;
        if !self.has_steps_of(addresses) {
            (self.paused, self.pause) = (self.pause, (2 * self.pause + 1).min(LONGEST_PAUSE));
            self.learn_steps(addresses)?;
        }
        let Region { target, start, length, distance, .. } = region?;
        let mut lowest = 0;
        let mut highest = i64::from(length) - 4;
        if let Addresses::Index(..) = addresses {
            // An index that wraps round lands far away, though its step is small.
            let origin = distance - addresses.row(0) as i64;
            lowest = origin.max(0);
            highest = highest.min(origin + 4 * i64::from(u32::MAX));
        }
        let lowest = lowest - i64::from(self.least);
        let highest = highest - i64::from(self.most);
        if distance < lowest || distance > highest || (distance + i64::from(start)) % 4 != 0 {
            return None;
        }
        let moved = (distance - lowest) as u64;
        let offset = start + distance as u32;
        self.first = addresses.row(0).wrapping_sub(moved);
        self.count = (highest - lowest + 1) as u64;
        self.origin = start + lowest as u32;

        let offsets = per_lane(|lane| self.offset(offset, lane));
        self.key_bits = match (target, self.shape) {
            (Target::Buffer(id), shape) => {
                self.buffer = id;
                self.global = match shape == Shape::Run && lanes == ALL {
                    true => coalesce::global_span(offset, 4 * WARP as u32),
                    false => coalesce::global(&offsets, lanes, 4),
                };
                key(ALL, u64::from(LINE_BYTES) - 1)
            }
            // A shift moves all lanes to other banks alike. For words, a store costs what a load does.
            (_, shape) => {
                self.shared = coalesce::shared(&offsets, lanes, 4, AccessKind::Load);
                key(if shape == Shape::Run { 0 } else { ALL }, 3)
            }
        };
        self.key = key(lanes, moved) & self.key_bits;
        Some(offset)
    }

    #[inline(never)]
    fn learn_steps(&mut self, addresses: Addresses<'_>) -> Option<()> {
        let steps =
            per_lane(|lane| (addresses.row(lane) as i64).wrapping_sub(addresses.row(0) as i64));
        let is_usable = |step: &i64| step % 4 == 0 && step.unsigned_abs() < 1 << 30;
        let steps = steps.iter().all(is_usable).then(|| steps.map(|step| step as i32))?;
        self.shape = Shape::of(&steps);
        (self.steps, self.least, self.most) =
            (steps, steps.into_iter().min()?, steps.into_iter().max()?);
        Some(())
    }

    #[inline(always)]
    pub fn offset(&self, start: u32, lane: usize) -> u32 {
        if lane == 0 { start } else { start.wrapping_add_signed(self.steps[lane]) }
    }

    #[inline(always)]
    pub fn extent(&self, start: u32) -> Range<usize> {
        start.wrapping_add_signed(self.least) as usize
            ..start.wrapping_add_signed(self.most) as usize + 4
    }
}
