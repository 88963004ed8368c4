//! What a new block's warps have run in lockstep ahead of their turns, and how each takes that up.
//!
//! They have only computed, and loaded from memory as the round found it. So a warp's head start is
//! just what its first turn would have begun with, unless the SM has logged a write to what it
//! loaded, or the round ends before that turn. Then the warp starts afresh. Nothing is counted or
//! paid for until it is taken up.

use std::ops::Range;

use warpstep_isa::lanes::{Row, WARP, each};

use super::counting::RawCounters;
use crate::base::counters::GlobalCounters;
use crate::engine::compile::plan::Plan;
use crate::engine::memory::store_buffer::{StoreBuffer, buffer_bit};
use crate::engine::results::event::{AccessKind, BufferId};
use crate::engine::results::place::Pc;
use crate::engine::warp::block::rows;
use crate::engine::warp::reconvergence::Cursor;

/// A bit for each of a block's first 32 warps.
pub type Warps = u32;

#[derive(Default)]
pub struct HeadStart {
    /// Those whose turn has not come yet.
    pub pending: Warps,
    taken: Warps,
    /// Once a warp has loaded too early, the SM's turn goes on without head starts.
    pub has_failed: bool,
    /// Where it ends, and the steps that it takes each warp to get there.
    pub cursor: Cursor,
    pub cost: i64,
    issued: Vec<Range<Pc>>,
    /// Each is a memory site, some warps, and what the request of each of those costs.
    pub requests: Vec<(u32, Warps, GlobalCounters)>,
    reads: Vec<Read>,
    /// A rough set of the buffers that were read.
    buffers: u64,
}

/// What one load has read.
pub struct Read {
    pub buffer: BufferId,
    /// Lane 0's offset in each warp.
    pub starts: [u32; WARP],
    /// The bytes that a warp reaches, counted from there.
    pub reach: Range<isize>,
}

impl HeadStart {
    #[inline(always)]
    pub fn begin(&mut self, warps: Warps, cursor: Cursor) {
        (self.pending, self.taken, self.buffers) = (warps, 0, 0);
        (self.cursor, self.cost) = (cursor, 0);
        self.reads.clear();
    }

    #[inline(always)]
    pub fn note_issued(&mut self, pcs: Range<Pc>, cost: u32) {
        self.cost += i64::from(cost);
        match self.issued.last_mut() {
            Some(last) if last.end == pcs.start => last.end = pcs.end,
            _ => self.issued.push(pcs),
        }
    }

    #[inline(always)]
    pub fn note_read(&mut self, read: Read) {
        self.buffers |= buffer_bit(read.buffer);
        self.reads.push(read);
    }

    /// Says whether a warp that is about to run has a head start that holds. It must then take it up.
    #[inline(always)]
    pub fn holds(&mut self, warp: usize, rows: &mut [Row], plan: &Plan, log: &StoreBuffer) -> bool {
        let own = 1_u32.unbounded_shl(warp as u32) & self.pending;
        if own == 0 {
            return false;
        }
        self.pending &= !own;
        if log.may_write_any(self.buffers) && self.is_overwritten(warp, log) {
            self.has_failed = true;
            start_afresh(rows, plan);
            return false;
        }
        self.taken |= own;
        true
    }

    #[inline(never)]
    fn is_overwritten(&self, warp: usize, log: &StoreBuffer) -> bool {
        self.reads.iter().any(|Read { buffer, starts, reach }| {
            let at = |distance| (starts[warp % WARP] as usize).wrapping_add_signed(distance);
            log.may_cover(*buffer, || at(reach.start)..at(reach.end))
        })
    }

    /// The block's turn is over. Counts what has been taken up, and drops the rest.
    pub fn settle(&mut self, file: &mut [Row], plan: &Plan, counters: &mut RawCounters) {
        for warp in each(std::mem::take(&mut self.pending)) {
            start_afresh(rows(file, plan, warp).0, plan);
        }
        let warps = self.taken.count_ones();
        while let Some(pcs) = self.issued.pop() {
            counters.issued_by(pcs, warps, warps * WARP as u32);
        }
        while let Some((site, some, each)) = self.requests.pop() {
            let count = u64::from((some & self.taken).count_ones());
            counters.traffic(site).global[AccessKind::Load as usize].add(&GlobalCounters {
                requests: count,
                transactions: count * each.transactions,
                sectors: count * each.sectors,
                bytes: count * each.bytes,
            });
        }
    }
}

/// Every other row is written before it is read.
#[cold]
fn start_afresh(rows: &mut [Row], plan: &Plan) {
    plan.zeroed.iter().for_each(|&slot| rows[slot as usize] = Row::default());
}
