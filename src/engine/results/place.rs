//! Instructions, threads, lanes and memory, and the words that findings use for them.

use warpstep_isa::lanes::{Mask, each};

use crate::ir::VariableId;

/// A program counter: an instruction's index among all that a launch can reach.
pub type Pc = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its block's linear index.
    pub block: u64,
    pub warp: usize,
    pub lane: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub u32);

/// The storage that an access's offsets count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A buffer, or a global or const variable.
    Buffer(BufferId),
    /// The block's shared memory, as it is laid out in the banks; the array is the one named.
    Shared(VariableId),
    /// Each lane's own stack.
    Local,
    /// The kernel's parameters.
    Parameters,
}

/// `lane 3`, or `lanes 0-3, 8`.
pub fn lane_list(lanes: Mask) -> String {
    numbered("lane", &Vec::from_iter(each(lanes)))
}

/// A noun and its numbers, which ascend, with runs shortened.
pub fn numbered(noun: &str, members: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<_> = members.chunk_by(|a, b| a + 1 == *b).map(run).collect();
    format!("{noun}{} {}", if members.len() == 1 { "" } else { "s" }, runs.join(", "))
}
