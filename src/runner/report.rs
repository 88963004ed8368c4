//! What a run did. These types are also the shape of `--json`.

use serde::Serialize;

use crate::base::diagnostic::Diagnostic;
use crate::device::LaunchReport;
use crate::engine::{Finding, FindingKind};

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use = "a kernel's faults are among the findings"]
#[non_exhaustive]
pub struct Report {
    /// The text from `printf`, with U+FFFD for any bytes that are not UTF-8.
    pub output: String,
    /// The bytes behind a last U+FFFD, which the next launch may make a character of.
    #[serde(skip)]
    unfinished_character: Vec<u8>,
    /// Faults that no `.expect fault` foresaw, and expectations that do not hold.
    pub findings: Vec<Finding>,
    /// What does not fail the run, with what was waived.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<Finding>,
    /// The launches that started, in order.
    pub launches: Vec<LaunchReport>,
    /// A warning for each `.waive` at which the checker found nothing.
    #[serde(skip)]
    pub(crate) unused_waivers: Vec<Diagnostic>,
    /// How many `.expect` lines held.
    pub expectations_met: usize,
    /// How many were skipped, because they are about faults that only the checker finds.
    #[serde(skip)]
    pub(crate) expectations_unchecked: usize,
    /// How many were skipped, because an observer cut it short.
    #[serde(skip)]
    pub(crate) expectations_abandoned: usize,
    /// Whether an observer cut it short.
    #[serde(skip)]
    pub(crate) abandoned: bool,
}

impl Report {
    /// Whether nothing was found.
    pub fn passed(&self) -> bool {
        self.findings.is_empty()
    }

    /// What is probably a mistake, or untidy, and does not fail the run.
    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.warnings.iter().filter(|warning| !warning.is_waived)
    }

    /// How many warnings cast doubt on the results. A leak says nothing against them.
    pub(crate) fn doubts(&self) -> usize {
        self.warnings().filter(|it| it.kind != FindingKind::Leak).count()
    }

    /// What an earlier launch has been warned of is only counted.
    pub(crate) fn warn(&mut self, warning: Finding) {
        let lines =
            |it: &Finding| (it.kind, it.place.line, it.other.as_ref().map(|other| other.line));
        let is_same = |it: &&mut Finding| {
            !it.is_waived && it.place.file == warning.place.file && lines(it) == lines(&warning)
        };
        match self.warnings.iter_mut().find(is_same) {
            Some(earlier) => earlier.count += warning.count,
            None => self.warnings.push(warning),
        }
    }

    pub(crate) fn add_output(&mut self, bytes: &[u8]) {
        if !self.unfinished_character.is_empty() {
            self.output.pop();
        }
        crate::base::host_memory::require(4 * bytes.len());
        let bytes = [&self.unfinished_character, bytes].concat();
        self.output += &String::from_utf8_lossy(&bytes);
        let last = bytes.utf8_chunks().last();
        self.unfinished_character = last.map_or(Vec::new(), |chunk| chunk.invalid().into());
    }
}
