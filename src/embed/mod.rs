//! The command line's runs, from inside another program and on arrays in its memory.
//!
//! This is what a binding to another language needs; the Python package is made of it. Settings are
//! the command line's own flags, and messages and JSON are the ones that it prints.
//!
//! ```
//! use warpstep::embed::{Argument, Array, Call, Module, Tool};
//!
//! let text = ".kernel mark(.ptr out) { st.global.u8 [out + %tid.x], 7; }";
//! let module = Module::assemble("mark.sasm", text, &["--machine=hopper".into()], &[])?;
//! let call = Call::new("mark", [1, 1, 1], [2, 1, 1], 0, vec![Argument::Address("out".into(), 1)]);
//! let job = module.job(vec![Array::new("out", "u8", vec![4], vec![0; 4])], Some(call));
//! let outcome = job.run(Tool::Plain, &|| false)?;
//!
//! assert!(outcome.report.passed());
//! assert_eq!(outcome.changed[0].bytes, [0, 7, 7, 0]);
//! # Ok::<(), warpstep::Error>(())
//! ```

mod inputs;
mod job;
mod module;
mod views;

use std::ffi::OsString;

use crate::cli;
use crate::cli::io::invocation::Invocation;

pub use inputs::{Argument, Array, Call};
pub use job::{Interrupted, Job, Outcome, Tool};
pub use module::{Kernel, Module};
pub use views::TraceOptions;

/// Runs the `warpstep` command with these arguments, and returns its exit status. It takes over the
/// process's signals, so nothing else should follow it. `start` is a program and its first arguments
/// that do the same in a new process, which grading needs.
pub fn command(start: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    cli::run(Invocation { start, arguments })
}
