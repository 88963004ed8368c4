//! What a scheduler issues: one instruction, or one of the steps that a GPU takes for it.

use warpstep_isa::{Action, Unit};

use super::GpuDescription;
use super::compiler::{Node, Traffic};
use crate::engine::Pc;
use crate::ir::{Instruction, Value};

pub const UNITS: usize = Unit::Control as usize + 1;

/// An entry of a warp's scoreboard that nothing writes, for operands that an instruction lacks.
const NO_READ: u32 = 0;
/// One that nothing reads.
pub const NO_WRITE: u32 = 1;
pub const FIRST_VALUE: u32 = 2;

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
    /// Which of its stretch's requests is its own. An access with none is one wavefront.
    pub request: Option<u16>,
    pub traffic: Traffic,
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
    /// A node's own operation, and then its helpers.
    pub fn all_of(
        node: &Node,
        instruction: &Instruction,
        request: Option<u16>,
        machine: &GpuDescription,
    ) -> impl Iterator<Item = Self> + use<> {
        let own = Self::new(node, instruction, request);
        let (latency, interval) = machine.cost(node.helper_unit);
        let helper = Self {
            unit: node.helper_unit,
            reads: [NO_READ; 3],
            write: NO_WRITE,
            extra: None,
            latency,
            interval,
            ..own
        };
        let mut helpers = vec![helper; node.helpers.into()];
        if let Some(last) = helpers.last_mut().filter(|_| node.blocks && own.write != NO_WRITE) {
            last.reads[0] = own.write;
        }
        std::iter::once(own).chain(helpers)
    }

    fn new(node: &Node, instruction: &Instruction, request: Option<u16>) -> Self {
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
        let mut all_reads = node.reads.iter().copied();
        let mut all_writes = node.writes.iter().copied();
        let reads = std::array::from_fn(|_| all_reads.next().unwrap_or(NO_READ));
        let write = all_writes.next().unwrap_or(NO_WRITE);
        let extra = Extra {
            reads: all_reads.collect(),
            writes: all_writes.collect(),
            copying,
            repeats: instruction.issues().saturating_sub(1),
            may_await_load: node.may_await_load,
        };
        Self {
            pc: node.pc,
            unit: node.unit,
            reads,
            write,
            extra: (extra != Extra::default()).then(|| Box::new(extra)),
            latency: node.latency,
            interval: node.interval,
            request,
            traffic: node.traffic,
            is_end: instruction.is_end(),
            is_waiting_barrier: matches!(instruction.action(), Action::Barrier(kind) if kind.waits),
        }
    }

    pub fn copying(&self) -> Option<Copying> {
        self.extra.as_ref()?.copying
    }
}
