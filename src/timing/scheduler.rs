//! One issue slot, and the choice of the warp that gets it.
//!
//! A choice does not look at every warp. A warp waits in a sorted queue until its operands are
//! there, and then in the set of those that want its unit.

use warpstep_isa::Unit;
use warpstep_isa::lanes::each;

use super::description::{Policy, Scheduling};

pub const NEVER: u64 = u64::MAX;

const GROUP: usize = u64::BITS as usize;
/// Room for every unit. With a power of two, an index needs no check.
const UNITS: usize = super::operation::UNITS.next_power_of_two();

/// What a scheduler knows of one of its warps.
#[derive(Clone, Copy)]
pub struct Seat {
    /// Into the SM's warps.
    pub warp: usize,
    /// When its next instruction has its operands; [`NEVER`] if it has none.
    pub ready: u64,
    pub unit: Unit,
    /// The part of its unit's [`Load::cycles`] that it has not waited for.
    unit_cycles_before: u64,
    /// Under two-level scheduling: until when it waits for global memory, a barrier or its start.
    away_until: u64,
    /// Under two-level scheduling: whether it is among those that take turns.
    is_active: bool,
}

/// How busy a unit is.
#[derive(Clone, Copy, Default)]
struct Load {
    /// When it takes another instruction.
    free: u64,
    /// In how many cycles before then it would have kept one waiting.
    cycles: u64,
}

/// Which of [`GROUP`] seats have their operands.
#[derive(Clone, Copy, Default)]
struct Group {
    /// By the unit that they want.
    seats: [u64; UNITS],
    /// A bit for each unit that some seat wants.
    units: u32,
}

#[derive(Default)]
pub struct Scheduler {
    /// No warp can issue before this cycle.
    pub wake: u64,
    /// The oldest first.
    seats: Vec<Seat>,
    /// The seats that wait for operands, each after its `ready`. The soonest is last.
    waiting: Vec<(u64, usize)>,
    groups: Vec<Group>,
    /// The seat after the one that issued last.
    next: usize,
    /// Whether that one's warp is still there.
    has_last: bool,
    loads: [Load; UNITS],
}

impl Scheduler {
    #[inline(always)]
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    pub fn admit(&mut self, warp: usize) {
        self.seats.push(Seat {
            warp,
            ready: NEVER,
            unit: Unit::Control,
            unit_cycles_before: 0,
            away_until: 0,
            is_active: false,
        });
        if self.seats.len() > self.groups.len() * GROUP {
            self.groups.push(Group::default());
        }
    }

    /// The seat must have no instruction. Those after it move up.
    pub fn dismiss(&mut self, at: usize) {
        self.has_last &= at + 1 != self.next;
        self.next -= usize::from(at < self.next);
        self.seats.remove(at);
        self.waiting.iter_mut().for_each(|(_, seat)| *seat -= usize::from(*seat > at));
        let mut staying = (1 << (at % GROUP)) - 1;
        for index in at / GROUP..self.groups.len() {
            let (group, later) = self.groups[index..].split_first_mut().expect("it is in range");
            let wanted = std::mem::take(&mut group.units) | later.first().map_or(0, |it| it.units);
            for unit in each(wanted) {
                let above = later.first().map_or(0, |it| it.seats[unit]);
                let seats = &mut group.seats[unit];
                *seats = *seats & staying | (*seats >> 1 | above << (GROUP - 1)) & !staying;
                group.units |= u32::from(*seats != 0) << unit;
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

    /// Gives an instruction to a seat that has none. The next choice is in cycle `soonest`, or later.
    #[inline(always)]
    pub fn offer(&mut self, at: usize, unit: Unit, ready: u64, soonest: u64) {
        let seat = &mut self.seats[at];
        seat.unit = unit;
        seat.ready = ready;
        if ready <= soonest {
            self.want_unit(at, soonest);
        } else {
            self.waiting.push((ready, at));
            let waiting = &mut self.waiting[..];
            let mut place = waiting.len() - 1;
            while place > 0 && waiting[place - 1].0 < ready {
                waiting[place] = waiting[place - 1];
                place -= 1;
            }
            waiting[place] = (ready, at);
        }
        self.wake = self.wake.min(ready);
    }

    pub fn keep_away(&mut self, at: usize, until: u64) {
        self.seats[at].away_until = until;
    }

    /// A seat has its operands, and waits for its unit from the cycle `since` on.
    #[inline(always)]
    fn want_unit(&mut self, at: usize, since: u64) {
        let seat = &mut self.seats[at];
        let unit = seat.unit as usize;
        let Load { free, cycles } = self.loads[unit];
        seat.unit_cycles_before = cycles.wrapping_sub(free.saturating_sub(since));
        let group = &mut self.groups[at / GROUP];
        group.seats[unit] |= 1 << (at % GROUP);
        group.units |= 1 << unit;
    }

    /// Takes back a seat's instruction, if it has one.
    pub fn withdraw(&mut self, at: usize) {
        if self.seats[at].ready != NEVER {
            self.waiting.retain(|&(_, seat)| seat != at);
            self.vacate(at);
        }
    }

    #[inline(always)]
    fn vacate(&mut self, at: usize) -> Seat {
        let seat = self.seats[at];
        self.seats[at].ready = NEVER;
        let group = &mut self.groups[at / GROUP];
        let seats = &mut group.seats[seat.unit as usize];
        *seats &= !(1 << (at % GROUP));
        group.units &= !(u32::from(*seats == 0) << seat.unit as usize);
        seat
    }

    /// Issues the chosen seat's instruction, which takes its unit for `interval` cycles. Returns for
    /// how many it had waited for that unit.
    #[inline(always)]
    pub fn issue(&mut self, at: usize, now: u64, interval: u64) -> u64 {
        let Seat { unit, unit_cycles_before, .. } = self.vacate(at);
        let load = &mut self.loads[unit as usize];
        let throttled = load.cycles.wrapping_sub(unit_cycles_before);
        *load = Load { free: now + interval, cycles: load.cycles + interval - 1 };
        throttled
    }

    /// Whether a seat is known to find its unit taken.
    #[inline(always)]
    pub fn is_throttled(&self, seat: &Seat, now: u64) -> bool {
        now < self.loads[seat.unit as usize].free
    }

    /// The seat that issues in this cycle. If there is none, it notes when to look again. All
    /// schedulers share the memory port, which takes another access at `port_free`.
    #[inline(always)]
    pub fn choose(&mut self, now: u64, port_free: u64, rules: &Scheduling) -> Option<usize> {
        while let Some((ready, at)) = self.waiting.pop_if(|(ready, _)| *ready <= now) {
            self.want_unit(at, ready);
        }
        if port_free > now {
            let port = &mut self.loads[Unit::Memory as usize];
            *port = Load { free: port_free, cycles: port.cycles + port_free - now.max(port.free) };
        }
        let last = self.next.wrapping_sub(1);
        let chosen = match rules.policy {
            Policy::GreedyThenOldest if self.has_last && self.can_issue(last, now) => {
                self.wake = now + 1;
                last
            }
            Policy::GreedyThenOldest => self.first_able(0, now)?,
            Policy::RoundRobin => self.first_able(self.next, now)?,
            Policy::TwoLevel => self.first_active(now, rules)?,
        };
        self.next = chosen + 1;
        self.has_last = true;
        Some(chosen)
    }

    #[inline(always)]
    fn can_issue(&self, at: usize, now: u64) -> bool {
        let seat = &self.seats[at];
        seat.ready <= now && !self.is_throttled(seat, now)
    }

    /// The first seat that can issue, from `start` on and round. It sets `wake`.
    #[inline(always)]
    fn first_able(&mut self, start: usize, now: u64) -> Option<usize> {
        let mut wake = NEVER;
        let mut before_start = None;
        self.wake = now + 1;
        for (first, group) in (0..).step_by(GROUP).zip(&self.groups) {
            let mut able = 0;
            for unit in each(group.units).map(|unit| unit % UNITS) {
                let free = self.loads[unit].free;
                able |= if free <= now { group.seats[unit] } else { 0 };
                wake = wake.min(free);
            }
            let later = able & u64::MAX.unbounded_shl(start.saturating_sub(first) as u32);
            if later != 0 {
                return Some(first + later.trailing_zeros() as usize);
            } else if able != 0 {
                before_start.get_or_insert(first + able.trailing_zeros() as usize);
            }
        }
        if before_start.is_none() {
            for &(ready, at) in self.waiting.iter().rev() {
                if ready >= wake {
                    break;
                }
                wake = wake.min(ready.max(self.loads[self.seats[at].unit as usize].free));
            }
            self.wake = wake;
        }
        before_start
    }

    #[inline(never)]
    fn first_active(&mut self, now: u64, rules: &Scheduling) -> Option<usize> {
        self.refill_active(now, usize::try_from(rules.active_warps).unwrap_or(usize::MAX));
        let first = self.first_able(self.next, now)?;
        let mut in_turn = (first..self.seats.len()).chain(0..first);
        in_turn.find(|&at| self.seats[at].is_active && self.can_issue(at, now))
    }

    /// Warps that wait for something slow give their places to the oldest that do not.
    fn refill_active(&mut self, now: u64, places: usize) {
        let is_here = |seat: &Seat| seat.ready != NEVER && seat.away_until <= now;
        self.seats.iter_mut().for_each(|seat| seat.is_active &= is_here(seat));
        let free = places - self.seats.iter().filter(|seat| seat.is_active).count();
        let pending = self.seats.iter_mut().filter(|seat| !seat.is_active && is_here(seat));
        pending.take(free).for_each(|seat| seat.is_active = true);
    }
}

#[cfg(test)]
mod tests;
