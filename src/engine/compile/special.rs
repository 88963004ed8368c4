//! The values of the special registers.

use warpstep_isa::Special::{self, *};
use warpstep_isa::lanes::{Values, per_lane};

use super::linked::Linked;
use crate::base::limits;

/// What a value depends on. The first two stay the same when a register file serves a new block.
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
        CtaidX | CtaidY | CtaidZ | SmId => Uniformity::Block,
        Clock | Clock64 | GlobalTimer => Uniformity::Time,
        _ => Uniformity::Thread,
    }
}

/// The value of one that varies by block.
pub fn of_block(special: Special, block: u64, coordinates: [u64; 3]) -> Option<u32> {
    match special {
        SmId => Some((block % limits::SMS as u64) as u32),
        _ => Some(coordinates[block_axis(special)?] as u32),
    }
}

/// Which of a block's coordinates it is, if any.
pub fn block_axis(special: Special) -> Option<usize> {
    [CtaidX, CtaidY, CtaidZ].iter().position(|&axis| axis == special)
}

pub fn values(special: Special, launch: &Linked, block: u64, warp: usize, clock: u64) -> Values {
    let config = &launch.config;
    let axis = |first: Special| special as usize - first as usize;
    let lanes = |value: &dyn Fn(usize) -> u32| per_lane(|lane| value(lane).into());
    let uniform: u32 = match special {
        TidX | TidY | TidZ => return lanes(&|lane| launch.thread_index(warp, lane)[axis(TidX)]),
        LaneId => return lanes(&|lane| lane as u32),
        LanemaskEq => return lanes(&|lane| 1 << lane),
        LanemaskLt => return lanes(&|lane| !(u32::MAX << lane)),
        LanemaskLe => return lanes(&|lane| !(u32::MAX << lane << 1)),
        LanemaskGt => return lanes(&|lane| u32::MAX << lane << 1 & launch.warp_size.mask()),
        LanemaskGe => return lanes(&|lane| u32::MAX << lane & launch.warp_size.mask()),
        Clock | Clock64 | GlobalTimer => return per_lane(|_| clock),
        NtidX | NtidY | NtidZ => config.block[axis(NtidX)],
        CtaidX | CtaidY | CtaidZ | SmId => {
            of_block(special, block, launch.block_index(block).map(u64::from)).unwrap_or_default()
        }
        NctaidX | NctaidY | NctaidZ => config.grid[axis(NctaidX)],
        WarpId => warp as u32,
        WarpCount => launch.warp_size.warps(2048) as u32,
        SmCount => limits::SMS as u32,
        DynamicShared => config.shared_bytes,
        WorkspaceHigh => (config.workspace >> 32) as u32,
        WorkspaceLow => config.workspace as u32,
        TotalShared => launch.shared_bytes(),
    };
    per_lane(|_| uniform.into())
}
