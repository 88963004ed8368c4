//! Holds a program's trace to the one that is stored beside it.

use std::path::Path;
use std::time::Duration;

use anstyle::AnsiColor;
use similar::TextDiff;

use super::results::{Tested, Verdict};
use crate::base::diagnostic::plural;
use crate::base::files;
use crate::base::show::visible;
use crate::cli::io::output::{Output, Purpose};

const DIFF_LINES_SHOWN: usize = 60;

/// Adds the comparison to the result of the run.
pub fn judge(tested: &mut Tested, trace: &str, stored: &Path, update: bool) -> Result<(), String> {
    let has_failed = tested.verdict == Verdict::Failed;
    if !has_failed {
        tested.verdict = Verdict::Passed;
        tested.remark = match tested.expectations_met {
            0 => "trace".into(),
            _ => format!("{}, trace", tested.remark),
        };
    }
    let old = stored.exists().then(|| files::source(stored)).transpose()?.unwrap_or_default();
    match diff(&old, trace, stored) {
        None => {}
        // The trace of a failing run is not one to hold later runs to.
        Some(_) if update && has_failed => {}
        Some(_) if update => {
            Output::new(stored, Purpose::Update)?.write(trace.as_bytes())?;
            tested.verdict = Verdict::Updated;
        }
        Some(diff) => {
            tested.remark.clear();
            tested.explanation += &paint(&diff);
            tested.verdict = Verdict::Failed;
            tested.trace_diff = Some(diff);
        }
    }
    Ok(())
}

/// Line endings and blank space at the ends of lines do not count, since editors change them.
/// Nor does whether control characters are spelled out, as `warpstep trace` has them.
fn diff(old: &str, new: &str, path: &Path) -> Option<String> {
    let tidy = |text: &str| {
        let text = visible(text);
        text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect::<String>()
    };
    let old = tidy(old);
    let new = tidy(new);
    (old != new).then(|| {
        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&old, &new);
        let text = diff
            .unified_diff()
            .context_radius(2)
            .header(&path.display().to_string(), "this run")
            .to_string();
        let more = text.lines().count().saturating_sub(DIFF_LINES_SHOWN);
        let shown: String = text.split_inclusive('\n').take(DIFF_LINES_SHOWN).collect();
        if more == 0 { shown } else { format!("{shown}... and {} more\n", plural(more, "line")) }
    })
}

fn paint(diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.bytes().next() {
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'+') => AnsiColor::Green.on_default(),
            _ => anstyle::Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    diff.lines().map(line).collect::<String>()
        + "The trace differs from its snapshot. If the new one is right, run again with --update.\n"
}
