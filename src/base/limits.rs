//! The stated limits. `docs/limits.md` lists them.

pub const SOURCE_BYTES: usize = 64 << 20;
/// Of brackets and braces, and of includes.
pub const NESTING: usize = 64;
/// In one expression.
pub const OPERATORS: usize = 64;
pub const ERRORS_SHOWN: usize = 30;
/// Of one test.
pub const SEEDS: usize = 1000;
/// Of all the `.repeat` blocks of one run.
pub const PASSES: u64 = 100_000;
/// Of the instructions that one `work` stands for.
pub const WORK: u64 = 1_000_000;
pub const CALL_DEPTH: usize = 1024;

pub const BLOCK_THREADS: u32 = 1024;
pub const BLOCK_SHAPE: [u32; 3] = [1024, 1024, 64];
pub const GRID_SHAPE: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const GRID_THREADS: u128 = 1 << 36;
pub const BARRIERS: usize = 16;

/// Offsets into a buffer fit in 32 bits, which halves the cost of a gather.
pub const BUFFER_BYTES: u64 = (1 << 32) - 256;
pub const BUFFER_RULE: &str = "a buffer has at most 4294967040 bytes, which is 256 under 4 GiB";
pub const GLOBAL_BYTES: u64 = 16 << 30;
/// Of what kernels get from `malloc`, unless a CUDA program asks for another size.
pub const HEAP_BYTES: u64 = 8 << 20;
pub const SHARED_BYTES: u32 = 232_448;
pub const CONST_BYTES: u32 = 64 << 10;
pub const PARAM_BYTES: u32 = 32_764;
/// Of one thread's whole call stack.
pub const LOCAL_BYTES: u32 = 512 << 10;
/// Of one block's register file.
pub const REGISTER_BYTES: usize = 1 << 30;
/// Of all the blocks that a timed machine holds at once.
pub const TIMED_BYTES: u64 = 4 << 30;
/// Of a snapshot, or of a trace that is kept as one.
pub const SNAPSHOT_BYTES: usize = 32 << 20;
/// Of one launch's `printf` text.
pub const OUTPUT_BYTES: usize = 64 << 20;

/// The work that a block may do alone without making progress: a few seconds of it.
pub const STALLED_WORK: u64 = 1_000_000_000;
/// A counted loop is progress only if its block has fewer steps than this to go: some minutes.
pub const COUNTED_STEPS: u64 = 256 * STALLED_WORK;

/// The SMs that run side by side, and so the most host threads that can be of use.
pub const SMS: usize = 64;
