//! The order that a stretch's nodes are issued in, and the units of those that have a choice.

use warpstep_isa::{Action, Space, Unit};

use super::Node;
use crate::engine::Launch;
use crate::timing::GpuDescription;

/// `ptxas` takes at least this many registers for loads that it can start early.
const LEAST_REGISTERS: u64 = 32;
/// Those that hold addresses and the like, and so no loaded values.
const OTHER_REGISTERS: u64 = 12;

/// Gives each flexible node to the integer unit or the multiplier, whichever has less to do.
pub fn balance(nodes: &mut [(Node, usize)], machine: &GpuDescription) {
    let load = |unit| {
        let fixed = nodes.iter().filter(|(it, _)| it.unit == unit && !it.is_flexible);
        fixed.map(|(it, _)| it.interval * it.slots()).sum::<u64>()
    };
    let (mut integer, mut float) = (load(Unit::Integer), load(Unit::Float));
    for (node, _) in nodes.iter_mut().filter(|(it, _)| it.is_flexible && it.unit == Unit::Integer) {
        if float < integer {
            node.unit = Unit::Float;
            float += machine.interval.integer;
        } else {
            integer += machine.interval.integer;
        }
    }
}

/// What the scheduler knows of a node.
struct Task<'a> {
    node: &'a Node,
    latency: u64,
    /// Its space, and whether it only loads. `None` if no store can concern it.
    access: Option<(Space, bool)>,
    /// Whether nothing is moved across it.
    is_fixed: bool,
    /// The registers that it keeps waiting for global memory.
    registers: u64,
}

impl<'a> Task<'a> {
    fn new(node: &'a Node, launch: &Launch, machine: &GpuDescription) -> Self {
        let instruction = launch.instruction(node.pc);
        let address = instruction.addresses.first().filter(|_| node.unit == Unit::Memory);
        let space = address.map(|address| address.space);
        let is_global = matches!(space, Some(Space::Global | Space::Generic));
        let is_constant = machine.compiler.fuse && instruction.form.modifiers.has("nc");
        let loads = matches!(instruction.action(), Action::Load(_));
        let words = instruction.writes.iter().map(|it| u64::from(it.ty.bytes().div_ceil(4)));
        Self {
            node,
            latency: match space {
                Some(_) if is_global => machine.latency.global_load,
                Some(_) => machine.latency.shared_load,
                None => node.latency,
            },
            access: space.filter(|_| !is_constant).map(|space| (space, loads)),
            is_fixed: node.blocks
                || matches!(instruction.action(), Action::AsyncCommit | Action::AsyncWait),
            registers: if is_global && machine.compiler.fuse { words.sum() } else { 0 },
        }
    }

    fn feeds(&self, later: &Self) -> bool {
        later.node.reads.iter().any(|value| self.node.writes.contains(value))
    }

    /// How many cycles `later` must issue after it, if it must follow at all.
    fn distance(&self, later: &Self) -> Option<u64> {
        let may_alias = self.access.zip(later.access).is_some_and(|(a, b)| {
            !(a.1 && b.1) && (a.0 == b.0 || a.0 == Space::Generic || b.0 == Space::Generic)
        });
        let mut named = self.node.reads.iter().chain(&self.node.writes);
        let is_ordered = may_alias
            || self.is_fixed
            || later.is_fixed
            || named.any(|value| later.node.writes.contains(value));
        if self.feeds(later) { Some(self.latency) } else { is_ordered.then_some(1) }
    }
}

/// List scheduling: of the nodes that can start soonest, the one with the longest chain of latencies
/// after it goes first. That lifts loads above work that does not feed them, as far as a thread's
/// `registers` go.
pub fn reorder(
    nodes: &[(Node, usize)],
    (launch, registers): (&Launch, u64),
    machine: &GpuDescription,
) -> Vec<usize> {
    let tasks: Vec<_> = nodes.iter().map(|(node, _)| Task::new(node, launch, machine)).collect();
    let count = tasks.len();
    let distance = |at: usize, later: usize| Some((later, tasks[at].distance(&tasks[later])?));
    let followers: Vec<Vec<_>> = (0..count)
        .map(|at| (at + 1..count).filter_map(|later| distance(at, later)).collect())
        .collect();
    let mut chain = vec![0; count];
    let mut waits_for = vec![0; count];
    for at in (0..count).rev() {
        let result = if tasks[at].node.writes.is_empty() { 1 } else { tasks[at].latency };
        let through = followers[at].iter().map(|&(later, cycles)| cycles + chain[later]);
        chain[at] = through.fold(result, u64::max);
        followers[at].iter().for_each(|&(later, _)| waits_for[later] += 1);
    }
    let room = registers.max(LEAST_REGISTERS) - OTHER_REGISTERS;
    let mut free: Vec<_> = (0..count).filter(|&at| waits_for[at] == 0).collect();
    let mut in_flight: Vec<usize> = Vec::new();
    let mut soonest = vec![0; count];
    let mut cycle = 0;
    let mut order = Vec::new();
    loop {
        let is_full = in_flight.iter().map(|&at| tasks[at].registers).sum::<u64>() >= room;
        let rank = |&&at: &&usize| {
            (is_full && tasks[at].registers > 0, soonest[at].max(cycle), u64::MAX - chain[at], at)
        };
        let Some(&at) = free.iter().min_by_key(rank) else { return order };
        cycle = soonest[at].max(cycle);
        free.retain(|&other| other != at);
        in_flight.retain(|&load| !tasks[load].feeds(&tasks[at]));
        in_flight.extend((tasks[at].registers > 0).then_some(at));
        for &(later, cycles) in &followers[at] {
            soonest[later] = soonest[later].max(cycle + cycles);
            waits_for[later] -= 1;
            free.extend((waits_for[later] == 0).then_some(later));
        }
        order.push(at);
        cycle += tasks[at].node.slots();
    }
}
