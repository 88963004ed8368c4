//! Run-time choice of the host's vector instructions, so that a plain build is fast everywhere.
//!
//! This is the project's only `unsafe` code; `docs/performance.md` has its gain. Work handed to
//! this module must be `#[inline(always)]` down to its loops, or it is compiled for the baseline.
#![allow(unsafe_code)]

use std::sync::Arc;

use crate::lanes::{LaneFn, LaneWork};

/// Work that [`vectorized`] compiles once for each vector width.
pub trait Work {
    /// What the work returns.
    type Output;
    /// Does the work.
    fn run(self) -> Self::Output;
}

macro_rules! level {
    ($name:ident: $($feature:tt),*) => {
        #[cfg(target_arch = "x86_64")]
        mod $name {
            use super::*;

            pub fn detected() -> bool {
                static DETECTED: std::sync::LazyLock<bool> =
                    std::sync::LazyLock::new(|| $(is_x86_feature_detected!($feature))&&*);
                *DETECTED
            }

            $(#[target_feature(enable = $feature)])*
            pub fn run<W: Work>(work: W) -> W::Output {
                work.run()
            }

            // A closure inherits the features of the function that it is written in.
            $(#[target_feature(enable = $feature)])*
            pub fn bind(work: impl LaneWork) -> LaneFn {
                Arc::new(move |rows, slots, mask| work.run(rows, slots, mask))
            }
        }
    };
}

level!(avx512: "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd", "bmi1", "bmi2", "lzcnt", "popcnt");
level!(avx2: "avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt");

macro_rules! widest {
    ($function:ident($work:expr), $baseline:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if avx512::detected() {
            // SAFETY: the processor has just been found to have every feature of this level.
            return unsafe { avx512::$function($work) };
        } else if avx2::detected() {
            // SAFETY: as above.
            return unsafe { avx2::$function($work) };
        }
        $baseline
    }};
}

/// Runs `work` with the widest vectors that the host has.
pub fn vectorized<W: Work>(work: W) -> W::Output {
    widest!(run(work), work.run())
}

/// Chooses the vector width once, for work that is called many times.
pub(crate) fn bind(work: impl LaneWork) -> LaneFn {
    widest!(bind(work), Arc::new(move |rows, slots, mask| work.run(rows, slots, mask)))
}
