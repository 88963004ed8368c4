//! Where a launch's idle lane slots went. These types are also the shape of `--json`.

use serde::Serialize;

use crate::engine::Pc;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Divergence {
    /// In the order of the code.
    pub branches: Vec<Branch>,
    /// The idle lane slots of lanes that hold no thread.
    pub lost_to_partial_warps: u64,
    /// Those, and the `lost_slots` of every branch.
    pub lost_slots: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regrouping: Option<Regrouping>,
}

/// An instruction at which lanes can part.
#[derive(Clone, Debug, Serialize)]
pub struct Branch {
    #[serde(skip)]
    pub pc: Pc,
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub instruction: String,
    pub kind: Cause,
    pub executions: u64,
    /// The executions whose lanes did not all go one way.
    pub divergent: u64,
    /// Those that jump, call or leave, and last the one that falls through.
    pub sides: Vec<Side>,
    /// The line, unless the sides never meet in their function.
    pub join: Option<u32>,
    #[serde(skip)]
    pub source: Option<SourceLine>,
    pub lost_slots: u64,
}

/// The line that a branch was compiled from, where that could be read.
#[derive(Clone, Debug)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    pub join: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Branch,
    /// One that has a guard, or goes through a pointer.
    Call,
    /// A `ret` or an `exit`.
    Exit,
    /// Any other, such as a barrier that only some lanes wait at.
    Wait,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Branch => "branch",
            Self::Call => "call",
            Self::Exit => "exit",
            Self::Wait => "wait",
        }
    }
}

/// One way to go on from a branch.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    /// Where it starts. Lanes that return or exit have no such line.
    pub line: Option<u32>,
    /// That went this way, in all executions.
    pub lanes: u64,
    /// Issued between a divergent execution and the join, without a last jump to the join.
    pub instructions: u64,
    /// The active lanes of those.
    pub thread_instructions: u64,
}

/// What the launch would issue if a block's threads could change warps.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Regrouping {
    /// Each thread keeps its lane.
    pub compaction: Packing,
    /// A thread can take any lane.
    pub ideal: Packing,
    /// False if a block ran too long to match up all its threads, which makes both too high.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Packing {
    pub warp_instructions: u64,
    pub lane_efficiency: f64,
}
