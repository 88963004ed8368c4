//! Builds and runs a whole CUDA program. Its own output passes through, and ours goes beside it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::json;

use super::execute::{Ran, Target, print_json};
use crate::base::diagnostic::{Diagnostic, Sources};
use crate::base::files;
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::signals;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use crate::cuda::runtime::{ProgressSink, Runtime};
use crate::cuda::toolchain::compiler::Compiler;
use crate::cuda::toolchain::lines::Lines;
use crate::cuda::transport::link::Link;
use crate::device::Executor;

impl ProgressSink for Terminal<'_> {
    fn tell(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        self.console.tell(&(diagnostic.render(sources, true) + "\n\n"));
    }

    fn end_progress(&mut self) {
        Terminal::end_progress(self);
    }
}

fn build(target: &Target, compiler: &Compiler) -> Result<PathBuf, Refusal> {
    if cuda::is_source(&target.file) || target.file.extension().is_some_and(|ending| ending == "o")
    {
        let sources: Vec<_> =
            [&target.file].into_iter().chain(&target.sources).map(PathBuf::as_path).collect();
        return Ok(compiler.executable(&sources)?);
    }
    let name = target.file.display();
    let bytes = files::data(&target.file)?;
    let has = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let major = compiler.major_version()?;
    let (what, help) = match (12..=major + 2).find(|major| has(&format!("libcudart.so.{major}\0")))
    {
        _ if !target.sources.is_empty() => {
            ("is already built".into(), "its own arguments go after `--`")
        }
        Some(own) if own != major => (
            format!("was built with CUDA {own}, and this nvcc is {major}"),
            "name its compiler with `--nvcc`",
        ),
        None if has(".nvFatBinSegment") => (
            "has NVIDIA's runtime linked into it".into(),
            "link it with `nvcc -cudart shared`, or CMake's `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`",
        ),
        _ => return Ok(Path::new(".").join(&target.file)),
    };
    Err(Diagnostic::new(format!("{name} {what}")).help(help).into())
}

/// Has the program load our runtime in place of NVIDIA's, for as long as the returned file is open.
fn preload(command: &mut Command, runtime: &Path) -> io::Result<File> {
    let library = File::open(runtime)?;
    // The loader splits its list at spaces and colons, and expands a `$`. This path has none.
    let process = Path::new("/proc/self").canonicalize()?;
    let mut list = process.join(format!("fd/{}", library.as_raw_fd())).into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        list.extend([":".into(), others]);
    }
    command.env("LD_PRELOAD", list);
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

pub fn run(
    target: &Target,
    executor: &mut dyn Executor,
    mut terminal: Terminal<'_>,
) -> Result<Ran, Refusal> {
    let compiler = target.flags.cuda.compiler()?;
    let device = target.flags.open(&Arc::default(), &Default::default())?.device;
    let executable = build(target, &compiler)?;
    let runtime = compiler.runtime()?;
    // The program may well read the files that its arguments name.
    target.arguments.iter().for_each(|argument| files::note_input(argument.as_ref()));
    terminal.console.outputs.check()?;
    warn_of_flags(target, terminal.console);
    executor.insist_on_finishing();
    let fail = |error| format!("cannot run {}: {}", target.file.display(), files::reason(&error));

    let mut command = Command::new(&executable);
    command.arg0(target.file.with_extension("")).args(&target.arguments);
    let _library = preload(&mut command, &runtime).map_err(fail)?;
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

    let link = Link::start(&mut command).map_err(fail)?;
    let mut runtime = Runtime::new(link, Lines::new(&executable), device, executor, &mut terminal);
    runtime.keeps_lines = is_json;
    runtime.times_launches = target.flags.machine.is_given();
    runtime.toolkit = compiler.major_version()?;
    runtime.serve();
    let ended = (!runtime.report.abandoned).then(|| runtime.link.wait());
    // A signal that ended both of us is no crash of the program's, and nor is a closed pipe.
    signals::obey();
    let ended = ended.transpose().map_err(fail)?;
    match ended.map(|ended| ended.signal()) {
        Some(Some(signal_hook::consts::SIGPIPE)) => {}
        Some(Some(signal)) => runtime.report_crash(signal),
        Some(None) => runtime.conclude(),
        None => {}
    }
    let unshown_launches = runtime.launches_left_out();
    let Runtime { mut report, lines, loaded, refusals, .. } = runtime;
    let code =
        ended.map_or(0, |ended| ended.code().unwrap_or(128 + ended.signal().unwrap_or(0))) as u8;

    let console = terminal.console;
    if let Some(file) = &mut captured {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(fail)?;
        report.output = String::from_utf8_lossy(&bytes).into_owned();
    }
    console.add_to_json("exit_status", &json!(ended.map(|_| code)));
    let errors = refusals
        .iter()
        .map(|why| json!({ "message": why.message, "notes": why.notes, "help": why.help }));
    if !refusals.is_empty() {
        console.add_to_json("errors", &errors.collect::<Vec<_>>());
    }
    let status = match () {
        _ if !refusals.is_empty() => Status::InputAtFault,
        _ if executor.checks() && !report.passed() => Status::KernelAtFault,
        _ if code == 0 => Status::Success,
        _ => Status::OfProgram(code),
    };
    print_json(&report, executor, console);
    Ok(Ran {
        report,
        status,
        cuda_sources: Some(lines.sources.clone()),
        module: loaded.module.clone(),
        unshown_launches,
    })
}
