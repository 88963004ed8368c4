//! Builds and runs a whole CUDA program. Its own output passes through, and ours goes beside it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::json;

use super::execute::{Flags, Ran, Target, print_json};
use crate::base::diagnostic::{Diagnostic, Sources};
use crate::base::files;
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::signals;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cuda::runtime::{ProgressSink, Runtime};
use crate::cuda::toolchain::compiler::Compiler;
use crate::cuda::toolchain::libraries::Library;
use crate::cuda::transport::link::Link;
use crate::cuda::transport::process::path_for_others;
use crate::device::{Device, Executor, Listener};
use crate::engine::Progress;
use crate::ir::Module;
use crate::runner::Report;

impl ProgressSink for Terminal<'_> {
    fn tell(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        self.console.tell(&(diagnostic.render(sources, true) + "\n\n"));
    }

    fn end_progress(&mut self) {
        Terminal::end_progress(self);
    }
}

/// Shows progress, but keeps findings back until the result is shown.
struct Quiet<'a>(Terminal<'a>);

impl Listener for Quiet<'_> {
    fn progress(&mut self, kernel: &str, progress: &Progress<'_>) {
        self.0.progress(kernel, progress);
    }
}

impl ProgressSink for Quiet<'_> {
    fn tell(&mut self, _: &Diagnostic, _: &Sources) {}

    fn end_progress(&mut self) {
        self.0.end_progress();
    }
}

fn build(files: &[&Path], compiler: &Compiler) -> Result<PathBuf, Refusal> {
    let main = files[0];
    if cuda::is_source(main) || main.extension().is_some_and(|ending| ending == "o") {
        return Ok(compiler.executable(files)?);
    }
    let name = main.display();
    let bytes = files::data(main)?;
    let has = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let major = compiler.major_version()?;
    let (what, help) = match (12..=major + 2).find(|major| has(&format!("libcudart.so.{major}\0")))
    {
        _ if files.len() > 1 => ("is already built".into(), "its own arguments go after `--`"),
        Some(own) if own != major => (
            format!("was built with CUDA {own}, and this nvcc is {major}"),
            "name its compiler with `--nvcc`",
        ),
        None if has(".nvFatBinSegment") => (
            "has NVIDIA's runtime linked into it".into(),
            "link it with `nvcc -cudart shared`, or CMake's `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`",
        ),
        _ if let Some(library) = Library::needed_by(has) => (
            format!("is not supported: it needs {}", library.name),
            "if it calls none of that library's functions, link it without the library",
        ),
        _ => return Ok(Path::new(".").join(main)),
    };
    Err(Diagnostic::new(format!("{name} {what}")).help(help).into())
}

/// Has the program load our runtime in place of NVIDIA's, for as long as the returned file is open.
fn preload(command: &mut Command, runtime: &Path) -> io::Result<File> {
    let library = File::open(runtime)?;
    // The loader splits its list at spaces and colons, and expands a `$`. This path has none.
    let mut list = path_for_others(&library)?.into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        list.extend([":".into(), others]);
    }
    command.env("LD_PRELOAD", list);
    // AddressSanitizer insists on being loaded first, though it has no need to be before ours.
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.extend(std::env::var_os("ASAN_OPTIONS"));
    command.env("ASAN_OPTIONS", options);
    Ok(library)
}

fn warn_of_flags(target: &Target, console: &Console) {
    target.flags.warn_of_jobs(console);
    let is_built = |path: &PathBuf| {
        cuda::is_binary(path) || path.extension().is_some_and(|ending| ending == "a")
    };
    if [&target.file].into_iter().chain(&target.sources).all(is_built) {
        let is_linked = target.file.extension().is_none_or(|ending| ending != "o");
        target.flags.cuda.warn_of_built(is_linked, console);
    }
}

/// A program that has been built, and can be run any number of times.
pub struct Built {
    name: PathBuf,
    sources: Vec<PathBuf>,
    executable: PathBuf,
    runtime: PathBuf,
    compiler: Compiler,
    toolkit: u32,
    times_launches: bool,
}

/// How a program's run ended.
pub struct Ended {
    pub report: Report,
    pub sources: Sources,
    pub module: Arc<Module>,
    /// What it needed, and warpstep does not have.
    pub refusals: Vec<Diagnostic>,
    /// Its exit status, unless an observer cut it short.
    pub code: Option<u8>,
    pub unshown_launches: u64,
}

impl Built {
    /// `files` are its main file, and then any others.
    pub fn new(files: &[&Path], flags: &Flags) -> Result<Self, Refusal> {
        let compiler = flags.cuda.compiler()?;
        Ok(Self {
            name: files[0].into(),
            sources: files.iter().filter(|it| cuda::is_source(it)).map(PathBuf::from).collect(),
            executable: build(files, &compiler)?,
            runtime: compiler.runtime()?,
            toolkit: compiler.major_version()?,
            times_launches: flags.machine.is_given(),
            compiler,
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        command.arg0(self.name.with_extension(""));
        command
    }

    fn cannot_run(&self, error: io::Error) -> String {
        format!("cannot run {}: {}", self.name.display(), files::reason(&error))
    }

    /// Runs it with no input, and gives all that it printed. What it needs and warpstep lacks is an error.
    pub fn capture(
        &self,
        arguments: &[OsString],
        device: Device,
        executor: &mut dyn Executor,
        console: &mut Console,
    ) -> Result<(Ended, String), Refusal> {
        let run = || {
            let mut printed = tempfile::tempfile()?;
            let mut command = self.command();
            command
                .args(arguments)
                .stdin(Stdio::null())
                .stdout(printed.try_clone()?)
                .stderr(printed.try_clone()?);
            let sink = &mut Quiet(Terminal::new(console, None));
            Ok((self.run(command, device, executor, sink, false)?, captured_text(&mut printed)?))
        };
        let (ended, printed) = run().map_err(|error| self.cannot_run(error))?;
        match ended.refusals.is_empty() {
            true => Ok((ended, printed)),
            false => Err(Refusal::new(ended.refusals, &ended.sources)),
        }
    }

    /// `command` comes from [`Self::command`].
    fn run(
        &self,
        mut command: Command,
        device: Device,
        executor: &mut dyn Executor,
        sink: &mut dyn ProgressSink,
        keeps_lines: bool,
    ) -> io::Result<Ended> {
        let _library = preload(&mut command, &self.runtime)?;
        let link = Link::start(&mut command)?;
        let program = (&*self.executable, &self.compiler);
        let mut runtime = Runtime::new(link, program, device, executor, sink);
        runtime.keeps_lines = keeps_lines;
        runtime.times_launches = self.times_launches;
        runtime.sources = &self.sources;
        runtime.toolkit = self.toolkit;
        runtime.serve();
        let ended = (!runtime.report.abandoned).then(|| runtime.link.wait());
        // A signal that ended both of us is no crash of the program's, and nor is a closed pipe.
        signals::obey();
        let ended = ended.transpose()?;
        match ended.map(|ended| ended.signal()) {
            Some(Some(signal_hook::consts::SIGPIPE)) => {}
            Some(Some(signal)) => runtime.report_crash(signal),
            Some(None) => runtime.conclude(),
            None => {}
        }
        let unshown_launches = runtime.launches_left_out();
        let module = runtime.main_module();
        let Runtime { report, lines, refusals, .. } = runtime;
        let code = ended.map(|it| it.code().unwrap_or(128 + it.signal().unwrap_or(0)) as u8);
        Ok(Ended {
            report,
            sources: lines.sources.clone(),
            module,
            refusals,
            code,
            unshown_launches,
        })
    }
}

/// What a program has written to a temporary file.
fn captured_text(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn run(
    target: &Target,
    executor: &mut dyn Executor,
    mut terminal: Terminal<'_>,
) -> Result<Ran, Refusal> {
    let device = target.flags.open(&Arc::default(), &Default::default())?.device;
    let files: Vec<_> =
        [&target.file].into_iter().chain(&target.sources).map(PathBuf::as_path).collect();
    let built = Built::new(&files, &target.flags)?;
    // The program may well read the files that its arguments name.
    target.arguments.iter().for_each(|argument| files::note_input(argument.as_ref()));
    terminal.console.outputs.check()?;
    warn_of_flags(target, terminal.console);
    executor.insist_on_finishing();
    let fail = |error| built.cannot_run(error);

    let mut command = built.command();
    command.args(&target.arguments);
    let is_json = terminal.console.is_json;
    let mut captured = is_json.then(tempfile::tempfile).transpose().map_err(fail)?;
    if let Some(file) = &captured {
        command.stdout(file.try_clone().map_err(fail)?);
    } else if terminal.owns_output {
        command.stdout(std::io::stderr());
    }
    if terminal.owns_input {
        command.stdin(Stdio::null());
    }
    terminal.console.is_aside = true;
    let Ended { mut report, sources, module, refusals, code, unshown_launches } =
        built.run(command, device, executor, &mut terminal, is_json).map_err(fail)?;

    let console = terminal.console;
    if let Some(file) = &mut captured {
        report.output = captured_text(file).map_err(fail)?;
    }
    console.add_to_json("exit_status", &json!(code));
    let errors = refusals
        .iter()
        .map(|why| json!({ "message": why.message, "notes": why.notes, "help": why.help }));
    if !refusals.is_empty() {
        console.add_to_json("errors", &errors.collect::<Vec<_>>());
    }
    let status = match code {
        _ if !refusals.is_empty() => Status::InputAtFault,
        _ if executor.checks() && !report.passed() => Status::KernelAtFault,
        None | Some(0) => Status::Success,
        Some(code) => Status::OfProgram(code),
    };
    print_json(&report, executor, console);
    Ok(Ran { report, status, cuda_sources: Some(sources), module, unshown_launches })
}

/// The report, whose output is all that the program printed, and its exit status.
pub fn capture(
    target: &Target,
    device: Device,
    executor: &mut dyn Executor,
    console: &mut Console,
) -> Result<(Report, Option<u8>), Refusal> {
    let built = Built::new(&[&target.file], &target.flags)?;
    let (Ended { mut report, code, .. }, printed) =
        built.capture(&target.arguments, device, executor, console)?;
    report.output = printed;
    Ok((report, code))
}
