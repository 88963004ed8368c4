//! The cycle-level timing model.
//!
//! It replays a launch after the ordinary run, from the memory that the launch started with, and its
//! writes are then undone. So results and counters never depend on a machine, and cycles never on
//! `--jobs`. A warp's arithmetic is executed ahead of its issue. Whatever another warp could notice is
//! executed in its own cycle.

mod cache;
mod code;
mod compiler;
mod description;
mod dram;
mod feed;
mod figures;
mod level1;
mod level2;
mod link;
mod occupancy;
mod operation;
mod request;
mod scheduler;
mod sm;
mod verdict;
mod warp;
mod watch;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::base::diagnostic::{Diagnostic, Fallible, plural};
use crate::base::limits;
use crate::base::warp_size::WarpSize;
use crate::engine::{Finding, FindingKind, Launch, Memory, OnProgress, Progress, whereabouts};
use sm::Sm;

pub use description::{BUILT_IN, GpuDescription};
pub use figures::{Estimate, LineStalls, Reason, Timing};
pub use occupancy::{Demand, Occupancy};
pub use watch::{Moment, State, WarpState, Watcher};

/// SMs take turns of this many cycles. It is under any latency of the memory that they share.
const TURN: u64 = 256;
/// What issuing an instruction counts for against the step limit.
const ISSUE_STEPS: u64 = 100;
/// After this many, how a launch starts and ends hardly shows in its rate.
const STEADY_WAVES: u64 = 8;

/// A machine, and how launches are put on it.
#[derive(Clone)]
pub struct Timer {
    pub machine: GpuDescription,
    /// For each thread, in place of the estimate.
    pub registers: Option<u64>,
    /// Whether a grid's blocks are repeated to make several full waves.
    pub fills_waves: bool,
}

/// What all SMs share.
struct Simulation<'a> {
    launch: &'a Launch,
    machine: &'a GpuDescription,
    code: code::Code<'a>,
    feed: feed::Feed<'a>,
    level2: level2::Level2<'a>,
    /// Starts blocks, each of which is a thousand bytes to it.
    dispatcher: link::Link,
    totals: figures::Totals,
    unplaced: Range<u64>,
    finished: u64,
    /// The instructions executed since a block last finished by warps that were not polling.
    worked: u64,
    /// Those of polling warps since then, or since another warp last executed one. While a
    /// warp works, the others may poll far more often here than they did in the ordinary run.
    polled: u64,
}

impl Timer {
    pub fn new(machine: GpuDescription) -> Self {
        Self { machine, registers: None, fills_waves: false }
    }

    pub fn occupancy(&self, launch: &Launch) -> Occupancy {
        let demand = Demand::of(launch, &self.machine, self.registers);
        let occupancy = Occupancy::new(&self.machine, demand, Some(launch.blocks()));
        match occupancy.grid.as_ref().filter(|_| self.fills_waves) {
            Some(grid) => Occupancy::new(
                &self.machine,
                demand,
                Some(grid.waves.max(STEADY_WAVES) * grid.blocks_at_once),
            ),
            None => occupancy,
        }
    }

    /// Refuses a launch whose blocks do not fit on the machine, or the machine in the host.
    pub fn admit(&self, launch: &Launch) -> Fallible<()> {
        let occupancy = self.occupancy(launch);
        let warps = launch.warps_per_block() as u64;
        occupancy.require_room(&self.machine).map_err(|error| {
            match launch.warp_size != WarpSize::FULL && warps > self.machine.sm.warps {
                true => error.help(format!(
                    "narrow warps are many: make room with `--set sm.warps={warps}`"
                )),
                false => error,
            }
        })?;
        let resident = occupancy.grid.map_or(0, |grid| grid.blocks.min(grid.blocks_at_once));
        if resident * launch.block_footprint(true) as u64 > limits::TIMED_BYTES {
            let blocks = plural(resident, "resident block");
            let limit = limits::TIMED_BYTES >> 30;
            return Err(Diagnostic::new(format!(
                "timing {blocks} would take more than {limit} GiB"
            ))
            .help("time a smaller grid, or fewer SMs with `--set sms=N`"));
        }
        Ok(())
    }

    /// Times an admitted launch that is known to finish in `instructions` warp instructions.
    /// It writes to memory as it goes, so that should be a trial.
    pub fn time(
        &self,
        launch: &Launch,
        ran: (&mut Memory, u64),
        mut watcher: Option<&mut (dyn Watcher + '_)>,
        progress: &mut OnProgress<'_>,
    ) -> Result<Timing, Box<Finding>> {
        let timing = self.simulate(launch, ran, watcher.as_deref_mut(), progress);
        watcher.into_iter().for_each(|watcher| watcher.end_launch(launch));
        timing
    }

    fn simulate(
        &self,
        launch: &Launch,
        (memory, instructions): (&mut Memory, u64),
        mut watcher: Option<&mut (dyn Watcher + '_)>,
        progress: &mut OnProgress<'_>,
    ) -> Result<Timing, Box<Finding>> {
        let machine = &self.machine;
        let limits = self.occupancy(launch);
        let blocks = limits.grid.as_ref().map_or(0, |grid| grid.blocks);
        let stalls = vec![Default::default(); launch.code_len()];
        let mut sim = Simulation {
            launch,
            machine,
            code: code::Code::new(launch, machine, limits.demand.registers),
            feed: feed::Feed::new(launch, machine, memory),
            level2: level2::Level2::new(machine),
            dispatcher: link::Link::new(machine.blocks_per_kilocycle),
            totals: figures::Totals { stalls, ..Default::default() },
            unplaced: 0..blocks,
            finished: 0,
            worked: 0,
            polled: 0,
        };
        let shared_bytes = limits.blocks_per_sm * limits.demand.shared_per_block(machine);
        let mut sms: Vec<_> =
            (0..machine.sms.min(blocks)).map(|index| Sm::new(index, &sim, shared_bytes)).collect();
        let in_this_order = |mut fault: Box<Finding>| {
            let note = format!("it happens in the order that `{}` runs the warps in", machine.name);
            fault.diagnostic.notes.push(note);
            fault
        };
        for _ in 0..limits.blocks_per_sm {
            sms.iter_mut().try_for_each(|sm| sm.place(None, 0, &mut sim)).map_err(in_this_order)?;
        }
        let patience = 2 * instructions * blocks.div_ceil(launch.blocks())
            + launch.config.max_steps.unwrap_or(limits::STALLED_WORK) / ISSUE_STEPS;
        let mut start = 0;
        while sim.finished < blocks {
            sim.turn(start, &mut sms, watcher.as_deref_mut()).map_err(in_this_order)?;
            progress(&Progress {
                launch,
                finished_blocks: sim.finished.min(launch.blocks()),
                whereabouts: &|| whereabouts(launch, sms.iter().filter_map(Sm::any_block)),
            });
            let mut stuck = sms.iter().filter(|sm| sm.next_issue() == scheduler::NEVER);
            if let Some(block) = stuck.find_map(Sm::any_block) {
                return Err(in_this_order(block.deadlock(launch)));
            } else if sim.worked.max(sim.polled) > patience {
                return Err(never_ends(&sim));
            }
            let wake = sms.iter().map(Sm::wake).min().unwrap_or(0);
            start = (start + TURN).max(wake / TURN * TURN);
        }
        sim.totals.add(&sim.code);
        Ok(verdict::conclude(&sim, &sms, limits))
    }
}

impl Simulation<'_> {
    /// Notes instructions of a warp, which counts as polling for `polling_for` more.
    #[inline(always)]
    fn count_work(&mut self, polling_for: &mut u64, instructions: u64) {
        let polled = instructions.min(*polling_for);
        *polling_for -= polled;
        self.worked += instructions - polled;
        self.polled = if instructions > polled { 0 } else { self.polled + polled };
    }

    /// The SM that is furthest behind runs next, so blocks go to SMs in the order that they ask.
    fn turn(
        &mut self,
        start: u64,
        sms: &mut [Sm],
        mut watcher: Option<&mut (dyn Watcher + '_)>,
    ) -> Result<(), Box<Finding>> {
        self.level2.start_turn(start);
        // Whoever goes first in a turn finds the shortest queues, so that changes.
        let count = sms.len();
        let first = (start / TURN) as usize;
        let mut waiting: BinaryHeap<_> = (0..count).map(|place| Reverse((start, place))).collect();
        while let Some(Reverse((now, place))) = waiting.pop() {
            let sm = &mut sms[(first + place) % count];
            let paused = sm.run((now, start + TURN), self, watcher.as_deref_mut())?;
            waiting.extend(paused.map(|now| Reverse((now, place))));
        }
        Ok(())
    }
}

fn never_ends(sim: &Simulation<'_>) -> Box<Finding> {
    let message = format!("the launch does not end on `{}`", sim.machine.name);
    let (kind, note) = match sim.unplaced.end - sim.unplaced.start {
        0 => (FindingKind::StepLimit, "it ends in another order, so it may hold a race".to_owned()),
        waiting => {
            let waiting = plural(waiting, "block");
            (
                FindingKind::Deadlock,
                format!("the resident blocks may wait for {waiting} with no room to start"),
            )
        }
    };
    let diagnostic = Diagnostic::at(sim.launch.function().span, message).note(note);
    Box::new(Finding::new(kind, diagnostic, &sim.launch.module.sources))
}
