//! A GPU you can single-step: an instruction-level SIMT emulator for PTX and for `.sasm`, a small
//! teaching assembly.
//!
//! # Testing a kernel
//!
//! A [`Program`] can carry its own buffers, launches and expectations. [`Program::snapshot`] runs
//! them, and returns a text that changes only when the program's behaviour does:
//!
//! ```
//! let program = warpstep::Program::assemble(
//!     ".kernel evens(.ptr out) {
//!         and.b32     %bit, %tid.x, 1;
//!         setp.eq.u32 %even, %bit, 0;
//!         @%even st.global.u32 [out + %tid.x*4], %tid.x;
//!     }
//!     .buffer out = u32[4] fill 9;
//!     .launch evens<<<1, 4>>>(out);
//!     .expect out = {0, 9, 2, 9};",
//! )?;
//! insta::assert_snapshot!(program.snapshot()?, @r"
//! warpstep snapshot 1
//!
//! launch  evens<<<1, 4>>>  reconvergence: stack
//! active  ████····························
//!         and.b32
//!         setp.eq.u32
//!         st.global.u32 out
//! guard   █░█░····························
//! count   warp_instructions 3, thread_instructions 12
//! count   global_store: requests 1, transactions 1, sectors 1, bytes 8
//!
//! buffer  out: u32[4]
//!         out[0..4] = 0, 9, 2, 9
//! ");
//! # Ok::<(), warpstep::Error>(())
//! ```
//!
//! # Launching by hand
//!
//! A [`Device`] holds named buffers, and runs each [`Launch`] on them:
//!
//! ```
//! use warpstep::{Device, Launch, Program};
//!
//! let program = Program::assemble(
//!     ".kernel scale(.f32 a, .ptr x) {
//!         ld.global.f32 %x, [x + %tid.x*4];
//!         mul.f32       %x, %x, a;
//!         st.global.f32 [x + %tid.x*4], %x;
//!     }",
//! )?;
//! let mut device = Device::new(&program)?;
//! device.write("x", &[1.0_f32, 2.0, 3.0])?;
//! let report = device.launch(&Launch::new("scale", 1, 3).value(2.0_f32).buffer("x"))?;
//!
//! assert!(report.passed());
//! assert_eq!(report.launches[0].counters.global_load.transactions, 1);
//! assert_eq!(device.read::<f32>("x")?, [2.0, 4.0, 6.0]);
//! # Ok::<(), warpstep::Error>(())
//! ```
//!
//! # Features
//!
//! The default features `cli` and `cuda` are for the `warpstep` command, and for `embed`. With
//! `default-features = false` the library builds sooner, and for WebAssembly too.

// Only a build for Linux with every feature uses all the code, so that is where these lints look.
#![cfg_attr(
    not(all(feature = "cuda", feature = "playground", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

mod api;
mod assemble;
mod base;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
#[cfg(any(feature = "cli", feature = "playground"))]
mod editor;
#[cfg(feature = "cli")]
pub mod embed;
mod emit;
mod engine;
mod ir;
#[cfg(feature = "playground")]
#[doc(hidden)]
pub mod playground;
#[cfg(any(feature = "cli", feature = "playground"))]
mod render;
mod runner;
mod syntax;
mod timing;
mod tools;

pub use api::{
    Analysis, Debugger, Definition, Device, Diagnostic, Element, Error, Launch, Location, Program,
    Running, Size, Step, Timing,
};
pub use assemble::NameKind;
pub use base::counters::{AtomicCounters, Counters, GlobalCounters, SharedCounters};
pub use device::{LaunchReport, LineReport, Options};
pub use engine::{Finding, FindingKind, Place};
pub use engine::{First, Reconvergence};
pub use runner::Report;

#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;

/// Property tests try the same cases on every run, and leave no files behind.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
