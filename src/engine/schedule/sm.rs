//! One SM, and its turn in a phase of a round.

use std::ops::Range;

use rayon::prelude::*;

use super::work::Logged;
use crate::engine::compile::launch::Kernel;
use crate::engine::exec::context::{Context, Pause, Sector};
use crate::engine::exec::counting::Tally;
use crate::engine::exec::observer::Observer;
use crate::engine::memory::global::Memory;
use crate::engine::memory::store_buffer::{Overlay, Writes};
use crate::engine::warp::block::Block;

/// The steps that one SM takes in the parallel phase of a round.
pub const PARALLEL_FUEL: i64 = 1 << 16;

/// The steps that one parked block takes in the serial phase.
pub const SERIAL_FUEL: i64 = 1 << 14;

#[derive(Clone, Default)]
pub struct Sm {
    pub resident: Option<Block>,
    /// The blocks that it runs next.
    pub queue: Range<u64>,
    pub writes: Writes,
    pub turn: Turn,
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
    pub tally: Tally,
    pub overlay: Overlay,
    pub spare: Option<Block>,
}

impl Worker {
    pub fn new(kernel: &Kernel) -> Self {
        Self { tally: Tally::new(kernel), overlay: Overlay::default(), spare: None }
    }
}

impl Sm {
    pub fn take_turn(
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
