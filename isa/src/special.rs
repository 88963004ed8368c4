//! The special registers.

use crate::Type;

macro_rules! specials {
    ($($variant:ident $name:literal $ty:ident $doc:literal,)*) => {
        /// A read-only register that the hardware fills in.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Special {
            $(#[doc = $doc] $variant,)*
        }

        impl Special {
            /// All of them, in the manual's order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The register with this name, `%` included.
            pub fn parse(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name, `%` included.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The type.
            pub fn ty(self) -> Type {
                match self { $(Self::$variant => Type::$ty,)* }
            }

            /// What it holds.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $doc,)* }
            }
        }
    };
}

specials! {
    TidX "%tid.x" U32 "The thread's x index in its block.",
    TidY "%tid.y" U32 "The thread's y index in its block.",
    TidZ "%tid.z" U32 "The thread's z index in its block.",
    NtidX "%ntid.x" U32 "The block's width.",
    NtidY "%ntid.y" U32 "The block's height.",
    NtidZ "%ntid.z" U32 "The block's depth.",
    CtaidX "%ctaid.x" U32 "The block's x index in the grid.",
    CtaidY "%ctaid.y" U32 "The block's y index in the grid.",
    CtaidZ "%ctaid.z" U32 "The block's z index in the grid.",
    NctaidX "%nctaid.x" U32 "The grid's width.",
    NctaidY "%nctaid.y" U32 "The grid's height.",
    NctaidZ "%nctaid.z" U32 "The grid's depth.",
    LaneId "%laneid" U32 "The thread's lane in its warp, 0 to 31.",
    WarpId "%warpid" U32 "The warp's index in its block.",
    WarpCount "%nwarpid" U32 "The most warps that an SM holds: 64.",
    SmId "%smid" U32 "The block's linear index, modulo `%nsmid`.",
    SmCount "%nsmid" U32 "The number of emulated SMs. In a whole CUDA program, it is the machine's.",
    LanemaskEq "%lanemask_eq" U32 "The mask of this lane.",
    LanemaskLt "%lanemask_lt" U32 "The mask of the lanes below this one.",
    LanemaskLe "%lanemask_le" U32 "The mask of this lane and those below.",
    LanemaskGt "%lanemask_gt" U32 "The mask of the lanes above this one.",
    LanemaskGe "%lanemask_ge" U32 "The mask of this lane and those above.",
    DynamicShared "%dynamic_smem_size" U32 "The bytes of dynamic shared memory in the launch.",
    TotalShared "%total_smem_size" U32 "The bytes of all shared memory in a block.",
    WorkspaceHigh "%envreg1" U32 "The high half of the address where a cooperative grid synchronises.",
    WorkspaceLow "%envreg2" U32 "Its low half. Both are 0 in any other launch.",
    Clock "%clock" U32 "The low half of `%clock64`.",
    ClockHigh "%clock_hi" U32 "The high half of `%clock64`.",
    Clock64 "%clock64" U64 "The steps that this warp has taken: repeatable, and no measure of time.",
    GlobalTimer "%globaltimer" U64 "The same as `%clock64`.",
    GlobalTimerLow "%globaltimer_lo" U32 "The same as `%clock`.",
    GlobalTimerHigh "%globaltimer_hi" U32 "The same as `%clock_hi`.",
    GridId "%gridid" U64 "Which of the device's launches this is, counted from 1.",
    ClusterX "%clusterid.x" U32 "The same as `%ctaid.x`, since every cluster is one block.",
    ClusterY "%clusterid.y" U32 "The same as `%ctaid.y`, since every cluster is one block.",
    ClusterZ "%clusterid.z" U32 "The same as `%ctaid.z`, since every cluster is one block.",
    NclustersX "%nclusterid.x" U32 "The same as `%nctaid.x`.",
    NclustersY "%nclusterid.y" U32 "The same as `%nctaid.y`.",
    NclustersZ "%nclusterid.z" U32 "The same as `%nctaid.z`.",
    InClusterX "%cluster_ctaid.x" U32 "The block's x index in its cluster: 0.",
    InClusterY "%cluster_ctaid.y" U32 "The block's y index in its cluster: 0.",
    InClusterZ "%cluster_ctaid.z" U32 "The block's z index in its cluster: 0.",
    ClusterSizeX "%cluster_nctaid.x" U32 "The cluster's size along x: 1.",
    ClusterSizeY "%cluster_nctaid.y" U32 "The cluster's size along y: 1.",
    ClusterSizeZ "%cluster_nctaid.z" U32 "The cluster's size along z: 1.",
    ClusterRank "%cluster_ctarank" U32 "The block's linear index in its cluster: 0.",
    ClusterBlocks "%cluster_nctarank" U32 "The blocks of a cluster: 1.",
    HasClusters "%is_explicit_cluster" Pred "Whether the launch asks for clusters: false.",
}

impl Special {
    /// The first GPU that has it, as in [`Form::first_gpu`](crate::Form::first_gpu).
    pub fn first_gpu(self) -> u32 {
        if self.name().contains("cluster") { 90 } else { crate::OLDEST_GPU }
    }
}
