//! What every subcommand that executes has in common: flags, loading, saving, JSON and status.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use crate::assemble;
use crate::assemble::{Input, Loader};
use crate::base::diagnostic::{Diagnostic, Sources, Span};
use crate::base::{files, limits};
use crate::cli::flags::cuda::CudaFlags;
use crate::cli::flags::directives::Directive;
use crate::cli::flags::machine::MachineFlags;
use crate::cli::flags::rules::RuleFlags;
use crate::cli::flags::save::Save;
use crate::cli::flags::{cuda, directives};
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cli::io::{console, unused};
use crate::device::{Executor, Options};
use crate::engine::FindingKind;
use crate::ir::Module;
use crate::ir::script::Script;
use crate::runner::{Report, Session, kernel};

/// The flags that say what to run, and how.
#[derive(Args, Clone)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// A buffer, such as x=x.npy, 'x=f32 data.csv' or 'y=f32[1000] fill 1.0'
    #[arg(long, value_name = "NAME=SPEC")]
    buffer: Vec<String>,
    /// A launch, such as 'saxpy<<<4,256>>>(2.0, x, y, 1000)', in place of the file's
    #[arg(long, value_name = "CALL")]
    launch: Vec<String>,
    /// What must hold at the end, such as 'y[0] = 1' or 'divergent_branches <= 1'
    #[arg(long, value_name = "CLAIM")]
    pub(super) expect: Vec<String>,
    /// Show a buffer at the end, in its shape
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Stop after this many steps without any block finishing [default: when progress ends]
    #[arg(long, value_name = "N", value_parser = count)]
    max_steps: Option<u64>,
    /// Host threads; they change nothing but the elapsed time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub machine: MachineFlags,
    /// A thread's registers, for occupancy and timing [default: estimated from liveness]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=65_536))]
    pub registers: Option<u64>,
    #[command(flatten)]
    pub rules: RuleFlags,
    #[command(flatten)]
    pub cuda: CudaFlags,
}

fn count(text: &str) -> Result<u64, &'static str> {
    let number = text.replace('_', "").parse::<f64>().ok().filter(|number| *number >= 1.0);
    number.map(|number| number as u64).ok_or("write a number from 1 up, such as 5000 or 1e10")
}

/// One program to run.
#[derive(Args, Clone)]
pub struct Target {
    /// A .sasm, .ptx or .cu file, or nvcc's object, or a program linked with `-cudart shared`
    pub file: PathBuf,
    /// A CUDA program's further sources and objects
    pub sources: Vec<PathBuf>,
    /// A CUDA program's own arguments
    #[arg(last = true)]
    pub arguments: Vec<OsString>,
    #[command(flatten)]
    pub flags: Flags,
    /// Write a buffer to a .npy, .csv, .tsv or .txt file, if the run succeeds
    #[arg(long, value_name = "NAME=FILE", help_heading = "Running")]
    pub save: Vec<String>,
}

/// A `.cu` file is compiled to PTX first.
pub fn assemble(
    (file, cuda): (&Path, &CudaFlags),
    overrides: &[Directive],
    load: &mut Loader<'_>,
) -> Result<(Module, Script), Refusal> {
    let (name, text) = cuda.source(file)?;
    Ok(assemble::assemble(&Input { name: &name, text: &text, overrides }, load).accept()?)
}

impl Flags {
    /// The names of those that were given, of the flags that matter only to a launch that runs.
    pub fn given_for_running(&self) -> Vec<&'static str> {
        let own = unused::given([
            ("--buffer", !self.buffer.is_empty()),
            ("--expect", !self.expect.is_empty()),
            ("--print", !self.print.is_empty()),
            ("--max-steps", self.max_steps.is_some()),
            ("--jobs", self.jobs.is_some()),
        ]);
        [own, self.rules.given_for_running()].concat()
    }

    pub fn jobs(&self) -> Option<usize> {
        self.jobs.map(usize::from)
    }

    pub fn has_launch(&self) -> bool {
        !self.launch.is_empty()
    }

    /// For a run in which no cycles were counted.
    pub fn warn_of_machine(&self, console: &Console) {
        let given = unused::given([
            ("--machine", self.machine.name.is_some()),
            ("--set", self.machine.keys().next().is_some()),
            ("--registers", self.registers.is_some()),
        ]);
        let why = "only `time`, `sweep`, `report` and an expectation on `timing` count cycles";
        unused::flags(console, given, why);
    }

    /// For a command that runs a program many times.
    pub fn warn_of_print(&self, console: &Console) {
        unused::flags(
            console,
            (!self.print.is_empty()).then_some("--print"),
            "use `warpstep run` to see a buffer",
        );
    }

    pub fn warn_of_jobs(&self, console: &Console) {
        if let Some(jobs) = self.jobs.filter(|jobs| jobs.get() > limits::SMS) {
            console.warn(format!(
                "`--jobs {jobs}` counts as {}, the most that are of use",
                limits::SMS
            ));
        }
    }

    pub fn assemble(&self, file: &Path) -> Result<(Module, Script), Refusal> {
        let load = &mut |from: &str, path: &str| self.cuda.include(from, path);
        let (mut module, script) = assemble((file, &self.cuda), &self.overrides()?, load)?;
        self.cuda.show_source(&mut module);
        Ok((module, script))
    }

    /// The same for a command that cannot run host code.
    pub fn assemble_launches(&self, file: &Path) -> Result<(Module, Script), Refusal> {
        if cuda::is_source(file) && self.launch.is_empty() {
            let why = Diagnostic::new("this command runs no host code, so it needs `--launch`");
            return Err(why
                .help("`run`, `check`, `trace`, `time`, `report`, `debug`, `compare` and `test` take a whole program")
                .into());
        }
        self.assemble(file)
    }

    /// The directives that they stand for.
    pub fn overrides(&self) -> Result<Vec<Directive>, String> {
        let mut overrides = self
            .buffer
            .iter()
            .map(|flag| directives::buffer(flag))
            .collect::<Result<Vec<_>, _>>()?;
        overrides.extend(self.launch.iter().map(|flag| directives::launch(flag)));
        overrides.extend(self.expect.iter().map(|flag| directives::expect(flag)));
        overrides.extend(self.print.iter().map(|flag| directives::print(flag)));
        overrides.extend(self.rules.directives().chain(self.cuda.defines()));
        Ok(overrides)
    }

    /// Makes the program's memory and machine, but none of its buffers.
    pub fn open(&self, module: &Arc<Module>, script: &Script) -> Result<Session, Refusal> {
        let refuse = Refusal::within(&module.sources);
        let options = Options {
            reconvergence: self.rules.reconvergence,
            first: self.rules.first,
            shuffle: self.rules.shuffle,
            max_steps: self.max_steps,
            jobs: self.jobs(),
        };
        let mut session = Session::new(module.clone(), script, options).map_err(&refuse)?;
        if self.machine.name.is_none() {
            session.load_machine(script, &mut reader(module)).map_err(&refuse)?;
        }
        self.machine.apply(&mut session.device.timer.machine)?;
        session.device.timer.registers = self.registers;
        Ok(session)
    }

    /// Makes all that the program's launches need.
    pub fn start(
        &self,
        module: &Arc<Module>,
        script: &Script,
        console: &mut Console,
    ) -> Result<Session, Refusal> {
        let (session, notes) = self.start_quietly(module, script)?;
        console.outputs.check()?;
        console.lints(&script.warnings, &module.sources);
        notes.iter().for_each(|note| console.note(note));
        if script.expectations_skipped > 0 {
            console.note("the file's .expect lines are skipped, because flags replace the inputs that they are for");
        }
        Ok(session)
    }

    /// The same, but it returns its notes on data files.
    pub fn start_quietly(
        &self,
        module: &Arc<Module>,
        script: &Script,
    ) -> Result<(Session, Vec<String>), Refusal> {
        let refuse = Refusal::within(&module.sources);
        kernel::require_launch(module, script).map_err(&refuse)?;
        let mut session = self.open(module, script)?;
        let notes = session.make_buffers(script, &mut reader(module)).map_err(&refuse)?;
        Ok((session, notes))
    }
}

/// A flag's source is named after the flag, so its paths start at the current directory.
fn reader(module: &Module) -> impl FnMut(Span, &str) -> Result<Vec<u8>, String> {
    |span, path| files::data(&files::beside(&module.sources.file(span).name, path))
}

/// A run that is over.
pub struct Ran {
    pub report: Report,
    pub status: Status,
    pub module: Arc<Module>,
    /// What a CUDA program's findings point into: more than its module's sources.
    pub cuda_sources: Option<Sources>,
    /// A CUDA program's launches of a kernel after the first few, or those of a `.repeat`.
    pub unshown_launches: u64,
}

impl Target {
    pub fn is_cuda(&self) -> bool {
        cuda::is_source(&self.file) || cuda::is_binary(&self.file)
    }

    /// Whether it has host code that is to run.
    pub fn is_whole_program(&self) -> Result<bool, Refusal> {
        let Flags { buffer, launch, expect, print, rules, .. } = &self.flags;
        let is_whole = self.is_cuda() && launch.is_empty();
        let why: String = match self.sources.first() {
            _ if is_whole && [buffer, expect, &self.save].iter().any(|flags| !flags.is_empty()) => {
                "`--buffer`, `--expect` and `--save` need `--launch`, since a CUDA program has buffers of its own".into()
            }
            _ if is_whole && !print.is_empty() => "`--print` needs `--launch`, since a CUDA program has buffers of its own".into(),
            _ if is_whole && let Err(why) = rules.check_for_whole_program() => why,
            _ if is_whole && let Some(word) = self.sources.iter().find(|path| !path.exists()) => {
                format!("there is no file {}; the program's own arguments go after `--`", word.display())
            }
            _ if is_whole => return Ok(true),
            Some(more) => format!("{} is one file too many: only a whole CUDA program has several", more.display()),
            None if !self.arguments.is_empty() => "only a whole CUDA program takes arguments after `--`".into(),
            None => return Ok(false),
        };
        Err(Refusal::from(why))
    }

    /// Runs a session that has been started, tells of its findings, saves its buffers and prints its JSON.
    pub fn finish(
        &self,
        session: &mut Session,
        script: &Script,
        executor: &mut dyn Executor,
        mut terminal: Terminal<'_>,
    ) -> Result<Report, Refusal> {
        let module = session.module.clone();
        let save = |flag: &String| Save::new(flag, session, script, terminal.console);
        let saves = self.save.iter().map(save).collect::<Result<Vec<_>, _>>()?;
        self.flags.cuda.warn_unless_compiled(&module.sources, script, terminal.console);
        self.flags.warn_of_jobs(terminal.console);
        if !executor.times() && !script.expects_timing() {
            self.flags.warn_of_machine(terminal.console);
        }
        if !saves.is_empty() || script.expectations().next().is_some() {
            executor.insist_on_finishing();
        }
        terminal.shows_buffers = true;
        let report = session
            .run(&script.steps, executor, &mut terminal)
            .map_err(Refusal::within(&module.sources))?;

        let console = terminal.console;
        console.tell(&console::render(
            report.warnings().chain(&report.findings).map(|finding| &*finding.diagnostic),
            &module.sources,
            true,
        ));
        console.tell(&console::render(&report.unused_waivers, &module.sources, true));
        let has_unmet = report.findings.iter().any(|it| it.kind == FindingKind::Expectation);
        if has_unmet && let Some(flag) = self.flags.rules.given().first() {
            console.note(format!(
                "`{flag}` changes the rules, and an expectation may be written for the file's own"
            ));
        }
        unused::expectations(console, &report);
        unused::joins(console, &module, &report);
        if report.passed() && !report.abandoned {
            Save::write_all(&saves, session)?;
        } else if !saves.is_empty() {
            let why = if report.passed() { "was left before its end" } else { "did not succeed" };
            console.note(format!("nothing was saved, because the run {why}"));
        }
        print_json(&report, executor, console);
        Ok(report)
    }
}

pub fn print_json(report: &Report, executor: &dyn Executor, console: &mut Console) {
    executor.additions().iter().for_each(|(key, value)| console.add_to_json(key, value));
    console.json(report);
}

pub fn status(report: &Report) -> Status {
    if report.passed() { Status::Success } else { Status::KernelAtFault }
}
