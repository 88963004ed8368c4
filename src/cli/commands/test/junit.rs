//! Results as JUnit XML. Only its `time` attributes differ from run to run.

use std::io::{self, Write};

use anstream::adapter::strip_str;

use super::results::{Tested, Verdict, count};
use crate::base::show::escape;

pub fn write(results: &[Tested], out: &mut dyn Write) -> io::Result<()> {
    let [failures, errors, skipped] =
        [Verdict::Failed, Verdict::Error, Verdict::Skipped].map(|verdict| count(results, verdict));
    let tests = results.len();
    let time: f64 = results.iter().map(|tested| tested.time.as_secs_f64()).sum();
    let totals =
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{time:.3}""#);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {totals}>")?;
    writeln!(out, r#"  <testsuite name="warpstep" {totals} skipped="{skipped}">"#)?;
    for tested in results {
        let name = escape(&tested.file);
        let class = tested.grader.as_deref().unwrap_or("warpstep");
        let time = tested.time.as_secs_f64();
        write!(
            out,
            r#"    <testcase name="{name}" classname="{}" time="{time:.3}""#,
            escape(class)
        )?;
        match outcome(tested) {
            Some(outcome) => writeln!(out, ">\n      {outcome}\n    </testcase>")?,
            None => writeln!(out, "/>")?,
        }
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}

fn outcome(tested: &Tested) -> Option<String> {
    let element = match tested.verdict {
        Verdict::Passed | Verdict::Updated => return None,
        Verdict::Skipped => return Some(r#"<skipped message="nothing to check"/>"#.into()),
        Verdict::Failed => "failure",
        Verdict::Error => "error",
    };
    let (kind, message) = match (tested.findings.first(), tested.errors.first()) {
        (Some(finding), _) => (finding.kind.name(), finding.message.as_str()),
        (None, Some(error)) => ("input", error["message"].as_str().unwrap_or_default()),
        (None, None) => ("trace", "the trace differs from its snapshot"),
    };
    let message = escape(message);
    let text = escape(&strip_str(&tested.explanation).to_string());
    Some(format!(r#"<{element} type="{kind}" message="{message}">{text}</{element}>"#))
}
