//! A launch lowered to micro-operations: plain data, which can be printed and tested.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpstep_isa::Opcode;
use warpstep_isa::lanes::{LaneFn, Slots};

use super::memory_operation::{MemoryOperation, Source};
use super::plan::{Guard, Plan, UNGUARDED};
use crate::engine::memory::address::{Affine, Pointer, Unit};
use crate::engine::results::place::Pc;

#[derive(Default)]
pub struct Lowered {
    /// The rows, and where each register is. It has no operations until these are bound.
    pub plan: Plan,
    pub ops: Vec<MicroOp>,
    /// Each reachable instruction with its share of `ops`, in the order of those.
    pub instructions: Vec<(Pc, Range<usize>)>,
}

pub enum MicroOp {
    /// Each lane computes rows from rows.
    Compute {
        purpose: Purpose,
        work: LaneFn,
        guard: Guard,
        writes: SmallVec<[u32; 2]>,
        reads: SmallVec<[u32; 4]>,
        /// Whether nothing reads the idle lanes of its result, so that it may write those too.
        may_write_all: bool,
    },
    Memory(Guard, Box<MemoryOperation>),
}

/// Why rows are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It is the instruction's own arithmetic.
    Instruction(Opcode),
    Copy,
    /// An operand is widened, narrowed or negated.
    Convert,
    /// A part of an address.
    Address,
    /// A shared access that is proven to be in bounds and free of bank conflicts.
    ProvenAccess,
}

impl Lowered {
    /// Spares each block the filling of rows that nothing reads, as those of `%ctaid` mostly are.
    pub fn forget_unread_specials(&mut self) {
        let mut read = FxHashSet::<u32>::default();
        for op in &self.ops {
            match op {
                MicroOp::Compute { reads, .. } => read.extend(reads),
                MicroOp::Memory(_, operation) => {
                    read.extend(&operation.reads);
                    if let Source::Row(pointer) = operation.address {
                        read.insert(pointer.slot);
                    }
                }
            }
        }
        for decoded in &self.plan.decoded {
            read.extend(decoded.reads.iter().map(|operand| operand.slot));
            read.extend(decoded.addresses.iter().map(|pointer| pointer.slot));
        }
        self.plan.specials.retain(|(_, slot)| read.contains(slot));
    }
}

/// A line for each micro-operation: its instruction's [`Pc`], its guard, what it is, and its rows.
impl fmt::Debug for Lowered {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (pc, own) in &self.instructions {
            for op in &self.ops[own.clone()] {
                writeln!(out, "{pc}: {op:?}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for MicroOp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Compute { guard, .. } | Self::Memory(guard, _)) = self;
        if guard.slot != UNGUARDED {
            let word =
                if guard.word == Guard::ROW { String::new() } else { format!(".{}", guard.word) };
            write!(out, "@{}r{}{word} ", if guard.flip == 0 { "" } else { "!" }, guard.slot)?;
        }
        let (writes, reads): (&[u32], &[u32]) = match self {
            Self::Compute { purpose, writes, reads, .. } => {
                match purpose {
                    Purpose::Instruction(opcode) => write!(out, "{opcode}")?,
                    other => write!(out, "({other:?})")?,
                }
                (writes, reads)
            }
            Self::Memory(_, operation) => {
                write!(out, "{}.{} ", operation.kind.name(), operation.space)?;
                match &operation.address {
                    Source::Row(Pointer { slot, unit: Unit::Index(scale), offset }) => {
                        write!(out, "[r{slot}*{} + {offset:#x}]", 1 << scale.shift)?
                    }
                    Source::Row(Pointer { slot, offset, .. }) => {
                        write!(out, "[r{slot} + {offset:#x}]")?
                    }
                    Source::Affine(Affine { firsts, strides, .. }) => {
                        write!(out, "[{:#x} + block*{strides:?}]", firsts[0])?
                    }
                }
                (&operation.writes, &operation.reads)
            }
        };
        reads.iter().try_for_each(|row| write!(out, " r{row}"))?;
        writes.iter().try_for_each(|row| write!(out, " -> r{row}"))
    }
}

/// The rows of an operation in the order that its loop takes them.
pub fn slots(writes: &[u32], reads: &[u32]) -> Slots {
    let mut slots = Slots::default();
    slots.iter_mut().zip(writes.iter().chain(reads)).for_each(|(slot, row)| *slot = *row);
    slots
}
