//! What came of testing one file, and how that is shown.

use std::time::Duration;

use anstyle::AnsiColor;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::diagnostic::{Sources, plural};
use crate::base::show::one_line;
use crate::cli::io::console;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::engine::Finding;
use crate::runner::Report;
use crate::runner::grading::{Mark, sum};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Updated,
    Failed,
    /// The file, and not its kernel, is at fault.
    Error,
    /// It has nothing to check, or not all of it could be checked.
    #[default]
    Skipped,
}

impl Verdict {
    const ALL: [Self; 5] = [Self::Passed, Self::Updated, Self::Failed, Self::Error, Self::Skipped];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        if self == Self::Error { "error" } else { self.look().1 }
    }

    /// Its word beside a file, its word in the totals, and its colour.
    fn look(self) -> (&'static str, &'static str, AnsiColor) {
        match self {
            Self::Passed => ("ok", "passed", AnsiColor::Green),
            Self::Updated => ("updated", "updated", AnsiColor::Cyan),
            Self::Failed => ("FAILED", "failed", AnsiColor::Red),
            Self::Error => ("ERROR", "with errors", AnsiColor::Red),
            Self::Skipped => ("skipped", "skipped", AnsiColor::Yellow),
        }
    }
}

/// This is also the shape of `--json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Tested {
    pub file: String,
    /// The program that a submission was put into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grader: Option<String>,
    pub verdict: Verdict,
    pub expectations_met: usize,
    pub findings: Vec<Value>,
    pub errors: Vec<Value>,
    pub trace_diff: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshots: Vec<SnapshotResult>,
    #[serde(flatten)]
    pub score: Option<Score>,
    #[serde(skip)]
    pub shown: Shown,
}

#[derive(Serialize, Deserialize)]
pub struct SnapshotResult {
    pub file: String,
    pub state: SnapshotState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SnapshotState {
    Matches,
    Updated,
    Differs,
    Missing,
    Orphan,
}

impl SnapshotResult {
    pub fn new(file: &str, state: SnapshotState) -> Self {
        Self { file: file.into(), state, explanation: None, diff: None }
    }
}

/// Of a submission.
#[derive(Serialize, Deserialize)]
pub struct Score {
    pub marks: Vec<Mark>,
    pub total: f64,
    pub out_of: f64,
    /// Each launch of the submission's kernels, with its seed and its counters.
    pub launches: Vec<Value>,
}

impl Score {
    pub fn new(marks: Vec<Mark>, launches: Vec<Value>) -> Self {
        let total = sum(marks.iter().map(|mark| mark.points));
        let out_of = sum(marks.iter().map(|mark| mark.out_of));
        Self { marks, total, out_of, launches }
    }
}

/// What is said of a result outside its JSON. A student may read all of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Shown {
    /// What was checked, each in a few words.
    pub remarks: Vec<String>,
    /// What could not be checked, and why.
    pub skipped: Vec<String>,
    /// The kind and the message of the first thing that went wrong.
    pub headline: Option<(String, String)>,
    /// All that went wrong, with terminal styles. Each has the name of the mark that it has cost.
    pub explanations: Vec<(Option<String>, String)>,
    pub time: Duration,
    /// Whether it has an expectation on cycles.
    pub is_timed: bool,
    /// Whether nvcc had a part in it.
    pub is_compiled: bool,
    pub constants_set: Vec<String>,
    pub has_snapshot: bool,
    pub is_seeded: bool,
}

impl Shown {
    pub fn explanation(&self) -> String {
        Vec::from_iter(self.explanations.iter().map(|(_, text)| text.as_str())).join("\n")
    }
}

const NOTHING_TO_CHECK: &str = "nothing to check";
const NO_FINDINGS: &str = "no findings";

impl Tested {
    pub fn nothing() -> Self {
        Self::default()
    }

    pub fn refused(refusal: &Refusal, verdict: Verdict) -> Self {
        let mut tested = Self { errors: refusal.to_json(), ..Self::default() };
        let first = tested.errors.first().and_then(|error| error["message"].as_str());
        let message = first.unwrap_or_default().to_owned();
        tested.fail("input", &message, &refusal.render(true));
        Self { verdict, ..tested }
    }

    pub fn ran(report: Report, sources: &Sources, was_checked: bool) -> Self {
        let mut tested = Self { expectations_met: report.expectations_met, ..Self::default() };
        match report.expectations_met {
            0 if was_checked => tested.add(Verdict::Passed, NO_FINDINGS),
            0 => {}
            met => tested.add(Verdict::Passed, &plural(met, "expectation")),
        }
        let warnings = report.doubts();
        if warnings > 0 {
            tested.add(Verdict::Passed, &format!("{} from `check`", plural(warnings, "warning")));
        }
        for finding in &report.findings {
            tested.findings.push(json!(finding));
            tested.explain(finding, sources, None);
        }
        tested.skip(report.expectations_unchecked, "expectation", "the checker is off");
        tested
    }

    /// Takes in one more thing that has `Passed` or been `Updated`.
    pub fn add(&mut self, verdict: Verdict, remark: &str) {
        self.shown.remarks.retain(|earlier| earlier != NO_FINDINGS);
        self.shown.remarks.push(remark.into());
        if matches!(self.verdict, Verdict::Skipped | Verdict::Passed) {
            self.verdict = verdict;
        }
    }

    pub fn fail(&mut self, kind: &str, message: &str, explanation: &str) {
        self.cost(None, (kind, message), explanation);
    }

    /// The same for what has cost a mark.
    pub fn cost(&mut self, mark: Option<String>, (kind, message): (&str, &str), explanation: &str) {
        self.verdict = Verdict::Failed;
        self.shown.headline.get_or_insert((kind.into(), message.into()));
        self.shown.explanations.push((mark, explanation.into()));
    }

    pub fn explain(&mut self, finding: &Finding, sources: &Sources, mark: Option<String>) {
        let explanation = console::render([&*finding.diagnostic], sources, true);
        self.cost(mark, (finding.kind.name(), &finding.message), &explanation);
    }

    pub fn skip(&mut self, count: usize, noun: &str, why: &str) {
        if count > 0 {
            self.shown.skipped.push(format!("{} not judged, since {why}", plural(count, noun)));
        }
    }

    /// A file of which a part was skipped has not passed.
    pub fn settle(&mut self) {
        if !self.shown.skipped.is_empty()
            && matches!(self.verdict, Verdict::Passed | Verdict::Updated)
        {
            self.verdict = Verdict::Skipped;
        }
    }

    /// What was checked, or why it was not, in a few words.
    pub fn remark(&self) -> String {
        match (self.verdict, &self.score) {
            (Verdict::Skipped, _) if self.shown.skipped.is_empty() => NOTHING_TO_CHECK.into(),
            (Verdict::Skipped, _) => self.shown.skipped.join("; "),
            (_, Some(Score { marks, total, out_of, .. })) if !marks.is_empty() => {
                format!("{total} of {out_of} point{}", if *out_of == 1.0 { "" } else { "s" })
            }
            (Verdict::Failed | Verdict::Error, _) => String::new(),
            _ => self.shown.remarks.join(", "),
        }
    }

    pub fn show(&self, console: &mut Console) {
        let (word, _, color) = self.verdict.look();
        let style = color.on_default().bold();
        let remark = Some(self.remark()).filter(|it| !it.is_empty());
        let remark = remark.map(|remark| format!(" ({})", one_line(&remark))).unwrap_or_default();
        let explanation = self.shown.explanation();
        let gap = if explanation.is_empty() { "" } else { "\n" };
        let file = one_line(&self.file);
        console.print(&format!("{style}{word:7}{style:#} {file}{remark}\n{explanation}{gap}"));
    }
}

pub fn worst(verdicts: impl Iterator<Item = Verdict> + Clone) -> Verdict {
    let worse = [Verdict::Error, Verdict::Failed, Verdict::Skipped];
    worse.into_iter().find(|&bad| verdicts.clone().any(|it| it == bad)).unwrap_or(Verdict::Passed)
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
