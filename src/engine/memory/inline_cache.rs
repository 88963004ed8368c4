//! The addresses that an instruction used last, as distances from lane 0's.
//!
//! Most instructions repeat one pattern, shifted. A few comparisons then settle its bounds, how to
//! move its cells and what it costs. It is only ever a short cut, so host threads need not agree.
//!
//! For example, `ld [a + %i*4]` reads 32 words in a row in every warp. The first warp's access is
//! checked and costed in full. For the next, it is enough that its lanes are the same distances apart.
//! An observed step takes no such short cut, and the random tests hold the two ways against each other.

use std::hint::black_box;
use std::ops::Range;

use warpstep_isa::Space;
use warpstep_isa::lanes::{ALL, Mask, WARP, mask_of, per_lane};

use super::address::{Addresses, Region};
use super::coalesce::{self, BANK_BYTES};
use super::shape::{self, Shape};
use crate::base::counters::{GlobalCounters, LINE_BYTES, SharedCounters};
use crate::engine::results::event::{AccessKind, BufferId, Target};

const LONGEST_PAUSE: u32 = 256;
/// Lanes that are further apart make no pattern, so that sums of steps cannot overflow.
pub const LONGEST_STEP: u64 = 1 << 30;
/// One for each word of a line.
const COSTS: usize = 32;

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub struct InlineCache {
    /// In bytes, and all multiples of the cell's size.
    steps: [i32; WARP],
    /// The values of lane 0's address row that keep all lanes in bounds: so many from the first.
    first: u64,
    count: u64,
    /// The bits of the lanes and of lane 0's offset that the cost depends on.
    key_bits: u64,
    /// Lane 0's offset at `first`.
    origin: u32,
    /// The cell's size, less one.
    misaligned: u32,
    least: i32,
    most: i32,
    pub shape: Shape,
    pub breaks: Mask,
    pub buffer: BufferId,
    pub route: Route,
    /// After each change of steps that follows another, it stops trying for twice as long.
    pause: u32,
    paused: u32,
    costs: [Cost; COSTS],
}

/// What the pattern's access does, once its space is known.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    SharedLoad,
    SharedStore,
    GlobalLoad,
    GlobalStore,
    ConstLoad,
}

/// A key, with three counts in the bytes that it leaves free. Zero matches no key.
#[derive(Clone, Copy, Default)]
pub struct Cost(u64);

impl Cost {
    const COUNTS: u64 = 0xffff_ff00;
    const KNOWN: u64 = 0x80;

    #[inline(always)]
    fn count(self, index: u32) -> u64 {
        self.0 >> (8 + 8 * index) & 0xff
    }

    #[inline(always)]
    pub fn global(self, bytes: usize) -> GlobalCounters {
        let bytes = self.count(2) * bytes as u64;
        GlobalCounters { requests: 1, transactions: self.count(0), sectors: self.count(1), bytes }
    }

    #[inline(always)]
    pub fn shared(self) -> SharedCounters {
        SharedCounters { requests: 1, wavefronts: self.count(0), bank_conflicts: self.count(1) }
    }
}

#[inline(always)]
fn key(lanes: Mask, offset: u32) -> u64 {
    u64::from(lanes) << 32 | u64::from(offset % LINE_BYTES)
}

impl InlineCache {
    /// Whether all 32 lanes keep to the pattern.
    #[inline(always)]
    fn has_steps_of(&self, addresses: Addresses<'_>) -> bool {
        // If the compiler knows that lane 0 matches, it compares 31 lanes, in odd pieces.
        let narrow = |row: &[u32; WARP], shift: u32| {
            let first = black_box(row[0]);
            let mut differing = 0;
            for (address, step) in row.iter().zip(&self.steps) {
                differing |= address ^ first.wrapping_add_signed(*step >> shift);
            }
            differing == 0
        };
        match addresses {
            Addresses::Short(row, _) => narrow(row, 0),
            Addresses::Index(row, scale, _) => narrow(row, scale.shift),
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

    /// Lane 0's offset, if with this value in its row the whole pattern is aligned and in bounds.
    #[inline(always)]
    pub fn start(&self, first: u64) -> Option<u32> {
        let distance = first.wrapping_sub(self.first);
        let start = self.origin.wrapping_add(distance as u32);
        (distance < self.count && start & self.misaligned == 0).then_some(start)
    }

    /// The same for a row that keeps to the pattern in these lanes, whatever the idle ones hold.
    #[inline(always)]
    pub fn start_of_some(&self, addresses: Addresses<'_>, lanes: Mask) -> Option<u32> {
        let first =
            |lane: usize| addresses.row(lane).wrapping_sub(i64::from(self.steps[lane]) as u64);
        let wanted = first(lanes.trailing_zeros() as usize % WARP);
        // Most accesses that keep to no pattern show it in their last lane already.
        (first(lanes.ilog2() as usize) == wanted).then_some(())?;
        let start = self.start(wanted)?;
        (mask_of(|lane| first(lane) == wanted) & lanes == lanes).then_some(start)
    }

    /// The same, if all 32 lanes keep to the pattern.
    #[inline(always)]
    pub fn recall(&mut self, addresses: Addresses<'_>) -> Option<u32> {
        let start = self.start(addresses.row(0))?;
        self.has_steps_of(addresses).then_some(())?;
        self.pause = 0;
        Some(start)
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.paused > 0
    }

    /// Whether to let this access pass without trying to learn it.
    #[inline(always)]
    pub fn sits_out(&mut self) -> bool {
        self.paused.checked_sub(1).map(|left| self.paused = left).is_some()
    }

    /// Takes on an access whose lane 0 is in `region`. Returns that lane's offset, if the cells of
    /// all 32 lanes are aligned and in bounds.
    #[inline(always)]
    pub fn learn(
        &mut self,
        addresses: Addresses<'_>,
        (kind, bytes): (AccessKind, u32),
        region: Option<Region>,
    ) -> Option<u32> {
        let is_new = self.count == 0 || !self.has_steps_of(addresses);
        if is_new {
            self.count = 0;
            (self.paused, self.pause) = (self.pause, (2 * self.pause + 1).min(LONGEST_PAUSE));
            self.learn_steps(addresses, bytes)?;
        }
        let Region { space, target, start, length, distance, .. } = region?;
        let route = match (space, kind) {
            (Space::Shared, AccessKind::Load) => Route::SharedLoad,
            (Space::Shared, AccessKind::Store) => Route::SharedStore,
            (Space::Global, AccessKind::Load) => Route::GlobalLoad,
            (Space::Global, AccessKind::Store) => Route::GlobalStore,
            (Space::Const, AccessKind::Load) => Route::ConstLoad,
            _ => return None,
        };
        let mut lowest = 0;
        let mut highest = i64::from(length) - i64::from(bytes);
        if let Addresses::Index(_, scale, _) = addresses {
            // An index that wraps round lands far away, though its step is small.
            let origin = distance - addresses.row(0) as i64;
            lowest = origin.max(0);
            highest = highest.min(origin + (i64::from(u32::MAX) << scale.shift));
        }
        let lowest = lowest - i64::from(self.least);
        let highest = highest - i64::from(self.most);
        if distance < lowest || distance > highest {
            return None;
        }
        self.first = addresses.row(0).wrapping_sub((distance - lowest) as u64);
        self.count = (highest - lowest + 1) as u64;
        self.origin = start + lowest as u32;
        if let Target::Buffer(id) = target {
            self.buffer = id;
        }
        if is_new || route != self.route {
            self.route = route;
            self.forget_costs(start + distance as u32);
        }
        self.start(addresses.row(0))
    }

    /// Takes on the whole of an array that `address` is in, for words that keep to no pattern.
    pub fn learn_array(&mut self, address: u32, Region { start, length, distance, .. }: Region) {
        self.first = address.wrapping_sub(distance as u32).into();
        self.count = length.saturating_sub(3).into();
        (self.origin, self.paused) = (start, u32::MAX);
    }

    /// The offsets of those words, if they are aligned and in that array.
    #[inline(always)]
    pub fn words_in_array(&self, row: &[u32; WARP], lanes: Mask) -> Option<[u32; WARP]> {
        let distances = per_lane(|lane| row[lane].wrapping_sub(self.first as u32));
        let offsets = per_lane(|lane| distances[lane].wrapping_add(self.origin));
        let fit = mask_of(|lane| (distances[lane] < self.count as u32) & (offsets[lane] % 4 == 0));
        (fit & lanes == lanes).then_some(offsets)
    }

    #[inline(never)]
    fn learn_steps(&mut self, addresses: Addresses<'_>, bytes: u32) -> Option<()> {
        let steps = per_lane(|lane| addresses.row(lane).wrapping_sub(addresses.row(0)) as i64);
        let is_usable =
            |step: &i64| *step as u32 & (bytes - 1) == 0 && step.unsigned_abs() < LONGEST_STEP;
        let steps = steps.iter().all(is_usable).then(|| steps.map(|step| step as i32))?;
        self.steps = steps;
        self.least = steps.into_iter().min()?;
        self.most = steps.into_iter().max()?;
        self.misaligned = bytes - 1;
        self.shape = Shape::of(&steps.map(i32::cast_unsigned), bytes);
        self.breaks = shape::breaks(&steps.map(i32::cast_unsigned), bytes);
        Some(())
    }

    #[inline(never)]
    fn forget_costs(&mut self, start: u32) {
        self.costs = Default::default();
        let bytes = self.misaligned + 1;
        self.key_bits = match self.route {
            // A shift by whole words moves all lanes to other banks alike.
            Route::SharedLoad | Route::SharedStore if bytes < BANK_BYTES => {
                key(ALL, BANK_BYTES - 1)
            }
            Route::SharedLoad | Route::SharedStore => {
                let all = coalesce::shared(&self.offsets(start), ALL, bytes, AccessKind::Store);
                key(if all.wavefronts == 1 { 0 } else { ALL }, 0)
            }
            _ if self.steps.iter().all(|step| step % LINE_BYTES as i32 == 0) => key(ALL, 0),
            _ => key(ALL, LINE_BYTES - 1),
        };
    }

    /// Where the cost of the pattern at `start` is kept for these lanes, and its key.
    #[inline(always)]
    fn entry(&self, start: u32, lanes: Mask) -> (usize, u64) {
        let key = key(lanes, start) & self.key_bits | Cost::KNOWN;
        (key as usize / 4 % COSTS, key)
    }

    /// That of the pattern at `start`, if it is known.
    #[inline(always)]
    pub fn cost(&self, start: u32, lanes: Mask) -> Option<Cost> {
        let (index, key) = self.entry(start, lanes);
        let cost = self.costs[index];
        (cost.0 & !Cost::COUNTS == key).then_some(cost)
    }

    /// Makes it known.
    #[inline(always)]
    pub fn learn_cost(&mut self, start: u32, lanes: Mask) {
        let (offsets, bytes) = (self.offsets(start), self.misaligned + 1);
        let [a, b, c] = if let Route::SharedLoad | Route::SharedStore = self.route {
            let kind =
                if self.route == Route::SharedLoad { AccessKind::Load } else { AccessKind::Store };
            let cost = coalesce::shared(&offsets, lanes, bytes, kind);
            [cost.wavefronts, cost.bank_conflicts, 0]
        } else {
            let cost = coalesce::global(&offsets, lanes, 1);
            [cost.transactions, cost.sectors, cost.bytes]
        };
        let (index, key) = self.entry(start, lanes);
        self.costs[index] = Cost(key | a << 8 | b << 16 | c << 24);
    }

    /// That of the pattern at `start` for a whole warp.
    #[inline(always)]
    pub fn whole_cost(&mut self, start: u32) -> Cost {
        #[cold]
        fn learn(cache: &mut InlineCache, start: u32) -> Cost {
            cache.learn_cost(start, ALL);
            cache.cost(start, ALL).expect("it has just been learnt")
        }
        self.cost(start, ALL).unwrap_or_else(|| learn(self, start))
    }

    #[inline(always)]
    pub fn offset(&self, start: u32, lane: usize) -> u32 {
        if lane == 0 { start } else { start.wrapping_add_signed(self.steps[lane]) }
    }

    #[inline(always)]
    fn offsets(&self, start: u32) -> [u32; WARP] {
        per_lane(|lane| start.wrapping_add_signed(self.steps[lane]))
    }

    /// The bytes that the pattern reaches, counted from lane 0's.
    #[inline(always)]
    pub fn reach(&self) -> Range<isize> {
        self.least as isize..self.most as isize + self.misaligned as isize + 1
    }

    #[inline(always)]
    pub fn extent(&self, start: u32) -> Range<usize> {
        start.wrapping_add_signed(self.least) as usize
            ..(start.wrapping_add_signed(self.most) + self.misaligned) as usize + 1
    }
}
