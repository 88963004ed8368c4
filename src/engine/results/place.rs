//! Instructions, threads and lanes, and the words that findings use for them.

use warpstep_isa::lanes::Mask;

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
    numbered("lane", lanes)
}

/// A noun and the numbers of the set bits, with runs shortened.
pub fn numbered(noun: &str, members: u32) -> String {
    let mut runs = Vec::new();
    let mut rest = u64::from(members);
    while rest != 0 {
        let first = rest.trailing_zeros();
        let last = first + (rest >> first).trailing_ones() - 1;
        runs.push(if first == last { first.to_string() } else { format!("{first}-{last}") });
        rest &= u64::MAX << (last + 1);
    }
    format!("{noun}{} {}", if members.count_ones() == 1 { "" } else { "s" }, runs.join(", "))
}
