//! Who has arrived at each of a block's barriers.

use warpstep_isa::lanes::{Mask, each};

use crate::base::limits;
use crate::engine::results::event::{Change, Log};
use crate::engine::results::place::Pc;

#[derive(Clone, Default)]
pub struct Barriers {
    pub each: [Gate; limits::BARRIERS],
    /// A bit for each that has arrivals.
    pub in_use: u32,
}

#[derive(Clone, Default)]
pub struct Gate {
    /// Each is a warp, an instruction and its lanes.
    pub arrivals: Vec<(usize, Pc, Mask)>,
    /// The threads that wait.
    pub waiting: u32,
    /// The thread count, if the instruction gave one.
    pub expected: Option<u32>,
    /// If it reduces: how many predicates were true.
    pub trues: Option<u32>,
}

impl Gate {
    pub fn clear(&mut self) {
        self.arrivals.clear();
        self.waiting = 0;
        self.expected = None;
        self.trues = None;
    }
}

impl Barriers {
    #[inline(always)]
    pub fn any_in_use(&self) -> bool {
        self.in_use != 0
    }

    pub fn reset(&mut self) {
        each(std::mem::take(&mut self.in_use)).for_each(|barrier| self.each[barrier].clear());
    }

    pub fn expected(&self, barrier: usize) -> Option<u32> {
        self.each[barrier].expected
    }

    /// Lets lanes wait, unless they might be the last of the block's `live` threads to come.
    #[inline(always)]
    pub fn arrive_early(&mut self, barrier: usize, arrival: (usize, Pc, Mask), live: u32) -> bool {
        let gate = &mut self.each[barrier];
        let waiting = gate.waiting + arrival.2.count_ones();
        if waiting == live || gate.expected.is_some() {
            return false;
        }
        gate.waiting = waiting;
        gate.arrivals.push(arrival);
        self.in_use |= 1 << barrier;
        true
    }

    #[inline(always)]
    pub fn arrive(
        &mut self,
        barrier: usize,
        arrival: (usize, Pc, Mask),
        log: &mut Log,
    ) -> &mut Gate {
        log.change(|| Change::Arrived { barrier, lanes: arrival.2 });
        self.in_use |= 1 << barrier;
        self.each[barrier].arrivals.push(arrival);
        &mut self.each[barrier]
    }
}
