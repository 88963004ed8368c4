//! The values of the special registers.

use warpstep_isa::Special::{self, *};
use warpstep_isa::lanes::{Values, per_lane};

use super::linked::Linked;

/// The value of one that varies by block.
pub fn of_block(special: Special, block: u64, coordinates: [u64; 3], sms: u32) -> Option<u32> {
    match special {
        SmId => Some((block % u64::from(sms)) as u32),
        _ => Some(coordinates[block_axis(special)?] as u32),
    }
}

/// Which of a block's coordinates it is, if any.
pub fn block_axis(special: Special) -> Option<usize> {
    [[CtaidX, ClusterX], [CtaidY, ClusterY], [CtaidZ, ClusterZ]]
        .iter()
        .position(|axis| axis.contains(&special))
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
        Clock | Clock64 | GlobalTimer | GlobalTimerLow => return per_lane(|_| clock),
        ClockHigh | GlobalTimerHigh => (clock >> 32) as u32,
        GridId => return per_lane(|_| config.grid_id),
        NclustersX | NclustersY | NclustersZ => config.grid[axis(NclustersX)],
        InClusterX | InClusterY | InClusterZ | ClusterRank | HasClusters => 0,
        ClusterSizeX | ClusterSizeY | ClusterSizeZ | ClusterBlocks => 1,
        NtidX | NtidY | NtidZ => config.block[axis(NtidX)],
        CtaidX | CtaidY | CtaidZ | ClusterX | ClusterY | ClusterZ | SmId => {
            of_block(special, block, launch.block_index(block).map(u64::from), config.sms)
                .unwrap_or_default()
        }
        NctaidX | NctaidY | NctaidZ => config.grid[axis(NctaidX)],
        WarpId => warp as u32,
        WarpCount => launch.warp_size.warps(2048) as u32,
        SmCount => config.sms,
        DynamicShared => config.shared_bytes,
        WorkspaceHigh => (config.workspace >> 32) as u32,
        WorkspaceLow => config.workspace as u32,
        TotalShared => launch.shared_bytes(),
    };
    per_lane(|_| uniform.into())
}
