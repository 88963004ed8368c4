//! Tells a launch that is slow from one that never ends, by whether it makes progress.
//!
//! A block makes progress when it finishes, or when it takes turns of a loop that is sure to end.
//! A block that has long done neither, and polls nothing, cannot be waiting for another block. It
//! then runs alone, so that the verdict comes as soon in a large grid as in a small one. From there
//! on, each sector of global memory that is reached for the first time counts as progress too.
//!
//! Everything here is measured in work: steps, and more for the instructions that are slow to
//! emulate. No observer adds to it, so every tool gets the same verdict.
//!
//! It acts between rounds, so the inner loop pays nothing for it. Now and then it reads one lane of each
//! warp, and works out how many turns are left of each counted loop around that lane.

use rustc_hash::FxHashMap;

use super::position::Position;
use super::sm::{Sm, Turn};
use crate::base::limits;
use crate::engine::compile::launch::Launch;
use crate::engine::exec::context::Sector;
use crate::engine::results::event::BufferId;
use crate::engine::warp::block::Block;
use crate::engine::warp::state::Warp;

/// The work that the blocks share before one that makes no progress runs alone.
const BEFORE_DOUBT: u64 = limits::STALLED_WORK / 2;
/// The work between two looks at the loops.
const LOOK_INTERVAL: u64 = limits::STALLED_WORK / 8;
/// Sectors are remembered in groups of this many words of bits.
const GROUP_WORDS: usize = 8;

#[derive(Clone, Default)]
pub struct Watchdog {
    /// The work since any block made progress.
    stalled: u64,
    since_look: u64,
    /// By SM.
    blocks: Vec<Watched>,
    /// The SM whose block runs alone.
    pub alone: Option<usize>,
    doubt: Option<Doubt>,
}

#[derive(Clone, Default)]
struct Watched {
    /// The shared work since it started, polled or made progress.
    stalled: u64,
    /// By warp, from the last look.
    samples: Vec<Sample>,
    /// Whether one of its loops would take too long to wait for.
    is_too_long: bool,
}

/// Where one of a warp's threads was.
#[derive(Clone)]
struct Sample {
    lane: usize,
    position: Option<Position>,
    clock: u64,
}

/// The launch is stopped unless it makes progress soon.
#[derive(Clone, Default)]
struct Doubt {
    /// The work since the doubt began, or since new memory was reached.
    stalled: u64,
    reached: FxHashMap<(BufferId, u32), [u64; GROUP_WORDS]>,
}

impl Doubt {
    /// Says whether the sector is a new one.
    fn reach(&mut self, Sector { buffer, index }: Sector) -> bool {
        let group = self.reached.entry((buffer, index / 64 / GROUP_WORDS as u32)).or_default();
        let word = &mut group[index as usize / 64 % GROUP_WORDS];
        let before = *word;
        *word |= 1 << (index % 64);
        *word != before
    }
}

impl Watchdog {
    /// Whether turns should list the sectors that they reach.
    pub fn wants_sectors(&self) -> bool {
        self.doubt.is_some()
    }

    pub fn is_hopeless(&self) -> bool {
        self.doubt.as_ref().is_some_and(|doubt| doubt.stalled > limits::STALLED_WORK)
    }

    /// Takes note of what one SM did in a phase.
    pub fn note_turn(&mut self, sm: usize, turn: &Turn) {
        self.blocks.resize_with(self.blocks.len().max(sm + 1), Watched::default);
        if turn.finished > 0 {
            self.blocks[sm] = Watched::default();
            self.note_progress(sm);
        } else if turn.has_polled {
            self.blocks[sm].stalled = 0;
        }
        if let Some(doubt) = &mut self.doubt {
            for &sector in &turn.sectors {
                if doubt.reach(sector) {
                    doubt.stalled = 0;
                }
            }
        }
    }

    fn note_progress(&mut self, sm: usize) {
        self.blocks[sm].stalled = 0;
        self.stalled = 0;
        self.doubt = None;
    }

    /// Takes note of a round's work, and chooses who runs in the next.
    pub fn end_round(&mut self, launch: &Launch, sms: &[Sm], work: u64) {
        self.stalled += work;
        self.doubt.iter_mut().for_each(|doubt| doubt.stalled += work);
        self.since_look += work;
        let looks = self.since_look >= LOOK_INTERVAL;
        self.since_look %= LOOK_INTERVAL;

        let mut oldest_suspect = None;
        for (at, sm) in sms.iter().enumerate() {
            let Some(block) = &sm.resident else { continue };
            // A block that is made to wait for another is not held to account for that time.
            if self.alone.is_none() {
                self.blocks[at].stalled += work;
            }
            let has_run = self.alone.is_none_or(|alone| alone == at);
            if looks && has_run && self.blocks[at].look(launch, block) {
                self.note_progress(at);
            }
            if self.blocks[at].stalled > BEFORE_DOUBT {
                let suspect = (block.index(), at);
                oldest_suspect = Some(oldest_suspect.map_or(suspect, |oldest| suspect.min(oldest)));
            }
        }
        self.alone = oldest_suspect.map(|(_, sm)| sm);
        if self.alone.is_some() || self.stalled > BEFORE_DOUBT {
            self.doubt.get_or_insert_default();
        }
    }
}

impl Watched {
    /// Says whether any thread that was sampled at the last look has got further.
    fn look(&mut self, launch: &Launch, block: &Block) -> bool {
        let mut has_advanced = false;
        for (warp, sample) in self.samples.iter().enumerate() {
            let position = block.position(launch, warp, sample.lane);
            has_advanced |= position != sample.position;
            let turns = position.zip(sample.position.as_ref()).map(|(it, old)| it.turns_since(old));
            if let Some((done, left)) = turns.flatten() {
                let steps = (block.warps[warp].clock - sample.clock) * block.warps.len() as u64;
                self.is_too_long |= left.saturating_mul(steps / done) > limits::COUNTED_STEPS;
            }
        }
        let sample = |(warp, state): (usize, &Warp)| {
            let lane = block.thread(warp, state.paths().last().map_or(0, |path| path.lanes)).lane;
            Sample { lane, position: block.position(launch, warp, lane), clock: state.clock }
        };
        self.samples = block.warps.iter().enumerate().map(sample).collect();
        has_advanced && !self.is_too_long
    }
}
