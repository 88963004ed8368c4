//! Short cuts for loads and stores: a pattern that is in the instruction's inline cache, or a gather
//! of words. Each does all that the general path would, or returns `None` having done nothing that
//! the general path will not do again.

use warpstep_isa::lanes::{Mask, Row, Rows, SharedMemory, WARP, each};
use warpstep_isa::{Space, simd, vectorized_pointer};

use super::addressing::Map;
use super::context::Context;
use super::data::{ADDRESS, Data, Operands, Single, VALUE, with_single};
use super::storage::Storage;
use super::traffic::{Reach, Routine, ShortCut, Traffic};
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::memory::address::{Addresses, Pointer, Unit};
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::memory::coalesce::{Ascending, List, Tally};
use crate::engine::memory::inline_cache::{InlineCache, Route};
use crate::engine::memory::prefetch;
use crate::engine::memory::shape::{HALF, Shape};
use crate::engine::results::event::AccessKind::{Load, Store};

/// How far past a warp's cells to prefetch: about where the next few warps or blocks will read.
const AHEAD: usize = 512;

/// In place of a [`Route`] or a [`Shape`] that a routine is compiled for.
const ANY: u8 = u8::MAX;

vectorized_pointer! {
    fn scalar_routine[T: Single, const ROUTE: u8, const SHAPE: u8][T, ROUTE, SHAPE] -> Routine {
        |operation, rows, access, traffic, reach| {
            follow::<T, ROUTE, SHAPE>(&mut T::data(operation, rows)?, access, traffic, reach)
        }
    }
}

vectorized_pointer! {
    fn vector_routine[T: Cell][T] -> Routine {
        |operation, rows, access, traffic, reach| {
            follow::<T, ANY, ANY>(&mut (operation, &mut Rows(rows)), access, traffic, reach)
        }
    }
}

vectorized_pointer! {
    fn gather_routine[T: Tally][T] -> Routine {
        |operation, rows, [lanes, _], traffic, reach| {
            let Source::Row(Pointer { unit, offset, .. }) = operation.address else { return None };
            let operands = &mut operation.places.within(rows)?;
            if let Unit::Index(scale) = unit {
                let row = |operands: &Operands<'_>, lane| scale.bytes(operands.narrow(ADDRESS)[lane]);
                return operation.gather::<T>((row, offset), operands, lanes, traffic, reach);
            }
            let row = |operands: &Operands<'_>, lane| operands.wide(ADDRESS)[lane];
            operation.gather::<T>((row, offset), operands, lanes, traffic, reach)
        }
    }
}

/// Scalars are by far the commonest cells, so they have a routine for each usual route and shape.
fn routine_of_scalar<T: Single>(route: Route, shape: Shape) -> Routine {
    macro_rules! choose {
        ($($route:ident: $($shape:ident)*;)*) => {
            match (route, shape) {
                $($((Route::$route, Shape::$shape) => {
                    scalar_routine::<T, { Route::$route as u8 }, { Shape::$shape as u8 }>()
                })*)*
                _ => scalar_routine::<T, ANY, ANY>(),
            }
        };
    }
    choose! {
        SharedLoad: Run HalfRuns Broadcast Other;
        SharedStore: Run;
        GlobalLoad: Run HalfRuns Broadcast Other;
        GlobalStore: Run HalfRuns;
    }
}

/// An access that keeps to the pattern in its inline cache.
#[inline(always)]
fn follow<T: Cell, const ROUTE: u8, const SHAPE: u8>(
    data: &mut impl Data<T>,
    [lanes, start]: [u32; 2],
    Traffic { cache, global, shared, .. }: &mut Traffic,
    reach: &mut Reach<'_>,
) -> Option<u32> {
    let size = size_of::<T>();
    let (route, shape, buffer) = (cache.route, cache.shape, cache.buffer);
    // This tells the compiler which of the ways below it can leave out.
    if (ROUTE != ANY && route as u8 != ROUTE) || (SHAPE != ANY && shape as u8 != SHAPE) {
        return None;
    }
    let cost = cache.cost(start, lanes)?;
    let offset = |lane| cache.offset(start, lane);
    match route {
        Route::SharedLoad => {
            shared[Load as usize].add(&cost.shared());
            data.set(shape.read(&reach.shared.bytes, offset), lanes);
        }
        Route::SharedStore => {
            shared[Store as usize].add(&cost.shared());
            shape.write(reach.shared, offset, &data.get(), lanes);
        }
        Route::GlobalLoad | Route::ConstLoad => {
            let bytes: &[u8] = &reach.memory?.buffer(buffer).bytes;
            if reach.writes.may_cover(buffer, || cache.extent(start)) {
                return None;
            } else if route == Route::GlobalLoad {
                global[Load as usize].add(&cost.global(size));
            }
            data.set(load(cache, shape, bytes, start), lanes);
        }
        Route::GlobalStore => {
            reach.memory?;
            global[Store as usize].add(&cost.global(size));
            reach.writes.touch(buffer, cache.extent(start));
            let breaks = shape.breaks().unwrap_or(cache.breaks);
            return Some(reach.writes.store(buffer, offset, &data.get(), (lanes, breaks)));
        }
    }
    Some(0)
}

/// The cells of the pattern at `start` in a buffer. `shape` is the pattern's, or a constant equal to it.
#[inline(always)]
pub fn load<T: Cell>(cache: &InlineCache, shape: Shape, bytes: &[u8], start: u32) -> [T; WARP] {
    let size = size_of::<T>();
    let offset = |lane| cache.offset(start, lane);
    for lane in (0..WARP).step_by((prefetch::HOST_LINE / size).min(HALF)) {
        let at = if shape == Shape::Run { start + (lane * size) as u32 } else { offset(lane) };
        simd::prefetch(bytes, at as usize + AHEAD * size.div_ceil(4));
    }
    shape.read(bytes, offset)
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
        let warp = (storage.coordinates, storage.index);
        self.take_short_cut(
            rows,
            lanes,
            storage.shared,
            context,
            #[inline(always)]
            |traffic, rows| match traffic.short_cut.is_gather {
                true => traffic.cache.sits_out().then_some(0),
                false => self.start(&mut traffic.cache, rows, warp),
            },
        )
    }

    /// Lane 0's offset, if a warp's addresses keep to the pattern.
    #[inline(always)]
    fn start(
        &self,
        cache: &mut InlineCache,
        rows: &mut [Row],
        (block, warp): (&[u64; 3], usize),
    ) -> Option<u32> {
        let pointer = match &self.address {
            Source::Affine(affine) => return cache.start(affine.first(block, warp)),
            Source::Row(pointer) => pointer,
        };
        let operands = self.places.within(rows)?;
        match pointer.unit {
            Unit::Short => cache.recall(Addresses::Short(operands.narrow(ADDRESS), 0)),
            Unit::Long => cache.recall(Addresses::Long(operands.wide(ADDRESS), 0)),
            Unit::Index(scale) => {
                cache.recall(Addresses::Index(operands.narrow(ADDRESS), scale, 0))
            }
        }
    }

    /// `start` gives lane 0's offset.
    #[inline(always)]
    pub(super) fn take_short_cut(
        &self,
        rows: &mut [Row],
        lanes: Mask,
        shared: &mut SharedMemory,
        context: &mut Context<'_, '_>,
        start: impl FnOnce(&mut Traffic, &mut [Row]) -> Option<u32>,
    ) -> Option<()> {
        let traffic = &mut context.counters.traffic[self.memory_site as usize];
        let access = [lanes, start(traffic, rows)?];
        let reach = &mut Reach {
            shared,
            memory: context.sectors.is_none().then_some(context.memory),
            writes: context.writes,
            prefetcher: &mut context.counters.prefetcher,
        };
        context.fuel -= i64::from((traffic.short_cut.routine)(self, rows, access, traffic, reach)?);
        Some(())
    }

    /// Chooses the short cut after an access that it has not served. Returns lane 0's offset, if the
    /// inline cache has been brought to hold that access.
    #[inline(always)]
    pub(super) fn learn(
        &self,
        addresses: Addresses<'_>,
        lanes: Mask,
        context: &mut Context<'_, '_>,
    ) -> Option<u32> {
        let Traffic { cache, short_cut, .. } = context.counters.traffic(self.memory_site);
        let start = match cache.start_of_some(addresses, lanes) {
            Some(start) if !short_cut.is_gather => start,
            _ if cache.sits_out() => return None,
            _ => {
                let map = Map::lasting(context.launch, context.memory);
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
        Some(start)
    }

    fn routine(&self, route: Route, shape: Shape) -> Routine {
        match self.is_scalar() {
            true => with_single!(self.bytes, T => routine_of_scalar::<T>(route, shape)),
            false => with_cell!(self.bytes, T => vector_routine::<T>()),
        }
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
        traffic: &mut Traffic,
        reach: &mut Reach<'_>,
    ) -> Option<u32> {
        let memory = reach.memory?;
        let first = row(operands, lanes.trailing_zeros() as usize % WARP);
        let (id, distance) = memory.locate(first.wrapping_add(offset))?;
        let bytes: &[u8] = &memory.buffer(id).bytes;
        if reach.writes.may_cover(id, || 0..bytes.len()) {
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
            operands.narrow_mut(VALUE)[lane] =
                u32::from_le_bytes(*words.get(usize::try_from(last.rotate_right(2)).ok()?)?);
            tally.add(count, last as u32);
            count += 1;
        }
        let Some(cost) = tally.cost(count, 4) else {
            traffic.short_cut.routine = gather_routine::<List>();
            return None;
        };
        traffic.global[Load as usize].add(&cost);
        let span = distance as usize..last as usize;
        if lanes.count_ones() > HALF as u32 && (1..prefetch::CLOSE).contains(&span.len()) {
            reach.prefetcher.follow(memory, id, span, self.indexes);
        }
        Some(0)
    }
}
