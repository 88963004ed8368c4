//! Short cuts for the commonest accesses, those of one word a lane. Each does all that the general
//! path would, or returns `None` having done nothing that the general path will not do again.

use warpstep_isa::lanes::{ALL, Mask, Rows, WARP, blend, each, for_each, mask_of, per_lane};
use warpstep_isa::{Space, simd};

use super::addressing::Map;
use super::context::{Context, reach};
use super::storage::Storage;
use crate::engine::compile::memory_operation::{MemoryOperation, Words};
use crate::engine::memory::address::{Addresses, Unit};
use crate::engine::memory::coalesce::List;
use crate::engine::memory::global::short_slot;
use crate::engine::memory::shape::{HALF, Shape};
use crate::engine::memory::{coalesce, prefetch};
use crate::engine::results::event::AccessKind::{Load, Store};

type Operands<'a> = warpstep_isa::operands::Operands<'a, 2>;
/// The operands.
const WORD: usize = 0;
const ADDRESS: usize = 1;

/// How far past a warp's words to prefetch: about where the next few warps or blocks will read.
const AHEAD: usize = 512;

impl MemoryOperation {
    /// The same as the pointer's own, but with no choice left to make once `words` is known.
    #[inline(always)]
    fn addresses<'a>(&self, words: Words, operands: &'a Operands<'_>) -> Addresses<'a> {
        let row = operands.narrow(ADDRESS);
        let offset = self.address.offset;
        let flip = if let Unit::Index { flip } = self.address.unit { flip } else { 0 };
        match words {
            Words::GlobalLoad | Words::GlobalStore => {
                Addresses::Long(operands.wide(ADDRESS), offset)
            }
            Words::IndexedLoad | Words::IndexedStore => Addresses::Index(row, flip, offset),
            _ => Addresses::Short(row, offset as u32),
        }
    }

    /// The quickest way, for an access that is like the instruction's last: the same pattern
    /// shifted, or another gather.
    #[inline(always)]
    pub(super) fn repeat(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let operands = &mut self.places.within(rows.0)?;
        // Each arm is compiled for its own kind.
        macro_rules! arms {
            ($($words:ident)*) => {
                match self.words {
                    $(Words::$words => self.repeat_as(Words::$words, operands, lanes, storage, context),)*
                    Words::Other => None,
                }
            };
        }
        arms!(SharedLoad SharedStore GlobalLoad GlobalStore IndexedLoad IndexedStore)
    }

    #[inline(always)]
    fn repeat_as(
        &self,
        words: Words,
        operands: &mut Operands<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let cache = &mut context.counters.traffic(self.memory_site).cache;
        if matches!(words, Words::GlobalLoad | Words::IndexedLoad) && cache.sits_out() {
            return self.gather(words, operands, lanes, context);
        }
        let start = cache.recall(self.addresses(words, operands), lanes)?;
        self.follow_cache(words, start, operands, lanes, storage, context)
    }

    /// For an access that is not that.
    #[inline(always)]
    pub(super) fn run_words(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let cache = &mut context.counters.traffic(self.memory_site).cache;
        if self.words != Words::Other && !cache.sits_out() {
            let addresses = self.address.addresses(rows);
            let map = Map { launch: context.launch, memory: context.memory, calls: &[] };
            if let Some(start) =
                cache.learn(addresses, lanes, map.region(self.space, addresses.of(0)))
            {
                let operands = &mut self.places.within(rows.0)?;
                return self.follow_cache(self.words, start, operands, lanes, storage, context);
            }
        }
        match self.words {
            Words::GlobalLoad | Words::IndexedLoad => {
                self.gather(self.words, &mut self.places.within(rows.0)?, lanes, context)
            }
            _ if self.space == Space::Shared => self.scatter(rows, lanes, storage, context),
            _ => None,
        }
    }

    #[inline(always)]
    fn follow_cache(
        &self,
        words: Words,
        start: u32,
        operands: &mut Operands<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let traffic = context.counters.traffic(self.memory_site);
        let cache = &traffic.cache;
        let buffer = traffic.cache.buffer;
        let shape = cache.shape;
        let offset = |lane| cache.offset(start, lane);
        match words {
            Words::SharedLoad => {
                blend(operands.narrow_mut(WORD), shape.read(&storage.shared.bytes, offset), lanes);
                traffic.shared[Load as usize].add(&cache.shared);
            }
            Words::SharedStore => {
                shape.write(storage.shared, offset, operands.narrow(WORD), lanes);
                traffic.shared[Store as usize].add(&cache.shared);
            }
            Words::GlobalLoad | Words::IndexedLoad => {
                (!context.writes.may_cover(buffer, || cache.extent(start))).then_some(())?;
                let bytes: &[u8] = &context.memory.buffer(buffer).bytes;
                simd::prefetch(bytes, start as usize + AHEAD);
                simd::prefetch(bytes, offset(HALF) as usize + AHEAD);
                blend(operands.narrow_mut(WORD), shape.read(bytes, offset), lanes);
                traffic.global[Load as usize].add(&cache.global);
                reach(&mut context.sectors, buffer, lanes, offset);
            }
            Words::GlobalStore | Words::IndexedStore => {
                let values = operands.narrow(WORD);
                let writes = &mut *context.writes;
                let weight = writes.weight();
                writes.touch(buffer, cache.extent(start));
                if shape == Shape::Run && lanes == ALL {
                    writes.store(buffer, start, bytemuck::cast_slice(values));
                } else if shape == Shape::HalfRuns && lanes == ALL {
                    writes.store(buffer, start, bytemuck::cast_slice(&values[..HALF]));
                    writes.store(buffer, offset(HALF), bytemuck::cast_slice(&values[HALF..]));
                } else {
                    for lane in each(lanes) {
                        writes.store(buffer, offset(lane), &values[lane].to_le_bytes());
                    }
                }
                context.fuel -= writes.weight() - weight;
                traffic.global[Store as usize].add(&cache.global);
                reach(&mut context.sectors, buffer, lanes, offset);
            }
            Words::Other => return None,
        }
        Some(())
    }

    /// The lanes load any words of one buffer. It takes time by the lanes that are active.
    #[inline(always)]
    fn gather(
        &self,
        kind: Words,
        operands: &mut Operands<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let first = self.addresses(kind, operands).row(lanes.trailing_zeros() as usize % WARP);
        let (id, distance) = context.memory.locate(first.wrapping_add(self.address.offset))?;
        let bytes: &[u8] = &context.memory.buffer(id).bytes;
        (!context.writes.may_cover(id, || 0..bytes.len())).then_some(())?;
        let (words, _) = bytes.as_chunks::<4>();
        let base = first.wrapping_sub(distance as u64);
        let mut list = List::new();
        let mut length = 0;
        let mut last = 0;
        for lane in each(lanes) {
            last = self.addresses(kind, operands).row(lane).wrapping_sub(base);
            // The low bits of a misaligned offset become high ones, and put it out of bounds.
            operands.narrow_mut(WORD)[lane] =
                u32::from_le_bytes(*words.get(usize::try_from(last.rotate_right(2)).ok()?)?);
            list.set(length, last as u32);
            length += 1;
        }
        let span = distance as usize..last as usize;
        if length > WARP / 2 && (1..prefetch::CLOSE).contains(&span.len()) {
            context.counters.prefetcher.follow(context.memory, id, span, self.indexes);
        }
        context.counters.traffic(self.memory_site).global[Load as usize].add(&list.cost(length, 4));
        reach(&mut context.sectors, id, lanes, |_| distance as u32);
        Some(())
    }

    /// The lanes load, store or update any words of one shared array.
    #[inline(always)]
    fn scatter(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let row = rows.narrow(self.address.slot);
        let first = lanes.trailing_zeros() as usize % WARP;
        let (array, start) = short_slot(row[first].wrapping_add(self.address.offset as u32));
        let (_, range) = context.launch.layout.shared.get(array)?;
        let base = row[first].wrapping_sub(start as u32);
        let last = (range.end - range.start).checked_sub(4)?;
        let offsets = per_lane(|lane| row[lane].wrapping_sub(base));
        let fit = mask_of(|lane| {
            (offsets[lane].wrapping_sub(range.start) <= last) & (offsets[lane] & 3 == 0)
        });
        (fit & lanes == lanes).then_some(())?;

        let (words, _) = storage.shared.bytes.as_chunks_mut::<4>();
        let mut values = [0; WARP];
        match (self.atomic, self.kind) {
            (Some(atomic), _) => {
                let operands = [0, self.reads.len() - 1].map(|at| rows.narrow(self.reads[at]));
                let changed = (atomic.shared_words)(words, &offsets, operands, lanes, &mut values);
                storage.shared.was_written |= changed;
            }
            (None, Load) => for_each(lanes, |lane| {
                values[lane] = u32::from_le_bytes(words[offsets[lane] as usize / 4])
            }),
            (None, _) => {
                let values = rows.narrow(self.reads[0]);
                for_each(lanes, |lane| {
                    words[offsets[lane] as usize / 4] = values[lane].to_le_bytes()
                });
                storage.shared.was_written = true;
            }
        }
        if let Some(&slot) = self.writes.first() {
            rows.set_narrow(slot, values, lanes);
        }
        let cost = coalesce::shared(&offsets, lanes, 4, self.kind);
        context.counters.traffic(self.memory_site).shared[self.kind as usize].add(&cost);
        Some(())
    }
}
