//! What several warps have run in lockstep ahead of their turns, and how each then takes that up.
//!
//! They have only computed, and loaded from memory as the round found it. So a warp's head start is
//! just what its turn would have begun with, unless the SM has since logged a write to what it
//! loaded, or the round has ended. Then its registers are put back. Nothing is counted or paid for
//! until it is taken up.

use std::ops::Range;

use warpstep_isa::lanes::{Row, WARP, each};

use super::counting::RawCounters;
use crate::engine::compile::plan::Plan;
use crate::engine::memory::inline_cache::Cost;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::event::{AccessKind, BufferId};
use crate::engine::results::place::Pc;
use crate::engine::warp::reconvergence::Cursor;

/// The most warps that share one, so that a word has a bit for each.
pub const MOST_WARPS: usize = 32;

#[derive(Default)]
pub struct HeadStart {
    pub warps: Range<usize>,
    /// A bit for each of those whose turn has not come yet, and for each that has taken it up.
    pub pending: u32,
    pub taken: u32,
    /// Once a warp has loaded too early, the SM's turn goes on without head starts.
    pub has_failed: bool,
    /// The warps' rows as they were, or none if the warps had not begun.
    pub saved: Vec<Row>,
    /// Where it ends, and the steps that it takes each warp to get there.
    pub cursor: Cursor,
    pub cost: i64,
    pub issued: Vec<Range<Pc>>,
    pub loads: Vec<Load>,
    /// For each load, then each warp: lane 0's offset, and the cost.
    pub requests: Vec<(u32, Cost)>,
    /// A rough set of the loads' buffers.
    pub buffers: u64,
}

pub struct Load {
    /// `None` for const memory, which is not counted.
    pub memory_site: Option<u32>,
    pub buffer: BufferId,
    pub bytes: u32,
    /// The bytes that a warp reaches, counted from lane 0's.
    pub reach: Range<isize>,
}

impl HeadStart {
    /// A warp's turn begins. Says whether it has a head start that holds, which it must then take up.
    #[inline(always)]
    pub fn holds(&mut self, warp: usize, rows: &mut [Row], plan: &Plan, log: &StoreBuffer) -> bool {
        let member = warp.wrapping_sub(self.warps.start);
        if member >= MOST_WARPS || self.pending >> member & 1 == 0 {
            return false;
        }
        self.pending &= !(1 << member);
        if log.may_write_any(self.buffers) && self.is_overwritten(member, log) {
            self.has_failed = true;
            self.put_back(member, rows, plan);
            return false;
        }
        self.taken |= 1 << member;
        true
    }

    #[inline(never)]
    fn is_overwritten(&self, member: usize, log: &StoreBuffer) -> bool {
        let count = self.warps.len();
        self.loads.iter().enumerate().any(|(index, Load { buffer, reach, .. })| {
            log.may_cover(*buffer, || {
                let start = self.requests[index * count + member].0 as usize;
                start.wrapping_add_signed(reach.start)..start.wrapping_add_signed(reach.end)
            })
        })
    }

    #[inline(never)]
    fn put_back(&self, member: usize, rows: &mut [Row], plan: &Plan) {
        match self.saved.chunks_exact(plan.rows).nth(member) {
            Some(saved) => rows.copy_from_slice(saved),
            None => plan.zeroed.iter().for_each(|&slot| rows[slot as usize] = Row::default()),
        }
    }

    /// Counts what has been taken up, and puts back the warps whose turn has not come.
    #[inline(always)]
    pub fn settle(&mut self, file: &mut [Row], plan: &Plan, counters: &mut RawCounters) {
        if !self.warps.is_empty() {
            self.close(file, plan, counters);
        }
    }

    #[inline(never)]
    fn close(&mut self, file: &mut [Row], plan: &Plan, counters: &mut RawCounters) {
        for member in each(std::mem::take(&mut self.pending)) {
            let rows = &mut file[(self.warps.start + member) * plan.rows..][..plan.rows];
            self.put_back(member, rows, plan);
        }
        let taken = std::mem::take(&mut self.taken);
        let warps = taken.count_ones();
        for pcs in self.issued.drain(..) {
            counters.issued_by(pcs, warps, warps * WARP as u32);
        }
        let mut requests = &self.requests[..];
        for Load { memory_site, bytes, .. } in self.loads.drain(..) {
            let own = requests.split_off(..self.warps.len()).expect("each load has its requests");
            if let Some(site) = memory_site {
                let sum = Cost::global_sum(each(taken).map(|member| own[member].1), bytes);
                counters.traffic(site).global[AccessKind::Load as usize].add(&sum);
            }
        }
        self.requests.clear();
        self.warps = 0..0;
    }
}
