//! Run-time choice of the host's vector instructions, so that a plain build is fast everywhere.
//!
//! `docs/performance.md` has the gain. Work handed to this module must be `#[inline(always)]` down
//! to its loops, or it is compiled for the baseline.
//!
//! Each loop is compiled for AVX-512, AVX2 and the baseline. One is chosen when the instruction is bound
//! to its rows, which spares the dispatch on every call that the `multiversion` crate makes.
#![allow(unsafe_code)]

use std::sync::{Arc, LazyLock};

use crate::binding::{Binding, Bound, LaneWork};

/// Work that [`vectorized`] compiles once for each vector width.
pub trait Work {
    /// What the work returns.
    type Output;
    /// Does the work.
    fn run(self) -> Self::Output;
}

/// Hands the features of a level to another macro.
#[doc(hidden)]
#[macro_export]
macro_rules! with_features {
    (avx512, $($then:ident)::+, $($rest:tt)*) => {
        $($then)::+! {
            ["avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd", "bmi1", "bmi2", "lzcnt", "popcnt"]
            $($rest)*
        }
    };
    (avx2, $($then:ident)::+, $($rest:tt)*) => {
        $($then)::+! { ["avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt"] $($rest)* }
    };
}

/// Defines a function that returns a pointer to a closure, which is compiled for the vector width in
/// use. Calling that costs less than [`vectorized`] does, and the arguments stay in registers.
#[macro_export]
macro_rules! vectorized_pointer {
    (
        $(#[$doc:meta])*
        fn $name:ident[$($generics:tt)*][$($arguments:tt)*] -> $pointer:ty { $closure:expr }
    ) => {
        $(#[$doc])*
        #[allow(unsafe_code)]
        fn $name<$($generics)*>() -> $pointer {
            #[cfg(target_arch = "x86_64")]
            {
                use $crate::{vectorized_pointer, with_features};
                with_features!(avx512, vectorized_pointer, fn avx512<$($generics)*>() -> $pointer { $closure });
                with_features!(avx2, vectorized_pointer, fn avx2<$($generics)*>() -> $pointer { $closure });
                match $crate::simd::width() {
                    // SAFETY: the processor was found to have every feature of this level.
                    512 => return unsafe { avx512::<$($arguments)*>() },
                    // SAFETY: as above.
                    256 => return unsafe { avx2::<$($arguments)*>() },
                    _ => {}
                }
            }
            $closure
        }
    };
    ([$($feature:tt),*] $($function:tt)*) => {
        $(#[target_feature(enable = $feature)])*
        $($function)*
    };
}

macro_rules! level {
    ([$($feature:tt),*] $name:ident) => {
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

with_features!(avx512, level, avx512);
with_features!(avx2, level, avx2);

/// The environment variable that holds the vectors to a width, so that one host can test each.
pub const WIDTH_VARIABLE: &str = "WARPSTEP_VECTOR_BITS";

/// The vector widths that the host has, in bits, narrowest first.
pub fn widths() -> Vec<u32> {
    let levels = [
        (128, true),
        #[cfg(target_arch = "x86_64")]
        (256, avx2::detected()),
        #[cfg(target_arch = "x86_64")]
        (512, avx512::detected()),
    ];
    levels.into_iter().filter_map(|(bits, is_there)| is_there.then_some(bits)).collect()
}

/// The width in use. It is always one of [`widths`], which the `unsafe` calls rely on.
static BITS: LazyLock<u32> = LazyLock::new(|| {
    let most = std::env::var(WIDTH_VARIABLE).ok().and_then(|bits| bits.parse().ok());
    widths().into_iter().rfind(|&bits| bits <= most.unwrap_or(u32::MAX)).unwrap_or(128)
});

/// The vector width in use, in bits.
pub fn width() -> u32 {
    *BITS
}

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
