//! The host side of a program: its buffers, its launches and its expectations. It does no I/O.

mod arguments;
pub mod data;
mod executor;
mod expect;
pub mod kernel;
mod report;
mod session;

pub use executor::{Execution, Executor, Observed, Plain, Timed};
pub use report::{LaunchReport, LineReport, Report};
pub use session::{Listener, NoopSink, Options, Session};
