//! `warpstep test`.

mod grader;
mod junit;
mod results;
mod search;
mod snapshot;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::base::files;
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal, within_memory};
use crate::cli::io::output::{Draft, Purpose};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::unused;
use crate::cli::running::execute::Flags;
use crate::device::{Executor, Plain};
use crate::ir::Module;
use crate::ir::script::Script;
use crate::runner::Report;
use crate::tools::check::Checker;
use crate::tools::trace::{Settings, Snapshot, Tracer};
use grader::Grader;
use results::{Tested, Verdict};
use search::Found;

#[derive(clap::Args)]
pub struct Arguments {
    /// Programs, and folders to search for .sasm files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Rewrite the .trace snapshots that differ, and create those of files named one by one
    #[arg(long)]
    update: bool,
    /// Do not look for races, uninitialised reads and broken barriers
    #[arg(long)]
    no_check: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Grade these files, or those in these folders: each replaces `.include ... as student`
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "update")]
    submissions: Vec<PathBuf>,
    /// The name after `as` in the include that a submission replaces
    #[arg(long = "as", value_name = "NAME", default_value = "student", requires = "submissions")]
    prefix: String,
    #[command(flatten)]
    flags: Flags,
}

impl Arguments {
    fn executor(&self) -> Box<dyn Executor> {
        if self.no_check { Box::new(Plain) } else { Box::new(Checker::default()) }
    }

    /// Runs a program on memory of its own.
    fn execute(
        &self,
        module: &Arc<Module>,
        script: &Script,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<Report, Refusal> {
        let mut session = self.flags.start(module, script, console)?;
        let report = session.run(&script.steps, executor, &mut Terminal::new(console, None));
        report.map_err(Refusal::within(&module.sources))
    }
}

pub fn run(arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    arguments.paths.iter().chain(&arguments.submissions).for_each(|path| files::note_input(path));
    let junit = arguments.junit.as_ref().map(|path| console.outputs.claim(path, Purpose::Result));
    let junit = junit.transpose()?;
    let mut results = Vec::new();
    for root in &arguments.paths {
        for found in search::programs(root) {
            match found {
                Ok(path) if !arguments.submissions.is_empty() => {
                    results.extend(grade(&path, arguments, console));
                }
                found => results.push(conclude(found, console, |path, console| {
                    test(path, path == root, arguments, console)
                })),
            }
        }
    }
    console.print(&format!("\n{}\n", results::totals(&results)));
    warn_of_flags(arguments, &results, console);
    if let Some(junit) = junit {
        Draft::commit(vec![junit.draft(|out| junit::write(&results, out))?])?;
    }
    console.json(&json!({ "tests": results }));
    Ok(results::status(&results))
}

fn warn_of_flags(arguments: &Arguments, results: &[Tested], console: &Console) {
    let Arguments { paths, flags, .. } = arguments;
    flags.warn_of_jobs(console);
    if !paths.iter().any(|path| cuda::is_source(path)) {
        unused::flags(console, flags.cuda.given(), "it is for nvcc, and no file is CUDA source");
    }
    if !results.iter().any(|tested| tested.is_timed) {
        flags.warn_of_machine(console);
    }
    if arguments.update && !results.iter().any(|tested| tested.is_traced) {
        let why = "no program has a snapshot; name a program itself to give it one";
        unused::flags(console, ["--update"], why);
    }
}

/// Tests one file, and shows the result at once.
fn conclude(
    found: Found,
    console: &mut Console,
    test: impl FnOnce(&Path, &mut Console) -> Result<Tested, Refusal>,
) -> Tested {
    let start = Instant::now();
    let (tested, path) = match found {
        Ok(path) => (within_memory(|| test(&path, console)), path),
        Err((path, why)) => (Err(why.into()), path),
    };
    let tested = tested.unwrap_or_else(|refusal| Tested::refused(&refusal, Verdict::Error));
    let tested = Tested { file: path.display().to_string(), time: start.elapsed(), ..tested };
    tested.show(console);
    tested
}

fn grade(path: &Path, arguments: &Arguments, console: &mut Console) -> Vec<Tested> {
    let grader = match within_memory(|| Grader::new(path, arguments, console)) {
        Ok(grader) => grader,
        Err(refusal) => return vec![conclude(Ok(path.into()), console, |_, _| Err(refusal))],
    };
    let grade = |found| Tested {
        grader: Some(path.display().to_string()),
        ..conclude(found, console, |submission, console| Ok(grader.grade(submission, console)))
    };
    arguments.submissions.iter().flat_map(|root| search::submissions(root)).map(grade).collect()
}

fn test(
    path: &Path,
    is_named: bool,
    arguments: &Arguments,
    console: &mut Console,
) -> Result<Tested, Refusal> {
    let (module, script) = arguments.flags.assemble_launches(path)?;
    let module = Arc::new(module);
    let stored = path.with_extension("trace");
    let is_traced = stored.exists() || arguments.update && is_named;
    if script.steps.is_empty() && !is_traced {
        return Ok(Tested::nothing());
    }
    let report = arguments.execute(&module, &script, &mut *arguments.executor(), console)?;
    unused::expectations(console, &report);
    let mut tested = Tested::ran(report, &module.sources, !arguments.no_check);
    tested.is_timed = script.expects_timing();
    tested.is_traced = is_traced;
    if is_traced {
        let mut trace = Snapshot::default();
        let mut tracer = Tracer::new(Settings::default(), &mut trace);
        // The first run has already found whatever this one can.
        drop(arguments.execute(&module, &script, &mut tracer, console)?);
        tracer.finish().map_err(|error| error.to_string())?;
        snapshot::judge(&mut tested, &trace.into_text(), &stored, arguments.update)?;
    }
    Ok(tested)
}
