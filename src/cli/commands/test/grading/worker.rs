//! Each submission is graded by a process of its own, so that it has a memory limit and fails alone.
//!
//! That process is warpstep again, with the same arguments and two hidden ones. It prints its result
//! as JSON.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::grader::{Grader, Submission};
use crate::base::cleanup::{self, Cleanup};
use crate::base::files;
use crate::cli::commands::test::Arguments;
use crate::cli::commands::test::results::{Shown, Tested, Verdict};
use crate::cli::flags::cuda;
use crate::cli::io::console::{Console, Refusal, within_memory};
use crate::cli::io::invocation::Invocation;
use crate::cli::io::status::Status;

const LEAST_MEMORY: u64 = 2 << 30;
/// What the checker may take for each byte of the grader's buffers.
const MEMORY_PER_BYTE: u64 = 64;

/// Without a submission, it tries the grader as it is written.
pub fn start(grader: &Grader<'_>, path: &Path, submission: Option<&Path>) -> Tested {
    let error = |why: String| Tested::refused(&why.into(), Verdict::Error);
    let Output { status, stdout, stderr } = match spawn(path, submission) {
        Ok(output) => output,
        Err(why) => {
            return error(format!("cannot start a process to grade it: {}", files::reason(&why)));
        }
    };
    let said = String::from_utf8_lossy(&stderr);
    match serde_json::from_slice::<(Tested, Shown)>(&stdout) {
        Ok((tested, shown)) => Tested { shown, ..tested },
        // Rust's last words, when an allocation that asked nobody has failed.
        Err(_) if submission.is_some() && said.contains("memory allocation of ") => grader
            .refuse(&String::from("out of memory: it takes more than a submission may").into()),
        Err(_) => error(format!("the process that graded it ended with {status}\n{}", said.trim())),
    }
}

fn spawn(grader: &Path, submission: Option<&Path>) -> io::Result<Output> {
    let flag = |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
    let Invocation { start, arguments } = Invocation::current();
    let (program, first) = start.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut own = arguments.iter();
    let mut command = Command::new(program);
    command.args(first).args(own.next()).arg(flag("--worker-grader=", grader));
    command.args(submission.map(|path| flag("--worker-submission=", path))).args(own);
    // Each further arena of the C library would reserve addresses, which count against the limit.
    command.env("MALLOC_ARENA_MAX", "1");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (_cleanup, child) =
        cleanup::uninterrupted(|| command.spawn().map(|it| (Cleanup::of_child(&it), it)))?;
    child.wait_with_output()
}

/// The other side of [`start`].
pub fn work(path: &Path, arguments: &Arguments, console: &mut Console) -> Result<Status, Refusal> {
    let grader = Grader::new(path, arguments)?;
    let most_bytes = match arguments.grading.max_memory {
        Some(mebibytes) => mebibytes << 20,
        None => {
            LEAST_MEMORY
                + MEMORY_PER_BYTE
                    * arguments
                        .flags
                        .start_quietly(&grader.module, &grader.script)?
                        .0
                        .device
                        .memory
                        .allocated()
        }
    };
    let explain = |refusal: Refusal| {
        refusal.with_help(
            "out of memory",
            &format!("the limit is {} MiB, which `--max-memory` sets", most_bytes >> 20),
        )
    };
    let mut tested = match &arguments.grading.worker_submission {
        None => {
            limit_memory(most_bytes);
            let tried = within_memory(|| grader.try_out()).map_err(explain);
            tried.map_or_else(|why| Tested::refused(&why, Verdict::Error), |()| Tested::nothing())
        }
        Some(path) => match read(path, &grader, arguments) {
            Ok(submission) => {
                limit_memory(most_bytes);
                let graded = within_memory(|| grader.grade(&submission, most_bytes));
                graded.unwrap_or_else(|why| grader.refuse(&explain(why)))
            }
            Err((why, Verdict::Failed)) => grader.refuse(&why),
            Err((why, verdict)) => Tested::refused(&why, verdict),
        },
    };
    let shown = std::mem::take(&mut tested.shown);
    console.is_json = false;
    console.pass_through(&serde_json::to_vec(&(tested, shown)).map_err(|error| error.to_string())?);
    Ok(Status::Success)
}

/// A refusal comes with whether the submission has `Failed`, or something else is in `Error`.
fn read(
    path: &Path,
    grader: &Grader<'_>,
    arguments: &Arguments,
) -> Result<Submission, (Refusal, Verdict)> {
    let fail = |why: String| (why.into(), Verdict::Failed);
    if grader.is_linked_to(path) {
        return Err(fail("it is a hard link to one of the grader's files".into()));
    }
    let name = path.display().to_string();
    let text = files::source(path).map_err(fail)?;
    match cuda::is_source(path) {
        true => compile(&name, &text, arguments),
        false => Ok(Submission { name, text, origin: None }),
    }
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
fn compile(
    name: &str,
    text: &str,
    arguments: &Arguments,
) -> Result<Submission, (Refusal, Verdict)> {
    use crate::cuda::toolchain::contained::{self, Failure};
    const COMPILER_MEMORY: u64 = 4 << 30;
    const COMPILER_FILE_BYTES: u64 = 256 << 20;

    let mut sources = crate::base::diagnostic::Sources::default();
    sources.add(name, text);
    limit_memory(COMPILER_MEMORY);
    limit(rustix::process::Resource::Fsize, COMPILER_FILE_BYTES);
    let compiler = arguments.flags.cuda.compiler().map_err(Failure::Tool);
    match compiler.and_then(|compiler| contained::compile(&compiler, &sources.files[0])) {
        Ok((ptx, copy)) => Ok(Submission {
            name: cuda::ptx_name(name.as_ref()),
            text: ptx,
            origin: Some(super::grader::Origin { copy, name: name.into(), text: text.into() }),
        }),
        Err(Failure::Source(errors)) => Err((Refusal::new(errors, &sources), Verdict::Failed)),
        Err(Failure::Tool(why)) => Err((why.into(), Verdict::Error)),
    }
}

#[cfg(not(all(feature = "cuda", target_os = "linux")))]
fn compile(_: &str, _: &str, _: &Arguments) -> Result<Submission, (Refusal, Verdict)> {
    Err((
        String::from("CUDA submissions are graded only on Linux, with the feature `cuda`").into(),
        Verdict::Error,
    ))
}

fn limit_memory(bytes: u64) {
    #[cfg(target_os = "linux")]
    limit(rustix::process::Resource::As, bytes);
    #[cfg(not(target_os = "linux"))]
    let _ = bytes;
}

/// For this process, and those that it starts.
#[cfg(target_os = "linux")]
fn limit(resource: rustix::process::Resource, most: u64) {
    use rustix::process::{Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(resource).maximum;
    // It can only fail for a limit above the maximum.
    let _ =
        setrlimit(resource, Rlimit { current: Some(most.min(maximum.unwrap_or(most))), maximum });
}
