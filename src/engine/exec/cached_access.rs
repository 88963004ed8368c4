//! Short cuts for loads and stores: a pattern that is in the instruction's inline cache, or a gather
//! of words. Each does all that the general path would, or returns `None` having done nothing.

use warpstep_isa::lanes::{Mask, Rows, WARP, blend, each};
use warpstep_isa::{Space, simd};

use super::addressing::Map;
use super::context::{Context, reach};
use super::counting::Traffic;
use super::storage::Storage;
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::memory::address::{Addresses, Pointer, Unit};
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::memory::coalesce::{List, Tally};
use crate::engine::memory::inline_cache::Route;
use crate::engine::memory::prefetch;
use crate::engine::memory::shape::HALF;
use crate::engine::results::event::AccessKind::{Load, Store};

type Operands<'a> = warpstep_isa::operands::Operands<'a, 2>;
/// The operands.
const WORD: usize = 0;
const ADDRESS: usize = 1;

/// How far past a warp's cells to prefetch: about where the next few warps or blocks will read.
const AHEAD: usize = 512;

/// The registers of an access, as the cells that it moves.
trait Data<T> {
    fn get(&mut self) -> [T; WARP];
    fn set(&mut self, cells: [T; WARP], lanes: Mask);
}

impl Data<u32> for Operands<'_> {
    #[inline(always)]
    fn get(&mut self) -> [u32; WARP] {
        *self.narrow(WORD)
    }

    #[inline(always)]
    fn set(&mut self, words: [u32; WARP], lanes: Mask) {
        blend(self.narrow_mut(WORD), words, lanes);
    }
}

impl<T: Cell> Data<T> for (&MemoryOperation, &mut Rows<'_>) {
    #[inline(always)]
    fn get(&mut self) -> [T; WARP] {
        self.0.registers().read(self.1)
    }

    #[inline(always)]
    fn set(&mut self, cells: [T; WARP], lanes: Mask) {
        self.0.registers().write(self.1, &cells, lanes);
    }
}

#[inline(always)]
fn addresses<'a>(pointer: &Pointer, operands: &'a Operands<'_>) -> Addresses<'a> {
    match pointer.unit {
        Unit::Short => Addresses::Short(operands.narrow(ADDRESS), pointer.offset as u32),
        Unit::Long => Addresses::Long(operands.wide(ADDRESS), pointer.offset),
        Unit::Index(scale) => Addresses::Index(operands.narrow(ADDRESS), scale, pointer.offset),
    }
}

impl MemoryOperation {
    /// The quickest way, for an access that is the instruction's last one again, shifted.
    #[inline(always)]
    pub(super) fn repeat(
        &self,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let mut operands = self.places.within(rows.0)?;
        let cache = &mut context.counters.traffic(self.memory_site).cache;
        let start = match &self.address {
            Source::Affine(affine) => cache.start(affine.first(storage.coordinates, storage.index))?,
            Source::Row(pointer) if cache.is_paused() && self.is_gather(pointer) => {
                cache.sits_out();
                return simd::vectorized(Gather(self, pointer, operands, lanes, context));
            }
            Source::Row(pointer) => {
                let addresses = addresses(pointer, &operands);
                cache.start(addresses.row(0)).filter(|_| cache.has_steps_of(addresses))?
            }
        };
        cache.note_hit();
        match self.is_word {
            true => self.follow_cache::<u32>(start, &mut operands, lanes, storage, context),
            false => self.follow_cache_slowly(start, rows, lanes, storage, context),
        }
    }

    /// Lane 0's offset, if the cache can be brought to hold an access that missed it.
    #[inline(always)]
    pub(super) fn learn(
        &self,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<u32> {
        let cache = &mut context.counters.traffic(self.memory_site).cache;
        (self.has_pattern && !cache.sits_out()).then_some(())?;
        if let Some(start) = cache.start_of_some(addresses, lanes) {
            return Some(start);
        }
        let map = Map { launch: context.launch, memory: context.memory, calls: &[] };
        let region = map.region(self.space, addresses.of(0));
        cache.learn(addresses, (self.kind, self.bytes), region)
    }

    /// For cells of any size. Each size is a function of its own, to keep the inner loop small.
    #[inline(always)]
    pub(super) fn follow_cache_slowly(
        &self,
        start: u32,
        rows: &mut Rows<'_>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        struct Follow<'a, 'r, 's, 'c, 'o, T>(
            (&'a MemoryOperation, &'a mut Rows<'r>),
            (u32, Mask),
            &'a mut Storage<'s>,
            &'a mut Context<'c, 'o>,
            std::marker::PhantomData<T>,
        );
        impl<T: Cell> simd::Work for Follow<'_, '_, '_, '_, '_, T> {
            type Output = Option<()>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                let Self(mut data, (start, lanes), storage, context, _) = self;
                data.0.follow_cache::<T>(start, &mut data, lanes, storage, context)
            }
        }
        let data = (self, &mut Rows(rows.0));
        with_cell!(self.bytes, T => {
            simd::vectorized(Follow::<T>(data, (start, lanes), storage, context, Default::default()))
        })
    }

    #[inline(always)]
    fn follow_cache<T: Cell>(
        &self,
        start: u32,
        data: &mut impl Data<T>,
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let size = size_of::<T>();
        let Traffic { cache, global, shared, .. } = context.counters.traffic(self.memory_site);
        let cost = cache.cost(start, lanes);
        let (buffer, shape) = (cache.buffer, cache.shape);
        let offset = |lane| cache.offset(start, lane);
        match cache.route {
            Route::SharedLoad => {
                data.set(shape.read(&storage.shared.bytes, offset), lanes);
                shared[Load as usize].add(&cost.shared());
            }
            Route::SharedStore => {
                shape.write(storage.shared, offset, &data.get(), lanes);
                shared[Store as usize].add(&cost.shared());
            }
            Route::GlobalLoad | Route::ConstLoad => {
                (!context.writes.may_cover(buffer, || cache.extent(start))).then_some(())?;
                let bytes: &[u8] = &context.memory.buffer(buffer).bytes;
                for lane in (0..WARP).step_by((64 / size).min(HALF)) {
                    simd::prefetch(bytes, offset(lane) as usize + AHEAD * size.div_ceil(4));
                }
                data.set(shape.read(bytes, offset), lanes);
                if cache.route == Route::GlobalLoad {
                    global[Load as usize].add(&cost.global(size));
                    reach(&mut context.sectors, buffer, lanes, offset);
                }
            }
            Route::GlobalStore => {
                let writes = &mut *context.writes;
                let weight = writes.weight();
                writes.touch(buffer, cache.extent(start));
                writes.store(buffer, offset, &data.get(), (lanes, cache.breaks));
                context.fuel -= writes.weight() - weight;
                global[Store as usize].add(&cost.global(size));
                reach(&mut context.sectors, buffer, lanes, offset);
            }
        }
        Some(())
    }

    /// A gather that gives up half-way must leave its addresses as they were.
    #[inline(always)]
    fn is_gather(&self, pointer: &Pointer) -> bool {
        (self.kind, self.space, self.is_word) == (Load, Space::Global, true)
            && self.writes[0] != pointer.slot
    }

    /// The lanes load any words of one buffer. It takes time by the lanes that are active. `row` gives
    /// a lane's address, less `offset`.
    #[inline(always)]
    fn gather(
        &self,
        (row, offset): (impl Fn(&Operands<'_>, usize) -> u64, u64),
        operands: &mut Operands<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let first = row(operands, lanes.trailing_zeros() as usize % WARP);
        let (id, distance) = context.memory.locate(first.wrapping_add(offset))?;
        let bytes: &[u8] = &context.memory.buffer(id).bytes;
        (!context.writes.may_cover(id, || 0..bytes.len())).then_some(())?;
        let (words, _) = bytes.as_chunks::<4>();
        let base = first.wrapping_sub(distance as u64);
        let mut list = List::default();
        let mut tally = Tally::new(&mut list, distance as u32);
        let mut last = 0;
        for lane in each(lanes) {
            last = row(operands, lane).wrapping_sub(base);
            // The low bits of a misaligned offset become high ones, and put it out of bounds.
            operands.narrow_mut(WORD)[lane] =
                u32::from_le_bytes(*words.get(usize::try_from(last.rotate_right(2)).ok()?)?);
            tally.add(last as u32);
        }
        context.counters.traffic(self.memory_site).global[Load as usize].add(&tally.cost(4));
        let span = distance as usize..last as usize;
        if lanes.count_ones() > HALF as u32 && (1..prefetch::CLOSE).contains(&span.len()) {
            context.counters.prefetcher.follow(context.memory, id, span, self.indexes);
        }
        reach(&mut context.sectors, id, lanes, |_| distance as u32);
        Some(())
    }
}

struct Gather<'a, 'c, 'o>(&'a MemoryOperation, &'a Pointer, Operands<'a>, Mask, &'a mut Context<'c, 'o>);

impl simd::Work for Gather<'_, '_, '_> {
    type Output = Option<()>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(operation, pointer, mut operands, lanes, context) = self;
        if let Unit::Index(scale) = pointer.unit {
            let row = |operands: &Operands<'_>, lane| scale.bytes(operands.narrow(ADDRESS)[lane]);
            return operation.gather((row, pointer.offset), &mut operands, lanes, context);
        }
        let row = |operands: &Operands<'_>, lane| operands.wide(ADDRESS)[lane];
        operation.gather((row, pointer.offset), &mut operands, lanes, context)
    }
}
