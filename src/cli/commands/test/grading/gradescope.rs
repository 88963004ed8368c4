//! One student's marks and feedback, as Gradescope's `results.json`.

use anstream::adapter::strip_str;
use serde_json::{Value, json};

use super::gradebook::Gradebook;
use crate::cli::commands::test::results::{Tested, Verdict};
use crate::runner::grading::{Outcome, sum};

/// Gradescope grades one student at a time, so there must be one submission.
pub fn results(book: &Gradebook<'_>) -> Result<Value, String> {
    let graded = book.rows.iter().filter(|row| row[0].verdict != Verdict::Skipped);
    let [results] = graded.collect::<Vec<_>>()[..] else {
        let files: Vec<_> = book.rows.iter().map(|row| row[0].file.as_str()).take(5).collect();
        return Err(format!(
            "Gradescope takes one submission, and there are several: {}",
            files.join(", ")
        ));
    };
    let mut names = book.mark_names();
    let mut tests = Vec::new();
    for tested in results {
        let Some(score) = &tested.score else { return Err(feedback(tested, None)) };
        for (mark, name) in score.marks.iter().zip(&mut names) {
            let output = match mark.outcome {
                Outcome::Void => {
                    "This earns nothing, because of the error that is shown above.".into()
                }
                _ => feedback(tested, Some(&mark.name)),
            };
            tests.push(json!({
                "name": name,
                "name_format": "text",
                "score": mark.points,
                "max_score": mark.out_of,
                "status": if mark.outcome == Outcome::Met { "passed" } else { "failed" },
                "output": output,
                "output_format": "text",
                "visibility": if mark.hidden { "hidden" } else { "visible" },
            }));
        }
    }
    let total = sum(results.iter().flat_map(|tested| &tested.score).map(|score| score.total));
    let output: String = results.iter().map(|tested| feedback(tested, None)).collect();
    Ok(file(total, &output, tests))
}

/// Gradescope needs a file in any case, or it tells the student only that the autograder failed.
pub fn ungraded(why: &str) -> Value {
    file(0.0, &format!("This could not be graded. {why}"), Vec::new())
}

fn file(score: f64, output: &str, tests: Vec<Value>) -> Value {
    json!({
        "score": score,
        "output": output,
        "output_format": "text",
        // It has the total, hidden marks and all.
        "stdout_visibility": "hidden",
        "tests": tests,
    })
}

/// What went wrong with one mark, or apart from any.
fn feedback(tested: &Tested, mark: Option<&str>) -> String {
    let own = tested.shown.explanations.iter().filter(|(name, _)| name.as_deref() == mark);
    let texts: Vec<_> = own.map(|(_, text)| strip_str(text).to_string()).collect();
    texts.join("\n")
}
