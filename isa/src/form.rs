//! What one spelling of an instruction takes and does.

use std::sync::Arc;

use crate::lanes::{LaneFn, Mask, Values, WARP};
use crate::{Mbarrier, Modifiers, Opcode, Space, Type};

/// An instruction with its modifiers and types resolved.
#[derive(Clone)]
pub struct Form {
    /// Which instruction it is.
    pub opcode: Opcode,
    /// Those that were written.
    pub modifiers: Modifiers,
    /// The operands in written order. The carry flag, which is not written, comes last.
    pub roles: Vec<Role>,
    /// What the instruction does.
    pub action: Action,
    /// The hardware that does it.
    pub unit: Unit,
    /// The modifier that `.sasm` left out and PTX needs, such as `lo` or `rn`.
    pub implied: Option<&'static str>,
}

impl Form {
    /// The first GPU that has it, as the 80 of `sm_80`.
    pub fn first_gpu(&self) -> u32 {
        crate::targets::first_gpu(self.opcode, &self.modifiers, self.roles.len())
    }
}

/// The part of a [`Form`] that a definition works out from the modifiers.
pub(crate) struct Semantics {
    pub roles: Vec<Role>,
    pub action: Action,
    pub unit: Unit,
}

impl Semantics {
    pub(crate) fn new(unit: Unit, roles: impl Into<Vec<Role>>, action: Action) -> Self {
        Self { roles: roles.into(), action, unit }
    }

    /// The usual shape: one result, computed in each lane from that lane's inputs.
    pub(crate) fn lanes(unit: Unit, result: Type, inputs: &[Type], work: LaneFn) -> Self {
        let reads = inputs.iter().map(|&ty| Role::read(ty));
        let roles: Vec<_> = std::iter::once(Role::write(result)).chain(reads).collect();
        Self::new(unit, roles, Action::Lanes(work))
    }
}

/// What an operand is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A value that is read.
    Read(Operand),
    /// A register that is written. `_` discards the value.
    Write(Operand),
    /// The second destination of `d|p`. It follows the first, and is written as part of it.
    Second(Type),
    /// A value that must be well typed but changes no result, such as a cache policy.
    Ignored(Type),
    /// An address in brackets.
    Address(Space),
    /// Reads the carry flag, a predicate.
    CarryIn,
    /// Writes the carry flag.
    CarryOut,
}

/// The values that one operand stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The type of each.
    pub ty: Type,
    /// How many; more than one are written in braces, and one may be.
    pub count: usize,
    /// Whether a wider register will do, as in `ld`, `st` and `cvt`.
    pub loose: bool,
}

impl Role {
    pub(crate) fn read(ty: Type) -> Self {
        Self::Read(Operand { ty, count: 1, loose: false })
    }

    pub(crate) fn write(ty: Type) -> Self {
        Self::Write(Operand { ty, count: 1, loose: false })
    }

    pub(crate) fn times(self, count: usize) -> Self {
        self.with(|operand| Operand { count, ..operand })
    }

    pub(crate) fn loose(self) -> Self {
        self.with(|operand| Operand { loose: true, ..operand })
    }

    fn with(self, change: impl Fn(Operand) -> Operand) -> Self {
        match self {
            Self::Read(operand) => Self::Read(change(operand)),
            Self::Write(operand) => Self::Write(change(operand)),
            other => other,
        }
    }
}

/// The part of an SM that executes an instruction: its latency class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// A copy between registers, which a compiler mostly removes.
    Move,
    /// Integer arithmetic, logic, comparisons and selection.
    Integer,
    /// Single- and half-precision arithmetic, and integer multiplication.
    Float,
    /// Double-precision arithmetic.
    Double,
    /// Approximate functions, conversions and bit counts.
    Special,
    /// Exact floating-point division and square root.
    FloatDivide,
    /// Integer division and remainder.
    IntegerDivide,
    /// Exchanges between lanes.
    Shuffle,
    /// Matrix products.
    Tensor,
    /// Loads, stores and atomics.
    Memory,
    /// Branches, calls, barriers and fences.
    Control,
}

/// What an instruction does. Vector operands are flattened: "the reads" are all values that it
/// reads, in role order, and "the writes" likewise.
#[derive(Clone)]
pub enum Action {
    /// Computes the writes from the reads, each lane on its own.
    Lanes(LaneFn),
    /// Copies the one read to the one write.
    Copy,
    /// Loads the writes from consecutive addresses.
    Load(Order),
    /// Stores the reads at consecutive addresses.
    Store(Order),
    /// Updates memory from the reads; the writes, if any, get the old values.
    Atomic(Atomic),
    /// Orders this thread's memory accesses.
    Fence(Order),
    /// Copies from the second address to the first. The reads are the size, then how many of those
    /// bytes come from the source (or a predicate: none of them), with zeros for the rest.
    AsyncCopy,
    /// Closes the current group of asynchronous copies.
    AsyncCommit,
    /// Waits until at most as many groups as the read says are in flight; with no read, for all.
    AsyncWait,
    /// Each thread copies as many bytes as the read says, from the second address to the first. A
    /// third address is that of an mbarrier, which is told that they have come.
    BulkCopy,
    /// Works on the mbarrier at the address. The read, if any, is its operand, and the write its result.
    Mbarrier(Mbarrier, Order),
    /// Moves the top of the thread's stack, or tells where it is.
    Stack(StackOperation),
    /// `ldmatrix` and `stmatrix`.
    MatrixRows(MatrixRows),
    /// `wmma.load` and `wmma.store`.
    Fragment(Fragment),
    /// Computes the writes from the reads of several lanes.
    Collective(Collective),
    /// Writes the mask of the lanes that execute it.
    ActiveMask,
    /// A block-wide barrier. The reads are its number, the thread count if `counted`, and the
    /// predicate if it reduces.
    Barrier(Barrier),
    /// Jumps to a label.
    Branch,
    /// Jumps to the label that the read picks from a list.
    Switch,
    /// Calls a function.
    Call,
    /// Returns from a function; in a kernel, exits.
    Return,
    /// Ends the thread.
    Exit,
    /// Aborts the launch.
    Trap,
    /// Prints a format string and its arguments.
    Printf,
    /// Aborts the launch where the read is false.
    Assert,
    /// Has no effect on any result.
    Nothing,
}

/// What can be done with the top of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOperation {
    /// The reads are a size and perhaps an alignment, and the write is the new memory's address.
    Allocate,
    /// Writes where the top is.
    Save,
    /// Puts the top back to the read.
    Restore,
}

/// The threads that an ordering reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The block.
    Block,
    /// Every thread.
    #[default]
    Device,
}

/// How an access or fence takes part in the memory model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// Whether other threads may be accessing the location: atomic, relaxed or volatile.
    pub strong: bool,
    /// Whether it is only `.volatile`.
    pub volatile: bool,
    /// Later accesses stay after it.
    pub acquire: bool,
    /// Earlier accesses stay before it.
    pub release: bool,
    /// Whom that holds for.
    pub scope: Scope,
}

/// The new contents of a location from its old contents and one or two operands. Bits above the
/// type's width are undefined in all of them.
pub type Update = fn(old: u64, b: u64, c: u64) -> u64;

/// An [`Update`] of the words at some lanes' byte offsets, lowest lane first, by its two operands.
/// It keeps what each lane found, and says whether any word changed.
pub type UpdateWords =
    fn(&mut [[u8; 4]], &[u32; WARP], [&[u32; WARP]; 2], Mask, &mut [u32; WARP]) -> bool;

/// What an atomic makes of the old contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOperation {
    /// The sum.
    Add,
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// One more, or 0 once it has reached a limit.
    Inc,
    /// One less, or the limit once it has reached 0.
    Dec,
    /// Bit by bit.
    And,
    /// Bit by bit.
    Or,
    /// Bit by bit.
    Xor,
    /// The new value.
    Exch,
    /// The new value, if the old is the expected one.
    Cas,
}

impl AtomicOperation {
    /// Whether it is one that locks are made of.
    pub fn swaps(self) -> bool {
        matches!(self, Self::Exch | Self::Cas)
    }

    /// Whether it is one that counters are made of.
    pub fn counts(self) -> bool {
        matches!(self, Self::Add | Self::Inc | Self::Dec)
    }
}

/// A read-modify-write.
#[derive(Clone, Copy)]
pub struct Atomic {
    /// The update in global memory.
    pub global: Update,
    /// The update in shared memory, which keeps subnormals that global memory flushes.
    pub shared: Update,
    /// The same for a whole warp, if the type has 32 bits.
    pub shared_words: UpdateWords,
    /// Which update it is.
    pub operation: AtomicOperation,
    /// Its place in the memory model.
    pub order: Order,
}

/// Moves 8x8 matrices of 16-bit elements between registers and shared memory. Lane `8 * m + r`
/// gives the address of row `r` of matrix `m`, and each register holds two elements of one matrix.
#[derive(Clone, Copy)]
pub struct MatrixRows {
    /// The row and column of the low (0) or high (1) half of a lane's register.
    pub position: fn(lane: usize, half: usize) -> (usize, usize),
}

/// Moves a `wmma` fragment between registers and memory. Elements fill each register from its low
/// end. The last read is the stride, if the instruction has one.
#[derive(Clone)]
pub struct Fragment {
    /// The size of an element in memory.
    pub element_bytes: u32,
    /// The stride in elements, when the instruction has no operand for it.
    pub default_stride: Option<u32>,
    /// For each element of a lane: how many strides, plus how many elements, it is from the start
    /// in each lane.
    pub positions: Arc<[[[u8; WARP]; 2]]>,
}

/// Computes a collective's writes from its reads. `members[lane]` is the lanes that take part with
/// `lane`, or 0 where `lane` takes no part. Predicates are 0 or 1.
pub type Exchange = Arc<dyn Fn(&[Values], &[Mask; WARP], &mut [Values]) + Send + Sync>;

/// An operation that the lanes of a warp do together.
#[derive(Clone)]
pub struct Collective {
    /// Who takes part.
    pub members: Members,
    /// What they compute.
    pub exchange: Exchange,
    /// For a shuffle: the lane whose first read a lane receives, given its second and third.
    pub source: Option<fn(lane: usize, b: u64, c: u64) -> usize>,
    /// Whether it orders the members' memory accesses, as only `bar.warp.sync` does.
    pub orders_memory: bool,
}

/// The lanes that a collective waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    /// Those in the mask that is the last read.
    Named,
    /// The whole warp.
    Warp,
    /// Whichever are active: the forms without `.sync`, from before sm_70.
    Active,
}

/// A block-wide barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// False for `arrive`, which does not wait.
    pub waits: bool,
    /// Whether every thread must reach this very instruction.
    pub aligned: bool,
    /// Whether a thread count is given.
    pub counted: bool,
    /// What is computed from the threads' predicates.
    pub reduction: Option<Reduction>,
}

/// What `bar.red` computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// How many are true.
    Count,
    /// Whether all are.
    All,
    /// Whether any is.
    Any,
}

impl Reduction {
    /// The result when `trues` of `threads` predicates hold.
    pub fn result(self, trues: u32, threads: u32) -> u64 {
        match self {
            Self::Count => trues.into(),
            Self::All => (trues == threads).into(),
            Self::Any => (trues > 0).into(),
        }
    }
}
