//! The words that findings use for threads, lanes and places.

use warpstep_isa::lanes::{Mask, WARP};

use super::{Block, Kernel, Pc};
use crate::diagnostic::Diagnostic;
use crate::finding::{Finding, FindingKind, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its block's linear index.
    pub block: u64,
    pub warp: usize,
    pub lane: usize,
}

impl Block {
    /// The first of `lanes`.
    pub fn thread(&self, warp: usize, lanes: Mask) -> Thread {
        Thread { block: self.index(), warp, lane: lanes.trailing_zeros() as usize % WARP }
    }
}

/// An index with as many axes as its shape uses.
fn show_axes([x, y, z]: [u32; 3], shape: [u32; 3]) -> String {
    match shape {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x},{y})"),
        _ => format!("({x},{y},{z})"),
    }
}

impl Kernel {
    pub fn block_name(&self, block: u64) -> String {
        format!("block {}", show_axes(self.block_index(block), self.launch.grid))
    }

    /// `block 3, thread 232`.
    pub fn thread_name(&self, Thread { block, warp, lane }: Thread) -> String {
        format!(
            "{}, thread {}",
            self.block_name(block),
            show_axes(self.thread_index(warp, lane), self.launch.block)
        )
    }

    /// ` (kernel.cu:12)`, or nothing.
    pub fn origin_suffix(&self, pc: Pc) -> String {
        self.module
            .origin(self.instruction(pc))
            .map_or(String::new(), |origin| format!(" ({origin})"))
    }

    pub fn place(&self, pc: Pc, thread: Thread) -> Place {
        let instruction = self.instruction(pc);
        Place {
            file: self.module.sources.file(instruction.span).name.clone(),
            line: self.line(pc),
            origin: self.module.origin(instruction),
            block: Some(self.block_index(thread.block)),
            thread: Some(self.thread_index(thread.warp, thread.lane)),
        }
    }

    /// A finding about what one thread did at one instruction.
    #[cold]
    pub fn finding(
        &self,
        kind: FindingKind,
        pc: Pc,
        thread: Thread,
        message: String,
    ) -> Box<Finding> {
        let label = self.thread_name(thread) + &self.origin_suffix(pc);
        let diagnostic = Diagnostic::new(message).label(self.instruction(pc).span, label);
        Box::new(Finding {
            place: self.place(pc, thread),
            ..Finding::new(kind, diagnostic, &self.module.sources)
        })
    }
}

/// `x[5]`, or `x[5] + 2 bytes`.
pub fn show_index(name: &str, offset: i64, element_bytes: u32) -> String {
    let index = offset.div_euclid(element_bytes.into());
    match offset.rem_euclid(element_bytes.into()) {
        0 => format!("{name}[{index}]"),
        bytes => format!("{name}[{index}] + {}", crate::diagnostic::plural(bytes, "byte")),
    }
}

/// `lane 3`, or `lanes 0-3, 8`.
pub fn lane_list(lanes: Mask) -> String {
    numbered("lane", lanes)
}

/// A noun and the numbers of the set bits, with runs shortened.
pub fn numbered(noun: &str, members: u32) -> String {
    let (mut runs, mut rest) = (Vec::new(), u64::from(members));
    while rest != 0 {
        let first = rest.trailing_zeros();
        let last = first + (rest >> first).trailing_ones() - 1;
        runs.push(if first == last { first.to_string() } else { format!("{first}-{last}") });
        rest &= u64::MAX << (last + 1);
    }
    format!("{noun}{} {}", if members.count_ones() == 1 { "" } else { "s" }, runs.join(", "))
}
