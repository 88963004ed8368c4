//! One SM, cycle by cycle: it holds blocks, issues their instructions and retires them.

use warpstep_isa::Unit;
use warpstep_isa::lanes::{ALL, Mask, WARP};

use super::code::Operation;
use super::description::Policy;
use super::hierarchy::Level1;
use super::scheduler::{NEVER, Scheduler, Seat};
use super::warp::{Wait, Warp};
use super::watch::{Moment, State, WarpState};
use super::{Reason, Simulation, Watcher};
use crate::engine::{Block, Finding, Pc};

/// A warp is taken to be waiting for this many instructions after it polls.
const POLLING_LOOP: u32 = 256;

type Faulting<T> = Result<T, Box<Finding>>;

pub struct Sm {
    index: u64,
    /// Each with its number in the order of placement. Block `n` has the `n`th run of `warps`.
    blocks: Vec<(Block, u64)>,
    warps: Vec<Warp>,
    schedulers: Vec<Scheduler>,
    next_scheduler: usize,
    pub level1: Level1,
    /// When the port to shared memory and L1 has served all that it was given, one a cycle.
    port_free: u64,
    /// The blocks that finished in this cycle.
    finished: Vec<usize>,
    resident: usize,
    is_watched: bool,
    /// The cycle after the last one in which it had work.
    pub end: u64,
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
            level1: simulation.hierarchy.level1(shared_bytes),
            port_free: 0,
            finished: Vec::new(),
            resident: 0,
            is_watched: false,
            end: 0,
        }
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
                        sim.code.registers,
                    )
                }));
            }
        }
        self.resident += 1;
        for id in place * count..(place + 1) * count {
            let scheduler = self.next_scheduler;
            self.next_scheduler = (scheduler + 1) % self.schedulers.len();
            self.warps[id].start(scheduler, now, sim.machine.latency.block_start);
            self.schedulers[scheduler].admit(id);
        }
        (place * count..(place + 1) * count).try_for_each(|id| {
            let seat = self.schedulers[self.warps[id].scheduler].position(id);
            self.fetch(id, seat, now, sim)
        })
    }

    /// Runs the cycles from `start` up to `end`. It stops early, and says where, to ask for a block.
    pub fn run(
        &mut self,
        (start, end): (u64, u64),
        sim: &mut Simulation<'_>,
        mut watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> Faulting<Option<u64>> {
        let mut now = start;
        self.retire(now, sim)?;
        self.is_watched = self.interests(watcher.as_deref(), now);
        while now < end && self.resident > 0 {
            match watcher.as_deref_mut().filter(|_| self.is_watched) {
                Some(watcher) => self.watched_cycle(now, sim, watcher)?,
                None => self.cycle(now, sim, |_, _| {})?,
            }
            if !self.finished.is_empty() {
                return Ok(Some(now + 1));
            }
            now = self.wake().max(now + 1);
        }
        Ok(None)
    }

    /// `issued` is told each warp that issues, and its active lanes.
    #[inline(always)]
    fn cycle(
        &mut self,
        now: u64,
        sim: &mut Simulation<'_>,
        mut issued: impl FnMut(usize, Mask),
    ) -> Faulting<()> {
        for at in 0..self.schedulers.len() {
            let scheduler = &mut self.schedulers[at];
            let port_free = self.port_free.saturating_sub(sim.machine.memory.queue);
            if scheduler.wake <= now
                && let Some(seat) = scheduler.choose(now, port_free, &sim.machine.scheduler)
            {
                let id = scheduler.seats()[seat].warp;
                issued(id, self.issue(at, seat, now, sim)?);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn watched_cycle(
        &mut self,
        now: u64,
        sim: &mut Simulation<'_>,
        watcher: &mut dyn Watcher,
    ) -> Faulting<()> {
        let mut states = self.states(now);
        self.cycle(now, sim, |id, active| {
            if let Some((_, state)) = states.iter_mut().find(|(at, _)| *at == id) {
                state.state = State::Issues { active };
            }
        })?;
        let warps: Vec<_> = states.into_iter().map(|(_, state)| state).collect();
        watcher.cycle(sim.launch, &Moment { sm: self.index, cycle: now, warps: &warps });
        Ok(())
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
    /// The warp has an empty queue, and its seat no instruction.
    #[inline(never)]
    fn fetch(
        &mut self,
        id: usize,
        seat: usize,
        now: u64,
        sim: &mut Simulation<'_>,
    ) -> Faulting<()> {
        let warp = &mut self.warps[id];
        let (place, index) = warp.home;
        let (block, _) = &mut self.blocks[place];
        let mut next = None;
        while next.is_none()
            && let Some(pc) = block.warps[index].running().map(|path| path.pc)
        {
            warp.queue = sim.code.stretch(pc, sim.launch, sim.machine);
            // A closing brace takes no cycle.
            let is_free = warp.queue.is_empty() && sim.code.operations[pc as usize].is_end;
            let ahead = warp.queue.len() + usize::from(is_free);
            if ahead > 0 {
                sim.feed.execute((block, index), ahead, &sim.code, &mut warp.record)?;
            }
            next = sim.code.first(&warp.queue).or((!is_free).then_some(pc));
        }
        let scheduler = &mut self.schedulers[warp.scheduler];
        let siblings = id - index..id - index + block.warps.len();
        let state = &block.warps[index];
        let opened_barrier = std::mem::take(&mut warp.record.opened_barrier);
        if let Some(pc) = next {
            offer(warp, pc, (scheduler, seat), sim);
        } else {
            warp.pc = state.paths().last().map(|path| path.pc);
            if state.live == 0 {
                scheduler.dismiss(seat);
                sim.totals.warp_cycles += now - warp.placed;
            }
            if self.warps[siblings.clone()].iter().all(|warp| warp.pc.is_none()) {
                self.finished.push(place);
            }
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
        let until = (now + sim.machine.latency.barrier).saturating_sub(1);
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
            self.fetch(id, seat, now, sim)?;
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
        let (pc, after) = match sim.code.first(&warp.queue) {
            Some(pc) => {
                // A `work` stays in the queue until it has been issued as often as it says.
                warp.repeats += 1;
                if warp.repeats >= sim.code.operations[pc as usize].issues {
                    warp.repeats = 0;
                    warp.queue.start += 1;
                }
                (pc, Wait::default())
            }
            None => terminate(warp, &mut self.blocks[warp.home.0].0, now, sim)?,
        };
        let operation = &sim.code.operations[pc as usize];
        let Operation { unit, interval, .. } = *operation;
        let active = warp.record.active;

        let held = warp.hold.until().max(warp.since);
        let throttled = scheduler.issue(seat, now, interval).min(now - ready);
        let stalls = &mut sim.totals.stalls[pc as usize];
        stalls.count(warp.hold.reason(), held - warp.since);
        stalls.count(warp.operands.reason(), ready - held);
        stalls.count(Reason::of_busy(unit), throttled);
        stalls.count(Reason::NotSelected, now - ready - throttled);
        sim.totals.issued += 1;
        sim.totals.diverged_slots += u64::from((warp.threads & !active).count_ones());
        sim.totals.unit_cycles[unit as usize] += interval;
        if warp.polling_for > 0 {
            warp.polling_for -= 1;
            sim.polled += 1;
        } else {
            sim.worked += 1;
            sim.polled = 0;
        }

        let mut result = Wait::new(now + operation.latency, Reason::Dependency);
        if unit == Unit::Memory {
            let start = self.port_free.max(now);
            (result, self.port_free) =
                sim.hierarchy.access(&warp.record, operation, &mut self.level1, now, start);
            sim.totals.port_cycles += self.port_free - start;
        }
        sim.totals.load_batches += u64::from(warp.issue(operation, result, now));
        warp.since = now + 1;
        self.end = self.end.max(now + 1).max(self.port_free);
        if machine.scheduler.blocking {
            warp.hold.extend(result);
            self.end = self.end.max(result.until());
        }
        warp.hold.extend(after);
        if std::mem::take(&mut warp.record.is_spinning) {
            seat = scheduler.send_to_back(seat, &machine.scheduler);
        }
        match sim.code.first(&warp.queue) {
            Some(next) => offer(warp, next, (scheduler, seat), sim),
            None => self.fetch(id, seat, now + 1, sim)?,
        }
        Ok(active)
    }

    /// What each resident warp waits for as a cycle begins, with its index among the SM's.
    fn states(&self, now: u64) -> Vec<(usize, WarpState)> {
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
                Some((seat.warp, WarpState { block, warp: index, pc: warp.pc?, state }))
            })
            .collect();
        states.sort_by_key(|(_, state)| (state.block, state.warp));
        states
    }
}

/// Makes the instruction at `pc` a warp's next.
#[inline(always)]
fn offer(
    warp: &mut Warp,
    pc: Pc,
    (scheduler, seat): (&mut Scheduler, usize),
    sim: &Simulation<'_>,
) {
    let operation = &sim.code.operations[pc as usize];
    let ready = warp.await_operands(operation);
    let is_two_level = sim.machine.scheduler.policy == Policy::TwoLevel;
    warp.pc = Some(pc);
    scheduler.offer(seat, operation.unit, ready, if is_two_level { warp.away_until() } else { 0 });
}

/// Executes the terminator that a warp issues at `now`. Returns it, and what then holds the warp up.
#[inline(never)]
fn terminate(
    warp: &mut Warp,
    block: &mut Block,
    now: u64,
    sim: &mut Simulation<'_>,
) -> Faulting<(Pc, Wait)> {
    let index = warp.home.1;
    let pc = sim.feed.execute((block, index), 1, &sim.code, &mut warp.record)?;
    if sim.launch.polls(pc) {
        warp.polling_for = POLLING_LOOP;
    }
    let Operation { unit, is_waiting_barrier, .. } = sim.code.operations[pc as usize];
    let latency = &sim.machine.latency;
    let hold = match block.warps[index].running() {
        Some(_) if is_waiting_barrier => Wait::new(now + latency.barrier, Reason::Barrier),
        Some(next) if unit == Unit::Control && next.pc != pc + 1 => {
            Wait::new(now + latency.branch, Reason::Branch)
        }
        _ => Wait::default(),
    };
    Ok((pc, hold))
}
