//! The host side of a program: its buffers, its launches and its expectations. It does no I/O.

mod arguments;
pub mod data;
mod expect;
pub mod kernel;
mod report;
mod session;
pub mod text;

pub use report::{LaunchReport, LineReport, Report};
pub use session::{
    Execution, Executor, Listener, Observed, Options, Plain, Session, Timed, Unheard,
};
