//! Why a call of the library failed.

use std::fmt;

use super::diagnostic::Diagnostic;
use crate::base::diagnostic::{self, Sources, Span};
use crate::engine::Finding;

/// Why something could not be done. It prints as the command line would print it.
#[derive(Clone)]
pub struct Error {
    text: String,
    diagnostics: Vec<Diagnostic>,
    findings: Vec<Finding>,
}

impl Error {
    pub(super) fn new(message: String) -> Self {
        let text = format!("error: {message}");
        let only = Diagnostic::new(*diagnostic::Diagnostic::new(message), &Sources::default());
        Self { text, diagnostics: vec![only], findings: Vec::new() }
    }

    pub(crate) fn render(
        errors: impl IntoIterator<Item = diagnostic::Diagnostic>,
        sources: &Sources,
    ) -> Self {
        let mut texts = Vec::new();
        let mut diagnostics = Vec::new();
        for mut error in errors {
            // What is built by hand has no place in the source.
            error.labels.retain(|(span, _)| *span != Span::default());
            texts.push(error.render(sources, false));
            diagnostics.push(Diagnostic::new(error, sources));
        }
        Self { text: texts.join("\n\n"), diagnostics, findings: Vec::new() }
    }

    pub(super) fn of_findings(findings: Vec<Finding>, sources: &Sources) -> Self {
        let rendered = Self::render(findings.iter().map(|it| (*it.diagnostic).clone()), sources);
        Self { findings, ..rendered }
    }

    /// All that it prints, as data.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// What the kernel did wrong. It is empty if the source, an input or the call was at fault.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

/// Makes an error of running out of the host's memory.
pub(super) fn within_memory<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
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
