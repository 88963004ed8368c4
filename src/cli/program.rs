//! Builds and runs a whole CUDA program. Its own output passes through, and ours goes beside it.

use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::json;

use super::console::Refusal;
use super::execute::{Ran, Target, print_json};
use super::terminal::Terminal;
use super::{Status, cuda};
use crate::cuda::compiler::Compiler;
use crate::cuda::lines::Lines;
use crate::cuda::link::Link;
use crate::cuda::runtime::{Audience, Runtime};
use crate::diagnostic::{Diagnostic, Sources};
use crate::files;
use crate::host::Executor;

impl Audience for Terminal<'_> {
    fn tell(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        self.console.tell(&(diagnostic.render(sources, true) + "\n\n"));
    }

    fn end_progress(&mut self) {
        self.clear_bar();
    }
}

fn build(target: &Target, compiler: &Compiler) -> Result<PathBuf, Refusal> {
    if cuda::is_source(&target.file) || target.file.extension().is_some_and(|ending| ending == "o")
    {
        let sources: Vec<_> =
            [&target.file].into_iter().chain(&target.sources).map(PathBuf::as_path).collect();
        return Ok(compiler.executable(&sources)?);
    }
    let (name, bytes) = (target.file.display(), files::data(&target.file)?);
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

pub fn run(
    target: &Target,
    executor: &mut dyn Executor,
    mut terminal: Terminal<'_>,
) -> Result<Ran, Refusal> {
    let compiler = target.flags.cuda.compiler()?;
    let session = target.flags.open(&Arc::default(), &Default::default())?;
    let (executable, runtime) = (build(target, &compiler)?, compiler.runtime()?);
    let fail = |error| format!("cannot run {}: {}", target.file.display(), files::reason(&error));

    let mut command = Command::new(&executable);
    command.arg0(target.file.with_extension("")).args(&target.arguments);
    // The loader splits this list at spaces, so the library is found by its folder.
    let prepend = |name: &str, first: &Path| {
        let old = std::env::var_os(name).filter(|old| !old.is_empty());
        [first.into()].into_iter().chain(old).collect::<Vec<_>>().join(":".as_ref())
    };
    command.env(
        "LD_PRELOAD",
        prepend("LD_PRELOAD", Path::new(runtime.file_name().unwrap_or_default())),
    );
    command
        .env("LD_LIBRARY_PATH", prepend("LD_LIBRARY_PATH", runtime.parent().unwrap_or(&runtime)));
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
    let mut runtime = Runtime::new(link, Lines::new(&executable), session, executor, &mut terminal);
    (runtime.keeps_lines, runtime.times_launches) = (is_json, target.flags.machine.is_given());
    runtime.toolkit = compiler.major_version()?;
    runtime.serve();
    let ended =
        (!runtime.report.abandoned).then(|| runtime.link.wait()).transpose().map_err(fail)?;
    match ended.map(|ended| ended.signal()) {
        Some(Some(signal)) => runtime.report_crash(signal),
        Some(None) => runtime.conclude(),
        None => {}
    }
    let unshown_launches = runtime.launches_left_out();
    let Runtime { mut report, lines, session, refusals, .. } = runtime;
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
        module: session.module,
        unshown_launches,
    })
}
