//! What is wrong with a source, and where its names are, as data.

use std::ops::Range;

use crate::assemble::{self, Input, NameKind};
use crate::base::diagnostic::{self, Sources, Span};
use crate::base::host_memory;

/// A stretch of source text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file's name.
    pub file: String,
    /// The line that it starts on, counted from 1.
    pub line: u32,
    /// The bytes of that line that it covers. They go past the line's end if it takes several.
    pub columns: Range<usize>,
}

impl Location {
    fn new(span: Span, sources: &Sources) -> Self {
        let file = sources.file(span);
        let line = sources.line(span);
        let start = span.start as usize - file.line_range(line).start;
        Self { file: file.name.clone(), line, columns: start..start + span.range().len() }
    }
}

/// One thing that is wrong with a source or with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// What is wrong, in a sentence.
    pub message: String,
    /// Places, each with a remark that may be empty. The first is where the mistake is.
    pub labels: Vec<(Location, String)>,
    /// More facts about it.
    pub notes: Vec<String>,
    /// What to try.
    pub help: Option<String>,
}

impl Diagnostic {
    pub(super) fn new(inner: diagnostic::Diagnostic, sources: &Sources) -> Self {
        let diagnostic::Diagnostic { message, labels, notes, help, .. } = inner;
        let labels = labels.into_iter().map(|(span, text)| (Location::new(span, sources), text));
        Self { message, labels: labels.collect(), notes, help }
    }
}

/// A name, with where it is defined and used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// As it is written.
    pub name: String,
    /// What it stands for.
    pub kind: NameKind,
    /// Its declaration, or the first write of a `.sasm` register.
    pub location: Location,
    /// Every other place that names it, in order.
    pub uses: Vec<Location>,
}

/// What could be understood of a text, however broken it is. This is what an editor needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Analysis {
    /// Empty if the text assembles.
    pub diagnostics: Vec<Diagnostic>,
    /// What assembles and is hardly ever meant, such as a register that is never read.
    pub warnings: Vec<Diagnostic>,
    /// In the order of the text.
    pub definitions: Vec<Definition>,
}

impl Analysis {
    /// `name` is the file's, and its ending says whether the text is `.sasm` or PTX. `include` is
    /// given the including file's name and the path as written. It returns the included file's name
    /// and text, or why there is no such file.
    pub fn new(
        name: &str,
        text: &str,
        mut include: impl FnMut(&str, &str) -> Result<(String, String), String>,
    ) -> Self {
        let input = Input { name, text, overrides: &[] };
        let assembly = match host_memory::catch(|| assemble::analyze(&input, &mut include)) {
            Ok(assembly) => assembly,
            Err(error) => {
                let diagnostics = vec![Diagnostic::new(*error, &Sources::default())];
                return Self { diagnostics, warnings: Vec::new(), definitions: Vec::new() };
            }
        };
        let sources = &assembly.module.sources;
        let definition = |assemble::Definition { name, kind, span, uses }| Definition {
            name,
            kind,
            location: Location::new(span, sources),
            uses: uses.into_iter().map(|span| Location::new(span, sources)).collect(),
        };
        let diagnostics = assembly.diagnostics.into_iter();
        Self {
            diagnostics: diagnostics.map(|error| Diagnostic::new(error, sources)).collect(),
            warnings: assembly
                .script
                .warnings
                .into_iter()
                .map(|it| Diagnostic::new(it, sources))
                .collect(),
            definitions: assembly.definitions.into_iter().map(definition).collect(),
        }
    }
}
