//! What kernels get from `malloc`.
//!
//! All allocations lie in one buffer. Each has addresses of its own, which are never used again, so
//! an access is checked to the byte and a use after `free` is always caught. The maps are persistent
//! ones, since a store buffer and a journal each keep their own version.

use std::ops::Range;

use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};

use crate::base::diagnostic::Span;
use crate::engine::results::event::BufferId;

/// Between those of buffers and those of functions.
const ADDRESSES: Range<u64> = 0x48 << 56..0x6f << 56;
const SLOT_BITS: u32 = 33;
/// As wide as any access.
const ALIGNMENT: u64 = 32;
/// The latest allocations are remembered after they are freed, to say where that was.
const REMEMBERED: usize = 1 << 12;

#[derive(Clone, Copy)]
pub struct Allocation {
    /// In the heap's buffer.
    pub start: u32,
    pub bytes: u32,
    pub made: Span,
}

/// What an address among the heap's is in or near.
#[derive(Clone, Copy)]
pub enum Found {
    /// With the distance from its start.
    Live(Allocation, i64),
    /// With where it was made and where it was freed, unless that is forgotten.
    Freed(Option<[Span; 2]>),
}

impl Found {
    /// Labels for where the allocation was freed and made.
    pub fn history(self) -> Vec<(Span, String)> {
        match self {
            Self::Live(Allocation { made, .. }, _) => vec![(made, "allocated here".into())],
            Self::Freed(Some([made, freed])) => {
                vec![(freed, "freed here".into()), (made, "allocated here".into())]
            }
            Self::Freed(None) => Vec::new(),
        }
    }
}

#[derive(Clone)]
pub struct Heap {
    pub buffer: BufferId,
    /// How many allocations there have been. Each goes by its number.
    count: u64,
    /// The bytes that are taken now, and the most that have been.
    used: u32,
    most_used: u32,
    live: RedBlackTreeMapSync<u64, Allocation>,
    freed: RedBlackTreeMapSync<u64, [Span; 2]>,
    /// The free parts of the buffer: each one's length by its start, and the same by length.
    gaps: RedBlackTreeMapSync<u32, u32>,
    gaps_by_length: RedBlackTreeSetSync<(u32, u32)>,
}

/// How much of the heap an allocation takes.
fn room_for(bytes: u64) -> Option<u32> {
    bytes.max(1).checked_next_multiple_of(ALIGNMENT)?.try_into().ok()
}

/// The number of the allocation that an address belongs to, and the distance from its start.
fn slot(address: u64) -> Option<(u64, i64)> {
    let offset = (address % (1 << SLOT_BITS)) as i64 - (1 << (SLOT_BITS - 1));
    ADDRESSES.contains(&address).then(|| ((address - ADDRESSES.start) >> SLOT_BITS, offset))
}

impl Heap {
    pub fn new(buffer: BufferId, bytes: u32) -> Self {
        let (live, freed, gaps, gaps_by_length) = Default::default();
        let mut heap =
            Self { buffer, count: 0, used: 0, most_used: 0, live, freed, gaps, gaps_by_length };
        heap.add_gap(0, bytes);
        heap
    }

    fn add_gap(&mut self, start: u32, length: u32) {
        if length > 0 {
            self.gaps.insert_mut(start, length);
            self.gaps_by_length.insert_mut((length, start));
        }
    }

    fn remove_gap(&mut self, start: u32, length: u32) {
        self.gaps.remove_mut(&start);
        self.gaps_by_length.remove_mut(&(length, start));
    }

    /// Takes the smallest gap that will do, and gives the address. `None` if the heap is full.
    pub fn allocate(&mut self, bytes: u64, made: Span) -> Option<(u64, Allocation)> {
        let address = ADDRESSES.start + (self.count << SLOT_BITS) + (1 << (SLOT_BITS - 1));
        let room = room_for(bytes).filter(|_| ADDRESSES.contains(&address))?;
        let &(length, start) = self.gaps_by_length.range((room, 0)..).next()?;
        self.remove_gap(start, length);
        self.add_gap(start + room, length - room);
        let allocation = Allocation { start, bytes: bytes as u32, made };
        self.live.insert_mut(self.count, allocation);
        self.count += 1;
        self.used += room;
        self.most_used = self.most_used.max(self.used);
        Some((address, allocation))
    }

    /// Says whether the address was the start of a live allocation.
    pub fn free(&mut self, address: u64, at: Span) -> bool {
        let Some((number, 0)) = slot(address) else { return false };
        let Some(&Allocation { mut start, bytes, made }) = self.live.get(&number) else {
            return false;
        };
        self.live.remove_mut(&number);
        self.freed.insert_mut(number, [made, at]);
        if let Some((&oldest, _)) = self.freed.first().filter(|_| self.freed.size() > REMEMBERED) {
            self.freed.remove_mut(&oldest);
        }
        let mut end = start + room_for(bytes.into()).expect("it had room");
        self.used -= end - start;
        if let Some(&length) = self.gaps.get(&end) {
            self.remove_gap(end, length);
            end += length;
        }
        if let Some((&before, &length)) = self.gaps.range(..start).next_back()
            && before + length == start
        {
            self.remove_gap(before, length);
            start = before;
        }
        self.add_gap(start, end - start);
        true
    }

    pub fn find(&self, address: u64) -> Option<Found> {
        let (number, offset) = slot(address).filter(|(number, _)| *number < self.count)?;
        Some(match self.live.get(&number) {
            Some(&allocation) => Found::Live(allocation, offset),
            None => Found::Freed(self.freed.get(&number).copied()),
        })
    }

    pub fn most_used(&self) -> u64 {
        self.most_used.into()
    }

    /// The oldest first.
    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.live.values()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn allocations_never_overlap_and_all_room_comes_back(
            deeds in prop::collection::vec((0..900_u64, any::<Option<usize>>()), 1..60),
        ) {
            let at = Span::default();
            let mut heap = Heap::new(BufferId(0), 8192);
            let largest = (0..=8192).rfind(|&bytes| heap.clone().allocate(bytes, at).is_some());
            let mut addresses = Vec::new();
            for (bytes, victim) in deeds {
                addresses.extend(heap.allocate(bytes, at).map(|(address, _)| address));
                if let Some(victim) = victim.filter(|_| !addresses.is_empty()) {
                    let address = addresses.swap_remove(victim % addresses.len());
                    prop_assert!(heap.free(address, at) && !heap.free(address, at));
                }
                let mut all: Vec<_> = heap.live().map(|it| (it.start, it.start + it.bytes)).collect();
                all.push((8192, 8192));
                all.sort_unstable();
                prop_assert!(all.windows(2).all(|pair| pair[0].1 <= pair[1].0));
            }
            prop_assert!(addresses.into_iter().all(|address| heap.free(address, at)));
            prop_assert!(heap.allocate(largest.unwrap(), at).is_some());
        }
    }
}
