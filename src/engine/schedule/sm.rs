//! One SM, and its turn in a phase of a round.

use std::ops::Range;

use super::work::Logged;
use crate::engine::compile::launch::Launch;
use crate::engine::costs;
use crate::engine::exec::context::{Context, Pause, Sector};
use crate::engine::exec::counting::RawCounters;
use crate::engine::exec::observer::Observer;
use crate::engine::memory::forwarding::StoreForwarding;
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::warp::block::Block;

#[derive(Clone, Default)]
pub struct Sm {
    pub resident: Option<Block>,
    /// The blocks that it runs next, by their positions in the order of starting.
    pub queue: Range<u64>,
    pub writes: StoreBuffer,
    pub turn: Turn,
    spare: Spare,
}

/// A finished block, whose storage serves for a new one. A copy of a launch does without it.
#[derive(Default)]
struct Spare(Option<Block>);

impl Clone for Spare {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// What the turns of one phase have in common.
#[derive(Clone, Copy, Default)]
pub struct Phase {
    pub is_serial: bool,
    pub lists_sectors: bool,
}

/// What an SM did in one phase.
#[derive(Clone, Default)]
pub struct Turn {
    pub output: Vec<u8>,
    pub steps: u64,
    /// The same as the watchdog weighs them.
    pub work: u64,
    /// What the observer took, in steps.
    pub watching: u64,
    pub finished: u64,
    pub has_polled: bool,
    /// Those that it reached, if the watchdog asked.
    pub sectors: Vec<Sector>,
    pub pause: Option<Pause>,
}

/// What a host thread reuses from turn to turn. None of it affects a result.
#[derive(Clone)]
pub struct Worker {
    pub counters: RawCounters,
    pub forwarding: StoreForwarding,
    spare: Spare,
}

impl Worker {
    pub fn new(launch: &Launch) -> Self {
        Self {
            counters: RawCounters::new(launch),
            forwarding: StoreForwarding::default(),
            spare: Spare::default(),
        }
    }
}

impl Sm {
    pub fn take_turn(
        &mut self,
        launch: &Launch,
        memory: &Memory,
        worker: &mut Worker,
        writes: &mut StoreBuffer,
        observer: Option<&mut (dyn Observer + '_)>,
        Phase { is_serial: serial, lists_sectors }: Phase,
    ) {
        let Worker { counters, forwarding, spare } = worker;
        let fuel = if serial { costs::SERIAL_FUEL } else { costs::PARALLEL_FUEL };
        let logged_before = Logged::new(writes, forwarding);
        let mut context = Context::new(launch, memory, writes, forwarding, counters, observer);
        context.fuel = fuel;
        context.serial = serial;
        context.sectors = lists_sectors.then(Vec::new);
        let mut finished = 0;
        let mut pause = None;
        while pause.is_none() && context.fuel > 0 {
            let mut block = match self.resident.take() {
                Some(block) => block,
                None if serial => break,
                None => match self.queue.next() {
                    Some(position) => {
                        let index = launch.block_at(position);
                        let finished = spare.0.take().or_else(|| self.spare.0.take());
                        Block::start(launch, index, context.watches(index), finished)
                    }
                    None => break,
                },
            };
            pause = block.run(&mut context);
            if pause.is_some() {
                self.resident = Some(block);
            } else {
                debug_assert!(block.is_finished(), "a block that is not paused has ended");
                finished += 1;
                // The worker's is in the host's cache. Blocks that park all finish under one worker.
                let room = if spare.0.is_none() { &mut *spare } else { &mut self.spare };
                room.0 = Some(block);
            }
        }
        let steps = (fuel - context.fuel) as u64;
        self.turn = Turn {
            output: context.output,
            steps,
            work: Logged::new(context.writes, context.forwarding).work_since(logged_before, steps),
            watching: context.watching,
            finished,
            has_polled: context.has_polled,
            sectors: context.sectors.unwrap_or_default(),
            pause,
        };
    }
}
