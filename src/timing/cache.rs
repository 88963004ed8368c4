//! A cache's tags: set-associative, least recently used, and filled a sector at a time.

use wide::u32x4;

use crate::base::counters::LINE_BYTES;

/// With four, a set is one line of the host's own cache.
const WAYS: usize = 4;

/// How many of a line's four sectors these are. Not every host can count bits in one instruction.
#[inline(always)]
pub fn count(sectors: u8) -> u64 {
    [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4][usize::from(sectors) % 16]
}

/// GPUs hash addresses, so that a stride does not crowd one set or channel. Its high bits are the best.
#[inline(always)]
pub fn scatter(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b9)
}

/// What is known of a line in a cache.
pub struct Line<'a> {
    /// When its latest fill is done.
    pub ready: &'a mut u64,
    pub present: &'a mut u8,
    pub dirty: &'a mut u8,
    /// In L2: the sectors that the partition which is not their home has too.
    pub copied: &'a mut u8,
}

impl Line<'_> {
    /// When the sectors that were `found` and those that are `missing` are here, given when a hit is
    /// and how to get the rest.
    #[inline(always)]
    pub fn load(&mut self, found: u8, missing: u8, hit: u64, fetch: impl FnOnce(u8) -> u64) -> u64 {
        let mut done = if found == 0 { 0 } else { hit.max(*self.ready) };
        if missing != 0 {
            done = done.max(fetch(missing));
            *self.present |= missing;
            *self.ready = done.max(*self.ready);
        }
        done
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Set {
    /// Each line's number plus one, so that a fresh way matches nothing.
    tags: [u32; WAYS],
    ready: [u64; WAYS],
    present: [u8; WAYS],
    dirty: [u8; WAYS],
    copied: [u8; WAYS],
    /// Two bits for each way, the most recently used lowest.
    order: u8,
}

const EMPTY: Set = Set {
    tags: [0; WAYS],
    ready: [0; WAYS],
    present: [0; WAYS],
    dirty: [0; WAYS],
    copied: [0; WAYS],
    order: 0b11_10_01_00,
};

/// For an order and a way: the order once that way has been used. The host could not predict a search.
static AFTER_USE: [[u8; WAYS]; 256] = {
    let mut table = [[0; WAYS]; 256];
    let mut cell = 0;
    while cell < 256 * WAYS {
        let (order, way) = (cell / WAYS, cell % WAYS);
        let mut shift = 0;
        while shift < 6 && order >> shift & 3 != way {
            shift += 2;
        }
        let (newer, older) = (order & ((1 << shift) - 1), order >> (shift + 2) << (shift + 2));
        table[order][way] = (older | newer << 2 | way) as u8;
        cell += 1;
    }
    table
};

#[derive(Default)]
pub struct Cache {
    /// For each set: its place in `sets` plus one, or 0 while it is empty.
    places: Vec<u32>,
    /// In the order of their first use, so that a launch pays only for those that it uses.
    sets: Vec<Set>,
    /// The sectors that loads asked for, and those that it had.
    pub asked: u64,
    pub hits: u64,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let sets = (bytes / u64::from(LINE_BYTES)) as usize / WAYS;
        crate::base::host_memory::require(sets.saturating_mul(size_of::<Set>()));
        Self { places: vec![0; sets], sets: Vec::with_capacity(sets), ..Self::default() }
    }

    #[inline(always)]
    fn index(&self, number: u32) -> usize {
        ((u64::from(scatter(number)) * self.places.len() as u64) >> 32) as usize
    }

    /// Some tag of the line's set.
    #[inline(always)]
    pub fn peek(&self, number: u32) -> u32 {
        let place = self.places.get(self.index(number)).map_or(0, |&place| place as usize);
        self.sets.get(place.wrapping_sub(1)).map_or(0, |set| set.tags[0])
    }

    /// Makes room for the line if need be. `None` if the machine has no such cache.
    #[inline(always)]
    pub fn line(&mut self, number: u32) -> Option<Line<'_>> {
        let index = self.index(number);
        let place = self.places.get_mut(index)?;
        if *place == 0 {
            self.sets.push(EMPTY);
            *place = self.sets.len() as u32;
        }
        let set = &mut self.sets[*place as usize - 1];
        let matching = u32x4::from_array(set.tags).simd_eq(u32x4::splat(number + 1)).to_bitmask();
        let mut way = matching.trailing_zeros() as usize % WAYS;
        if matching == 0 {
            way = usize::from(set.order >> 6);
            set.tags[way] = number + 1;
            set.ready[way] = 0;
            set.present[way] = 0;
            set.dirty[way] = 0;
            set.copied[way] = 0;
        }
        set.order = AFTER_USE[usize::from(set.order)][way];
        Some(Line {
            ready: &mut set.ready[way],
            present: &mut set.present[way],
            dirty: &mut set.dirty[way],
            copied: &mut set.copied[way],
        })
    }

    /// When the sectors are here, given when a hit is and how to get those that are missing.
    #[inline(always)]
    pub fn load(
        &mut self,
        number: u32,
        sectors: u8,
        hit: u64,
        fetch: impl FnOnce(u8) -> u64,
    ) -> u64 {
        let Some(mut line) = self.line(number) else { return fetch(sectors) };
        let found = sectors & *line.present;
        let done = line.load(found, sectors & !found, hit, fetch);
        self.tally(sectors, found);
        done
    }

    #[inline(always)]
    pub fn tally(&mut self, asked: u8, found: u8) {
        self.asked += count(asked);
        self.hits += count(found);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn a_set_holds_its_latest_lines(lines in prop::collection::vec(0..7_u32, 0..100)) {
            let mut cache = Cache::new(u64::from(LINE_BYTES) * WAYS as u64);
            let mut latest = Vec::new();
            for line in lines {
                prop_assert_eq!(cache.load(line, 1, 1, |_| 0) == 1, latest.contains(&line));
                latest.retain(|&other| other != line);
                latest.insert(0, line);
                latest.truncate(WAYS);
            }
        }
    }

    #[test]
    fn only_the_sets_that_are_used_are_made() {
        let mut cache = Cache::new(60 << 20);
        for line in [1, 2, 3, 2] {
            cache.load(line, 1, 1, |_| 0);
        }
        assert_eq!(cache.sets.len(), 3);
    }

    #[test]
    fn the_least_recently_used_line_is_replaced() {
        let mut cache = Cache::new(u64::from(LINE_BYTES) * WAYS as u64);
        let hits = |line| cache.load(line, 1, 1, |_| 0) == 1;
        let wanted = [false, false, false, false, true, false, true, true, false];
        assert_eq!([0, 1, 2, 3, 0, 4, 0, 2, 1].map(hits), wanted);
    }
}
