//! What the timing model needs to know of one instruction.

use warpstep_isa::{Action, Role, Space, Unit};

use super::GpuDescription;
use crate::engine::Pc;
use crate::ir::{Instruction, Value};

pub const UNITS: usize = Unit::Control as usize + 1;

/// An entry of a warp's scoreboard that nothing writes, for operands that an instruction lacks.
const NO_READ: u32 = 0;
/// One that nothing reads.
pub const NO_WRITE: u32 = 1;
pub const FIRST_REGISTER: u32 = 2;

#[derive(Clone)]
pub struct Operation {
    pub pc: Pc,
    pub unit: Unit,
    /// Into a warp's scoreboard. Few instructions have more.
    pub reads: [u32; 3],
    pub write: u32,
    pub extra: Option<Box<Extra>>,
    /// For a memory access these are what it costs if it turns out to touch nothing.
    pub latency: u64,
    pub interval: u64,
    /// Whether it is a closing brace.
    pub is_end: bool,
    pub is_waiting_barrier: bool,
}

/// What most instructions do without.
#[derive(Clone, Default, PartialEq)]
pub struct Extra {
    pub reads: Vec<u32>,
    pub writes: Vec<u32>,
    pub copying: Option<Copying>,
    /// How often a `work` is issued after the first time.
    pub repeats: u32,
    /// Whether it may read what a load from global memory gave.
    pub may_await_load: bool,
}

/// A part in `cp.async`'s groups.
#[derive(Clone, Copy, PartialEq)]
pub enum Copying {
    Start,
    Commit,
    /// For all but this many of the latest groups; `None` also waits for the open one.
    Wait(Option<usize>),
}

impl Operation {
    /// Its function's registers start at `first_register` in the scoreboard. `is_loaded` says for
    /// each of them whether a load from global memory may write it.
    pub fn new(
        pc: Pc,
        instruction: &Instruction,
        (first_register, is_loaded): (u32, &[bool]),
        machine: &GpuDescription,
    ) -> Self {
        let first_read = instruction.reads.first().map(|read| read.value);
        let copying = match (instruction.action(), first_read) {
            (Action::AsyncCopy, _) => Some(Copying::Start),
            (Action::AsyncCommit, _) => Some(Copying::Commit),
            (Action::AsyncWait, Some(Value::Immediate(groups))) => {
                Some(Copying::Wait(Some(groups as usize)))
            }
            (Action::AsyncWait, _) => Some(Copying::Wait(None)),
            _ => None,
        };
        // Parameters are in registers or the constant bank, whatever PTX says.
        let is_parameter = instruction.form.roles.contains(&Role::Address(Space::Param));
        let unit = if is_parameter { Unit::Move } else { instruction.form.unit };
        let (latency, interval) = cost(unit, machine);
        let mut all_reads = instruction.read_registers().map(|id| first_register + id.0).fuse();
        let mut all_writes = instruction.written_registers().map(|id| first_register + id.0).fuse();
        let reads = std::array::from_fn(|_| all_reads.next().unwrap_or(NO_READ));
        let write = all_writes.next().unwrap_or(NO_WRITE);
        let extra = Extra {
            reads: all_reads.collect(),
            writes: all_writes.collect(),
            copying,
            repeats: instruction.issues().saturating_sub(1),
            may_await_load: instruction.read_registers().any(|id| is_loaded[id.index()]),
        };
        Self {
            pc,
            unit,
            reads,
            write,
            extra: (extra != Extra::default()).then(|| Box::new(extra)),
            latency,
            interval,
            is_end: instruction.is_end(),
            is_waiting_barrier: matches!(instruction.action(), Action::Barrier(kind) if kind.waits),
        }
    }

    pub fn all_reads(&self) -> impl Iterator<Item = u32> {
        let extra = self.extra.iter().flat_map(|extra| &extra.reads);
        self.reads.iter().chain(extra).copied().filter(|&id| id != NO_READ)
    }

    pub fn all_writes(&self) -> impl Iterator<Item = u32> {
        let extra = self.extra.iter().flat_map(|extra| &extra.writes);
        [&self.write].into_iter().chain(extra).copied().filter(|&id| id != NO_WRITE)
    }

    pub fn writes(&self, id: u32) -> bool {
        self.write == id || self.extra.as_ref().is_some_and(|extra| extra.writes.contains(&id))
    }

    pub fn copying(&self) -> Option<Copying> {
        self.extra.as_ref()?.copying
    }

    pub fn issues(&self) -> u64 {
        1 + self.extra.as_ref().map_or(0, |extra| u64::from(extra.repeats))
    }
}

/// A unit's latency and interval.
fn cost(unit: Unit, GpuDescription { latency, interval, .. }: &GpuDescription) -> (u64, u64) {
    match unit {
        Unit::Move => (latency.r#move, 1),
        Unit::Integer => (latency.integer, interval.integer),
        Unit::Float => (latency.float, interval.float),
        Unit::Double => (latency.double, interval.double),
        Unit::Special => (latency.special, interval.special),
        Unit::FloatDivide => (latency.float_divide, interval.float_divide),
        Unit::IntegerDivide => (latency.integer_divide, interval.integer_divide),
        Unit::Shuffle => (latency.shuffle, interval.shuffle),
        Unit::Tensor => (latency.tensor, interval.tensor),
        Unit::Memory | Unit::Control => (1, 1),
    }
}
