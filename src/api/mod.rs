//! The public library. Nothing of the IR, the engine or the instruction table shows through it.

mod buffers;
mod debugger;
mod device;
mod diagnostic;
mod element;
mod error;
mod launch;
mod program;
mod running;
mod step;
mod timing;

pub use debugger::Debugger;
pub use device::Device;
pub use diagnostic::{Analysis, Definition, Diagnostic, Location};
pub use element::Element;
pub use error::Error;
pub use launch::{Launch, Size};
pub use program::Program;
pub use running::Running;
pub use step::Step;
pub use timing::Timing;
