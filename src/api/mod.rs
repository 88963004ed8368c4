//! The public library. Nothing of the IR, the machine or the instruction table shows through it.

mod device;
mod launch;
mod program;
mod step;

use std::fmt;

pub use device::{Device, Element};
pub use launch::{Launch, Size};
pub use program::Program;
pub use step::Step;

use crate::base::diagnostic::{Diagnostic, Sources, Span};
use crate::engine::Finding;

/// Why something could not be done. It prints as the command line would print it.
#[derive(Clone)]
pub struct Error {
    text: String,
    findings: Vec<Finding>,
}

impl Error {
    fn new(text: String) -> Self {
        Self { text: format!("error: {text}"), findings: Vec::new() }
    }

    fn render(diagnostics: impl IntoIterator<Item = Diagnostic>, sources: &Sources) -> Self {
        let render = |mut diagnostic: Diagnostic| {
            // What is built by hand has no place in the source.
            diagnostic.labels.retain(|(span, _)| *span != Span::default());
            diagnostic.render(sources, false)
        };
        let texts: Vec<_> = diagnostics.into_iter().map(render).collect();
        Self { text: texts.join("\n\n"), findings: Vec::new() }
    }

    /// What the kernel did wrong. It is empty if the source, an input or the call was at fault.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

/// Makes an error of running out of the host's memory.
fn within_memory<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    crate::base::host_memory::catch(work)
        .map_err(|error| Error::render([*error], &Sources::default()))?
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// The whole message, since this is what `unwrap` and a test's `?` show.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\n{self}")
    }
}

impl std::error::Error for Error {}
