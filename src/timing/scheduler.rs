//! One issue slot, and the choice of the warp that gets it.

use warpstep_isa::Unit;

use super::code::UNITS;
use super::description::{Policy, Scheduling};

pub const NEVER: u64 = u64::MAX;

/// What a scheduler knows of one of its warps.
pub struct Seat {
    /// Into the SM's warps.
    pub warp: usize,
    /// When its next instruction has its operands.
    pub ready: u64,
    pub unit: Unit,
    /// Until when it waits for something slow: global memory, a barrier or its start.
    pub away_until: u64,
    /// The cycles that this instruction has waited for its unit, counted up to `throttled_until`.
    pub throttled: u64,
    pub throttled_until: u64,
    /// Under two-level scheduling: whether it is among those that take turns.
    is_active: bool,
}

#[derive(Default)]
pub struct Scheduler {
    /// The oldest first.
    pub seats: Vec<Seat>,
    /// When each unit takes another instruction.
    pub unit_free: [u64; UNITS],
    /// No warp can issue before this cycle.
    pub wake: u64,
    /// The seat after the one that issued last.
    next: usize,
    last_warp: Option<usize>,
}

impl Scheduler {
    pub fn admit(&mut self, warp: usize) {
        self.seats.push(Seat {
            warp,
            ready: NEVER,
            unit: Unit::Control,
            away_until: NEVER,
            throttled: 0,
            throttled_until: 0,
            is_active: false,
        });
    }

    pub fn dismiss(&mut self, warp: usize) -> Seat {
        let at = self.position(warp);
        self.next -= usize::from(at < self.next);
        self.last_warp.take_if(|last| *last == warp);
        self.seats.remove(at)
    }

    /// A warp that only waits for another must not keep that one from running.
    pub fn send_to_back(&mut self, warp: usize, rules: &Scheduling) {
        if rules.policy != Policy::RoundRobin {
            let seat = self.dismiss(warp);
            self.seats.push(Seat { is_active: false, ..seat });
        }
    }

    pub fn position(&self, warp: usize) -> usize {
        // Mostly it is the one that issued last.
        let last = self.next.wrapping_sub(1);
        if self.seats.get(last).is_some_and(|seat| seat.warp == warp) {
            return last;
        }
        self.seats.iter().position(|seat| seat.warp == warp).expect("the warp is seated here")
    }

    /// The seat that issues in this cycle. If there is none, it notes when to look again.
    pub fn choose(&mut self, now: u64, rules: &Scheduling) -> Option<usize> {
        let is_two_level = rules.policy == Policy::TwoLevel;
        if is_two_level {
            self.refill_active(now, usize::try_from(rules.active_warps).unwrap_or(usize::MAX));
        }
        self.wake = NEVER;
        for seat in &mut self.seats {
            let free = self.unit_free[seat.unit as usize];
            seat.throttled += free.saturating_sub(now.max(seat.ready).max(seat.throttled_until));
            seat.throttled_until = seat.throttled_until.max(free);
            self.wake = self.wake.min(seat.ready.max(free));
        }
        if self.wake > now {
            return None;
        }
        self.wake = now + 1;
        let can_issue = |&at: &usize| {
            let seat = &self.seats[at];
            seat.ready.max(self.unit_free[seat.unit as usize]) <= now
                && (seat.is_active || !is_two_level)
        };
        let count = self.seats.len();
        let chosen = match rules.policy {
            Policy::GreedyThenOldest => {
                let same = self.last_warp.map(|warp| self.position(warp));
                same.into_iter().chain(0..count).find(can_issue)
            }
            _ => (self.next..count).chain(0..self.next).find(can_issue),
        }?;
        (self.next, self.last_warp) = (chosen + 1, Some(self.seats[chosen].warp));
        Some(chosen)
    }

    /// Warps that wait for something slow give their places to the oldest that do not.
    fn refill_active(&mut self, now: u64, places: usize) {
        self.seats.iter_mut().for_each(|seat| seat.is_active &= seat.away_until <= now);
        let free = places - self.seats.iter().filter(|seat| seat.is_active).count();
        let pending =
            self.seats.iter_mut().filter(|seat| !seat.is_active && seat.away_until <= now);
        pending.take(free).for_each(|seat| seat.is_active = true);
    }
}
