//! A launch in progress: its SMs, a round at a time.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Mutex;

use super::commit::commit;
use super::outcome::{OnProgress, Outcome, Progress};
use super::pool::{Jobs, WARPS_WORTH_SHARING, WORTH_SHARING};
use super::sm::{Phase, Sm, Worker};
use super::spinning::{SpinWatchdog, explain_stall};
use super::watchdog::Watchdog;
use super::work::Surcharges;
use crate::base::diagnostic::Diagnostic;
use crate::base::{host_memory, limits};
use crate::engine::compile::launch::Launch;
use crate::engine::costs;
use crate::engine::exec::context::Pause;
use crate::engine::exec::counting::Profile;
use crate::engine::exec::deadlock::whereabouts;
use crate::engine::exec::observer::{Observer, ParallelObserver};
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::event::BufferId;
use crate::engine::results::finding::{Finding, FindingKind};
use crate::engine::warp::block::Block;

/// Adding up the surcharges takes time, so it is done only once in this many steps.
const SURCHARGE_INTERVAL: u64 = 1 << 19;

/// How far a block has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Resident,
    Finished,
}

/// A launch in progress.
#[derive(Clone, Default)]
pub struct Grid {
    sms: Vec<Sm>,
    workers: Vec<Worker>,
    /// The blocks that no SM has been given, first to last.
    unplaced: VecDeque<Range<u64>>,
    /// How many blocks an SM is given at a time.
    batch: u64,
    last_round_steps: Option<u64>,
    finished: u64,
    rounds: u64,
    /// All of its steps, with what its rounds cost beside their turns.
    pub(super) steps: u64,
    /// The work of the latest round's turns.
    round_work: u64,
    /// What its observer has taken, in steps.
    pub(super) watching: u64,
    /// The two together, since a block last finished.
    pub(super) cost_since_finish: u64,
    /// Whether any block has polled in the latest round.
    has_polled: bool,
    spinning: SpinWatchdog,
    watchdog: Watchdog,
    surcharges: Option<Surcharges>,
    /// The surcharges that the watchdog has been told of.
    surcharged: u64,
    /// Whether its fault is that it would not end.
    pub(super) has_stalled: bool,
    output: Vec<u8>,
    pub(super) fault: Option<Finding>,
    abandoned: bool,
    written: BTreeSet<BufferId>,
}

impl Grid {
    /// Runs one round, and says whether there is more to do.
    pub fn round(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> bool {
        self.watched_round(launch, memory, jobs, observer, None)
    }

    /// The same, under an observer that lets the SMs run at the same time.
    pub fn parallel_round(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        observer: &dyn ParallelObserver,
    ) -> bool {
        self.watched_round(launch, memory, jobs, None, Some(observer))
    }

    fn watched_round(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
        parallel: Option<&dyn ParallelObserver>,
    ) -> bool {
        self.place(launch);
        let finished_before = self.finished;
        let steps_before = self.steps;
        let watching_before = self.watching;
        self.has_polled = false;
        self.round_work = 0;
        self.parallel_phase(launch, memory, jobs, observer.as_deref_mut(), parallel);
        let mut wrote =
            commit(self.sms.iter_mut().map(|sm| &mut sm.writes), memory, jobs, &mut self.written);
        let parked = self.sms.iter().map(|sm| matches!(sm.turn.pause, Some(Pause::Parked)));
        let parked: Vec<_> = parked.collect();
        let steps = self.collect_turns(launch);
        self.last_round_steps = Some(steps);

        // A batch should fill most of a turn. Parked blocks may be waiting for their neighbours,
        // which should then run beside them rather than queue behind them.
        let fitting =
            (self.finished - finished_before) * costs::PARALLEL_FUEL as u64 * 3 / 4 / steps.max(1);
        self.batch = if parked.contains(&true) { 1 } else { fitting };
        if parked.contains(&true) && self.is_running() {
            wrote |= self.serial_phase(launch, memory, jobs, observer, parallel, &parked);
        }
        self.steps += costs::ROUND * self.running().count() as u64;
        let cost = self.steps - steps_before + self.watching - watching_before;
        self.cost_since_finish += cost;
        // Logs, output and an observer's notes grow by about a byte a step.
        host_memory::note_use(cost as usize);
        if self.finished > finished_before {
            self.spinning = SpinWatchdog::default();
            self.cost_since_finish = 0;
        } else if self.is_running() {
            self.watch_for_stall(launch, wrote);
        }
        if launch.config.max_steps.is_none() && self.is_running() {
            self.watch_progress(launch, steps_before);
        }
        debug_assert!(self.finished <= launch.blocks(), "each block runs once");
        self.rounds += 1;
        if let Some(pages) = launch.outside_writes.get(&self.rounds) {
            memory.restore(pages);
            self.resume();
        }
        self.is_running() && self.finished < launch.blocks()
    }

    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The steps since a block last finished, or since [`Self::resume`].
    pub fn steps_since_finish(&self) -> u64 {
        self.spinning.steps()
    }

    /// Whether all that can run has long done nothing but poll memory that does not change.
    pub fn is_waiting(&self) -> bool {
        self.has_polled && self.spinning.is_quiet()
    }

    /// Something outside the launch may have changed memory, so its waiting is not held against it.
    pub fn resume(&mut self) {
        self.spinning = SpinWatchdog::default();
        self.watchdog = Watchdog::default();
    }

    /// Tells a listener how far it has got.
    pub fn tell(&self, launch: &Launch, progress: &mut OnProgress<'_>) {
        let whereabouts = &|| whereabouts(launch, self.resident());
        progress(&Progress { launch, finished_blocks: self.finished, whereabouts });
    }

    pub(super) fn is_running(&self) -> bool {
        self.fault.is_none() && !self.abandoned
    }

    pub fn outcome(self, launch: &Launch) -> Outcome {
        let profile = Profile::new(launch, self.workers.iter().map(|worker| &worker.counters));
        Outcome {
            profile,
            output: self.output,
            fault: self.fault,
            abandoned: self.abandoned,
            written: self.written,
        }
    }

    pub fn finished_blocks(&self) -> u64 {
        self.finished
    }

    pub fn fault(&self) -> Option<&Finding> {
        self.fault.as_ref()
    }

    pub fn output(&self) -> &[u8] {
        &self.output
    }

    /// The blocks that have started and not finished.
    pub fn resident(&self) -> impl Iterator<Item = &Block> {
        self.sms.iter().filter_map(|sm| sm.resident.as_ref())
    }

    fn running_sms(&self) -> Range<usize> {
        self.watchdog.alone.map_or(0..self.sms.len(), |sm| sm..sm + 1)
    }

    /// The resident blocks that take turns.
    fn running(&self) -> impl Iterator<Item = &Block> {
        self.sms[self.running_sms()].iter().filter_map(|sm| sm.resident.as_ref())
    }

    pub fn stage(&self, launch: &Launch, block: u64) -> Stage {
        let mut queues = self.sms.iter().map(|sm| &sm.queue).chain(&self.unplaced);
        match () {
            _ if self.resident().any(|resident| resident.index() == block) => Stage::Resident,
            _ if queues.any(|queue| queue.contains(&launch.position_of(block))) => Stage::Waiting,
            _ => Stage::Finished,
        }
    }

    /// The buffers that it has written to.
    pub fn written(&self) -> &BTreeSet<BufferId> {
        &self.written
    }

    /// About how much host memory a copy of it and of its memory takes, with observed blocks.
    pub fn footprint(&self, launch: &Launch, memory: &Memory) -> usize {
        let blocks = (self.resident().count() + self.workers.len()) * launch.block_footprint(true);
        let buffers: usize = self.written.iter().map(|&id| memory.buffer(id).bytes.len()).sum();
        blocks + buffers + self.output.len()
    }

    /// Shows an observer what a placed block does in the next parallel phase, and changes nothing.
    /// Says whether the block then goes on in the serial phase.
    pub fn preview(
        &self,
        launch: &Launch,
        memory: &Memory,
        block: u64,
        observer: &mut dyn Observer,
    ) -> bool {
        let is_it = |resident: &Block| resident.index() == block;
        let own = self.sms[self.running_sms()].iter().find(|sm| {
            sm.resident.as_ref().is_some_and(is_it) || sm.queue.contains(&launch.position_of(block))
        });
        own.cloned().is_some_and(|mut sm| {
            let mut worker = Worker::new(launch);
            let mut writes = StoreBuffer::default();
            sm.take_turn(
                launch,
                memory,
                &mut worker,
                &mut writes,
                Some(observer),
                Phase::default(),
            );
            matches!(sm.turn.pause, Some(Pause::Parked)) && sm.resident.as_ref().is_some_and(is_it)
        })
    }

    /// Gives each idle SM a run of consecutive blocks. A round starts with this, and a second call
    /// changes nothing.
    pub fn place(&mut self, launch: &Launch) {
        if self.sms.is_empty() {
            let count = (costs::RESIDENT_SIZE / launch.block_size).clamp(2, limits::SMS as u64);
            self.sms.resize_with(count.min(launch.blocks()) as usize, Sm::default);
            self.unplaced.push_back(0..launch.blocks());
        }
        let even_share = (launch.blocks() - self.finished).div_ceil(self.sms.len() as u64);
        let batch = self.batch.clamp(1, even_share.max(1));
        for sm in self.sms.iter_mut().filter(|sm| sm.queue.is_empty()) {
            let Some(blocks) =
                self.unplaced.front_mut().filter(|_| sm.resident.is_none() || batch > 1)
            else {
                continue;
            };
            sm.queue = blocks.start..blocks.end.min(blocks.start + batch);
            blocks.start = sm.queue.end;
            if blocks.is_empty() {
                self.unplaced.pop_front();
            }
        }
    }

    fn parallel_phase(
        &mut self,
        launch: &Launch,
        memory: &Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
        parallel: Option<&dyn ParallelObserver>,
    ) {
        let phase = Phase { is_serial: false, lists_sectors: self.watchdog.wants_sectors() };
        let workers = Mutex::new(std::mem::take(&mut self.workers));
        let pool = || workers.lock().expect("no worker panicked");
        let take_turn = |sm: &mut Sm, observer: Option<&mut (dyn Observer + '_)>| {
            let spare = pool().pop();
            let mut worker = spare.unwrap_or_else(|| Worker::new(launch));
            let mut writes = std::mem::take(&mut sm.writes);
            worker.forwarding.clear();
            sm.take_turn(launch, memory, &mut worker, &mut writes, observer, phase);
            sm.writes = writes;
            pool().push(worker);
        };
        let mut unwatched = Vec::new();
        let running = self.running_sms();
        let has_work = |sm: &&mut Sm| sm.resident.is_some() || !sm.queue.is_empty();
        for sm in self.sms[running].iter_mut().filter(has_work) {
            let mut blocks = sm
                .resident
                .iter()
                .map(Block::index)
                .chain(sm.queue.clone().map(|at| launch.block_at(at)));
            match observer
                .as_deref_mut()
                .filter(|observer| blocks.any(|block| observer.watches(block)))
            {
                Some(observer) => take_turn(sm, Some(observer)),
                None => {
                    unwatched.push(sm);
                    continue;
                }
            }
            if matches!(sm.turn.pause, Some(Pause::Abandoned)) {
                unwatched.clear();
                break;
            }
        }
        let warps = launch.blocks() * launch.warps_per_block() as u64;
        let share = self
            .last_round_steps
            .map_or(warps >= WARPS_WORTH_SHARING, |steps| steps > WORTH_SHARING);
        jobs.for_each(share, unwatched, |sm| match parallel {
            Some(parallel) => parallel.watch_turn(&mut |observer| take_turn(sm, Some(observer))),
            None => take_turn(sm, None),
        });
        self.workers = std::mem::take(&mut pool());
    }

    /// The parked blocks run one after another on one log, so each sees all that came before.
    fn serial_phase(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
        parallel: Option<&dyn ParallelObserver>,
        parked: &[bool],
    ) -> bool {
        let mut worker = self.workers.pop().unwrap_or_else(|| Worker::new(launch));
        let phase = Phase { is_serial: true, lists_sectors: self.watchdog.wants_sectors() };
        let mut writes = StoreBuffer::default();
        let mut wrote = false;
        worker.forwarding.clear();
        for (sm, _) in self.sms.iter_mut().zip(parked).filter(|(_, parked)| **parked) {
            let mut take_turn = |observer: Option<&mut (dyn Observer + '_)>| {
                sm.take_turn(launch, memory, &mut worker, &mut writes, observer, phase)
            };
            match parallel {
                Some(parallel) => parallel.watch_turn(&mut |observer| take_turn(Some(observer))),
                None => take_turn(observer.as_deref_mut()),
            }
            if matches!(sm.turn.pause, Some(Pause::Fault(_) | Pause::Abandoned)) {
                break;
            } else if writes.weight() > costs::PARALLEL_FUEL {
                wrote |= commit([&mut writes], memory, jobs, &mut self.written);
                worker.forwarding.clear();
            }
        }
        self.workers.push(worker);
        self.collect_turns(launch);
        wrote | commit([&mut writes], memory, jobs, &mut self.written)
    }

    /// Takes in what the SMs did, in their order, and returns the steps that they took.
    fn collect_turns(&mut self, launch: &Launch) -> u64 {
        let mut steps = 0;
        for (at, sm) in self.sms.iter_mut().enumerate() {
            let turn = std::mem::take(&mut sm.turn);
            steps += turn.steps;
            self.round_work += turn.work;
            self.watching += turn.watching;
            self.has_polled |= turn.has_polled;
            self.watchdog.note_turn(at, &turn);
            self.finished += turn.finished;
            if self.fault.is_some() {
                continue;
            }
            let length = self.output.len() + turn.output.len();
            host_memory::reserve(&mut self.output, length);
            self.output.extend(turn.output);
            match turn.pause {
                Some(Pause::Fault(fault)) => self.fault = Some(*fault),
                Some(Pause::Abandoned) => self.abandoned = true,
                _ if self.output.len() > limits::OUTPUT_BYTES => {
                    let message =
                        format!("printf wrote more than {} MiB", limits::OUTPUT_BYTES >> 20);
                    let at = Diagnostic::at(launch.function().span, message);
                    self.fault =
                        Some(Finding::new(FindingKind::OutputLimit, at, &launch.module.sources));
                }
                _ => {}
            }
        }
        self.steps += steps;
        self.spinning.add_steps(steps);
        steps
    }

    /// No block finished. Blocks that only poll may be waiting for others to start, as they would
    /// have on a GPU with more room; failing that, the launch is stuck once it uses up its steps.
    fn watch_for_stall(&mut self, launch: &Launch, wrote: bool) {
        let sms = self.sms.len();
        let mut resident: Vec<_> =
            self.sms.iter_mut().filter_map(|sm| sm.resident.as_mut()).collect();
        let is_polling = self.spinning.observe(&mut resident, wrote);
        let room = (costs::MOST_RESIDENT_SIZE / launch.block_size).min(costs::MOST_RESIDENT_BLOCKS)
            as usize;
        let waiting = launch.blocks() - self.finished - resident.len() as u64;
        if is_polling && waiting > 0 && sms < room {
            let queued = self.sms.iter_mut().map(|sm| std::mem::take(&mut sm.queue));
            self.unplaced.extend(queued.filter(|queue| !queue.is_empty()));
            self.unplaced.make_contiguous().sort_by_key(|blocks| blocks.start);
            self.sms.resize_with(room.min(sms + waiting.min(sms as u64) as usize), Sm::default);
            // The new blocks have not polled yet.
            self.spinning.all_poll = false;
        } else if self.spinning.is_hopeless(launch) {
            self.give_up(launch);
        }
    }

    /// Without `--max-steps`, a launch runs for as long as the watchdog sees progress.
    fn watch_progress(&mut self, launch: &Launch, steps_before: u64) {
        let mut work = self.round_work + costs::ROUND * self.running().count() as u64;
        if self.steps / SURCHARGE_INTERVAL > steps_before / SURCHARGE_INTERVAL {
            let surcharges = self.surcharges.get_or_insert_with(|| Surcharges::new(launch));
            let total = self.workers.iter().map(|it| surcharges.total(launch, &it.counters)).sum();
            work += total - std::mem::replace(&mut self.surcharged, total);
        }
        self.watchdog.end_round(launch, &self.sms, work);
        if self.watchdog.is_hopeless() {
            self.give_up(launch);
        }
    }

    fn give_up(&mut self, launch: &Launch) {
        let blocks: Vec<_> = self.running().collect();
        self.fault = Some(explain_stall(launch, &blocks, &self.spinning, self.has_polled));
        self.has_stalled = true;
    }
}

/// Runs a launch to its end.
pub fn run(
    launch: &Launch,
    memory: &mut Memory,
    jobs: &Jobs,
    progress: &mut OnProgress<'_>,
) -> Outcome {
    let mut grid = Grid::default();
    while grid.round(launch, memory, jobs, None) {
        grid.tell(launch, progress);
    }
    grid.outcome(launch)
}
