//! One issue slot, and the choice of the warp that gets it.
//!
//! A choice does not look at every warp. A warp waits in a sorted queue until its operands are
//! there, and then in the set of those that want its unit.

use warpstep_isa::Unit;

use super::code::UNITS;
use super::description::{Policy, Scheduling};

pub const NEVER: u64 = u64::MAX;

const WORD: usize = u64::BITS as usize;

/// What a scheduler knows of one of its warps.
pub struct Seat {
    /// Into the SM's warps.
    pub warp: usize,
    /// When its next instruction has its operands; [`NEVER`] if it has none.
    pub ready: u64,
    pub unit: Unit,
    /// Until when it waits for something slow: global memory, a barrier or its start.
    away_until: u64,
    /// How many choices had been made when it got its instruction.
    arrival: u64,
    /// The part of its unit's [`Load::cycles`] that it has not waited for.
    unit_cycles_before: u64,
    /// Under two-level scheduling: whether it is among those that take turns.
    is_active: bool,
}

/// The cycles in which a unit has kept instructions waiting, counted up to `until`.
#[derive(Clone, Copy, Default)]
struct Load {
    cycles: u64,
    until: u64,
}

impl Load {
    /// From `now` on, the unit takes nothing before `free`.
    fn add(&mut self, now: u64, free: u64) {
        self.cycles += free.saturating_sub(now.max(self.until));
        self.until = self.until.max(free);
    }
}

#[derive(Default)]
pub struct Scheduler {
    /// The oldest first.
    seats: Vec<Seat>,
    /// The seats that wait for operands, each after its `ready`. The soonest is last.
    waiting: Vec<(u64, usize)>,
    /// For each [`WORD`] of seats and each unit: a bit for those that have their operands.
    wanting: Vec<[u64; UNITS]>,
    /// When each unit takes another instruction.
    unit_free: [u64; UNITS],
    loads: [Load; UNITS],
    choices: u64,
    /// No warp can issue before this cycle.
    pub wake: u64,
    /// The seat after the one that issued last.
    next: usize,
    /// Whether that one's warp is still there.
    has_last: bool,
}

impl Scheduler {
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    pub fn admit(&mut self, warp: usize) {
        self.seats.push(Seat {
            warp,
            ready: NEVER,
            unit: Unit::Control,
            away_until: NEVER,
            arrival: 0,
            unit_cycles_before: 0,
            is_active: false,
        });
        if self.seats.len() > self.wanting.len() * WORD {
            self.wanting.push([0; UNITS]);
        }
    }

    /// The seat must have no instruction. Those after it move up.
    pub fn dismiss(&mut self, at: usize) {
        self.has_last &= at + 1 != self.next;
        self.next -= usize::from(at < self.next);
        self.seats.remove(at);
        self.waiting.iter_mut().for_each(|(_, seat)| *seat -= usize::from(*seat > at));
        let mut staying = (1 << (at % WORD)) - 1;
        for word in at / WORD..self.wanting.len() {
            let above = self.wanting.get(word + 1).copied().unwrap_or_default();
            for (bits, above) in self.wanting[word].iter_mut().zip(above) {
                *bits = *bits & staying | (*bits >> 1 | above << (WORD - 1)) & !staying;
            }
            staying = 0;
        }
    }

    /// A warp that only waits for another must not keep that one from running. The seat must have no
    /// instruction. Returns where it is now.
    pub fn send_to_back(&mut self, at: usize, rules: &Scheduling) -> usize {
        if rules.policy == Policy::RoundRobin {
            return at;
        }
        let warp = self.seats[at].warp;
        self.dismiss(at);
        self.admit(warp);
        self.seats.len() - 1
    }

    pub fn position(&self, warp: usize) -> usize {
        self.seats.iter().position(|seat| seat.warp == warp).expect("the warp is seated here")
    }

    /// Gives an instruction to a seat that has none.
    #[inline(always)]
    pub fn offer(&mut self, at: usize, unit: Unit, ready: u64, away_until: u64) {
        let seat = &mut self.seats[at];
        seat.unit = unit;
        seat.ready = ready;
        seat.away_until = away_until;
        seat.arrival = self.choices;
        self.wake = self.wake.min(ready);
        let mut place = self.waiting.len();
        self.waiting.push((ready, at));
        while place > 0 && self.waiting[place - 1].0 < ready {
            self.waiting.swap(place - 1, place);
            place -= 1;
        }
    }

    /// Takes back a seat's instruction, if it has one.
    pub fn withdraw(&mut self, at: usize) {
        if self.seats[at].ready != NEVER {
            self.waiting.retain(|&(_, seat)| seat != at);
            self.vacate(at);
        }
    }

    #[inline(always)]
    fn vacate(&mut self, at: usize) {
        let seat = &mut self.seats[at];
        self.wanting[at / WORD][seat.unit as usize] &= !(1 << (at % WORD));
        seat.ready = NEVER;
        seat.away_until = NEVER;
    }

    /// Issues the chosen seat's instruction, which takes its unit for `interval` cycles. Returns for
    /// how many it had waited for that unit.
    #[inline(always)]
    pub fn issue(&mut self, at: usize, now: u64, interval: u64) -> u64 {
        let Seat { unit, unit_cycles_before, .. } = self.seats[at];
        let load = &mut self.loads[unit as usize];
        let throttled = load.cycles.wrapping_sub(unit_cycles_before);
        load.add(now + 1, now + interval);
        self.unit_free[unit as usize] = now + interval;
        self.vacate(at);
        throttled
    }

    /// Whether a seat is known to find its unit taken.
    pub fn is_throttled(&self, seat: &Seat, now: u64) -> bool {
        let unit = seat.unit as usize;
        now < self.unit_free[unit] || (seat.arrival < self.choices && now < self.loads[unit].until)
    }

    /// The seat that issues in this cycle. If there is none, it notes when to look again. All
    /// schedulers share the memory port, which takes another access at `port_free`.
    #[inline(always)]
    pub fn choose(&mut self, now: u64, port_free: u64, rules: &Scheduling) -> Option<usize> {
        self.take_in_ready(now);
        self.choices += 1;
        self.unit_free[Unit::Memory as usize] = port_free;
        self.loads[Unit::Memory as usize].add(now, port_free);
        if rules.policy == Policy::TwoLevel {
            self.refill_active(now, usize::try_from(rules.active_warps).unwrap_or(usize::MAX));
        }
        let last = self.next.wrapping_sub(1);
        let is_greedy = rules.policy == Policy::GreedyThenOldest;
        let chosen = if is_greedy && self.has_last && self.can_issue(last, now) {
            last
        } else {
            let start = if is_greedy { 0 } else { self.next };
            let first = self.first_from(start, now);
            let Some(first) = first.or_else(|| self.first_from(0, now).filter(|_| start > 0))
            else {
                self.wake = self.next_chance();
                return None;
            };
            first
        };
        self.wake = now + 1;
        let chosen = match rules.policy {
            Policy::TwoLevel => (chosen..self.seats.len())
                .chain(0..chosen)
                .find(|&at| self.seats[at].is_active && self.can_issue(at, now))?,
            _ => chosen,
        };
        self.next = chosen + 1;
        self.has_last = true;
        Some(chosen)
    }

    /// Seats whose operands have come start to wait for their units.
    #[inline(always)]
    fn take_in_ready(&mut self, now: u64) {
        while let Some((ready, at)) = self.waiting.pop_if(|(ready, _)| *ready <= now) {
            let seat = &mut self.seats[at];
            let Load { cycles, until } = self.loads[seat.unit as usize];
            let since = if seat.arrival == self.choices { now } else { ready };
            seat.unit_cycles_before = cycles.wrapping_sub(until.saturating_sub(since));
            self.wanting[at / WORD][seat.unit as usize] |= 1 << (at % WORD);
        }
    }

    #[inline(always)]
    fn can_issue(&self, at: usize, now: u64) -> bool {
        let seat = &self.seats[at];
        seat.ready.max(self.unit_free[seat.unit as usize]) <= now
    }

    /// The first seat from `start` on that can issue.
    #[inline(always)]
    fn first_from(&self, start: usize, now: u64) -> Option<usize> {
        let mut allowed = u64::MAX << (start % WORD);
        for (word, wanting) in self.wanting.iter().enumerate().skip(start / WORD) {
            let if_free = |unit: usize| if self.unit_free[unit] <= now { wanting[unit] } else { 0 };
            let able = (0..UNITS).fold(0, |all, unit| all | if_free(unit)) & allowed;
            if able != 0 {
                return Some(word * WORD + able.trailing_zeros() as usize);
            }
            allowed = u64::MAX;
        }
        None
    }

    /// When some seat will have both its operands and its unit.
    #[inline(always)]
    fn next_chance(&self) -> u64 {
        let mut soonest = NEVER;
        for wanting in &self.wanting {
            for (&seats, &free) in wanting.iter().zip(&self.unit_free) {
                soonest = soonest.min(if seats == 0 { NEVER } else { free });
            }
        }
        for &(ready, at) in self.waiting.iter().rev() {
            if ready >= soonest {
                break;
            }
            soonest = soonest.min(ready.max(self.unit_free[self.seats[at].unit as usize]));
        }
        soonest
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
