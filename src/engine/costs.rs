//! Every number that decides the order in which warps and blocks run.
//!
//! Costs are in *steps*, each about as long as an addition takes. A turn lasts until it has spent
//! its *fuel* of steps. All of it follows from the IR and the launch, and none from the optimiser
//! or the host. A change here reorders stored traces, so it needs a new version of their format.

use warpstep_isa::lanes::WARP;
use warpstep_isa::{Action, Space, Unit};

use crate::ir::{Function, Instruction};

/// The fuel of one SM in the parallel phase of a round.
pub const PARALLEL_FUEL: i64 = 1 << 16;
/// The fuel of one parked block in the serial phase.
pub const SERIAL_FUEL: i64 = 1 << 14;
/// The steps after which a warp lets the next one run.
pub const SLICE: i64 = 2048;
/// A polling loop counts as spinning once in this many turns, even if what it reads keeps changing.
pub const POLLS_BEFORE_YIELD: u32 = 1024;

/// A round, for each resident block, however little the block did.
pub const ROUND: u64 = 100;
/// `bra`.
pub const BRANCH: u32 = 3;
/// A branch costs this much more where it splits the warp.
pub const DIVERGENCE: i64 = 8;
/// `bar.sync` with a constant number and no guard.
pub const BARRIER: u32 = 4;
/// An exit with no guard.
pub const EXIT: u32 = 1;
/// Any other instruction that ends a basic block costs this much more than [`of_instruction`].
pub const TERMINATOR: u32 = 4;
/// Each array that an access reaches, where its lanes reach several.
pub const ARRAY_REACHED: i64 = 16;
/// Each record of a store buffer. Each byte of its data costs a step too.
pub const STORE_RECORD: usize = 16;
/// Each lane of a global atomic. What it adds to the store buffer costs half a step a byte.
pub const ATOMIC_LANE: i64 = 4;
/// Each register that a recursive call saves.
pub const SAVED_REGISTER: i64 = 16;
/// A call costs a step for each this many bytes of its frame.
pub const FRAME_BYTES_PER_STEP: u32 = 4;
/// Each 16 bytes of a bulk copy.
pub const BULK_PIECE: i64 = 16;
/// Each thread's `printf`, beside a step for each byte that it prints.
pub const PRINTF: i64 = 400;
/// Each value that `printf` reads from memory.
pub const PRINTF_READ: i64 = 16;

/// The [`block_size`]s of the resident blocks are held to this.
pub const RESIDENT_SIZE: u64 = 24 << 20;
/// The same where they wait for blocks that have not started.
pub const MOST_RESIDENT_SIZE: u64 = 1 << 30;
/// As many blocks as an H200 holds at once.
pub const MOST_RESIDENT_BLOCKS: u64 = 132 * 32;
/// Compilers give each value a register of its own, and few of those are alive at once.
const REGISTERS_PER_LIVE_ONE: u64 = 4;

/// About how many bytes a resident block takes. `functions` are the kernel, then its callees.
pub fn block_size<'a>(
    functions: impl Iterator<Item = &'a Function>,
    warps: usize,
    shared_bytes: u32,
) -> u64 {
    let mut functions = functions.peekable();
    let frame_bytes = functions.peek().map_or(0, |kernel| kernel.frame_bytes);
    let registers = functions.flat_map(|function| &function.registers);
    let register_bytes: u64 = registers.map(|it| if it.ty.is_wide() { 8 } else { 4 }).sum();
    let thread_bytes = register_bytes / REGISTERS_PER_LIVE_ONE + u64::from(frame_bytes);
    thread_bytes * (warps * WARP) as u64 + u64::from(shared_bytes) + 1024
}

/// One warp's issue of an instruction.
pub fn of_instruction(instruction: &Instruction) -> u32 {
    use warpstep_isa::Type::{F32, F64};
    let is_exotic =
        |ty: warpstep_isa::Type| ty.kind() == warpstep_isa::Kind::Float && !matches!(ty, F32 | F64);
    let values = (instruction.reads.len() + instruction.writes.len()) as u32;
    match (instruction.action(), instruction.form.unit) {
        (Action::Load(_) | Action::Store(_), _) => match instruction.addresses[0].space {
            Space::Param => 1,
            Space::Shared => 8 * values,
            _ => 16 * values,
        },
        (Action::Nothing, _) => instruction.issues().min(SLICE as u32),
        (Action::Call | Action::Atomic(_) | Action::AsyncCopy, _) => 100,
        (Action::BulkCopy | Action::Mbarrier(..) | Action::Stack(_), _) => 100,
        (Action::MatrixRows(_) | Action::Fragment(_), _) => 400,
        (_, Unit::Tensor) => 4000,
        (Action::Lanes(_), _) if instruction.reads.iter().any(|read| is_exotic(read.ty)) => 100,
        (_, Unit::Special | Unit::FloatDivide | Unit::IntegerDivide | Unit::Shuffle) => 30,
        (Action::Barrier(_) | Action::Switch, _) => 8,
        _ => 1,
    }
}
