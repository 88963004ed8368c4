//! What the timing model needs to know of each instruction, and the order that they issue in.

use smallvec::SmallVec;
use warpstep_isa::{Action, Role, Space, Unit};

use super::GpuDescription;
use crate::engine::{Launch, Pc};

/// Reordering takes time quadratic in a stretch's length.
const LONGEST_STRETCH: u32 = 256;
pub const UNITS: usize = Unit::Control as usize + 1;

pub struct Operation {
    pub unit: Unit,
    /// Into a warp's scoreboard.
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 2]>,
    /// For a memory access these are what it costs if it turns out to touch nothing.
    pub latency: u64,
    pub interval: u64,
    pub copying: Option<Copying>,
    pub issues: u32,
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
    pub registers: usize,
    /// By the `Pc` that a stretch starts at: its instructions in issue order. Made on first use.
    orders: Vec<Option<Box<[Pc]>>>,
}

impl Code {
    pub fn new(launch: &Launch, machine: &GpuDescription) -> Self {
        let mut operations = Vec::new();
        let mut registers = 0;
        for function in launch.functions().map(|id| launch.module.function(id)) {
            for instruction in &function.code {
                // Parameters are in registers or the constant bank, whatever PTX says.
                let is_parameter = instruction.form.roles.contains(&Role::Address(Space::Param));
                let first_read = instruction.reads.first().map(|read| read.value);
                let copying = match (instruction.action(), first_read) {
                    (Action::AsyncCopy, _) => Some(Copying::Start),
                    (Action::AsyncCommit, _) => Some(Copying::Commit),
                    (Action::AsyncWait, Some(crate::ir::Value::Immediate(groups))) => {
                        Some(Copying::Wait(Some(groups as usize)))
                    }
                    (Action::AsyncWait, _) => Some(Copying::Wait(None)),
                    _ => None,
                };
                let unit = if is_parameter { Unit::Move } else { instruction.form.unit };
                let (latency, interval) = cost(unit, machine);
                operations.push(Operation {
                    unit,
                    reads: instruction.read_registers().map(|id| registers + id.0).collect(),
                    writes: instruction.written_registers().map(|id| registers + id.0).collect(),
                    latency,
                    interval,
                    copying,
                    issues: instruction.issues(),
                });
            }
            registers += function.registers.len() as u32;
        }
        Self { orders: vec![None; operations.len()], operations, registers: registers as usize }
    }

    /// The straight instructions from `start` on, in the order that they issue.
    pub fn stretch(&mut self, start: Pc, launch: &Launch, machine: &GpuDescription) -> &[Pc] {
        self.orders[start as usize].get_or_insert_with(|| {
            let written = start..launch.straight_until(start).min(start + LONGEST_STRETCH);
            match machine.scheduler.reorder {
                true => reorder(written.collect(), &self.operations, launch, machine),
                false => written.collect(),
            }
        })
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
) -> Box<[Pc]> {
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
        let meet = |these: &[u32], those: &[u32]| these.iter().any(|id| those.contains(id));
        let may_alias = access(earlier).zip(access(later)).is_some_and(|(a, b)| {
            !(a.1 && b.1) && (a.0 == b.0 || a.0 == Space::Generic || b.0 == Space::Generic)
        });
        let is_ordered = may_alias
            || a.copying.or(b.copying).is_some()
            || meet(&a.reads, &b.writes)
            || meet(&a.writes, &b.writes);
        if meet(&a.writes, &b.reads) { Some(latency(earlier)) } else { is_ordered.then_some(1) }
    };
    let count = pcs.len();
    let followers: Vec<Vec<_>> = (0..count)
        .map(|at| (at + 1..count).filter_map(|later| Some((later, distance(at, later)?))).collect())
        .collect();
    let mut chain = vec![0; count];
    let mut waits_for = vec![0; count];
    for at in (0..count).rev() {
        let result = if operation(at).writes.is_empty() { 1 } else { latency(at) };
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
    order.into()
}
