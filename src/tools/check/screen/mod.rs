//! A quick pass, on all host threads, that proves of most launches that the full check finds nothing.
//!
//! It reports nothing itself. It knows no order but that of barriers and of whole warps' syncs, and it
//! keeps only enough of each cell of memory to tell that two threads may conflict there. Each block is
//! screened on its own, and is held against the others once it has finished. At the first doubt the
//! screen gives up, and the launch is checked in full. So the order of host threads changes no finding.
//!
//! Most buffers are only read, or only updated by atomics, and those accesses are not followed cell by
//! cell. Where that turns out to be needed, the launch is screened again.

mod block;
mod claim;
mod footprint;
mod setup;

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Mask;

use super::written::Written;
use crate::base::limits;
use crate::engine::{
    self, Block, BufferId, Jobs, Memory, Observer, OnProgress, Outcome, ParallelObserver, Pc, Step,
};
use block::{BlockScreen, BufferUse};
use footprint::{Grain, LaunchFootprint};
pub use setup::Setup;

pub enum Verdict {
    Clean(Box<Clean>),
    /// Only the full check can tell.
    Doubtful,
    /// It could tell if it followed these buffers too.
    Needs(Vec<BufferId>),
    /// The launch may never end.
    Unfinished,
}

/// A launch that has run to its end, and in which there is nothing to find.
pub struct Clean {
    outcome: Outcome,
    footprint: LaunchFootprint,
    grain: Grain,
}

impl Clean {
    /// Takes note of what it wrote.
    pub fn accept(self, written: &mut Written, memory: &Memory) -> Outcome {
        self.footprint.define(written, memory, self.grain);
        self.outcome
    }
}

/// Runs a launch under the screen. Unless it is clean, `memory` stays as it was.
pub fn screen(
    setup: &Setup<'_>,
    memory: &mut Memory,
    jobs: &Jobs,
    known_to_end: bool,
    progress: &mut OnProgress<'_>,
) -> Verdict {
    let screen = Screen { setup, state: Mutex::default() };
    let (outcome, before) = memory.record(|memory| {
        engine::observe_in_parallel(setup.launch, memory, jobs, &screen, known_to_end, progress)
    });
    let state = std::mem::take(&mut *screen.state());
    let verdict = match outcome {
        _ if state.has_doubt => Verdict::Doubtful,
        _ if state.needs_following => {
            let needed = state.buffers.into_iter().filter(|(_, buffer)| buffer.needs_following());
            Verdict::Needs(needed.map(|(id, _)| id).collect())
        }
        None => Verdict::Unfinished,
        Some(outcome) if outcome.fault.is_some() => Verdict::Doubtful,
        Some(outcome) => {
            let grain = setup.global_grain;
            return Verdict::Clean(Box::new(Clean { outcome, footprint: state.footprint, grain }));
        }
    };
    memory.restore(&before);
    verdict
}

struct Screen<'a> {
    setup: &'a Setup<'a>,
    state: Mutex<State>,
}

/// What the host threads share. They come here only where a block or a turn begins or ends.
#[derive(Default)]
struct State {
    /// The blocks that are between two turns.
    paused: FxHashMap<u64, Box<BlockScreen>>,
    #[expect(clippy::vec_box, reason = "they go back and forth between threads")]
    spare: Vec<Box<BlockScreen>>,
    buffers: FxHashMap<BufferId, BufferUse>,
    footprint: LaunchFootprint,
    has_doubt: bool,
    needs_following: bool,
}

impl State {
    fn is_over(&self) -> bool {
        self.has_doubt || self.needs_following
    }

    fn note_buffers(&mut self, block: &BlockScreen) {
        for (&id, &own) in &block.buffers {
            let all = self.buffers.entry(id).or_default();
            all.add(own);
            self.has_doubt |= all.is_doubtful();
            self.needs_following |= all.needs_following();
        }
    }
}

impl Screen<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        // A thread that the host has refused memory unwinds, and takes the whole launch with it.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ParallelObserver for Screen<'_> {
    fn watch_turn(&self, take_turn: &mut dyn FnMut(&mut dyn Observer)) {
        if self.has_seen_enough() {
            return;
        }
        let mut turn = Turn { screen: self, index: None, block: None };
        take_turn(&mut turn);
        let mut state = self.state();
        match (turn.index, turn.block) {
            (Some(index), Some(block)) => {
                state.note_buffers(&block);
                state.paused.insert(index, block);
                // Blocks that wait for more to start may be more than a GPU holds.
                state.has_doubt |= state.paused.len() > limits::SMS;
            }
            (_, block) => state.spare.extend(block),
        }
    }

    fn has_seen_enough(&self) -> bool {
        self.state().is_over()
    }
}

/// The observer of one turn of an SM, which runs each block to its end before it starts the next.
struct Turn<'a> {
    screen: &'a Screen<'a>,
    /// That of the block under way.
    index: Option<u64>,
    block: Option<Box<BlockScreen>>,
}

impl Turn<'_> {
    #[inline(always)]
    fn block(&mut self, block: &Block) -> &mut BlockScreen {
        if self.index.is_none() {
            self.take_up(block.index());
        }
        debug_assert_eq!(self.index, Some(block.index()));
        self.block.as_mut().expect("a block has been taken up")
    }

    #[cold]
    fn take_up(&mut self, index: u64) {
        self.index = Some(index);
        // Only the first block of a turn can have started earlier.
        if self.block.is_none() {
            let mut state = self.screen.state();
            self.block = state.paused.remove(&index);
            if self.block.is_some() {
                return;
            }
            self.block = state.spare.pop();
        }
        let setup = self.screen.setup;
        self.block.get_or_insert_with(|| Box::new(BlockScreen::new(setup))).restart(setup);
    }
}

impl Observer for Turn<'_> {
    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        self.block(block).absorb(warp, pcs, active)
    }

    fn needs_data(&self) -> bool {
        false
    }

    fn absorbs_branches(&self) -> bool {
        true
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let screen = self.screen;
        let block = self.block(step.block);
        if !block.step(screen.setup, step) {
            screen.state().has_doubt = true;
            return ControlFlow::Break(());
        }
        if !step.block.is_finished() {
            return ControlFlow::Continue(());
        }
        let mut state = screen.state();
        state.note_buffers(block);
        state.has_doubt |= !state.footprint.merge(&block.footprint);
        self.index = None;
        if state.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
