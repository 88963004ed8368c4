//! What the timing model needs to know of each instruction, and the order that they issue in.

use std::ops::Range;

use warpstep_isa::{Action, Role, Space, Unit};

use super::GpuDescription;
use crate::engine::{Launch, Pc};
use crate::ir::{Instruction, Value};

/// Reordering takes time quadratic in a stretch's length.
const LONGEST_STRETCH: u32 = 256;
pub const UNITS: usize = Unit::Control as usize + 1;

/// An entry of a warp's scoreboard that nothing writes, for operands that an instruction lacks.
const NO_READ: u32 = 0;
/// One that nothing reads.
const NO_WRITE: u32 = 1;

pub struct Operation {
    pub unit: Unit,
    /// Into a warp's scoreboard. Few instructions have more.
    pub reads: [u32; 3],
    pub write: u32,
    pub extra: Option<Box<Extra>>,
    /// Whether anything can wait for it.
    pub has_result: bool,
    /// For a memory access these are what it costs if it turns out to touch nothing.
    pub latency: u64,
    pub interval: u64,
    pub issues: u32,
    /// Whether it is a closing brace.
    pub is_end: bool,
    pub is_waiting_barrier: bool,
    /// Whether it is an access that is known to be one wavefront, so that nothing records it.
    pub is_proven: bool,
    /// How many other accesses come before it in the code.
    pub request: u32,
}

/// What most instructions do without.
pub struct Extra {
    pub reads: Vec<u32>,
    pub writes: Vec<u32>,
    pub copying: Option<Copying>,
}

impl Operation {
    fn all_reads(&self) -> impl Iterator<Item = u32> {
        let extra = self.extra.iter().flat_map(|extra| &extra.reads);
        self.reads.iter().chain(extra).copied().filter(|&id| id != NO_READ)
    }

    fn writes(&self, id: u32) -> bool {
        self.write == id || self.extra.as_ref().is_some_and(|extra| extra.writes.contains(&id))
    }

    fn all_writes(&self) -> impl Iterator<Item = u32> {
        let extra = self.extra.iter().flat_map(|extra| &extra.writes);
        [&self.write].into_iter().chain(extra).copied().filter(|&id| id != NO_WRITE)
    }

    fn copying(&self) -> Option<Copying> {
        self.extra.as_ref()?.copying
    }
}

/// A part in `cp.async`'s groups.
#[derive(Clone, Copy, PartialEq)]
pub enum Copying {
    Start,
    Commit,
    /// For all but this many of the latest groups; `None` also waits for the open one.
    Wait(Option<usize>),
}

pub struct Code {
    pub operations: Vec<Operation>,
    /// The length of a warp's scoreboard.
    pub registers: usize,
    /// Whether the engine runs its optimised plan, which has to take each basic block whole.
    pub is_paced: bool,
    /// The stretches so far, each with its instructions in issue order.
    order: Vec<Pc>,
    /// By the `Pc` that a stretch starts at: its part of `order`. Made on first use.
    stretches: Vec<Option<Range<u32>>>,
}

impl Code {
    pub fn new(launch: &Launch, machine: &GpuDescription) -> Self {
        let mut operations = Vec::new();
        let mut registers = NO_WRITE + 1;
        for function in launch.functions().map(|id| launch.module.function(id)) {
            let operation = |instruction| Operation::new(instruction, registers, machine);
            operations.extend(function.code.iter().map(operation));
            registers += function.registers.len() as u32;
        }
        let is_paced = launch.can_be_paced()
            && (0..operations.len() as Pc)
                .all(|pc| launch.straight_until(pc) - pc <= LONGEST_STRETCH);
        if is_paced {
            launch.proven_accesses().for_each(|pc| operations[pc as usize].is_proven = true);
        }
        let mut requests = 0;
        for operation in &mut operations {
            operation.request = requests;
            requests += u32::from(operation.unit == Unit::Memory && !operation.is_proven);
        }
        let stretches = vec![None; operations.len()];
        Self { operations, registers: registers as usize, is_paced, order: Vec::new(), stretches }
    }

    /// The straight instructions from `start` on, as a part of `order`.
    #[inline(always)]
    pub fn stretch(&mut self, start: Pc, launch: &Launch, machine: &GpuDescription) -> Range<u32> {
        match &self.stretches[start as usize] {
            Some(known) => known.clone(),
            None => self.add_stretch(start, launch, machine),
        }
    }

    /// The first instruction of a part of `order`.
    #[inline(always)]
    pub fn first(&self, part: &Range<u32>) -> Option<Pc> {
        (!part.is_empty()).then(|| self.order[part.start as usize])
    }

    #[cold]
    fn add_stretch(&mut self, start: Pc, launch: &Launch, machine: &GpuDescription) -> Range<u32> {
        let written = start..launch.straight_until(start).min(start + LONGEST_STRETCH);
        let first = self.order.len() as u32;
        match machine.scheduler.reorder {
            true => {
                self.order.extend(reorder(written.collect(), &self.operations, launch, machine))
            }
            false => self.order.extend(written),
        }
        self.stretches[start as usize].insert(first..self.order.len() as u32).clone()
    }
}

impl Operation {
    /// Its function's registers start at `first_register` in the scoreboard.
    fn new(instruction: &Instruction, first_register: u32, machine: &GpuDescription) -> Self {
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
        let extra = Extra { reads: all_reads.collect(), writes: all_writes.collect(), copying };
        let has_extra = !extra.reads.is_empty() || !extra.writes.is_empty() || copying.is_some();
        Self {
            unit,
            reads,
            write,
            extra: has_extra.then(|| Box::new(extra)),
            has_result: write != NO_WRITE || copying.is_some(),
            latency,
            interval,
            issues: instruction.issues(),
            is_end: instruction.is_end(),
            is_waiting_barrier: matches!(instruction.action(), Action::Barrier(kind) if kind.waits),
            is_proven: false,
            request: 0,
        }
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

/// List scheduling: of the instructions that can start soonest, the one with the longest chain of
/// latencies after it goes first. That lifts loads above work that does not feed them.
fn reorder(
    pcs: Vec<Pc>,
    operations: &[Operation],
    launch: &Launch,
    machine: &GpuDescription,
) -> Vec<Pc> {
    let operation = |at: usize| &operations[pcs[at] as usize];
    let access = |at: usize| {
        let instruction = launch.instruction(pcs[at]);
        let address = instruction.addresses.first().filter(|_| operation(at).unit == Unit::Memory);
        address.map(|address| (address.space, matches!(instruction.action(), Action::Load(_))))
    };
    let latency = |at: usize| match access(at) {
        Some((Space::Global | Space::Generic, _)) => machine.latency.global_load,
        Some(_) => machine.latency.shared_load,
        None => operation(at).latency,
    };
    // How many cycles `later` must issue after `earlier`, if it must follow at all.
    let distance = |earlier: usize, later: usize| {
        let a = operation(earlier);
        let b = operation(later);
        let may_alias = access(earlier).zip(access(later)).is_some_and(|(a, b)| {
            !(a.1 && b.1) && (a.0 == b.0 || a.0 == Space::Generic || b.0 == Space::Generic)
        });
        let is_ordered = may_alias
            || a.copying().or(b.copying()).is_some()
            || a.all_reads().chain(a.all_writes()).any(|id| b.writes(id));
        if b.all_reads().any(|id| a.writes(id)) {
            Some(latency(earlier))
        } else {
            is_ordered.then_some(1)
        }
    };
    let count = pcs.len();
    let followers: Vec<Vec<_>> = (0..count)
        .map(|at| (at + 1..count).filter_map(|later| Some((later, distance(at, later)?))).collect())
        .collect();
    let mut chain = vec![0; count];
    let mut waits_for = vec![0; count];
    for at in (0..count).rev() {
        let result = if operation(at).write == NO_WRITE { 1 } else { latency(at) };
        let through = followers[at].iter().map(|&(later, cycles)| cycles + chain[later]);
        chain[at] = through.fold(result, u64::max);
        followers[at].iter().for_each(|&(later, _)| waits_for[later] += 1);
    }
    let mut free: Vec<_> = (0..count).filter(|&at| waits_for[at] == 0).collect();
    let mut soonest = vec![0; count];
    let mut cycle = 0;
    let mut order = Vec::new();
    while let Some(&at) =
        free.iter().min_by_key(|&&at| (soonest[at].max(cycle), u64::MAX - chain[at], at))
    {
        cycle = soonest[at].max(cycle);
        free.retain(|&other| other != at);
        for &(later, cycles) in &followers[at] {
            soonest[later] = soonest[later].max(cycle + cycles);
            waits_for[later] -= 1;
            free.extend((waits_for[later] == 0).then_some(later));
        }
        order.push(pcs[at]);
        cycle += 1;
    }
    order
}
