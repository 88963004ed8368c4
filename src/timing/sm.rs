//! One SM, cycle by cycle: it holds blocks, issues their instructions and retires them.

use warpstep_isa::lanes::{ALL, WARP};
use warpstep_isa::{Action, Unit};

use super::feed::Executed;
use super::hierarchy::Level1;
use super::scheduler::{NEVER, Scheduler};
use super::warp::{Wait, Warp};
use super::watch::{Moment, State, WarpState};
use super::{Reason, Simulation, Watcher};
use crate::engine::{Block, Finding};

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
                self.blocks.push((Block::start(sim.launch, index, true, None), number));
                self.warps.extend((0..count).map(|index| {
                    Warp::new((place, index), ALL >> (WARP - sim.launch.threads_of(index)))
                }));
            }
        }
        self.resident += 1;
        for id in place * count..(place + 1) * count {
            let scheduler = self.next_scheduler;
            self.next_scheduler = (scheduler + 1) % self.schedulers.len();
            self.warps[id].start(
                scheduler,
                sim.code.registers,
                now,
                sim.machine.latency.block_start,
            );
            self.schedulers[scheduler].admit(id);
        }
        (place * count..(place + 1) * count).try_for_each(|id| self.fetch(id, now, sim))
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
            let mut states = self.is_watched.then(|| self.states(now));
            for at in 0..self.schedulers.len() {
                if self.schedulers[at].wake > now {
                    continue;
                }
                let queue = sim.machine.memory.queue;
                let scheduler = &mut self.schedulers[at];
                scheduler.unit_free[Unit::Memory as usize] = self.port_free.saturating_sub(queue);
                if let Some(seat) = scheduler.choose(now, &sim.machine.scheduler) {
                    let id = scheduler.seats[seat].warp;
                    let issued = self.issue(at, seat, now, sim)?;
                    if let Some((_, state)) = states.iter_mut().flatten().find(|(at, _)| *at == id)
                    {
                        state.state = issued;
                    }
                }
            }
            if let Some((watcher, states)) = watcher.as_mut().zip(states) {
                let warps: Vec<_> = states.into_iter().map(|(_, state)| state).collect();
                watcher.cycle(sim.launch, &Moment { sm: self.index, cycle: now, warps: &warps });
            }
            if !self.finished.is_empty() {
                return Ok(Some(now + 1));
            }
            now = self.wake().max(now + 1);
        }
        Ok(None)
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
    fn fetch(&mut self, id: usize, now: u64, sim: &mut Simulation<'_>) -> Faulting<()> {
        let (place, index) = self.warps[id].home;
        let warp = &mut self.warps[id];
        let (block, _) = &mut self.blocks[place];
        let mut next = warp.queue.last().copied();
        while next.is_none()
            && let Some(pc) = block.warps[index].running().map(|path| path.pc)
        {
            let order = sim.code.stretch(pc, sim.launch, sim.machine);
            warp.queue.extend(order.iter().rev());
            // A closing brace takes no cycle.
            let is_free = sim.launch.instruction(pc).is_end();
            let ahead = order.len() + usize::from(is_free);
            if ahead > 0 {
                sim.feed.execute(block, index, ahead, &mut warp.record)?;
            }
            next = order.first().copied().or((!is_free).then_some(pc));
        }
        let scheduler = &mut self.schedulers[warp.scheduler];
        let state = &block.warps[index];
        let at = scheduler.position(id);
        let seat = &mut scheduler.seats[at];
        warp.pc = next.or_else(|| state.paths().last().map(|path| path.pc));
        seat.ready = NEVER;
        seat.away_until = NEVER;
        seat.throttled = 0;
        if let Some(pc) = next {
            let operation = &sim.code.operations[pc as usize];
            seat.ready = warp.await_operands(operation);
            seat.unit = operation.unit;
            let slow = [warp.hold, warp.operands].into_iter().filter(|wait| wait.reason.is_slow());
            seat.away_until = slow.fold(0, |a, b| a.max(b.until));
            seat.throttled_until = 0;
            scheduler.wake = scheduler.wake.min(seat.ready);
        } else if state.live == 0 {
            scheduler.dismiss(id);
            sim.totals.warp_cycles += now - warp.placed;
        }
        let opened_barrier = std::mem::take(&mut warp.record.opened_barrier);
        let siblings = id - index..id - index + block.warps.len();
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
        let until = (now + sim.machine.latency.barrier).saturating_sub(1);
        for id in warps {
            let warp = &mut self.warps[id];
            let Some(pc) = warp.pc.filter(|_| warp.queue.is_empty()) else { continue };
            let scheduler = &self.schedulers[warp.scheduler];
            if scheduler.seats[scheduler.position(id)].ready == NEVER {
                warp.hold.extend(Wait { until, reason: Reason::Barrier });
                sim.totals.stall(pc, Reason::Barrier, warp.hold.until.saturating_sub(warp.since));
                warp.since = warp.since.max(warp.hold.until);
            }
            self.fetch(id, now, sim)?;
        }
        Ok(())
    }

    fn issue(
        &mut self,
        at: usize,
        seat: usize,
        now: u64,
        sim: &mut Simulation<'_>,
    ) -> Faulting<State> {
        let machine = sim.machine;
        let seat = &self.schedulers[at].seats[seat];
        let id = seat.warp;
        let ready = seat.ready;
        let throttled = seat.throttled;
        let (place, index) = self.warps[id].home;
        let warp = &mut self.warps[id];
        let (block, _) = &mut self.blocks[place];
        let is_straight = !warp.queue.is_empty();
        let executed = match warp.queue.last() {
            Some(&pc) => {
                // A `work` stays in the queue until it has been issued as often as it says.
                warp.repeats += 1;
                if warp.repeats >= sim.code.operations[pc as usize].issues {
                    warp.repeats = 0;
                    warp.queue.pop();
                }
                warp.record.executed[(pc - warp.record.executed[0].pc) as usize].clone()
            }
            None => {
                sim.feed.execute(block, index, 1, &mut warp.record)?;
                warp.record.executed[0].clone()
            }
        };
        let pc = executed.pc;
        let goes_on_at =
            if is_straight { None } else { block.warps[index].running() }.map(|path| path.pc);
        let operation = &sim.code.operations[pc as usize];
        let unit = operation.unit;
        let interval = operation.interval;

        let held = warp.hold.until.max(warp.since);
        let throttled = throttled.min(now - ready);
        sim.totals.stall(pc, warp.hold.reason, held - warp.since);
        sim.totals.stall(pc, warp.operands.reason, ready - held);
        sim.totals.stall(pc, Reason::of_busy(unit), throttled);
        sim.totals.stall(pc, Reason::NotSelected, now - ready - throttled);
        sim.totals.issued += 1;
        if executed.active != warp.threads {
            sim.totals.diverged_slots += u64::from((warp.threads & !executed.active).count_ones());
        }
        if !is_straight && sim.launch.polls(pc) {
            warp.polling_for = POLLING_LOOP;
        }
        if warp.polling_for > 0 {
            warp.polling_for -= 1;
            sim.polled += 1;
        } else {
            sim.worked += 1;
            sim.polled = 0;
        }
        sim.totals.unit_cycles[unit as usize] += interval;

        let result = match unit {
            Unit::Memory => self.access(id, &executed, now, sim),
            _ => Wait { until: now + operation.latency, reason: Reason::Dependency },
        };
        self.schedulers[at].unit_free[unit as usize] = now + interval;
        let warp = &mut self.warps[id];
        sim.totals.load_batches +=
            u64::from(warp.issue(&sim.code.operations[pc as usize], result, now));
        warp.since = now + 1;
        if machine.scheduler.blocking {
            warp.hold.extend(result);
        }
        if let Some(next) = goes_on_at {
            warp.hold.extend(match sim.launch.instruction(pc).action() {
                Action::Barrier(kind) if kind.waits => {
                    Wait { until: now + machine.latency.barrier, reason: Reason::Barrier }
                }
                _ if unit == Unit::Control && next != pc + 1 => {
                    Wait { until: now + machine.latency.branch, reason: Reason::Branch }
                }
                _ => Wait::default(),
            });
        }
        let blocked_until = if machine.scheduler.blocking { result.until } else { 0 };
        self.end = self.end.max(now + 1).max(self.port_free).max(blocked_until);
        if std::mem::take(&mut warp.record.is_spinning) {
            self.schedulers[at].send_to_back(id, &machine.scheduler);
        }
        self.fetch(id, now + 1, sim)?;
        Ok(State::Issues { active: executed.active })
    }

    /// Sends an access through the port, and returns when the last part of it is done.
    fn access(&mut self, id: usize, access: &Executed, now: u64, sim: &mut Simulation<'_>) -> Wait {
        let latency = &sim.machine.latency;
        let start = self.port_free.max(now);
        let mut result = Wait { until: now + 1, reason: Reason::Dependency };
        self.port_free = start;
        for (passes, latency, reason) in [
            (access.wavefronts, latency.shared_load, Reason::SharedMemory),
            (access.private_passes, latency.l1_hit, Reason::Dependency),
        ] {
            if passes > 0 {
                self.port_free += u64::from(passes);
                result.extend(Wait { until: self.port_free - 1 + latency, reason });
            }
        }
        let range = access.transactions.start as usize..access.transactions.end as usize;
        let transactions = &self.warps[id].record.transactions[range];
        sim.hierarchy.prepare(transactions, &self.level1);
        for &transaction in transactions {
            let until = sim.hierarchy.serve(transaction, &mut self.level1, self.port_free);
            result = Wait { until: until.max(result.until), reason: Reason::GlobalMemory };
            self.port_free += 1;
        }
        sim.totals.port_cycles += self.port_free - start;
        result
    }

    /// What each resident warp waits for as a cycle begins, with its index among the SM's.
    fn states(&self, now: u64) -> Vec<(usize, WarpState)> {
        let seats = self.schedulers.iter().flat_map(|scheduler| {
            scheduler.seats.iter().map(|seat| (seat, scheduler.unit_free[seat.unit as usize]))
        });
        let mut states: Vec<_> = seats
            .filter_map(|(seat, unit_free)| {
                let warp = &self.warps[seat.warp];
                let reason = match () {
                    _ if seat.ready == NEVER => Reason::Barrier,
                    _ if now < warp.hold.until => warp.hold.reason,
                    _ if now < seat.ready => warp.operands.reason,
                    _ if now < unit_free.max(seat.throttled_until) => Reason::of_busy(seat.unit),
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
