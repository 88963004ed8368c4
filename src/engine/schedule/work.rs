//! What is slower or quicker to emulate than its steps say.
//!
//! Steps decide the schedule, so they cannot follow the emulator's speed. The watchdog must stop
//! every kind of loop in about the same time, so it counts work: steps, plus these surcharges. A
//! unit is a few nanoseconds.

use warpstep_isa::{Action, Kind, Space, Type};

use crate::engine::compile::image;
use crate::engine::compile::launch::Launch;
use crate::engine::exec::counting::{RawCounters, Surcharge};
use crate::engine::memory::forwarding::StoreForwarding;
use crate::engine::memory::store_buffer::StoreBuffer;
use crate::engine::results::place::Pc;
use crate::ir::Instruction;

/// Each 128-byte line of a global access may miss the host's cache.
const PER_TRANSACTION: u64 = 3;
/// A warp that polls gives way to the others, whose registers have left the host's cache by then.
const PER_POLL: u64 = 100;
/// An SM that reads its own writes copies each line that they have changed.
const PER_COPIED_LINE: u64 = 40;

/// For each [`Pc`], and one more: the sum of the surcharges of the instructions before.
#[derive(Clone)]
pub struct Surcharges(Vec<Surcharge>);

impl Surcharges {
    pub fn new(launch: &Launch) -> Self {
        let mut sum = Surcharge::default();
        let mut sums = vec![sum];
        for (pc, site) in launch.image.sites.iter().enumerate() {
            if matches!(site.kind, image::Kind::Poll { .. }) {
                sum.per_warp += PER_POLL;
            }
            sum.per_lane += per_lane(launch.instruction(pc as Pc));
            sums.push(sum);
        }
        Self(sums)
    }

    /// For all that one host thread has counted.
    pub fn total(&self, launch: &Launch, counters: &RawCounters) -> u64 {
        counters.weigh(launch, &self.0) + PER_TRANSACTION * counters.transactions()
    }
}

/// How much an SM has logged, and how much of that it has read back.
#[derive(Clone, Copy)]
pub struct Logged {
    bulk_bytes: usize,
    copied_lines: usize,
}

impl Logged {
    pub fn new(writes: &StoreBuffer, forwarding: &StoreForwarding) -> Self {
        Self { bulk_bytes: writes.bulk_bytes(), copied_lines: forwarding.copied_lines() }
    }

    /// The work of a turn that took `steps`, without the instructions' surcharges.
    pub fn work_since(self, before: Self, steps: u64) -> u64 {
        // Each logged byte costs a step, to bound the log, but a long store is copied all at once.
        let bulk_bytes = self.bulk_bytes.saturating_sub(before.bulk_bytes) as u64;
        let copied_lines = (self.copied_lines - before.copied_lines) as u64;
        steps - bulk_bytes.min(steps * 3 / 4) + PER_COPIED_LINE * copied_lines
    }
}

fn per_lane(instruction: &Instruction) -> u64 {
    let types = || instruction.reads.iter().map(|read| read.ty);
    match instruction.action() {
        Action::Lanes(work) if work.is_vector => 0,
        // Such floats are rounded in software.
        Action::Lanes(_) if types().any(|ty| ty == Type::F64) => 12,
        Action::Lanes(_) if types().any(|ty| ty.kind() == Kind::Float) => 5,
        Action::Lanes(_) => 2,
        Action::Load(_) | Action::Store(_) => match instruction.addresses[0].space {
            Space::Local | Space::Generic => 2,
            _ => 0,
        },
        Action::Collective(_) => 2,
        Action::Call => 6,
        _ => 0,
    }
}
