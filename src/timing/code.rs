//! A launch's instructions, in the order that they issue in.
//!
//! The code is cut into *stretches*: the straight instructions of a basic block. Each is reordered
//! within its own place, so a terminator's place is its `Pc`.

use warpstep_isa::{Action, Space, Unit};

use super::GpuDescription;
use super::operation::{FIRST_REGISTER, NO_WRITE, Operation};
use crate::engine::{Launch, Pc};

/// Reordering takes time quadratic in a stretch's length.
const LONGEST_STRETCH: u32 = 256;

/// An operation in its place, with what warps have spent on it.
pub struct Slot {
    pub operation: Operation,
    pub issued: u64,
    /// By [`Reason`](super::Reason). With a power of two, an index needs no check.
    pub stalls: [u64; 16],
}

#[derive(Clone, Copy)]
pub struct Stretch {
    pub end: Pc,
    /// How many issues its instructions take.
    pub issues: u64,
}

/// How an instruction's use of the memory port is known.
#[derive(Clone, Copy)]
pub struct Port {
    /// How many of the instructions before it in the code are recorded.
    pub recorded_before: u32,
    /// If an access is not, it has been proven to be one wavefront.
    pub is_recorded: bool,
}

pub struct Code {
    pub slots: Vec<Slot>,
    /// By `Pc`.
    pub ports: Vec<Port>,
    /// The length of a warp's scoreboard.
    pub registers: usize,
    /// Whether the engine runs its optimised plan, which has to take each basic block whole.
    pub is_paced: bool,
    /// By the `Pc` that they start at. Each is put in order on first use.
    stretches: Vec<Option<Stretch>>,
}

impl Code {
    pub fn new(launch: &Launch, machine: &GpuDescription) -> Self {
        let mut slots = Vec::new();
        crate::base::host_memory::reserve(&mut slots, launch.code_len());
        let mut registers = FIRST_REGISTER;
        for function in launch.functions().map(|id| launch.module.function(id)) {
            let mut is_loaded = vec![false; function.registers.len()];
            for instruction in &function.code {
                let mut spaces = instruction.addresses.iter().map(|address| address.space);
                if spaces.any(|space| matches!(space, Space::Global | Space::Generic)) {
                    instruction.written_registers().for_each(|id| is_loaded[id.index()] = true);
                }
            }
            for instruction in &function.code {
                let pc = slots.len() as Pc;
                let operation = Operation::new(pc, instruction, (registers, &is_loaded), machine);
                slots.push(Slot { operation, issued: 0, stalls: Default::default() });
            }
            registers += function.registers.len() as u32;
        }
        let is_short = |pc| launch.straight_until(pc) - pc <= LONGEST_STRETCH;
        let is_paced = launch.can_be_paced() && (0..slots.len() as Pc).all(is_short);
        let ports = ports(launch, &slots, is_paced);
        let stretches = vec![None; slots.len()];
        Self { slots, ports, registers: registers as usize, is_paced, stretches }
    }

    /// The one that starts at `start`. At a terminator it is empty.
    #[inline(always)]
    pub fn stretch(&mut self, start: Pc, launch: &Launch, machine: &GpuDescription) -> Stretch {
        self.stretches[start as usize].unwrap_or_else(|| self.add_stretch(start, launch, machine))
    }

    #[cold]
    fn add_stretch(&mut self, start: Pc, launch: &Launch, machine: &GpuDescription) -> Stretch {
        let end = launch.straight_until(start).min(start + LONGEST_STRETCH);
        let slots = &mut self.slots[start as usize..end as usize];
        debug_assert!(slots.iter().all(|slot| slot.issued == 0), "stretches do not overlap");
        if machine.scheduler.reorder {
            let written: Vec<_> = slots.iter().map(|slot| slot.operation.clone()).collect();
            for (slot, at) in slots.iter_mut().zip(reorder(&written, launch, machine)) {
                slot.operation = written[at].clone();
            }
        }
        let issues = slots.iter().map(|slot| slot.operation.issues()).sum();
        *self.stretches[start as usize].insert(Stretch { end, issues })
    }
}

fn ports(launch: &Launch, written: &[Slot], is_paced: bool) -> Vec<Port> {
    let mut recorded: Vec<_> = written.iter().map(|it| it.operation.unit == Unit::Memory).collect();
    if is_paced {
        launch.proven_accesses().for_each(|pc| recorded[pc as usize] = false);
    }
    let mut count = 0;
    let port = |is_recorded| {
        let recorded_before = count;
        count += u32::from(is_recorded);
        Port { recorded_before, is_recorded }
    };
    recorded.into_iter().map(port).collect()
}

/// List scheduling: of the instructions that can start soonest, the one with the longest chain of
/// latencies after it goes first. That lifts loads above work that does not feed them.
fn reorder(operations: &[Operation], launch: &Launch, machine: &GpuDescription) -> Vec<usize> {
    let operation = |at: usize| &operations[at];
    let access = |at: usize| {
        let instruction = launch.instruction(operation(at).pc);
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
    let count = operations.len();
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
        order.push(at);
        cycle += 1;
    }
    order
}
