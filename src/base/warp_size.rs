//! How many lanes a warp has.

use serde::Serialize;
use warpstep_isa::lanes::{ALL, Mask, WARP};

/// A row always has 32 lanes. In a narrower warp the upper ones never run, as in a partial warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct WarpSize(u8);

impl Default for WarpSize {
    fn default() -> Self {
        Self::FULL
    }
}

impl WarpSize {
    pub const FULL: Self = Self(WARP as u8);
    pub const RULE: &str = "a warp has 4, 8, 16 or 32 lanes";

    pub fn new(lanes: u64) -> Option<Self> {
        matches!(lanes, 4 | 8 | 16 | 32).then_some(Self(lanes as u8))
    }

    #[inline(always)]
    pub fn lanes(self) -> usize {
        self.0.into()
    }

    pub fn mask(self) -> Mask {
        ALL >> (WARP - self.lanes())
    }

    /// That hold so many threads.
    pub fn warps(self, threads: u64) -> u64 {
        threads.div_ceil(self.0.into())
    }

    /// The lane slots of so many warp instructions, or the lanes of so many warps.
    pub fn times(self, warps: u64) -> u64 {
        warps * u64::from(self.0)
    }
}
