//! Holds a program's trace to the `.trace` file that is stored beside it.

use std::path::{Path, PathBuf};

use super::results::{Tested, Verdict};
use super::subject::Subject;
use crate::base::files;
use crate::base::show::visible;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::diff;
use crate::cli::io::output::{Output, Purpose};
use crate::tools::trace::{InMemory, Settings, Tracer};

pub fn path(program: &Path) -> PathBuf {
    program.with_extension("trace")
}

/// Adds the comparison to the result of the run.
pub fn judge(
    tested: &mut Tested,
    subject: &dyn Subject,
    program: &Path,
    update: bool,
    console: &mut Console,
) -> Result<(), Refusal> {
    let mut trace = InMemory::default();
    let mut tracer = Tracer::new(Settings::default(), &mut trace);
    // The first run has already found whatever this one can.
    subject.run(0, None, &mut tracer, console)?;
    tracer.finish().map_err(|error| error.to_string())?;
    let trace = trace.into_text();

    let stored = path(program);
    let old = stored.exists().then(|| files::source(&stored)).transpose()?.unwrap_or_default();
    let [old, new] = [&old, &trace].map(|text| tidy(text));
    match tested.verdict {
        _ if old == new => tested.add(Verdict::Passed, "trace"),
        // The trace of a failing run is not one to hold later runs to.
        Verdict::Failed if update => {}
        _ if update => {
            Output::new(&stored, Purpose::Update)?.write(trace.as_bytes())?;
            tested.add(Verdict::Updated, "trace");
        }
        _ => {
            let diff = diff::shorten(&diff::of_texts(
                &old,
                &new,
                [&stored.display().to_string(), "this run"],
            ));
            let advice = "If the new one is right, run again with --update.";
            let explanation =
                format!("{}The trace differs from its snapshot. {advice}\n", diff::paint(&diff));
            tested.fail("trace", "the trace differs from its snapshot", &explanation);
            tested.trace_diff = Some(diff);
        }
    }
    Ok(())
}

/// Line endings and blank space at the ends of lines do not count, since editors change them.
/// Nor does whether control characters are spelled out, as `warpstep trace` has them.
fn tidy(text: &str) -> String {
    visible(text).trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}
