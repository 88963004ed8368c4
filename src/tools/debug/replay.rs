//! Any moment of a launch, found again by running to it.
//!
//! Runs repeat exactly, so nothing is recorded. A few checkpoints hold the starts of rounds, and
//! within a round one SM's turn depends on no other's, so a step replays only that turn.
//!
//! The debugger records no history. A moment is a round, a block and a count of that block's steps, and
//! is found again by running from a checkpoint. Checkpoints hold the starts of rounds: many near the
//! present and few far from it, in 256 MiB, or five of them if that is more. Within a round one SM's
//! turn depends on no other's, so a single step replays only that turn.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::{Grid, Jobs, Launch, Memory, Observer, Scene, Stage, Step};

const CHECKPOINT_BYTES: usize = 256 << 20;

/// A moment in the order that `warpstep trace` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub round: usize,
    pub block: u64,
    /// Twice the number of the block's steps in this round so far; one more after the next.
    pub tick: u32,
}

impl Position {
    pub const END: Self = Self::start_of(usize::MAX);

    /// Before every event of the round.
    pub const fn start_of(round: usize) -> Self {
        Self { round, block: u64::MAX, tick: 0 }
    }

    /// The moment before the same step.
    pub fn before(self) -> Self {
        Self { tick: self.tick & !1, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Before(&'a Scene<'a>),
    After(&'a Step<'a>),
}

impl<'a> Event<'a> {
    pub fn scene(self) -> Scene<'a> {
        match self {
            Self::Before(scene) => *scene,
            Self::After(step) => step.scene(),
        }
    }
}

pub struct Checkpoint {
    pub grid: Grid,
    pub memory: Memory,
    /// Whether the launch has ended, so that there is no such round.
    pub is_over: bool,
}

pub type Visit<'a> = dyn FnMut(Position, Event<'_>) -> ControlFlow<()> + 'a;
pub type Test<'a> = dyn FnMut(Position, Event<'_>) -> bool + 'a;

/// Numbers a round's events.
struct Probe<'a, 'v> {
    round: usize,
    only: Option<u64>,
    ticks: FxHashMap<u64, u32>,
    /// Those that an earlier pass has shown.
    skipped: u32,
    visit: &'a mut Visit<'v>,
}

impl Probe<'_, '_> {
    fn show(&mut self, block: u64, event: Event<'_>) -> ControlFlow<()> {
        let next = self.ticks.entry(block).or_default();
        let tick = std::mem::replace(next, *next + 1);
        if tick < self.skipped {
            return ControlFlow::Continue(());
        }
        (self.visit)(Position { round: self.round, block, tick }, event)
    }
}

impl Observer for Probe<'_, '_> {
    fn watches(&self, block: u64) -> bool {
        self.only.is_none_or(|only| only == block)
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        self.show(scene.block.index(), Event::Before(scene))
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.show(step.block.index(), Event::After(step))
    }
}

pub struct Replay {
    pub launch: Arc<Launch>,
    pub jobs: Jobs,
    checkpoints: BTreeMap<usize, Arc<Checkpoint>>,
    /// How many rounds the launch has, once it has been run to its end.
    pub rounds: Option<usize>,
}

impl Replay {
    /// The launch must be [inspectable](Launch::inspectable).
    pub fn new(launch: Arc<Launch>, memory: Memory, jobs: Jobs) -> Self {
        let mut grid = Grid::default();
        grid.place(&launch);
        let first = Arc::new(Checkpoint { grid, memory, is_over: false });
        Self { launch, jobs, checkpoints: BTreeMap::from([(0, first)]), rounds: None }
    }

    /// The start of a round, or the launch's end if it has no such round.
    pub fn checkpoint(&mut self, round: usize) -> Arc<Checkpoint> {
        let (&known, nearest) =
            self.checkpoints.range(..=round).next_back().expect("the first stays");
        let mut checkpoint = nearest.clone();
        for next in (known..round).map(|done| done + 1) {
            if checkpoint.is_over {
                break;
            }
            let mut grid = checkpoint.grid.clone();
            let mut memory = checkpoint.memory.clone();
            let is_over = !grid.round(&self.launch, &mut memory, &self.jobs, None);
            match is_over {
                true => self.rounds = Some(next),
                false => grid.place(&self.launch),
            }
            checkpoint = Arc::new(Checkpoint { grid, memory, is_over });
            self.checkpoints.insert(next, checkpoint.clone());
            self.thin_out(next, &checkpoint);
        }
        checkpoint
    }

    /// Keeps the checkpoints dense near `round`, and ever sparser away from it.
    fn thin_out(&mut self, round: usize, latest: &Checkpoint) {
        let bytes = latest.grid.footprint(&self.launch, &latest.memory);
        while self.checkpoints.len() > (CHECKPOINT_BYTES / bytes.max(1)).clamp(5, 128) {
            let kept: Vec<_> = self.checkpoints.keys().copied().collect();
            let loss = |three: &&[usize]| ((three[2] - three[0]) << 16) / three[1].abs_diff(round);
            let spare =
                kept.windows(3).filter(|three| three[1].abs_diff(round) > 1).min_by_key(loss);
            let Some(three) = spare else { break };
            self.checkpoints.remove(&three[1]);
        }
    }

    /// Shows a round's events, or `only` those of one block, until the visitor breaks.
    pub fn scan(&mut self, round: usize, only: Option<u64>, visit: &mut Visit<'_>) {
        let Checkpoint { grid, memory, is_over: false } = &*self.checkpoint(round) else { return };
        let mut probe = Probe { round, only, ticks: FxHashMap::default(), skipped: 0, visit };
        if let Some(block) = only {
            if !grid.preview(&self.launch, memory, block, &mut probe) {
                return;
            }
            probe.skipped = probe.ticks.remove(&block).unwrap_or(0);
        }
        grid.clone().round(&self.launch, &mut memory.clone(), &self.jobs, Some(&mut probe));
    }

    /// In one round: the nearest event beyond `from` that passes the test. That is asked of all the
    /// events on the way, in their order.
    pub fn search(
        &mut self,
        round: usize,
        (from, direction): (Position, Direction),
        only: Option<u64>,
        test: &mut Test<'_>,
    ) -> Option<Position> {
        let is_at_start = from == Position::start_of(round);
        let mut is_past = round > from.round || is_at_start;
        let mut found = None;
        self.scan(round, only, &mut |position, event| {
            let is_wanted = is_past == (direction == Direction::Forward) && position != from;
            is_past |= position == from;
            found = Some(position).filter(|_| is_wanted && test(position, event)).or(found);
            let is_done = if direction == Direction::Forward { found.is_some() } else { is_past };
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    /// The rounds from that of `from` on, in this direction. There is no bound going forward.
    pub fn rounds_from(
        &self,
        from: Position,
        direction: Direction,
    ) -> Box<dyn Iterator<Item = usize>> {
        let last = self.rounds.map_or(usize::MAX - 1, |rounds| rounds - 1);
        match direction {
            Direction::Forward => Box::new(from.round..=last),
            Direction::Backward => Box::new((0..=from.round.min(last)).rev()),
        }
    }

    pub fn stage(&mut self, round: usize, block: u64) -> Stage {
        self.checkpoint(round).grid.stage(&self.launch, block)
    }
}
