//! Whom to charge for an idle lane: the last instruction that it issued with any of those that run.

use warpstep_isa::lanes::{Mask, WARP, each};

use crate::engine::Pc;

/// A list this long is searched for meetings that later ones have outdated.
const TIDY_AT: usize = 2 * WARP * WARP;

/// Of one warp.
#[derive(Default)]
pub struct Partings {
    /// Sets of lanes, each with the last instruction that it issued. The newest is last.
    meetings: Vec<(Mask, Pc)>,
    /// The issues of the newest, which have not been charged yet.
    unpaid: u64,
}

impl Partings {
    /// `lost` is by instruction.
    #[inline]
    pub fn issue(&mut self, pc: Pc, active: Mask, count: u64, lost: &mut [u64]) {
        match self.meetings.last_mut() {
            Some((lanes, last)) if *lanes == active => *last = pc,
            _ => {
                self.settle(lost);
                self.meetings.retain(|(lanes, _)| lanes & !active != 0);
                self.meetings.push((active, pc));
                if self.meetings.len() >= TIDY_AT {
                    self.tidy();
                }
            }
        }
        self.unpaid += count;
    }

    /// A warp's first instruction has all its threads, so each idle one is in some meeting.
    pub fn settle(&mut self, lost: &mut [u64]) {
        let Some((&(running, _), earlier)) = self.meetings.split_last() else { return };
        let mut idle = !running;
        for &(lanes, pc) in earlier.iter().rev().filter(|(lanes, _)| lanes & running != 0) {
            lost[pc as usize] += self.unpaid * u64::from((lanes & idle).count_ones());
            idle &= !lanes;
        }
        self.unpaid = 0;
    }

    /// Keeps the last meeting of each pair of lanes.
    fn tidy(&mut self) {
        let mut met = [0; WARP];
        self.meetings.reverse();
        self.meetings.retain(|&(lanes, _)| {
            let is_news = each(lanes).any(|lane| lanes & !met[lane] != 0);
            each(lanes).for_each(|lane| met[lane] |= lanes);
            is_news
        });
        self.meetings.reverse();
    }
}
