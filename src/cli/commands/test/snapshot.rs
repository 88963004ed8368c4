//! Holds a run to the snapshots that its program asks for.

use std::path::Path;

use super::results::{SnapshotResult, SnapshotState, Tested, Verdict};
use super::subject::Subject;
use crate::base::show::{one_line, visible};
use crate::cli::io::console::{BOLD, Console, Refusal};
use crate::cli::io::{diff, snapshots};
use crate::device::Executor;
use crate::ir::script::{Script, SnapshotSpec};
use crate::runner;
use crate::tools::snapshot::{Recorder, explain, text};

pub struct Test<'a> {
    pub subject: &'a dyn Subject,
    pub spec: &'a SnapshotSpec,
    pub program: &'a Path,
    /// Whether the program has a finding, or an expectation that does not hold.
    pub has_failed: bool,
    pub update: bool,
}

/// Nobody is there to review a file.
fn is_ci() -> bool {
    let is_off = |value: std::ffi::OsString| {
        ["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
    };
    std::env::var_os("CI").is_some_and(|value| !is_off(value))
}

impl Test<'_> {
    /// Adds the comparison to the result of the run.
    pub fn judge(&self, tested: &mut Tested, console: &mut Console) -> Result<(), Refusal> {
        let Self { subject, spec, has_failed, update, .. } = *self;
        let (module, script) = subject.program();
        let refuse = Refusal::within(&module.sources);
        let stored = snapshots::path(self.program, spec.name.as_deref());
        let file = stored.display().to_string();
        let old = snapshots::read(&stored)?;
        let model = spec.model.as_ref().map(runner::model).transpose().map_err(&refuse)?;
        let mut run = |executor: &mut dyn Executor| subject.run(0, model, executor, console);
        let mut recorder = Recorder::new(spec, script);
        run(&mut recorder)?;
        let snapshot = match recorder.finish() {
            // A fault may have kept the run from the launch that it asks for.
            Err(_) if has_failed => return Ok(()),
            taken => taken.map_err(&refuse)?,
        };

        let remark =
            spec.name.as_ref().map_or("snapshot".into(), |name| format!("snapshot {name}"));
        let mut result = SnapshotResult::new(&file, SnapshotState::Matches);
        if old.as_deref().map(text::plain) == Some(snapshot.text()) {
            if !is_ci() {
                snapshots::discard(&stored)?;
            }
            tested.add(Verdict::Passed, &remark);
        } else if update && !has_failed {
            snapshots::accept(&stored, &snapshot.commented)?;
            result.state = SnapshotState::Updated;
            tested.add(Verdict::Updated, &remark);
        } else {
            let (headline, details) = match &old {
                Some(old) => {
                    let why = explain(old, &snapshot, spec, &mut |executor| drop(run(executor)));
                    let why = why.unwrap_or("the stored text is not as warpstep wrote it".into());
                    let diff = diff::shorten(&diff::of_snapshots(old, &snapshot.commented, &file));
                    let details = format!("{}\n\n{}\n", visible(&why), diff::paint(&diff));
                    result = SnapshotResult { explanation: Some(why), diff: Some(diff), ..result };
                    result.state = SnapshotState::Differs;
                    (format!("the run differs from {file}"), details)
                }
                None => {
                    result.state = SnapshotState::Missing;
                    (format!("{file} is missing"), String::new())
                }
            };
            let advice = match has_failed {
                true => "The snapshot of a run that fails is not stored.",
                false if is_ci() => {
                    "Since CI is set, the new one is not kept. `--update` would store it."
                }
                false => {
                    let why = result.explanation.as_deref().unwrap_or_default();
                    snapshots::set_aside(&stored, &text::with_remark(why, &snapshot.commented))?;
                    "The new one waits for `warpstep review`."
                }
            };
            let explanation = format!("{BOLD}{}{BOLD:#}\n{details}{advice}\n", one_line(&headline));
            tested.fail("snapshot", &headline, &explanation);
        }
        tested.snapshots.push(result);
        Ok(())
    }
}

/// Fails a program for each stored snapshot that it no longer asks for.
pub fn find_orphans(tested: &mut Tested, program: &Path, script: &Script) {
    let asked = script.snapshots.iter().map(|spec| snapshots::path(program, spec.name.as_deref()));
    // Some file systems do not tell capitals from small letters.
    let asked: Vec<_> = asked.filter_map(|path| path.canonicalize().ok()).collect();
    for stored in snapshots::stored_for(program) {
        if !stored.canonicalize().is_ok_and(|path| asked.contains(&path)) {
            report_orphan(tested, &stored);
        }
    }
}

pub fn report_orphan(tested: &mut Tested, stored: &Path) {
    let file = stored.display().to_string();
    let (headline, advice) = match snapshots::program_of(stored) {
        Some(program) => (
            format!("{} does not ask for {file}", program.display()),
            "Delete it, or give the program a `.snapshot` for it.",
        ),
        None => {
            (format!("the program of {file} is gone"), "Delete it, or rename it after its program.")
        }
    };
    tested.fail(
        "snapshot",
        &headline,
        &format!("{BOLD}{}{BOLD:#}\n{advice}\n", one_line(&headline)),
    );
    tested.snapshots.push(SnapshotResult::new(&file, SnapshotState::Orphan));
}
