//! Short cuts for loads and stores: a pattern that is in the instruction's inline cache, or a gather
//! of words. Each does all that the general path would, or returns `None` having done nothing that
//! the general path will not do again. The sectors that the watchdog asks for are left to that path.

use warpstep_isa::lanes::{Mask, Row, Rows, SharedMemory, WARP, blend, each};
use warpstep_isa::{Space, simd, vectorized_pointer};

use super::addressing::Map;
use super::context::Context;
use super::counting::Traffic;
use super::storage::Storage;
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::memory::address::{Addresses, Pointer, Unit};
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::memory::coalesce::{Ascending, List, Tally};
use crate::engine::memory::inline_cache::Route;
use crate::engine::memory::prefetch;
use crate::engine::memory::shape::{HALF, Shape};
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

/// Carries out an access, given its lanes and lane 0's offset.
type Routine = fn(
    &MemoryOperation,
    &mut [Row],
    [u32; 2],
    &mut SharedMemory,
    &mut Context<'_, '_>,
) -> Option<()>;

/// What an instruction tries first. It is chosen to suit the instruction's recent accesses.
#[derive(Clone, Copy)]
pub struct ShortCut {
    routine: Routine,
    /// If so, it needs no pattern.
    is_gather: bool,
}

impl Default for ShortCut {
    fn default() -> Self {
        Self { routine: |_, _, _, _, _| None, is_gather: false }
    }
}

/// In place of a [`Route`] or a [`Shape`] that a routine is compiled for.
const ANY: u8 = u8::MAX;

vectorized_pointer! {
    fn word_routine[const ROUTE: u8, const SHAPE: u8][ROUTE, SHAPE] -> Routine {
        |operation, rows, access, shared, context| {
            let mut operands = operation.places.within(rows)?;
            operation.follow::<u32, ROUTE, SHAPE>(&mut operands, access, shared, context)
        }
    }
}

vectorized_pointer! {
    fn cell_routine[T: Cell][T] -> Routine {
        |operation, rows, access, shared, context| {
            let mut data = (operation, &mut Rows(rows));
            operation.follow::<T, ANY, ANY>(&mut data, access, shared, context)
        }
    }
}

vectorized_pointer! {
    fn gather_routine[T: Tally][T] -> Routine {
        |operation, rows, [lanes, _], _, context| {
            let Source::Row(Pointer { unit, offset, .. }) = operation.address else { return None };
            let operands = &mut operation.places.within(rows)?;
            if let Unit::Index(scale) = unit {
                let row = |operands: &Operands<'_>, lane| scale.bytes(operands.narrow(ADDRESS)[lane]);
                return operation.gather::<T>((row, offset), operands, lanes, context);
            }
            let row = |operands: &Operands<'_>, lane| operands.wide(ADDRESS)[lane];
            operation.gather::<T>((row, offset), operands, lanes, context)
        }
    }
}

impl MemoryOperation {
    /// The quickest way, for an access that is like the instruction's last: the same pattern shifted,
    /// or another gather.
    #[inline(always)]
    pub(super) fn repeat(
        &self,
        rows: &mut [Row],
        lanes: Mask,
        storage: &mut Storage<'_>,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let Traffic { cache, short_cut, .. } = context.counters.traffic(self.memory_site);
        let start = match &self.address {
            Source::Affine(affine) => {
                cache.start(affine.first(storage.coordinates, storage.index))?
            }
            Source::Row(_) if short_cut.is_gather => cache.sits_out().then_some(0)?,
            Source::Row(pointer) => {
                let operands = self.places.within(rows)?;
                match pointer.unit {
                    Unit::Short => cache.recall(Addresses::Short(operands.narrow(ADDRESS), 0))?,
                    Unit::Long => cache.recall(Addresses::Long(operands.wide(ADDRESS), 0))?,
                    Unit::Index(scale) => {
                        cache.recall(Addresses::Index(operands.narrow(ADDRESS), scale, 0))?
                    }
                }
            }
        };
        (short_cut.routine)(self, rows, [lanes, start], storage.shared, context)
    }

    /// Chooses the short cut after an access that it has not served. Returns what to call for that
    /// access and lane 0's offset, if the inline cache has been brought to hold it.
    #[inline(always)]
    pub(super) fn learn(
        &self,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<(Routine, u32)> {
        let Traffic { cache, short_cut, .. } = context.counters.traffic(self.memory_site);
        self.has_pattern.then_some(())?;
        let start = match cache.start_of_some(addresses, lanes) {
            Some(start) if !short_cut.is_gather => start,
            _ if cache.sits_out() => return None,
            _ => {
                let map = Map { launch: context.launch, memory: context.memory, calls: &[] };
                let region = map.region(self.space, addresses.of(0));
                let start = cache.learn(addresses, (self.kind, self.bytes), region);
                let is_gather = cache.is_paused() && self.may_gather();
                let routine = match is_gather {
                    true => gather_routine::<Ascending>(),
                    false => self.routine(cache.route, cache.shape),
                };
                *short_cut = ShortCut { routine, is_gather };
                start.filter(|_| !is_gather)?
            }
        };
        if cache.cost(start, lanes).is_none() {
            cache.learn_cost(start, lanes);
        }
        Some((short_cut.routine, start))
    }

    /// Words are by far the commonest cells, so they have a routine for each route and shape.
    fn routine(&self, route: Route, shape: Shape) -> Routine {
        macro_rules! by_shape {
            ($route:expr) => { by_shape!($route; Run HalfRuns Broadcast Other) };
            ($route:expr; $($shape:ident)*) => {
                match shape {
                    $(Shape::$shape => word_routine::<{ $route as u8 }, { Shape::$shape as u8 }>(),)*
                }
            };
        }
        match route {
            Route::SharedLoad if self.is_word => by_shape!(Route::SharedLoad),
            Route::GlobalLoad if self.is_word => by_shape!(Route::GlobalLoad),
            Route::SharedStore if self.is_word => {
                word_routine::<{ Route::SharedStore as u8 }, ANY>()
            }
            Route::GlobalStore if self.is_word => {
                word_routine::<{ Route::GlobalStore as u8 }, ANY>()
            }
            _ => with_cell!(self.bytes, T => cell_routine::<T>()),
        }
    }

    #[inline(always)]
    fn follow<T: Cell, const ROUTE: u8, const SHAPE: u8>(
        &self,
        data: &mut impl Data<T>,
        [lanes, start]: [u32; 2],
        memory: &mut SharedMemory,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let size = size_of::<T>();
        let Traffic { cache, global, shared, .. } = context.counters.traffic(self.memory_site);
        let (route, shape, buffer) = (cache.route, cache.shape, cache.buffer);
        // This tells the compiler which of the ways below it can leave out.
        if (ROUTE != ANY && route as u8 != ROUTE) || (SHAPE != ANY && shape as u8 != SHAPE) {
            return None;
        }
        let cost = cache.cost(start, lanes)?;
        let offset = |lane| match shape {
            Shape::Run => start + (lane * size) as u32,
            _ => cache.offset(start, lane),
        };
        match route {
            Route::SharedLoad => {
                shared[Load as usize].add(&cost.shared());
                data.set(shape.read(&memory.bytes, offset), lanes);
            }
            Route::SharedStore => {
                shared[Store as usize].add(&cost.shared());
                shape.write(memory, offset, &data.get(), lanes);
            }
            Route::GlobalLoad | Route::ConstLoad => {
                if context.sectors.is_some()
                    || context.writes.may_cover(buffer, || cache.extent(start))
                {
                    return None;
                } else if route == Route::GlobalLoad {
                    global[Load as usize].add(&cost.global(size));
                }
                let bytes: &[u8] = &context.memory.buffer(buffer).bytes;
                for lane in (0..WARP).step_by((prefetch::HOST_LINE / size).min(HALF)) {
                    simd::prefetch(bytes, offset(lane) as usize + AHEAD * size.div_ceil(4));
                }
                data.set(shape.read(bytes, offset), lanes);
            }
            Route::GlobalStore => {
                context.sectors.is_none().then_some(())?;
                global[Store as usize].add(&cost.global(size));
                let writes = &mut *context.writes;
                let weight = writes.weight();
                writes.touch(buffer, cache.extent(start));
                writes.store(
                    buffer,
                    |lane| cache.offset(start, lane),
                    &data.get(),
                    (lanes, cache.breaks),
                );
                context.fuel -= writes.weight() - weight;
            }
        }
        Some(())
    }

    /// A gather that gives up half-way must leave its addresses as they were.
    fn may_gather(&self) -> bool {
        (self.kind, self.space, self.is_word) == (Load, Space::Global, true)
            && matches!(self.address, Source::Row(pointer) if pointer.slot != self.writes[0])
    }

    /// The lanes load any words of one buffer. It takes time by the lanes that are active. `row` gives
    /// a lane's address, less `offset`.
    #[inline(always)]
    fn gather<T: Tally>(
        &self,
        (row, offset): (impl Fn(&Operands<'_>, usize) -> u64, u64),
        operands: &mut Operands<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<()> {
        let first = row(operands, lanes.trailing_zeros() as usize % WARP);
        let (id, distance) = context.memory.locate(first.wrapping_add(offset))?;
        let bytes: &[u8] = &context.memory.buffer(id).bytes;
        if context.sectors.is_some() || context.writes.may_cover(id, || 0..bytes.len()) {
            return None;
        }
        let (words, _) = bytes.as_chunks::<4>();
        let base = first.wrapping_sub(distance as u64);
        let mut tally = T::new(distance as u32);
        let mut last = 0;
        let mut count = 0;
        for lane in each(lanes) {
            last = row(operands, lane).wrapping_sub(base);
            // The low bits of a misaligned offset become high ones, and put it out of bounds.
            operands.narrow_mut(WORD)[lane] =
                u32::from_le_bytes(*words.get(usize::try_from(last.rotate_right(2)).ok()?)?);
            tally.add(count, last as u32);
            count += 1;
        }
        let traffic = context.counters.traffic(self.memory_site);
        let Some(cost) = tally.cost(count, 4) else {
            traffic.short_cut.routine = gather_routine::<List>();
            return None;
        };
        traffic.global[Load as usize].add(&cost);
        let span = distance as usize..last as usize;
        if lanes.count_ones() > HALF as u32 && (1..prefetch::CLOSE).contains(&span.len()) {
            context.counters.prefetcher.follow(context.memory, id, span, self.indexes);
        }
        Some(())
    }
}
