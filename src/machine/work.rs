//! What is slower to emulate than its steps say.
//!
//! Steps decide the schedule, so they cannot follow the emulator's speed. The watchdog must stop
//! every kind of loop in about the same time, so it counts work: steps, plus these surcharges. A
//! unit is a few nanoseconds.

use warpstep_isa::{Action, Kind, Space, Type};

use super::{Kernel, Pc, Tally};
use crate::ir::Instruction;

/// Each 128-byte line of a global access may miss the host's cache.
const PER_TRANSACTION: u64 = 3;

/// For each [`Pc`], and one more: the sum of the surcharges for one lane of the instructions before.
#[derive(Clone)]
pub struct Surcharges(Vec<u64>);

impl Surcharges {
    pub fn new(kernel: &Kernel) -> Self {
        let each = (0..kernel.code_len() as Pc).map(|pc| per_lane(kernel.instruction(pc)));
        let sums = each.scan(0, |sum, surcharge| {
            *sum += surcharge;
            Some(*sum)
        });
        Self([0].into_iter().chain(sums).collect())
    }

    /// For all that a tally has counted.
    pub fn total(&self, kernel: &Kernel, tally: &Tally) -> u64 {
        tally.weigh_lanes(kernel, &self.0) + PER_TRANSACTION * tally.transactions()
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
