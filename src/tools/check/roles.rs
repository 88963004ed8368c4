//! What part each instruction's accesses play, and which parts may meet without an order.

use warpstep_isa::{Action, Scope, Space};

use crate::engine::{Access, AccessKind, Launch};
use crate::ir::{Function, Instruction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// A plain read that only steers the thread, as before an `atomicCAS` or `atomicMax`.
    Peek,
    /// A relaxed or acquiring read, or a volatile one that is waited on.
    Poll(Scope),
    Write,
    /// An asynchronous copy that has not been waited for.
    InFlight,
    /// A relaxed, releasing or volatile write.
    Signal(Scope),
    /// An atomic that adds.
    Count(Scope),
    /// Any other atomic.
    Claim(Scope),
}

impl Role {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Peek | Self::Poll(_))
    }

    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Poll(scope) | Self::Signal(scope) | Self::Count(scope) | Self::Claim(scope) => {
                Some(scope)
            }
            _ => None,
        }
    }

    /// Whether two accesses to one byte need an order.
    #[inline]
    pub fn conflicts(self, other: Self, same_block: bool) -> bool {
        match (self, other, self.scope().zip(other.scope())) {
            _ if !self.writes() && !other.writes() => false,
            (Self::Peek, Self::Claim(_), _) | (Self::Claim(_), Self::Peek, _) => false,
            (.., Some((ours, theirs))) => !same_block && ours.min(theirs) == Scope::Block,
            _ => true,
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::Peek | Self::Poll(_) => "reads",
            Self::Write | Self::Signal(_) => "writes",
            Self::InFlight => "copies to",
            Self::Count(_) | Self::Claim(_) => "atomically updates",
        }
    }
}

/// What can be told of an instruction from the code around it.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Its result reaches a branch, an atomic or a call.
    pub steers: bool,
    pub in_loop: bool,
    adds: bool,
}

impl Usage {
    pub fn role(self, access: &Access, instruction: &Instruction) -> Role {
        let order = access.order;
        let scope = access.order.scope;
        // Volatile is also how lockstep code passes data, which is the very race to be found.
        let is_data =
            order.volatile && !(self.steers && (self.in_loop || access.space == Space::Global));
        match access.kind {
            AccessKind::Load if order.strong && !is_data => Role::Poll(scope),
            AccessKind::Load if self.steers => Role::Peek,
            AccessKind::Load => Role::Read,
            AccessKind::Store if order.strong => Role::Signal(scope),
            AccessKind::Store
                if matches!(instruction.action(), Action::AsyncCopy | Action::BulkCopy) =>
            {
                Role::InFlight
            }
            AccessKind::Store => Role::Write,
            AccessKind::Atomic if self.adds => Role::Count(scope),
            AccessKind::Atomic => Role::Claim(scope),
        }
    }
}

/// By program counter.
pub fn usages(launch: &Launch) -> Vec<Usage> {
    let mut usages = Vec::with_capacity(launch.code_len());
    for function in launch.functions().map(|id| launch.module.function(id)) {
        let steering = steering_registers(function);
        let flow = function.flow();
        // How many loops each rank is inside of, as differences.
        let mut depths = vec![0_i32; 2 * function.code.len() + 1];
        for (block, end) in flow.blocks.iter().zip(&flow.loop_ends) {
            if let Some(end) = *end {
                depths[flow.ranks[block.start as usize] as usize] += 1;
                depths[end as usize] -= 1;
            }
        }
        (1..depths.len()).for_each(|rank| depths[rank] += depths[rank - 1]);
        usages.extend(function.code.iter().zip(&flow.ranks).map(|(instruction, &rank)| {
            Usage {
                steers: instruction.written_registers().any(|id| steering[id.index()]),
                in_loop: depths[rank as usize] > 0,
                adds: matches!(instruction.action(), Action::Atomic(atomic) if atomic.operation.counts()),
            }
        }));
    }
    usages
}

fn steering_registers(function: &Function) -> Vec<bool> {
    let mut writers = vec![Vec::new(); function.registers.len()];
    let mut reached = Vec::new();
    for instruction in &function.code {
        let values = instruction.reads.iter().filter_map(|read| read.value.register());
        let is_local = instruction
            .addresses
            .iter()
            .any(|at| matches!(at.space, Space::Local | Space::Generic));
        match instruction.action() {
            Action::Lanes(_) | Action::Copy | Action::Collective(_) => {
                instruction
                    .written_registers()
                    .for_each(|id| writers[id.index()].push(instruction));
            }
            Action::Branch | Action::Switch | Action::Call | Action::Atomic(_) => {
                reached.extend(instruction.read_registers())
            }
            // Unoptimised code passes everything through its frame.
            Action::Store(_) if is_local => reached.extend(values),
            _ => {}
        }
    }
    let mut steering = vec![false; function.registers.len()];
    while let Some(id) = reached.pop() {
        if !std::mem::replace(&mut steering[id.index()], true) {
            reached.extend(writers[id.index()].iter().flat_map(|writer| writer.read_registers()));
        }
    }
    steering
}
