//! `warpstep test`.

mod grading;
mod junit;
mod program;
pub mod results;
pub mod search;
pub mod snapshot;
pub mod subject;
mod trace;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod whole_program;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use crate::assemble::Loader;
use crate::base::diagnostic::Diagnostic;
use crate::base::files;
use crate::cli::flags::directives::{self, Directive};
use crate::cli::io::console::{Console, Refusal, within_memory};
use crate::cli::io::output::{Draft, Purpose};
use crate::cli::io::status::Status;
use crate::cli::io::unused;
use crate::cli::running::execute::{self, Flags};
use crate::device::{Executor, Plain};
use crate::ir::Module;
use crate::ir::script::{Contents, Script};
use crate::tools::check::Checker;
use results::{Tested, Verdict};
use search::Found;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, and folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Store the snapshots that are new or differ, with no review
    #[arg(long, conflicts_with = "submissions")]
    update: bool,
    /// A snapshot in place of the file's, with options such as --snapshot='block 0, values'
    #[arg(long, value_name = "OPTIONS", conflicts_with = "submissions")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    snapshot: Vec<String>,
    /// Run on this many seeds of the `random` buffers, or on those of a list such as 17,4021
    #[arg(long, value_name = "N|LIST")]
    seeds: Option<String>,
    /// Do not look for races, uninitialised reads and broken barriers
    #[arg(long)]
    no_check: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Grading")]
struct GradingFlags {
    /// Grade these files, or those in these folders: each replaces `.include ... as student`
    #[arg(long, value_name = "PATH", num_args = 1..)]
    submissions: Vec<PathBuf>,
    /// The name after `as` in the include that a submission replaces
    #[arg(long = "as", value_name = "NAME", default_value = "student", requires = "submissions")]
    prefix: String,
    /// Write a row of marks for each submission, as CSV
    #[arg(long, value_name = "FILE", requires = "submissions")]
    marks: Option<PathBuf>,
    /// Write the marks and the feedback of one submission as Gradescope's results.json
    #[arg(long, value_name = "FILE", requires = "submissions")]
    gradescope: Option<PathBuf>,
    /// The memory that each submission may take, in MiB [default: 2048, and more for large buffers]
    #[arg(long, value_name = "MIB", requires = "submissions")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 40))]
    max_memory: Option<u64>,
    /// For a process that grades one submission: the grader
    #[arg(long, hide = true)]
    worker_grader: Option<PathBuf>,
    /// And the submission. Without one, the grader runs as it is written
    #[arg(long, hide = true)]
    worker_submission: Option<PathBuf>,
}

impl Arguments {
    fn executor(&self) -> Box<dyn Executor> {
        if self.no_check { Box::new(Plain) } else { Box::new(Checker::default()) }
    }

    fn overrides(&self) -> Result<Vec<Directive>, String> {
        let mut overrides = self.flags.overrides()?;
        overrides.extend(self.snapshot.iter().map(|flag| directives::snapshot(flag)));
        overrides.extend(self.seeds.as_deref().map(directives::seeds));
        Ok(overrides)
    }

    fn assemble(&self, path: &Path, load: &mut Loader<'_>) -> Result<(Module, Script), Refusal> {
        let (module, mut script) =
            execute::assemble((path, &self.flags.cuda), &self.overrides()?, load)?;
        let is_random =
            script.buffers.values().any(|it| matches!(it.contents, Contents::Random { .. }));
        // Among many programs, the flag is only for those that it can change.
        let is_among_many = self.grading.submissions.is_empty() && self.paths != [path];
        match script.seeds {
            Some(_) if !is_random && self.seeds.is_some() && is_among_many => script.seeds = None,
            Some((_, span)) if !is_random => {
                let why =
                    Diagnostic::at(span, "seeds change only `random` buffers, and there is none");
                return Err(Refusal::new([*why], &module.sources));
            }
            _ => {}
        }
        Ok((module, script))
    }
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let Arguments { paths, grading, .. } = arguments;
    if let Some(grader) = &grading.worker_grader {
        return grading::work(grader, arguments, console);
    }
    paths.iter().chain(&grading.submissions).for_each(|path| files::note_input(path));
    let junit = arguments.junit.as_ref().map(|path| console.outputs.claim(path, Purpose::Result));
    let junit = junit.transpose()?;
    let (results, mut drafts) = match grading.submissions.is_empty() {
        true => (test_all(arguments, console), Vec::new()),
        false => grading::grade_all(arguments, console)?,
    };
    console.print(&format!("\n{}\n", results::totals(&results)));
    warn_of_flags(arguments, &results, console);
    drafts.extend(junit.map(|junit| junit.draft(|out| junit::write(&results, out))).transpose()?);
    Draft::commit(drafts)?;
    console.json(&json!({ "tests": results }));
    Ok(results::status(&results))
}

/// Shows each result at once.
fn test_all(arguments: &Arguments, console: &mut Console) -> Vec<Tested> {
    let mut results = Vec::new();
    for root in &arguments.paths {
        for found in search::programs(root) {
            let start = Instant::now();
            let (tested, path) = match found {
                Found::Program(path) => (
                    within_memory(|| program::test(&path, path == *root, arguments, console)),
                    path,
                ),
                Found::Orphan(path) => {
                    let mut tested = Tested::nothing();
                    snapshot::report_orphan(&mut tested, &path);
                    (Ok(tested), path)
                }
                Found::Unusable(path, why) => (Err(why.into()), path),
            };
            let mut tested = tested.unwrap_or_else(|why| Tested::refused(&why, Verdict::Error));
            tested.file = path.display().to_string();
            tested.shown.time = start.elapsed();
            tested.show(console);
            results.push(tested);
        }
    }
    results
}

fn warn_of_flags(arguments: &Arguments, results: &[Tested], console: &Console) {
    let flags = &arguments.flags;
    flags.warn_of_jobs(console);
    flags.warn_of_print(console);
    // What a file with an error would have used is not known.
    if results.iter().any(|tested| tested.verdict == Verdict::Error) {
        return;
    }
    if !results.iter().any(|tested| tested.shown.is_compiled) {
        let is_set = |name: &str| {
            results.iter().any(|tested| tested.shown.constants_set.iter().any(|set| set == name))
        };
        flags.cuda.warn_without_compiler("no file is CUDA source", is_set, console);
    }
    if !results.iter().any(|tested| tested.shown.is_timed) {
        flags.warn_of_machine(console);
    }
    if arguments.update && !results.iter().any(|tested| tested.shown.has_snapshot) {
        unused::flags(
            console,
            ["--update"],
            "no program asks for a snapshot; add `.snapshot;` to one",
        );
    }
    if arguments.seeds.is_some() && !results.iter().any(|tested| tested.shown.is_seeded) {
        unused::flags(console, ["--seeds"], "no program has a `random` buffer");
    }
}
