//! Results as JUnit XML. Only its `time` attributes differ from run to run.

use std::io::{self, Write};

use anstream::adapter::strip_str;

use super::results::{Tested, Verdict, count};
use crate::base::show::escape;

pub fn write(results: &[Tested], out: &mut dyn Write) -> io::Result<()> {
    let [failures, errors, skipped] =
        [Verdict::Failed, Verdict::Error, Verdict::Skipped].map(|verdict| count(results, verdict));
    let tests = results.len();
    let time: f64 = results.iter().map(|tested| tested.shown.time.as_secs_f64()).sum();
    let totals =
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{time:.3}""#);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {totals}>")?;
    writeln!(out, r#"  <testsuite name="warpstep" {totals} skipped="{skipped}">"#)?;
    for tested in results {
        let name = escape(&tested.file);
        let class = tested.grader.as_deref().unwrap_or("warpstep");
        let time = tested.shown.time.as_secs_f64();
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
        Verdict::Skipped => {
            return Some(format!(r#"<skipped message="{}"/>"#, escape(&tested.remark())));
        }
        Verdict::Failed => "failure",
        Verdict::Error => "error",
    };
    let (kind, message) = tested.shown.headline.clone().unwrap_or_default();
    let message = escape(&message);
    let text = escape(&strip_str(&tested.shown.explanation()).to_string());
    Some(format!(r#"<{element} type="{kind}" message="{message}">{text}</{element}>"#))
}
