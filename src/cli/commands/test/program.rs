//! Tests one program: against the checker, its expectations and its snapshots.

use std::path::Path;

use super::results::{Tested, Verdict};
use super::subject::{Launches, Subject};
use super::{Arguments, snapshot, trace};
use crate::base::diagnostic::plural;
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal};

fn load<'a>(path: &Path, arguments: &'a Arguments) -> Result<Box<dyn Subject + 'a>, Refusal> {
    if cuda::is_source(path) && !arguments.flags.has_launch() {
        #[cfg(all(feature = "cuda", target_os = "linux"))]
        return Ok(Box::new(super::whole_program::WholeProgram::new(path, arguments)?));
        #[cfg(not(all(feature = "cuda", target_os = "linux")))]
        return Err(String::from("this warpstep runs no host code, so it needs `--launch`").into());
    }
    Ok(Box::new(Launches::new(path, arguments)?))
}

/// `is_named` says that the command line names the file itself.
pub fn test(
    path: &Path,
    is_named: bool,
    arguments: &Arguments,
    console: &mut Console,
) -> Result<Tested, Refusal> {
    let subject = load(path, arguments)?;
    let (module, script) = subject.program();
    let is_whole = cuda::is_source(path) && !arguments.flags.has_launch();
    let has_snapshots = !script.snapshots.is_empty();
    let wants_trace =
        arguments.update && is_named && !has_snapshots && script.snapshots_skipped == 0;
    let is_traced = !is_whole && (trace::path(path).exists() || wants_trace);

    let mut tested = Tested::nothing();
    if is_whole || has_snapshots || is_traced || !script.steps.is_empty() {
        for &seed in script.seeds() {
            tested = subject.run(seed, None, &mut *arguments.executor(), console)?;
            if tested.verdict == Verdict::Failed {
                break;
            }
        }
    }
    if script.seeds().len() > 1 {
        tested.shown.remarks.push(plural(script.seeds().len(), "seed"));
    }
    // Neither kind of snapshot is stored for a run that fails.
    let has_failed = tested.verdict == Verdict::Failed;
    if is_traced {
        trace::judge(&mut tested, &*subject, path, arguments.update, console)?;
    }
    for spec in &script.snapshots {
        let test = snapshot::Test {
            subject: &*subject,
            spec,
            program: path,
            has_failed,
            update: arguments.update,
        };
        test.judge(&mut tested, console)?;
    }
    // What flags ask for says nothing of the file's own snapshots.
    if arguments.snapshot.is_empty() && !arguments.flags.has_launch() && !script.has_other_inputs {
        snapshot::find_orphans(&mut tested, path, script);
    }
    let why = "flags replace the inputs";
    tested.skip(script.expectations_skipped, "expectation", why);
    tested.skip(script.snapshots_skipped, "snapshot", why);
    tested.settle();
    tested.shown.is_timed = script.expects_timing();
    tested.shown.is_compiled = is_whole || cuda::has_compiled(&module.sources);
    tested.shown.constants_set = script.constants_set.clone();
    tested.shown.has_snapshot = is_traced || has_snapshots;
    tested.shown.is_seeded = script.seeds.is_some();
    Ok(tested)
}
