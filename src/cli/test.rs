//! `warpstep test`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anstyle::AnsiColor;
use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;
use walkdir::WalkDir;

use super::Status;
use super::console::{self, Console, Refusal};
use super::execute::{Flags, Terminal};
use super::save::Draft;
use crate::diagnostic::plural;
use crate::files;
use crate::finding::Finding;
use crate::host::{Executor, Plain};
use crate::tools::trace::{Settings, Snapshot, Tracer};

const DIFF_LINES_SHOWN: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, and folders to search for .sasm files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Rewrite the .trace snapshots that differ, and create those of files named one by one
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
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
struct Tested {
    file: String,
    verdict: Verdict,
    expectations_met: usize,
    findings: Vec<Finding>,
    errors: Vec<Value>,
    trace_diff: Option<String>,
    /// What was checked, in a few words.
    #[serde(skip)]
    remark: String,
    #[serde(skip)]
    explanation: String,
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let mut results = Vec::new();
    for root in &arguments.paths {
        for (path, found) in programs(root) {
            let tested = found
                .map_err(Refusal::from)
                .and_then(|()| test(&path, path == *root, arguments, console));
            let tested = tested.unwrap_or_else(|refusal| Tested {
                verdict: Verdict::Error,
                errors: refusal.to_json(),
                explanation: refusal.render(true),
                ..Tested::default()
            });
            let tested = Tested { file: path.display().to_string(), ..tested };
            show(&tested, console);
            results.push(tested);
        }
    }
    let count = |verdict| results.iter().filter(|tested| tested.verdict == verdict).count();
    let totals = Verdict::ALL.into_iter().filter(|&verdict| count(verdict) > 0);
    let totals: Vec<_> =
        totals.map(|verdict| format!("{} {}", count(verdict), verdict.look().1)).collect();
    console.print(&format!("\n{}\n", totals.join(", ")));
    console.json(&json!({ "tests": results }));
    Ok(match (count(Verdict::Error), count(Verdict::Failed)) {
        (0, 0) if count(Verdict::Skipped) < results.len() => Status::Success,
        (0, 1..) => Status::KernelAtFault,
        _ => Status::InputAtFault,
    })
}

/// A file itself, or the programs under a folder in the order of their names.
fn programs(root: &Path) -> Vec<(PathBuf, Result<(), String>)> {
    if !root.is_dir() {
        return vec![(root.into(), Ok(()))];
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_visible);
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) => {
            let is_program =
                entry.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("sasm"));
            (is_program && !entry.file_type().is_dir()).then(|| (entry.path().into(), Ok(())))
        }
        Err(error) => Some((root.into(), Err(error.to_string()))),
    });
    match found.collect::<Vec<_>>() {
        none if none.is_empty() => {
            vec![(root.into(), Err(format!("there is no .sasm file under {}", root.display())))]
        }
        found => found,
    }
}

fn test(
    path: &Path,
    is_named: bool,
    arguments: &Arguments,
    console: &mut Console,
) -> Result<Tested, Refusal> {
    let (module, script) = arguments.flags.assemble(path)?;
    let (module, stored) = (Arc::new(module), path.with_extension("trace"));
    let is_traced = stored.exists() || arguments.update && is_named;
    let mut tested = Tested { remark: "nothing to check".into(), ..Tested::default() };
    if script.steps.is_empty() && !is_traced {
        return Ok(tested);
    }
    let mut session = arguments.flags.start(&module, &script, console)?;
    let mut snapshot = Snapshot::default();
    let mut tracer = Tracer::new(Settings::default(), &mut snapshot);
    let executor: &mut dyn Executor = if is_traced { &mut tracer } else { &mut Plain };
    let report = session.run(&script.steps, executor, &mut Terminal::new(console, None));
    let report = report.map_err(Refusal::within(&module.sources))?;
    tracer.finish().map_err(|error| error.to_string())?;

    let mut checked = Vec::new();
    if report.expectations_met > 0 {
        checked.push(plural(report.expectations_met, "expectation"));
    }
    tested.explanation = console::render(
        report.findings.iter().map(|finding| &*finding.diagnostic),
        &module.sources,
        true,
    );
    tested.verdict =
        if is_traced || !checked.is_empty() { Verdict::Passed } else { Verdict::Skipped };
    if is_traced {
        checked.push("trace".into());
        let trace = snapshot.into_text();
        let old = stored.exists().then(|| files::source(&stored)).transpose()?.unwrap_or_default();
        match diff(&old, &trace, &stored) {
            None => {}
            // The trace of a failing run is not one to hold later runs to.
            Some(_) if arguments.update && !report.passed() => {}
            Some(_) if arguments.update => {
                Draft::new(&stored, |out| out.write_all(trace.as_bytes()))?.commit()?;
                tested.verdict = Verdict::Updated;
            }
            Some(diff) => {
                tested.explanation += &paint(&diff);
                (tested.verdict, tested.trace_diff) = (Verdict::Failed, Some(diff));
            }
        }
    }
    if !report.passed() || tested.verdict == Verdict::Failed {
        (tested.verdict, tested.remark) = (Verdict::Failed, String::new());
    } else if !checked.is_empty() {
        tested.remark = checked.join(", ");
    }
    Ok(Tested { expectations_met: report.expectations_met, findings: report.findings, ..tested })
}

/// Line endings and blank space at the ends of lines do not count, since editors change them.
fn diff(old: &str, new: &str, path: &Path) -> Option<String> {
    let tidy = |text: &str| {
        text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect::<String>()
    };
    let (old, new) = (tidy(old), tidy(new));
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

fn show(tested: &Tested, console: &mut Console) {
    let (word, _, color) = tested.verdict.look();
    let style = color.on_default().bold();
    let remark =
        if tested.remark.is_empty() { String::new() } else { format!(" ({})", tested.remark) };
    let gap = if tested.explanation.is_empty() { "" } else { "\n" };
    console.print(&format!(
        "{style}{word:7}{style:#} {}{remark}\n{}{gap}",
        tested.file, tested.explanation
    ));
}
