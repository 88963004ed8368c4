//! Compiles a stranger's CUDA source, so that nothing of another file gets into its code or its errors.
//!
//! The source cannot be searched for `#include`, since macros can spell one in many ways. So nvcc
//! compiles a copy in an empty folder, and says what it has read. If that is anything but a header on
//! the compiler's own search path, all that it made and said is thrown away.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::compiler::{Compiler, prerequisites};
use super::ptxas;
use crate::base::cleanup::{self, Cleanup};
use crate::base::diagnostic::{Diagnostic, SourceFile, Span};
use crate::base::{files, limits};

const PATIENCE: Duration = Duration::from_secs(120);
/// Even on the search path, a file with one of these endings may be the grader's or a classmate's.
const PROGRAM_ENDINGS: [&str; 3] = ["cu", "ptx", "sasm"];

pub enum Failure {
    /// The source is at fault. These point into it, as file 0.
    Source(Vec<Diagnostic>),
    /// The compiler is.
    Tool(String),
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Tool(why)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Tool(format!("cannot run nvcc: {}", files::reason(&error)))
    }
}

/// The PTX of a text, and the name that its `.file` line has for the text.
pub fn compile(compiler: &Compiler, file: &SourceFile) -> Result<(String, String), Failure> {
    let (_cleanup, folder) = cleanup::uninterrupted(|| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().to_owned();
        std::io::Result::Ok((Cleanup::new(move |_| _ = fs::remove_dir_all(path)), folder))
    })?;
    let root = folder.path().canonicalize()?;
    let [source, rule, log] = ["submission.cu", "rule.d", "log"].map(|name| root.join(name));
    fs::write(&source, &file.text)?;

    let mut nvcc = compiler.ptx_command()?;
    // The preprocessor prints its search path, and each header as it opens it.
    nvcc.arg(format!("-Xcompiler=-v,-H,-MD,-MF,{}", rule.display()));
    nvcc.args(["--keep", "--keep-dir"]).arg(&root).arg(&source).arg("-o").arg(root.join("out.ptx"));
    nvcc.env("TMPDIR", &root).env("LC_ALL", "C");
    nvcc.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let has_compiled = finish(&mut nvcc)?;

    let log = read(&log)?;
    let Some(folders) = search_path(&log) else {
        return Err(
            format!("nvcc could not run its preprocessor; it needs g++\n{}", log.trim()).into()
        );
    };
    // A file is missing if the preprocessor gave up, and then nothing else has run.
    let made =
        |path: &Path| if has_compiled || path.exists() { read(path) } else { Ok(String::new()) };
    let opened = log
        .lines()
        .filter_map(|line| line.strip_prefix('.')?.trim_start_matches('.').strip_prefix(' '));
    let mut read_files = opened.map(PathBuf::from).chain(prerequisites(&made(&rule)?));
    if !read_files.all(|file| file == source || is_header(&file, &folders))
        || has_directive(&made(&root.join("submission.cpp1.ii"))?)
    {
        let why = Diagnostic::new("a submission may `#include` only the compiler's own headers");
        return Err(Failure::Source(vec![*why]));
    }
    let name = source.display().to_string();
    match has_compiled {
        true => {
            let ptx = files::source(&root.join("out.ptx")).map_err(blame)?;
            let ptx = ptxas::annotate(compiler, "it", &ptx, &compiler.ptxas_options());
            Ok((ptx.map_err(blame)?, name))
        }
        false => Err(Failure::Source(errors(&log, &name, file))),
    }
}

fn blame(why: impl Into<String>) -> Failure {
    Failure::Source(vec![*Diagnostic::new(why)])
}

fn read(path: &Path) -> Result<String, Failure> {
    if path.metadata()?.len() > limits::SOURCE_BYTES as u64 {
        return Err(blame("nvcc makes too much text of it"));
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Says whether it succeeded. It is stopped, with all that it started, if it takes too long.
fn finish(nvcc: &mut Command) -> Result<bool, Failure> {
    let (_cleanup, mut child) = cleanup::uninterrupted(|| {
        let child = nvcc.process_group(0).spawn()?;
        let group = Pid::from_child(&child);
        std::io::Result::Ok((
            Cleanup::new(move |_| _ = kill_process_group(group, Signal::KILL)),
            child,
        ))
    })?;
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait()?;
    Err(blame(format!("nvcc did not finish it in {} seconds", PATIENCE.as_secs())))
}

/// It is printed before the source is read, so the source cannot forge it.
fn search_path(log: &str) -> Option<Vec<PathBuf>> {
    let (_, rest) = log.split_once("search starts here:\n")?;
    let (list, _) = rest.split_once("End of search list.")?;
    Some(
        list.lines()
            .filter_map(|line| Path::new(line.strip_prefix(' ')?).canonicalize().ok())
            .collect(),
    )
}

fn is_header(file: &Path, folders: &[PathBuf]) -> bool {
    let is_program =
        |ending: &std::ffi::OsStr| PROGRAM_ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it));
    // A header may itself be a link to elsewhere, as a package manager has placed it.
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    folder.is_some_and(|own| folders.iter().any(|folder| own.starts_with(folder)))
        && !file.extension().is_some_and(is_program)
}

/// nvcc's next stage has a preprocessor too, which obeys a `#include` that a macro has left behind.
fn has_directive(preprocessed: &str) -> bool {
    let is_marker = |line: &str| {
        line.strip_prefix("# ").is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    preprocessed.split(['\n', '\r']).any(|line| {
        let line = line.trim_matches(|letter: char| !letter.is_ascii_graphic());
        let could_start_one = ["#", "%:", "??", "/*"].iter().any(|start| line.starts_with(start));
        let could_go_on = line.ends_with('\\') || line.ends_with("??/");
        could_go_on || could_start_one && !is_marker(line) && !line.starts_with("#pragma ")
    })
}

/// The lines that nvcc quotes are left out: with `#line`, they could be those of any file.
fn errors(log: &str, name: &str, file: &SourceFile) -> Vec<Diagnostic> {
    let lines = log.lines().filter(|line| !line.starts_with(char::is_whitespace));
    let error = |line: &str| {
        let (place, rest) = line.split_once(": error").or(line.split_once(": fatal error"))?;
        let error = Diagnostic::new(rest.split_once(": ")?.1.replace(name, "the submission"));
        let number =
            place.strip_prefix(name).and_then(|rest| rest.get(1..)?.split([':', ')']).next());
        Some(match number.and_then(|number| file.trimmed_line(number.parse().ok()?)) {
            Some(range) => *error.label(Span::new(0, range.start, range.end), ""),
            None => *error,
        })
    };
    match lines.filter_map(error).take(limits::ERRORS_SHOWN).collect::<Vec<_>>() {
        none if none.is_empty() => {
            vec![*Diagnostic::new("nvcc could not compile it, and did not say why")]
        }
        errors => errors,
    }
}
