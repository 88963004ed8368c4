//! Run-time choice of the host's vector instructions, so that a plain build is fast everywhere.
//!
//! `docs/performance.md` has the gain. Work handed to this module must be `#[inline(always)]` down
//! to its loops, or it is compiled for the baseline.
#![allow(unsafe_code)]

use std::sync::Arc;

use crate::lanes::{Binding, Bound, LaneWork};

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
                $(is_x86_feature_detected!($feature))&&*
            }

            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            pub fn run<W: Work>(work: W) -> W::Output {
                work.run()
            }

            // A closure inherits the features of the function that it is written in.
            $(#[target_feature(enable = $feature)])*
            pub fn bind(work: Arc<impl LaneWork>, binding: Binding) -> Bound {
                Box::new(move |rows, mask, shared| binding.run(&*work, rows, mask, shared))
            }
        }
    };
}

level!(avx512: "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd", "bmi1", "bmi2", "lzcnt", "popcnt");
level!(avx2: "avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt");

#[cfg(target_arch = "x86_64")]
static BITS: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| match () {
    _ if avx512::detected() => 512,
    _ if avx2::detected() => 256,
    _ => 128,
});

macro_rules! widest {
    ($function:ident($($argument:expr),*), $baseline:expr) => {{
        #[cfg(target_arch = "x86_64")]
        match *BITS {
            // SAFETY: the processor was found to have every feature of this level.
            512 => return unsafe { avx512::$function($($argument),*) },
            // SAFETY: as above.
            256 => return unsafe { avx2::$function($($argument),*) },
            _ => {}
        }
        $baseline
    }};
}

/// Runs `work` with the widest vectors that the host has. It stays out of line, so that a hot loop
/// around the call keeps its values in the host's registers.
#[inline(always)]
pub fn vectorized<W: Work>(work: W) -> W::Output {
    #[inline(never)]
    fn baseline<W: Work>(work: W) -> W::Output {
        work.run()
    }
    widest!(run(work), baseline(work))
}

/// Asks the host's cache for the byte at `index`, if there is one.
#[inline(always)]
pub fn prefetch(bytes: &[u8], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor faults, whatever its address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (bytes, index);
}

/// Chooses the vector width once, for work that is called many times.
pub(crate) fn bind(work: Arc<impl LaneWork>, binding: Binding) -> Bound {
    widest!(
        bind(work, binding),
        Box::new(move |rows, mask, shared| binding.run(&*work, rows, mask, shared))
    )
}
