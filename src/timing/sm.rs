//! One SM, cycle by cycle: it holds blocks, issues their instructions and retires them.

use warpstep_isa::lanes::{ALL, Mask, WARP};
use warpstep_isa::{Unit, simd};

use super::code::{Code, Slot};
use super::description::Policy;
use super::level1::Level1;
use super::scheduler::{NEVER, Scheduler, Seat};
use super::warp::{Wait, Warp};
use super::watch::{Moment, State, WarpState};
use super::{Reason, Simulation, TURN, Watcher};
use crate::engine::{Block, Finding, Path, Pc};

/// A warp is taken to be waiting for this many instructions after it polls.
const POLLING_LOOP: u64 = 256;

type Faulting<T> = Result<T, Box<Finding>>;

pub struct Sm {
    index: u64,
    /// Each with its number in the order of placement. Block `n` has the `n`th run of `warps`.
    blocks: Vec<(Block, u64)>,
    warps: Vec<Warp>,
    schedulers: Vec<Scheduler>,
    next_scheduler: usize,
    pub level1: Level1,
    /// When the latest arrival at a barrier is counted.
    last_arrival: u64,
    /// The blocks that finished in this cycle.
    finished: Vec<usize>,
    resident: usize,
    is_watched: bool,
    /// The scheduler that has its turn, while it fetches.
    issuing: usize,
    /// The cycle after the last one in which it issued, or a warp was blocked.
    issued_until: u64,
}

impl Sm {
    pub fn new(index: u64, simulation: &Simulation<'_>, shared_bytes: u64) -> Self {
        Self {
            index,
            blocks: Vec::new(),
            warps: Vec::new(),
            schedulers: (0..simulation.machine.scheduler.count)
                .map(|_| Default::default())
                .collect(),
            next_scheduler: 0,
            level1: Level1::new(index, shared_bytes, simulation.machine),
            last_arrival: 0,
            finished: Vec::new(),
            resident: 0,
            is_watched: false,
            issuing: 0,
            issued_until: 0,
        }
    }

    /// The cycle after the last one in which it had work.
    pub fn end(&self) -> u64 {
        self.issued_until.max(self.level1.port_free)
    }

    /// The next cycle in which anything can happen. A watcher sees every cycle.
    pub fn wake(&self) -> u64 {
        if self.is_watched { 0 } else { self.next_issue() }
    }

    /// [`NEVER`] if every warp waits for another.
    pub fn next_issue(&self) -> u64 {
        let first = self.schedulers.iter().map(|scheduler| scheduler.wake).min();
        first.filter(|_| self.resident > 0).unwrap_or(NEVER)
    }

    pub fn any_block(&self) -> Option<&Block> {
        self.blocks.iter().map(|(block, _)| block).find(|block| !block.is_finished())
    }

    /// Starts the grid's next block, if there is one: in a finished block's place, or a new one.
    pub fn place(
        &mut self,
        place: Option<usize>,
        now: u64,
        sim: &mut Simulation<'_>,
    ) -> Faulting<()> {
        let Some(number) = sim.unplaced.next() else { return Ok(()) };
        let index = sim.launch.block_at(number % sim.launch.blocks());
        let count = sim.launch.warps_per_block();
        let place = place.unwrap_or(self.blocks.len());
        match self.blocks.get_mut(place) {
            Some((block, old)) => {
                block.restart(sim.launch, index);
                *old = number;
            }
            None => {
                self.blocks
                    .push((Block::start(sim.launch, index, !sim.code.is_paced, None), number));
                self.warps.extend((0..count).map(|index| {
                    Warp::new(
                        (place, index),
                        ALL >> (WARP - sim.launch.threads_of(index)),
                        sim.code.values,
                    )
                }));
            }
        }
        self.resident += 1;
        let delay = sim.dispatcher.backlog(now) + sim.machine.latency.block_start;
        sim.dispatcher.occupy(1000, now);
        for id in place * count..(place + 1) * count {
            let scheduler = self.next_scheduler;
            self.next_scheduler = (scheduler + 1) % self.schedulers.len();
            self.warps[id].start(scheduler, now, delay);
            self.schedulers[scheduler].admit(id);
        }
        (place * count..(place + 1) * count).try_for_each(|id| {
            let seat = self.schedulers[self.warps[id].scheduler].position(id);
            self.fetch(id, seat, (now, now), sim)
        })
    }

    /// Runs the cycles from `start` up to `end`. It stops early, and says where, to ask for a block.
    pub fn run(
        &mut self,
        cycles: (u64, u64),
        sim: &mut Simulation<'_>,
        watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> Faulting<Option<u64>> {
        /// The hosts that have wide vectors also have quicker ways with bits.
        struct Running<'a, 'b, 'c>(
            &'a mut Sm,
            (u64, u64),
            &'a mut Simulation<'b>,
            Option<&'a mut (dyn Watcher + 'c)>,
        );
        impl simd::Work for Running<'_, '_, '_> {
            type Output = Faulting<Option<u64>>;

            #[inline(always)]
            fn run(self) -> Self::Output {
                self.0.run_cycles(self.1, self.2, self.3)
            }
        }
        simd::vectorized(Running(self, cycles, sim, watcher))
    }

    #[inline(always)]
    fn run_cycles(
        &mut self,
        (start, end): (u64, u64),
        sim: &mut Simulation<'_>,
        watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> Faulting<Option<u64>> {
        let mut now = start;
        self.retire(now, sim)?;
        if start + TURN == end {
            self.prepare(end);
        }
        self.is_watched = self.interests(watcher.as_deref(), now);
        let mut watcher = watcher.filter(|_| self.is_watched);
        while now < end && self.resident > 0 {
            let wake = match &mut watcher {
                Some(watcher) => self.watched_cycle(now, sim, *watcher).map(|()| 0)?,
                None => self.cycle(now, sim, |_, _| {})?,
            };
            if !self.finished.is_empty() {
                return Ok(Some(now + 1));
            }
            now = wake.max(now + 1);
        }
        Ok(None)
    }

    /// `issued` is told each warp that issues, and its active lanes. Returns a cycle before which
    /// nothing more can issue.
    #[inline(always)]
    fn cycle(
        &mut self,
        now: u64,
        sim: &mut Simulation<'_>,
        mut issued: impl FnMut(usize, Mask),
    ) -> Faulting<u64> {
        let machine = sim.machine;
        let mut wake = NEVER;
        let mut at = 0;
        while let Some(scheduler) = self.schedulers.get_mut(at) {
            if scheduler.wake <= now
                && let port_free = self.level1.port_free.saturating_sub(machine.memory.queue)
                && let Some(seat) = scheduler.choose(now, port_free, &machine.scheduler)
            {
                let id = scheduler.seats()[seat].warp;
                issued(id, self.issue(at, seat, now, sim)?);
                wake = 0;
            } else {
                wake = wake.min(scheduler.wake);
            }
            at += 1;
        }
        Ok(wake)
    }

    #[inline(never)]
    fn watched_cycle(
        &mut self,
        now: u64,
        sim: &mut Simulation<'_>,
        watcher: &mut dyn Watcher,
    ) -> Faulting<()> {
        let mut states = self.states(now, &sim.code);
        self.cycle(now, sim, |id, active| {
            if let Some((_, state)) = states.iter_mut().find(|(at, _)| *at == id) {
                state.state = State::Issues { active };
            }
        })?;
        let warps: Vec<_> = states.into_iter().map(|(_, state)| state).collect();
        watcher.cycle(sim.launch, &Moment { sm: self.index, cycle: now, warps: &warps });
        Ok(())
    }

    /// Brings in the warps that can issue before `end`, which the other SMs' turns have pushed out of
    /// the host's cache. The host waits for all of them at once, and not for each in turn.
    fn prepare(&self, end: u64) {
        let mut sum = 0;
        for seat in
            self.schedulers.iter().flat_map(Scheduler::seats).filter(|seat| seat.ready < end)
        {
            let warp = &self.warps[seat.warp];
            let (place, index) = warp.home;
            let path = self.blocks[place].0.warps[index].running();
            sum ^= warp.peek() ^ path.map_or(0, |path| path.pc.into());
        }
        std::hint::black_box(sum);
    }

    fn interests(&self, watcher: Option<&(dyn Watcher + '_)>, now: u64) -> bool {
        let mut running = self.blocks.iter().filter(|(block, _)| !block.is_finished());
        watcher.is_some_and(|watcher| {
            running.any(|&(_, block)| watcher.watches(self.index, block, now))
        })
    }

    fn retire(&mut self, now: u64, sim: &mut Simulation<'_>) -> Faulting<()> {
        while let Some(place) = self.finished.pop() {
            self.resident -= 1;
            sim.worked = 0;
            sim.polled = 0;
            sim.finished += 1;
            self.place(Some(place), now, sim)?;
        }
        Ok(())
    }

    /// Finds what a warp issues next, from cycle `now` on. Straight code is executed at once, since
    /// no correct kernel can tell; anything that other warps could notice waits for its cycle.
    /// The warp has an empty queue, and its seat no instruction. Its scheduler's next choice is in
    /// cycle `soonest`, or later.
    #[inline(never)]
    fn fetch(
        &mut self,
        id: usize,
        seat: usize,
        (now, soonest): (u64, u64),
        sim: &mut Simulation<'_>,
    ) -> Faulting<()> {
        let warp = &mut self.warps[id];
        let (place, index) = warp.home;
        let (block, _) = &mut self.blocks[place];
        let executed = sim.feed.executed;
        let next = loop {
            let Some(&Path { pc, lanes, .. }) = block.warps[index].running() else { break None };
            let stretch = sim.code.stretch(pc);
            if stretch.end > pc {
                let at = (pc, lanes, stretch);
                let stretch = sim.feed.stretch((block, index), at, &sim.code, &mut warp.record)?;
                warp.queue = stretch.first..stretch.terminator;
                if warp.record.branched != 0 {
                    warp.queue.end = stretch.after;
                    let next = block.warps[index].running();
                    warp.after = transfer((stretch.end, warp.record.branched), next, sim);
                }
                // Nothing may be left of it.
                if !warp.queue.is_empty() {
                    break Some(pc);
                }
            } else if sim.code.slots[stretch.terminator as usize].operation.is_end {
                // A closing brace takes no cycle.
                sim.feed.terminator((block, index), &sim.code, &mut warp.record)?;
            } else {
                warp.queue = stretch.terminator..stretch.terminator;
                warp.terminator_end = stretch.after;
                break Some(pc);
            }
        };
        sim.count_work(&mut warp.polling_for, sim.feed.executed - executed);
        let scheduler = &mut self.schedulers[warp.scheduler];
        let siblings = id - index..id - index + block.warps.len();
        let state = &block.warps[index];
        let opened_barrier = std::mem::take(&mut warp.record.opened_barrier);
        warp.pc = next.or_else(|| state.paths().last().map(|path| path.pc));
        if next.is_some() {
            offer(warp, (scheduler, seat), soonest, sim);
        } else if state.live == 0 {
            scheduler.dismiss(seat);
            sim.totals.warp_cycles += now - warp.placed;
        }
        if warp.pc.is_none() && self.warps[siblings.clone()].iter().all(|warp| warp.pc.is_none()) {
            self.finished.push(place);
        }
        if opened_barrier { self.release(siblings, now, sim) } else { Ok(()) }
    }

    /// A barrier opened in the cycle before `now`, so these warps may have something new to run.
    fn release(
        &mut self,
        warps: std::ops::Range<usize>,
        now: u64,
        sim: &mut Simulation<'_>,
    ) -> Faulting<()> {
        let until =
            (now.max(self.last_arrival + 1) + sim.machine.latency.barrier).saturating_sub(1);
        for id in warps {
            let warp = &mut self.warps[id];
            let Some(pc) = warp.pc.filter(|_| warp.queue.is_empty()) else { continue };
            let scheduler = &mut self.schedulers[warp.scheduler];
            let seat = scheduler.position(id);
            if scheduler.seats()[seat].ready == NEVER {
                warp.hold.extend(Wait::new(until, Reason::Barrier));
                sim.totals.stall(pc, Reason::Barrier, warp.hold.until().saturating_sub(warp.since));
                warp.since = warp.since.max(warp.hold.until());
            }
            scheduler.withdraw(seat);
            // The later schedulers have yet to choose in that cycle.
            let soonest = now - u64::from(warp.scheduler > self.issuing);
            self.fetch(id, seat, (now, soonest), sim)?;
        }
        Ok(())
    }

    /// Issues the instruction in a seat of the scheduler `at`, and returns its active lanes.
    #[inline(always)]
    fn issue(
        &mut self,
        at: usize,
        mut seat: usize,
        now: u64,
        sim: &mut Simulation<'_>,
    ) -> Faulting<Mask> {
        let machine = sim.machine;
        let scheduler = &mut self.schedulers[at];
        let Seat { warp: id, ready, .. } = scheduler.seats()[seat];
        let warp = &mut self.warps[id];
        if warp.queue.is_empty() {
            terminate(warp, &mut self.blocks[warp.home.0].0, (now, &mut self.last_arrival), sim)?;
        }
        let active = warp.record.active;
        let Slot { operation, issued, stalls } = &mut sim.code.slots[warp.queue.start as usize];
        let held = warp.hold.until().max(warp.since);
        let throttled = scheduler.issue(seat, now, operation.interval).min(now - ready);
        stalls[warp.hold.reason_index()] += held - warp.since;
        stalls[warp.operands.reason_index()] += ready - held;
        stalls[Reason::NotSelected as usize] += now - ready - throttled;
        *issued += 1;

        let mut result = Wait::new(now + operation.latency, Reason::Dependency);
        if operation.unit == Unit::Memory {
            stalls[Reason::MemoryPort as usize] += throttled;
            result = self.level1.access((operation, &warp.record), now, &mut sim.level2, machine);
            warp.issue(operation, result, now);
            sim.totals.load_batches += u64::from(warp.open_batch(operation, result, now));
        } else {
            stalls[Reason::UnitBusy as usize] += throttled;
            warp.issue(operation, result, now);
        }
        if machine.scheduler.blocking {
            warp.hold.extend(result);
            self.issued_until = self.issued_until.max(result.until());
        }
        if warp.record.is_spinning {
            warp.record.is_spinning = false;
            seat = scheduler.send_to_back(seat, &machine.scheduler);
        }
        if warp.queue.is_empty() {
            warp.hold.extend(std::mem::take(&mut warp.after).starting_at(now));
            self.issued_until = self.issued_until.max(now + 1);
            self.issuing = at;
            self.fetch(id, seat, (now + 1, now + 1), sim)?;
        } else {
            offer(warp, (scheduler, seat), now + 1, sim);
        }
        Ok(active)
    }

    /// What each resident warp waits for as a cycle begins, with its index among the SM's.
    fn states(&self, now: u64, code: &Code<'_>) -> Vec<(usize, WarpState)> {
        let seats = self.schedulers.iter().flat_map(|scheduler| {
            scheduler.seats().iter().map(move |seat| (seat, scheduler.is_throttled(seat, now)))
        });
        let mut states: Vec<_> = seats
            .filter_map(|(seat, is_throttled)| {
                let warp = &self.warps[seat.warp];
                let reason = match () {
                    _ if seat.ready == NEVER => Reason::Barrier,
                    _ if now < warp.hold.until() => warp.hold.reason(),
                    _ if now < seat.ready => warp.operands.reason(),
                    _ if is_throttled => Reason::of_busy(seat.unit),
                    _ => Reason::NotSelected,
                };
                let block = self.blocks[warp.home.0].1;
                let index = warp.home.1;
                let state = State::Waits(reason);
                let pc = match seat.ready {
                    NEVER => warp.pc?,
                    _ => code.slots[warp.queue.start as usize].operation.pc,
                };
                Some((seat.warp, WarpState { block, warp: index, pc, state }))
            })
            .collect();
        states.sort_by_key(|(_, state)| (state.block, state.warp));
        states
    }
}

/// Gives the first instruction of a warp's queue to its seat.
#[inline(always)]
fn offer(
    warp: &mut Warp,
    (scheduler, seat): (&mut Scheduler, usize),
    soonest: u64,
    sim: &Simulation<'_>,
) {
    let operation = &sim.code.slots[warp.queue.start as usize].operation;
    scheduler.offer(seat, operation.unit, warp.await_operands(operation), soonest);
    if sim.machine.scheduler.policy == Policy::TwoLevel {
        scheduler.keep_away(seat, warp.away_until());
    }
}

/// Executes the terminator that a warp issues at `now`, and queues its operations.
#[inline(never)]
fn terminate(
    warp: &mut Warp,
    block: &mut Block,
    (now, last_arrival): (u64, &mut u64),
    sim: &mut Simulation<'_>,
) -> Faulting<()> {
    let index = warp.home.1;
    sim.feed.terminator((block, index), &sim.code, &mut warp.record)?;
    warp.queue.end = warp.terminator_end;
    let operation = &sim.code.slots[warp.queue.start as usize].operation;
    if sim.launch.polls(operation.pc) {
        warp.polling_for = POLLING_LOOP;
    }
    if operation.is_waiting_barrier {
        *last_arrival = now.max(*last_arrival + sim.machine.interval.barrier);
    }
    warp.after = match block.warps[index].running() {
        Some(_) if operation.is_waiting_barrier => {
            Wait::new(*last_arrival - now + sim.machine.latency.barrier, Reason::Barrier)
        }
        next => transfer((operation.pc, warp.record.active), next, sim),
    };
    sim.count_work(&mut warp.polling_for, 1);
    Ok(())
}

/// How long a warp is held up between some lanes' terminator and the path that runs next.
#[inline(always)]
fn transfer((pc, lanes): (Pc, Mask), next: Option<&Path>, sim: &Simulation<'_>) -> Wait {
    let Some(next) = next else { return Wait::default() };
    let control = &sim.code.nodes[pc as usize].control;
    let cycles = if next.pc == pc + 1 { control.falls } else { control.jumps };
    let has_split = ![0, lanes].contains(&(next.lanes & lanes));
    let reason = if control.is_fence { Reason::GlobalMemory } else { Reason::Branch };
    Wait::new(cycles + if has_split { sim.machine.latency.diverge } else { 0 }, reason)
}
