//! What a value depends on.

use warpstep_isa::Special::{self, *};

/// The first two stay the same when a register file serves a new block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uniformity {
    Launch,
    Thread,
    Block,
    Time,
}

pub fn uniformity(special: Special) -> Uniformity {
    match special {
        NtidX | NtidY | NtidZ | NctaidX | NctaidY | NctaidZ | WarpCount | SmCount
        | DynamicShared | TotalShared | WorkspaceHigh | WorkspaceLow => Uniformity::Launch,
        CtaidX | CtaidY | CtaidZ | ClusterX | ClusterY | ClusterZ | SmId => Uniformity::Block,
        Clock | ClockHigh | Clock64 | GlobalTimer | GlobalTimerLow | GlobalTimerHigh => {
            Uniformity::Time
        }
        _ => Uniformity::Thread,
    }
}
