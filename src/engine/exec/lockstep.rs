//! Gives warps that are at the same place a [head start](super::head_start): each operation is
//! dispatched once, and done for all of them.

use std::ops::Range;

use warpstep_isa::lanes::{ALL, Row, Rows, SharedMemory};
use warpstep_isa::simd;

use super::cached_access::load;
use super::context::Context;
use super::data::{Data, Single, with_single};
use super::head_start::{HeadStart, Load, MOST_WARPS};
use super::traffic::Traffic;
use crate::engine::compile::memory_operation::MemoryOperation;
use crate::engine::compile::plan::{BasicBlock, Plan, Work};
use crate::engine::costs;
use crate::engine::memory::cells::{Cell, with_cell};
use crate::engine::memory::inline_cache::{Cost, InlineCache, Route};
use crate::engine::memory::shape::Shape;
use crate::engine::memory::store_buffer::buffer_bit;
use crate::engine::results::place::Pc;
use crate::engine::warp::block::Block;
use crate::engine::warp::reconvergence::Cursor;
use crate::engine::warp::state::Warp;

impl Block {
    /// For the warp `first`, whose turn is about to begin, and those after it that are alike.
    pub(super) fn give_head_start(
        &mut self,
        first: usize,
        plan: &Plan,
        context: &mut Context<'_, '_>,
    ) {
        let whole = |warp: &Warp| warp.cursor().filter(|it| it.lanes == ALL && it.is_unbounded());
        let Some(cursor) = whole(&self.warps[first]) else { return };
        let basic_block = &plan.basic_blocks[cursor.pc as usize];
        if basic_block.lockstep_until == cursor.pc && basic_block.stop > cursor.pc {
            return;
        }
        let has_begun = self.warps[first].clock > 0;
        // Warps that are in a long loop use up their slices, so the fuel lasts for only so many.
        let most = if has_begun { (context.fuel / costs::SLICE + 1) as usize } else { MOST_WARPS };
        let is_alike = |warp: &&Warp| whole(warp) == Some(cursor) && (warp.clock > 0) == has_begun;
        let count =
            self.warps[first..].iter().take(most.min(MOST_WARPS)).take_while(is_alike).count();
        if count < 2 {
            return;
        }
        let head_start = &mut context.head_start;
        head_start.settle(&mut self.file, plan, context.counters);
        let file = &mut self.file[first * plan.rows..][..count * plan.rows];
        head_start.warps = first..first + count;
        head_start.pending = u32::MAX >> (MOST_WARPS - count);
        (head_start.cursor, head_start.cost, head_start.buffers) = (cursor, 0, 0);
        head_start.saved.clear();
        head_start.saved.extend_from_slice(if has_begun { file } else { &[] });
        let (block, shared) = (&self.coordinates, &mut self.shared);
        simd::vectorized(Lockstep { plan, file, block, shared, context });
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
            self.note(pc..basic_block.issued_until(), basic_block.cost);
            return Some(());
        }
        self.note(pc..reached, basic_block.cost - plan.basic_blocks[reached as usize].cost);
        self.context.head_start.cursor.pc = reached;
        None
    }

    #[inline(always)]
    fn note(&mut self, pcs: Range<Pc>, cost: u32) {
        let HeadStart { issued, cost: all, .. } = &mut self.context.head_start;
        *all += i64::from(cost);
        match issued.last_mut() {
            Some(last) if last.end == pcs.start => last.end = pcs.end,
            _ => issued.push(pcs),
        }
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
        for rows in each_warp(self.file, self.plan.rows) {
            let jumping = basic_block.guard.filter(&Rows(rows), ALL);
            (all, any) = (all & jumping, any | jumping);
        }
        (all == ALL || any == 0).then_some(())?;
        let edge = &basic_block.successors[usize::from(any != 0)];
        self.context.head_start.cursor.go(edge).then_some(())
    }

    /// It changes no register unless every warp keeps to the pattern in the inline cache.
    #[inline(always)]
    fn load(&mut self, operation: &MemoryOperation) -> Option<()> {
        let Context { counters, head_start, memory, .. } = self.context;
        let Traffic { cache, short_cut, .. } = counters.traffic(operation.memory_site);
        let is_global = cache.route == Route::GlobalLoad;
        ((is_global || cache.route == Route::ConstLoad) && !short_cut.is_gather).then_some(())?;
        let first = head_start.requests.len();
        head_start.requests.resize(first + head_start.warps.len(), Default::default());
        let requests = &mut head_start.requests[first..];
        let warps = each_warp(self.file, self.plan.rows).zip(head_start.warps.start..);
        for (request, (rows, warp)) in requests.iter_mut().zip(warps) {
            let start = operation.start(cache, rows, (self.block, warp))?;
            *request = (start, cache.whole_cost(start));
        }
        let Self { file, plan, .. } = self;
        let bytes = &memory.buffer(cache.buffer).bytes[..];
        let copy = Copying { operation, cache, bytes, requests, file, rows: plan.rows };
        match operation.is_scalar() {
            true => with_single!(operation.bytes, T => copy.scalars::<T>()),
            false => with_cell!(operation.bytes, T => copy.vectors::<T>()),
        }
        head_start.buffers |= buffer_bit(cache.buffer);
        head_start.loads.push(Load {
            memory_site: is_global.then_some(operation.memory_site),
            buffer: cache.buffer,
            bytes: operation.bytes,
            reach: cache.reach(),
        });
        Some(())
    }
}

/// A load whose addresses are known to be good in every warp.
struct Copying<'a> {
    operation: &'a MemoryOperation,
    cache: &'a InlineCache,
    bytes: &'a [u8],
    requests: &'a [(u32, Cost)],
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
        for (&(start, _), rows) in self.requests.iter().zip(each_warp(self.file, self.rows)) {
            let mut data = T::data(self.operation, rows).expect("a warp has all its rows");
            data.set(load(self.cache, shape, self.bytes, start), ALL);
        }
    }

    #[inline(always)]
    fn vectors<T: Cell>(self) {
        for (&(start, _), rows) in self.requests.iter().zip(each_warp(self.file, self.rows)) {
            let cells = load::<T>(self.cache, self.cache.shape, self.bytes, start);
            self.operation.registers().write(&mut Rows(rows), &cells, ALL);
        }
    }
}
