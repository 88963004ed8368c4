//! Runs a grid's blocks on parallel SMs, with the same outcome for any number of host threads.
//!
//! Work goes in rounds. In the parallel phase global memory is frozen, and each SM logs its writes.
//! The logs are committed in SM order. A warp that must see other blocks' writes (an atomic whose
//! result is used, a volatile or acquiring load) parks, and runs in the serial phase that follows.
//! Nothing about a round depends on the host.

mod commit;
mod rehearsal;
mod watchdog;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::diagnostic::Diagnostic;
use crate::finding::{Finding, FindingKind};
use crate::machine::{
    Block, BufferId, Context, Kernel, Logged, Memory, Observer, Overlay, Pause, Profile,
    ROUND_COST, Sector, Stall, Surcharges, Tally, Writes, explain_stall, whereabouts,
};
use crate::{host_memory, limits};
use commit::commit;
pub use rehearsal::{Rehearsal, replay};
use watchdog::Watchdog;

/// The steps that one SM takes in the parallel phase of a round.
const PARALLEL_FUEL: i64 = 1 << 16;
/// The steps that one parked block takes in the serial phase.
const SERIAL_FUEL: i64 = 1 << 14;
/// Resident blocks are held to this, unless they wait for blocks that have not started.
const RESIDENT_BYTES: usize = 24 << 20;
const MOST_RESIDENT_BYTES: usize = 1 << 30;
/// As many blocks as an H200 holds at once.
const MOST_RESIDENT_BLOCKS: usize = 132 * 32;
/// Less work than this is not worth waking other threads for.
const WORTH_SHARING: u64 = 1 << 15;
/// The same for a first round, whose work is not known.
const WARPS_WORTH_SHARING: u64 = 128;
/// Adding up the surcharges takes time, so it is done only once in this many steps.
const SURCHARGE_INTERVAL: u64 = 1 << 19;

/// Host threads to run launches on.
pub struct Jobs {
    count: usize,
    pool: std::sync::OnceLock<Option<rayon::ThreadPool>>,
}

impl Jobs {
    /// `None` for one per core. The threads start when a launch first has use for them.
    pub fn new(count: Option<usize>) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Self { count: count.unwrap_or_else(cores).clamp(1, limits::SMS), pool: Default::default() }
    }

    fn for_each<T: Send>(&self, share: bool, items: Vec<T>, work: impl Fn(T) + Sync + Send) {
        let start = || rayon::ThreadPoolBuilder::new().num_threads(self.count).build().ok();
        let share = share && self.count > 1 && items.len() > 1;
        match share.then(|| self.pool.get_or_init(start).as_ref()).flatten() {
            Some(pool) => pool.install(|| items.into_par_iter().with_max_len(1).for_each(work)),
            None => items.into_iter().for_each(work),
        }
    }
}

/// How a launch ended.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub profile: Profile,
    pub output: Vec<u8>,
    pub fault: Option<Finding>,
    /// Whether the observer abandoned it.
    pub abandoned: bool,
}

impl Outcome {
    /// Whether it was stopped because it would not end.
    pub fn has_stalled(&self) -> bool {
        let kind = self.fault.as_ref().map(|fault| fault.kind);
        matches!(kind, Some(FindingKind::StepLimit | FindingKind::Deadlock))
    }
}

/// How far a launch has got.
pub struct Progress<'a> {
    pub kernel: &'a Kernel,
    pub finished_blocks: u64,
    /// Says where the warps are.
    pub whereabouts: &'a dyn Fn() -> Box<Diagnostic>,
}

/// Called often while a launch runs.
pub type OnProgress<'a> = dyn FnMut(&Progress<'_>) + 'a;

/// Runs a launch to its end.
pub fn run(
    kernel: &Kernel,
    memory: &mut Memory,
    jobs: &Jobs,
    progress: &mut OnProgress<'_>,
) -> Outcome {
    let mut grid = Grid::default();
    while grid.round(kernel, memory, jobs, None) {
        grid.tell(kernel, progress);
    }
    grid.outcome(kernel)
}

/// The same with an observer. It sees only the start of a launch that never ends.
pub fn observe(
    kernel: &Kernel,
    memory: &mut Memory,
    jobs: &Jobs,
    observer: &mut dyn Observer,
    mut rehearsal: Rehearsal,
    progress: &mut OnProgress<'_>,
) -> Outcome {
    let mut grid = Grid::default();
    while grid.round(kernel, memory, jobs, Some(observer))
        && rehearsal.after_round(kernel, &mut grid, memory, jobs, progress)
    {
        grid.tell(kernel, progress);
    }
    grid.outcome(kernel)
}

#[derive(Clone, Default)]
struct Sm {
    resident: Option<Block>,
    /// The blocks that it runs next.
    queue: Range<u64>,
    writes: Writes,
    turn: Turn,
}

/// What the turns of one phase have in common.
#[derive(Clone, Copy, Default)]
struct Phase {
    is_serial: bool,
    lists_sectors: bool,
}

/// What an SM did in one phase.
#[derive(Clone, Default)]
struct Turn {
    output: Vec<u8>,
    steps: u64,
    /// The same as the watchdog weighs them.
    work: u64,
    /// What the observer took, in steps.
    watching: u64,
    finished: u64,
    has_polled: bool,
    /// Those that it reached, if the watchdog asked.
    sectors: Vec<Sector>,
    pause: Option<Pause>,
}

/// What a host thread reuses from turn to turn. None of it affects a result.
#[derive(Clone)]
struct Worker {
    tally: Tally,
    overlay: Overlay,
    spare: Option<Block>,
}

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
    /// All of its steps, with what its rounds cost beside their turns.
    steps: u64,
    /// The work of the latest round's turns.
    round_work: u64,
    /// What its observer has taken, in steps.
    watching: u64,
    /// The two together, since a block last finished.
    cost_since_finish: u64,
    /// Whether any block has polled in the latest round.
    has_polled: bool,
    stall: Stall,
    watchdog: Watchdog,
    surcharges: Option<Surcharges>,
    /// The surcharges that the watchdog has been told of.
    surcharged: u64,
    /// Whether its fault is that it would not end.
    has_stalled: bool,
    output: Vec<u8>,
    fault: Option<Finding>,
    abandoned: bool,
    written: BTreeSet<BufferId>,
}

impl Grid {
    /// Runs one round, and says whether there is more to do.
    pub fn round(
        &mut self,
        kernel: &Kernel,
        memory: &mut Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
    ) -> bool {
        self.place(kernel);
        let finished_before = self.finished;
        let steps_before = self.steps;
        let watching_before = self.watching;
        self.has_polled = false;
        self.round_work = 0;
        self.parallel_phase(kernel, memory, jobs, observer.as_deref_mut());
        let mut wrote =
            commit(self.sms.iter_mut().map(|sm| &mut sm.writes), memory, jobs, &mut self.written);
        let parked = self.sms.iter().map(|sm| matches!(sm.turn.pause, Some(Pause::Parked)));
        let parked: Vec<_> = parked.collect();
        let steps = self.collect_turns(kernel);
        self.last_round_steps = Some(steps);

        // A batch should fill most of a turn. Parked blocks may be waiting for their neighbours,
        // which should then run beside them rather than queue behind them.
        let fitting =
            (self.finished - finished_before) * PARALLEL_FUEL as u64 * 3 / 4 / steps.max(1);
        self.batch = if parked.contains(&true) { 1 } else { fitting };
        if parked.contains(&true) && self.is_running() {
            wrote |= self.serial_phase(kernel, memory, jobs, observer, &parked);
        }
        self.steps += ROUND_COST * self.running().count() as u64;
        let cost = self.steps - steps_before + self.watching - watching_before;
        self.cost_since_finish += cost;
        // Logs, output and an observer's notes grow by about a byte a step.
        host_memory::note_use(cost as usize);
        if self.finished > finished_before {
            self.stall = Stall::default();
            self.cost_since_finish = 0;
        } else if self.is_running() {
            self.watch_for_stall(kernel, wrote);
        }
        if kernel.launch.max_steps.is_none() && self.is_running() {
            self.watch_progress(kernel, steps_before);
        }
        self.is_running() && self.finished < kernel.blocks()
    }

    /// Tells a listener how far it has got.
    pub fn tell(&self, kernel: &Kernel, progress: &mut OnProgress<'_>) {
        let whereabouts = &|| whereabouts(kernel, self.resident());
        progress(&Progress { kernel, finished_blocks: self.finished, whereabouts });
    }

    fn is_running(&self) -> bool {
        self.fault.is_none() && !self.abandoned
    }

    pub fn outcome(self, kernel: &Kernel) -> Outcome {
        let profile = Profile::new(kernel, self.workers.iter().map(|worker| &worker.tally));
        Outcome { profile, output: self.output, fault: self.fault, abandoned: self.abandoned }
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

    pub fn stage(&self, block: u64) -> Stage {
        let mut queues = self.sms.iter().map(|sm| &sm.queue).chain(&self.unplaced);
        match () {
            _ if self.resident().any(|resident| resident.index() == block) => Stage::Resident,
            _ if queues.any(|queue| queue.contains(&block)) => Stage::Waiting,
            _ => Stage::Finished,
        }
    }

    /// The buffers that it has written to.
    pub fn written(&self) -> &BTreeSet<BufferId> {
        &self.written
    }

    /// About how much host memory a copy of it and of its memory takes, with observed blocks.
    pub fn footprint(&self, kernel: &Kernel, memory: &Memory) -> usize {
        let blocks = (self.resident().count() + self.workers.len()) * kernel.block_footprint(true);
        let buffers: usize = self.written.iter().map(|&id| memory.buffer(id).bytes.len()).sum();
        blocks + buffers + self.output.len()
    }

    /// Shows an observer what a placed block does in the next parallel phase, and changes nothing.
    /// Says whether the block then goes on in the serial phase.
    pub fn preview(
        &self,
        kernel: &Kernel,
        memory: &Memory,
        block: u64,
        observer: &mut dyn Observer,
    ) -> bool {
        let is_it = |resident: &Block| resident.index() == block;
        let own = self.sms[self.running_sms()]
            .iter()
            .find(|sm| sm.resident.as_ref().is_some_and(is_it) || sm.queue.contains(&block));
        own.cloned().is_some_and(|mut sm| {
            let (mut worker, mut writes) = (Worker::new(kernel), Writes::default());
            sm.take_turn(
                kernel,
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
    pub fn place(&mut self, kernel: &Kernel) {
        if self.sms.is_empty() {
            let count = (RESIDENT_BYTES / kernel.block_footprint(false)).clamp(2, limits::SMS);
            self.sms.resize_with(count.min(kernel.blocks() as usize), Sm::default);
            self.unplaced.push_back(0..kernel.blocks());
        }
        let even_share = (kernel.blocks() - self.finished).div_ceil(self.sms.len() as u64);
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
        kernel: &Kernel,
        memory: &Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
    ) {
        let phase = Phase { is_serial: false, lists_sectors: self.watchdog.wants_sectors() };
        let workers = Mutex::new(std::mem::take(&mut self.workers));
        let pool = || workers.lock().expect("no worker panicked");
        let take_turn = |sm: &mut Sm, observer: Option<&mut (dyn Observer + '_)>| {
            let spare = pool().pop();
            let mut worker = spare.unwrap_or_else(|| Worker::new(kernel));
            let mut writes = std::mem::take(&mut sm.writes);
            worker.overlay.clear();
            sm.take_turn(kernel, memory, &mut worker, &mut writes, observer, phase);
            sm.writes = writes;
            pool().push(worker);
        };
        let mut unwatched = Vec::new();
        let running = self.running_sms();
        let has_work = |sm: &&mut Sm| sm.resident.is_some() || !sm.queue.is_empty();
        for sm in self.sms[running].iter_mut().filter(has_work) {
            let mut blocks = sm.resident.iter().map(Block::index).chain(sm.queue.clone());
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
        let warps = kernel.blocks() * kernel.warps_per_block() as u64;
        let share = self
            .last_round_steps
            .map_or(warps >= WARPS_WORTH_SHARING, |steps| steps > WORTH_SHARING);
        jobs.for_each(share, unwatched, |sm| take_turn(sm, None));
        self.workers = std::mem::take(&mut pool());
    }

    /// The parked blocks run one after another on one log, so each sees all that came before.
    fn serial_phase(
        &mut self,
        kernel: &Kernel,
        memory: &mut Memory,
        jobs: &Jobs,
        mut observer: Option<&mut (dyn Observer + '_)>,
        parked: &[bool],
    ) -> bool {
        let mut worker = self.workers.pop().unwrap_or_else(|| Worker::new(kernel));
        let phase = Phase { is_serial: true, lists_sectors: self.watchdog.wants_sectors() };
        let (mut writes, mut wrote) = (Writes::default(), false);
        worker.overlay.clear();
        for (sm, _) in self.sms.iter_mut().zip(parked).filter(|(_, parked)| **parked) {
            sm.take_turn(kernel, memory, &mut worker, &mut writes, observer.as_deref_mut(), phase);
            if matches!(sm.turn.pause, Some(Pause::Fault(_) | Pause::Abandoned)) {
                break;
            } else if writes.weight() > PARALLEL_FUEL {
                wrote |= commit([&mut writes], memory, jobs, &mut self.written);
                worker.overlay.clear();
            }
        }
        self.workers.push(worker);
        self.collect_turns(kernel);
        wrote | commit([&mut writes], memory, jobs, &mut self.written)
    }

    /// Takes in what the SMs did, in their order, and returns the steps that they took.
    fn collect_turns(&mut self, kernel: &Kernel) -> u64 {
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
                    let at = Diagnostic::at(kernel.function().span, message);
                    self.fault =
                        Some(Finding::new(FindingKind::OutputLimit, at, &kernel.module.sources));
                }
                _ => {}
            }
        }
        self.steps += steps;
        self.stall.add_steps(steps);
        steps
    }

    /// No block finished. Blocks that only poll may be waiting for others to start, as they would
    /// have on a GPU with more room; failing that, the launch is stuck once it uses up its steps.
    fn watch_for_stall(&mut self, kernel: &Kernel, wrote: bool) {
        let sms = self.sms.len();
        let mut resident: Vec<_> =
            self.sms.iter_mut().filter_map(|sm| sm.resident.as_mut()).collect();
        let is_polling = self.stall.observe(&mut resident, wrote);
        let room = (MOST_RESIDENT_BYTES / kernel.block_footprint(false)).min(MOST_RESIDENT_BLOCKS);
        let waiting = (kernel.blocks() - self.finished) as usize - resident.len();
        if is_polling && waiting > 0 && sms < room {
            let queued = self.sms.iter_mut().map(|sm| std::mem::take(&mut sm.queue));
            self.unplaced.extend(queued.filter(|queue| !queue.is_empty()));
            self.unplaced.make_contiguous().sort_by_key(|blocks| blocks.start);
            self.sms.resize_with(room.min(sms + waiting.min(sms)), Sm::default);
        } else if self.stall.is_hopeless(kernel) {
            self.give_up(kernel);
        }
    }

    /// Without `--max-steps`, a launch runs for as long as the watchdog sees progress.
    fn watch_progress(&mut self, kernel: &Kernel, steps_before: u64) {
        let mut work = self.round_work + ROUND_COST * self.running().count() as u64;
        if self.steps / SURCHARGE_INTERVAL > steps_before / SURCHARGE_INTERVAL {
            let surcharges = self.surcharges.get_or_insert_with(|| Surcharges::new(kernel));
            let total = self.workers.iter().map(|it| surcharges.total(kernel, &it.tally)).sum();
            work += total - std::mem::replace(&mut self.surcharged, total);
        }
        self.watchdog.end_round(kernel, &self.sms, work);
        if self.watchdog.is_hopeless() {
            self.give_up(kernel);
        }
    }

    fn give_up(&mut self, kernel: &Kernel) {
        let blocks: Vec<_> = self.running().collect();
        self.fault = Some(explain_stall(kernel, &blocks, &self.stall, self.has_polled));
        self.has_stalled = true;
    }
}

impl Worker {
    fn new(kernel: &Kernel) -> Self {
        Self { tally: Tally::new(kernel), overlay: Overlay::default(), spare: None }
    }
}

impl Sm {
    fn take_turn(
        &mut self,
        kernel: &Kernel,
        memory: &Memory,
        worker: &mut Worker,
        writes: &mut Writes,
        observer: Option<&mut (dyn Observer + '_)>,
        Phase { is_serial: serial, lists_sectors }: Phase,
    ) {
        let Worker { tally, overlay, spare } = worker;
        let fuel = if serial { SERIAL_FUEL } else { PARALLEL_FUEL };
        let logged_before = Logged::new(writes, overlay);
        let mut context = Context::new(kernel, memory, writes, overlay, tally, observer);
        (context.fuel, context.serial) = (fuel, serial);
        context.sectors = lists_sectors.then(Vec::new);
        let (mut finished, mut pause) = (0, None);
        while pause.is_none() && context.fuel > 0 {
            let mut block = match self.resident.take() {
                Some(block) => block,
                None if serial => break,
                None => match self.queue.next() {
                    Some(index) => {
                        Block::start(kernel, index, context.watches(index), spare.take())
                    }
                    None => break,
                },
            };
            pause = block.run(&mut context);
            if pause.is_some() {
                self.resident = Some(block);
            } else {
                finished += 1;
                *spare = Some(block);
            }
        }
        let steps = (fuel - context.fuel) as u64;
        self.turn = Turn {
            output: context.output,
            steps,
            work: Logged::new(context.writes, context.overlay).work_since(logged_before, steps),
            watching: context.watching,
            finished,
            has_polled: context.has_polled,
            sectors: context.sectors.unwrap_or_default(),
            pause,
        };
    }
}
