//! What part each instruction's accesses play, and which parts may meet without an order.

use warpstep_isa::{Action, AtomicOperation, Scope, Space};

use super::purposes::Purposes;
use crate::engine::{Access, AccessKind, Launch};
use crate::ir::{Instruction, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// A plain read that prepares for an atomic: the first of a CAS loop, or a test before `atomicMax`.
    Peek,
    /// A relaxed or acquiring read, or a volatile one that is waited on.
    Poll(Scope),
    Write,
    /// An asynchronous copy that has not been waited for.
    InFlight,
    /// The source of such a copy.
    Fetching,
    /// A relaxed, releasing or volatile write.
    Signal(Scope),
    /// An atomic that adds.
    Count(Scope),
    /// Any other atomic.
    Claim(Scope),
}

impl Role {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Peek | Self::Poll(_) | Self::Fetching)
    }

    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::InFlight | Self::Fetching)
    }

    /// What an access of a copy's counts as, once the copy has been waited for.
    pub fn landed(access: &Access) -> Self {
        if access.kind == AccessKind::Load { Self::Read } else { Self::Write }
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
            Self::Fetching => "copies from",
            Self::Count(_) | Self::Claim(_) => "atomically updates",
        }
    }
}

/// What can be told of an instruction from the code around it.
#[derive(Clone, Copy)]
pub struct Usage {
    /// See [`Purposes::steering`].
    pub steers: bool,
    pub in_loop: bool,
    /// Whether it loads through the read-only cache.
    pub is_read_only: bool,
    /// Whether it loads past the cache that a fence would clear.
    pub skips_cache: bool,
    /// See [`Purposes::peeks`].
    pub peeks: bool,
    adds: bool,
}

impl Usage {
    pub fn role(self, access: &Access, instruction: &Instruction) -> Role {
        let order = access.order;
        let scope = access.order.scope;
        // Volatile is also how lockstep code passes data, which is the very race to be found.
        let is_data =
            order.volatile && !(self.steers && (self.in_loop || access.space == Space::Global));
        let copies = || matches!(instruction.action(), Action::AsyncCopy | Action::BulkCopy);
        match access.kind {
            AccessKind::Load if order.strong && !is_data => Role::Poll(scope),
            AccessKind::Load if self.peeks => Role::Peek,
            AccessKind::Load if copies() => Role::Fetching,
            AccessKind::Load => Role::Read,
            AccessKind::Store if order.strong => Role::Signal(scope),
            AccessKind::Store if copies() => Role::InFlight,
            AccessKind::Store => Role::Write,
            AccessKind::Atomic if self.adds => Role::Count(scope),
            AccessKind::Atomic => Role::Claim(scope),
        }
    }
}

/// By program counter.
pub fn usages(launch: &Launch) -> Vec<Usage> {
    usages_with(launch, Purposes::new(launch).as_ref())
}

/// The same, for a caller that needs the purposes too.
pub fn usages_with(launch: &Launch, purposes: Option<&Purposes<'_>>) -> Vec<Usage> {
    let mut usages = Vec::with_capacity(launch.code_len());
    let mut peeks = purposes.into_iter().flat_map(Purposes::peeks);
    let mut steering = purposes.into_iter().flat_map(Purposes::steering);
    for function in launch.functions().map(|id| launch.module.function(id)) {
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
            let is_load = matches!(instruction.action(), Action::Load(_));
            let has = |word| is_load && instruction.form.modifiers.has(word);
            Usage {
                is_read_only: has("nc"),
                skips_cache: has("cg") || has("cv"),
                peeks: peeks.next() == Some(true),
                steers: steering.next() == Some(true),
                in_loop: depths[rank as usize] > 0,
                adds: adds(instruction),
            }
        }));
    }
    usages
}

/// To add a literal 0 is only a way to read.
fn adds(instruction: &Instruction) -> bool {
    let Action::Atomic(atomic) = instruction.action() else { return false };
    let is_zero = instruction.reads.iter().all(|read| read.value == Value::Immediate(0));
    atomic.operation.counts() && !(atomic.operation == AtomicOperation::Add && is_zero)
}
