//! Instructions, threads and lanes, and the words that findings use for them.

use warpstep_isa::lanes::{Mask, each};

/// A program counter: an instruction's index among all that a launch can reach.
pub type Pc = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its block's linear index.
    pub block: u64,
    pub warp: usize,
    pub lane: usize,
}

/// `x[5]`, or `x[5] + 2 bytes`.
pub fn show_index(name: &str, offset: i64, element_bytes: u32) -> String {
    let index = offset.div_euclid(element_bytes.into());
    match offset.rem_euclid(element_bytes.into()) {
        0 => format!("{name}[{index}]"),
        bytes => format!("{name}[{index}] + {}", crate::base::diagnostic::plural(bytes, "byte")),
    }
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
