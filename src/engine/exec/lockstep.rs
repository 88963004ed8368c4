//! Gives a new block's warps a [head start](super::head_start): each operation is dispatched and
//! checked once, and done for all of them.

use warpstep_isa::lanes::{ALL, Row, Rows, SharedMemory, WARP, each, per_lane};
use warpstep_isa::simd;

use super::cached_access::load;
use super::context::Context;
use super::data::{Data, Single, with_single};
use super::head_start::{HeadStart, Read, Warps};
use crate::base::counters::LINE_BYTES;
use crate::engine::compile::memory_operation::{MemoryOperation, Source};
use crate::engine::compile::plan::{BasicBlock, Plan, UNGUARDED, Work};
use crate::engine::costs;
use crate::engine::memory::address::Spread;
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::memory::inline_cache::{InlineCache, Route};
use crate::engine::memory::shape::Shape;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::Block;
use crate::engine::warp::reconvergence::Cursor;

impl Block {
    /// For its first warps, as long as they are whole and have not begun.
    pub(super) fn give_head_start(&mut self, context: &mut Context<'_, '_>) {
        let plan = &*self.plan;
        let entry = &plan.basic_blocks[0];
        let would_move = entry.lockstep_until > 0 || entry.stop == 0;
        // Only the general path tells the watchdog of accesses.
        if plan.is_plain
            || !would_move
            || context.head_start.has_failed
            || context.sectors.is_some()
        {
            return;
        }
        let warps = self.warps.iter().take(Warps::BITS as usize);
        let count = warps.take_while(|warp| warp.clock == 0 && warp.live == ALL).count();
        if let (2.., Some(cursor @ Cursor { pc: 0, .. })) = (count, self.warps[0].cursor()) {
            context.head_start.begin(Warps::MAX >> (Warps::BITS as usize - count), cursor);
            let file = &mut self.file[..count * plan.rows];
            let (block, shared) = (&self.coordinates, &mut self.shared);
            simd::vectorized(Lockstep { plan, file, block, shared, context });
        }
    }
}

struct Lockstep<'a, 'b, 'c> {
    plan: &'a Plan,
    /// The rows of the warps that take part.
    file: &'a mut [Row],
    block: &'a [u64; 3],
    /// Nothing that runs in lockstep touches it, but arithmetic takes it as an argument.
    shared: &'a mut SharedMemory,
    context: &'a mut Context<'b, 'c>,
}

impl simd::Work for Lockstep<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn run(mut self) {
        while self.advance().is_some() {}
    }
}

/// Visits each warp's rows. Chunks would take a division.
#[inline(always)]
fn each_warp(mut file: &mut [Row], rows: usize) -> impl Iterator<Item = &mut [Row]> {
    std::iter::from_fn(move || file.split_off_mut(..rows))
}

impl Lockstep<'_, '_, '_> {
    /// Runs as much of a basic block as it can, and says whether it can go on to the next.
    #[inline(always)]
    fn advance(&mut self) -> Option<()> {
        let plan = self.plan;
        let HeadStart { cursor: Cursor { pc, .. }, cost, .. } = self.context.head_start;
        let basic_block = &plan.basic_blocks[pc as usize];
        // The basic block that ends a slice is left to the warp's turn.
        (cost + i64::from(basic_block.cost) < costs::SLICE).then_some(())?;
        let reached = self.operate(basic_block);
        if reached == basic_block.stop && self.branch(basic_block).is_some() {
            self.context.head_start.note_issued(pc..basic_block.issued_until(), basic_block.cost);
            return Some(());
        }
        let rest = &plan.basic_blocks[reached as usize];
        self.context.head_start.note_issued(pc..reached, basic_block.cost - rest.cost);
        self.context.head_start.cursor.pc = reached;
        None
    }

    /// Returns the instruction that it has got to.
    #[inline(always)]
    fn operate(&mut self, basic_block: &BasicBlock) -> Pc {
        let plan = self.plan;
        let until = basic_block.lockstep_until;
        let end = match until == basic_block.stop {
            true => basic_block.ops.end,
            false => plan.basic_blocks[until as usize].ops.start,
        };
        for op in plan.ops(&(basic_block.ops.start..end)) {
            match &op.work {
                Work::Lanes(work) => {
                    for rows in each_warp(self.file, plan.rows) {
                        work(rows, ALL, self.shared);
                    }
                }
                Work::Guarded(guard, work) => {
                    for rows in each_warp(self.file, plan.rows) {
                        let lanes = guard.filter(&Rows(rows), ALL);
                        work(rows, lanes, self.shared);
                    }
                }
                Work::Memory(_, operation) => {
                    // Any operations before it only worked out its address, and can be done again.
                    if self.load(operation).is_none() {
                        return op.pc;
                    }
                }
            }
        }
        until
    }

    /// Takes a branch on which all lanes of all warps agree.
    #[inline(always)]
    fn branch(&mut self, basic_block: &BasicBlock) -> Option<()> {
        let (mut all, mut any) = (ALL, 0);
        if basic_block.guard.slot != UNGUARDED {
            for rows in each_warp(self.file, self.plan.rows) {
                let jumping = basic_block.guard.filter(&Rows(rows), ALL);
                (all, any) = (all & jumping, any | jumping);
            }
        }
        (all == ALL || any == 0).then_some(())?;
        let edge = &basic_block.successors[usize::from(all == ALL)];
        self.context.head_start.cursor.go(edge).then_some(())
    }

    /// It changes nothing unless the inline cache vouches for the addresses of every warp.
    #[inline(always)]
    fn load(&mut self, operation: &MemoryOperation) -> Option<()> {
        let MemoryOperation { memory_site, bytes: size, .. } = *operation;
        let Source::Affine(affine) = &operation.address else { return None };
        let &Spread { ref steps, least, most, zeros } = affine.spread.as_ref()?;
        let Context { counters, head_start, memory, .. } = self.context;
        let cache = &mut counters.traffic(memory_site).cache;
        (cache.route == Route::GlobalLoad && zeros >= size.ilog2()).then_some(())?;
        let first = affine.first(self.block, 0);
        let start = cache.start(first)?;
        cache.start(first.wrapping_add_signed(least.into()))?;
        cache.start(first.wrapping_add_signed(most.into()))?;
        let starts = per_lane(|warp| start.wrapping_add_signed(steps[warp]));

        let mut cost = |start| cache.whole_cost(start).global(size as usize);
        if zeros >= LINE_BYTES.ilog2() {
            head_start.requests.push((memory_site, Warps::MAX, cost(start)));
        } else {
            for warp in each(head_start.pending) {
                head_start.requests.push((memory_site, 1 << warp, cost(starts[warp])));
            }
        }
        let bytes = &memory.buffer(cache.buffer).bytes[..];
        let (file, rows) = (&mut *self.file, self.plan.rows);
        let copy = Copying { operation, cache, bytes, starts: &starts, file, rows };
        match operation.is_scalar() {
            true => with_single!(size, T => copy.scalars::<T>()),
            false => with_cell!(size, T => copy.vectors::<T>()),
        }
        head_start.note_read(Read { buffer: cache.buffer, starts, reach: cache.reach() });
        Some(())
    }
}

/// A load whose addresses are known to be good in every warp.
struct Copying<'a> {
    operation: &'a MemoryOperation,
    cache: &'a InlineCache,
    bytes: &'a [u8],
    starts: &'a [u32; WARP],
    file: &'a mut [Row],
    rows: usize,
}

impl Copying<'_> {
    /// Each shape has a loop of its own.
    #[inline(always)]
    fn scalars<T: Single>(self) {
        match self.cache.shape {
            Shape::Run => self.scalars_of::<T>(Shape::Run),
            Shape::HalfRuns => self.scalars_of::<T>(Shape::HalfRuns),
            Shape::Broadcast => self.scalars_of::<T>(Shape::Broadcast),
            Shape::Other => self.scalars_of::<T>(Shape::Other),
        }
    }

    #[inline(always)]
    fn scalars_of<T: Single>(self, shape: Shape) {
        for (&start, rows) in self.starts.iter().zip(each_warp(self.file, self.rows)) {
            let mut data = T::data(self.operation, rows).expect("a warp has all its rows");
            data.set(load(self.cache, shape, self.bytes, start), ALL);
        }
    }

    #[inline(always)]
    fn vectors<T: Cell>(self) {
        for (&start, rows) in self.starts.iter().zip(each_warp(self.file, self.rows)) {
            let cells = load::<T>(self.cache, self.cache.shape, self.bytes, start);
            self.operation.registers().write(&mut Rows(rows), &cells, ALL);
        }
    }
}
