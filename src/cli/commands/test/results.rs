//! What came of testing one file, and how that is shown.

use std::time::Duration;

use anstyle::AnsiColor;
use serde::Serialize;
use serde_json::Value;

use crate::base::diagnostic::{Sources, plural};
use crate::base::show::visible;
use crate::cli::io::console;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::engine::Finding;
use crate::runner::Report;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Updated,
    Failed,
    /// The file, and not its kernel, is at fault.
    Error,
    /// It has nothing to check.
    #[default]
    Skipped,
}

impl Verdict {
    const ALL: [Self; 5] = [Self::Passed, Self::Updated, Self::Failed, Self::Error, Self::Skipped];

    /// Its word beside a file, its word in the totals, and its colour.
    fn look(self) -> (&'static str, &'static str, AnsiColor) {
        match self {
            Self::Passed => ("ok", "passed", AnsiColor::Green),
            Self::Updated => ("updated", "updated", AnsiColor::Cyan),
            Self::Failed => ("FAILED", "failed", AnsiColor::Red),
            Self::Error => ("ERROR", "with errors", AnsiColor::Red),
            Self::Skipped => ("skipped", "with nothing to check", AnsiColor::Yellow),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Tested {
    pub file: String,
    /// The program that a submission was put into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grader: Option<String>,
    pub verdict: Verdict,
    pub expectations_met: usize,
    pub findings: Vec<Finding>,
    pub errors: Vec<Value>,
    pub trace_diff: Option<String>,
    /// What was checked, in a few words.
    #[serde(skip)]
    pub remark: String,
    /// With terminal styles.
    #[serde(skip)]
    pub explanation: String,
    #[serde(skip)]
    pub time: Duration,
    /// Whether it has an expectation on cycles.
    #[serde(skip)]
    pub is_timed: bool,
    /// Whether it has a snapshot.
    #[serde(skip)]
    pub is_traced: bool,
}

impl Tested {
    pub fn nothing() -> Self {
        Self { remark: "nothing to check".into(), ..Self::default() }
    }

    pub fn refused(refusal: &Refusal, verdict: Verdict) -> Self {
        let errors = refusal.to_json();
        let explanation = refusal.render(true);
        Self { verdict, errors, explanation, ..Self::default() }
    }

    pub fn ran(report: Report, sources: &Sources, was_checked: bool) -> Self {
        let (verdict, remark) = match report.expectations_met {
            _ if !report.passed() => (Verdict::Failed, String::new()),
            0 if was_checked => (Verdict::Passed, "no findings".into()),
            0 => return Self::nothing(),
            met => (Verdict::Passed, plural(met, "expectation")),
        };
        let Report { expectations_met, findings, .. } = report;
        let diagnostics = findings.iter().map(|finding| &*finding.diagnostic);
        let explanation = console::render(diagnostics, sources, true);
        Self { verdict, remark, expectations_met, findings, explanation, ..Self::default() }
    }

    pub fn show(&self, console: &mut Console) {
        let (word, _, color) = self.verdict.look();
        let style = color.on_default().bold();
        let remark =
            if self.remark.is_empty() { String::new() } else { format!(" ({})", self.remark) };
        let gap = if self.explanation.is_empty() { "" } else { "\n" };
        // A file's name must not pass for another line of the results.
        let file = visible(&self.file).replace('\n', "\\n");
        console
            .print(&format!("{style}{word:7}{style:#} {file}{remark}\n{}{gap}", self.explanation));
    }
}

pub fn count(results: &[Tested], verdict: Verdict) -> usize {
    results.iter().filter(|tested| tested.verdict == verdict).count()
}

/// `3 passed, 1 failed`.
pub fn totals(results: &[Tested]) -> String {
    let total = |verdict: Verdict| match count(results, verdict) {
        0 => None,
        count => Some(format!("{count} {}", verdict.look().1)),
    };
    Verdict::ALL.into_iter().filter_map(total).collect::<Vec<_>>().join(", ")
}

pub fn status(results: &[Tested]) -> Status {
    match (count(results, Verdict::Error), count(results, Verdict::Failed)) {
        (0, 0) if count(results, Verdict::Skipped) < results.len() => Status::Success,
        (0, 1..) => Status::KernelAtFault,
        _ => Status::InputAtFault,
    }
}
