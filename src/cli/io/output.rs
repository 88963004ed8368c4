//! The one way to write a file. It spares sources and inputs, and replaces a file in one step.

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::signals;
use crate::base::cleanup::Cleanup;
use crate::base::{cleanup, files};

const SOURCE_ENDINGS: [&str; 12] =
    ["sasm", "ptx", "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "toml"];

/// A file that may be written.
#[derive(Clone)]
pub struct Output {
    /// As the user wrote it.
    path: PathBuf,
    /// The file behind any links, which is the one that is replaced.
    target: PathBuf,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A result of the run, which must be none of its inputs.
    Result,
    /// The new contents of a file that the run has read, such as a snapshot.
    Update,
    /// A file that is written only if there is none of its name. It may be a source.
    NewFile,
    /// A source in another layout.
    Layout,
}

/// The files that a command is going to write.
#[derive(Default)]
pub struct Outputs(Vec<Output>);

impl Outputs {
    /// Tries the file now, so that a long run is not lost to a slip in its name.
    pub fn claim(&mut self, path: &Path, purpose: Purpose) -> Result<Output, String> {
        let output = Output::new(path, purpose)?;
        if self.0.iter().any(|other| other.target == output.target) {
            return Err(output.refuse("two outputs would go there"));
        }
        output.draft(|_| Ok(()))?;
        self.0.push(output.clone());
        Ok(output)
    }

    /// Refuses a file that has turned out to be an input since it was claimed.
    pub fn check(&self) -> Result<(), String> {
        self.0.iter().try_for_each(Output::check)
    }
}

impl Output {
    pub fn new(path: &Path, purpose: Purpose) -> Result<Self, String> {
        let target = resolve(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.into(), target, purpose })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn refuse(&self, why: &str) -> String {
        format!("cannot write {}: {why}", self.path.display())
    }

    fn check(&self) -> Result<(), String> {
        let source_ending = |path: &Path| {
            let ending = path.extension()?;
            SOURCE_ENDINGS.into_iter().find(|source| ending.eq_ignore_ascii_case(source))
        };
        let old = self.target.metadata().ok();
        let why = match source_ending(&self.path).or(source_ending(&self.target)) {
            _ if self.purpose == Purpose::NewFile => return Ok(()),
            Some(ending) if self.purpose != Purpose::Layout => {
                &format!("a .{ending} file is a source; give the output its own name")
            }
            _ if self.purpose == Purpose::Result && files::is_input(&self.target) => {
                "it is an input of this run"
            }
            _ if old.as_ref().is_some_and(|old| !old.is_file()) => "it is not an ordinary file",
            _ if old.is_some_and(|old| old.permissions().readonly()) => "it is read-only",
            _ => return Ok(()),
        };
        Err(self.refuse(why))
    }

    pub fn write(&self, contents: &[u8]) -> Result<(), String> {
        Draft::commit(vec![self.draft(|out| out.write_all(contents))?])
    }

    pub fn draft(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Draft, String> {
        self.check()?;
        Draft::new(self, write).map_err(|error| cannot_write(&self.path, &error))
    }
}

/// Where writing to a path leads, whether or not a file is there yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let folder = Path::new(".").join(path.parent().unwrap_or(path));
            match fs::read_link(path) {
                Ok(behind) => resolve(&folder.join(behind)),
                Err(_) => Ok(folder.canonicalize()?.join(path.file_name().ok_or(error)?)),
            }
        }
        found => found,
    }
}

/// A complete file beside its target, which it has not yet replaced.
pub struct Draft {
    file: NamedTempFile,
    output: Output,
    _cleanup: Cleanup,
}

impl Draft {
    fn new(
        output: &Output,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let folder = output.target.parent().unwrap_or(&output.target);
        // Opened by us, so that it gets a new file's usual permissions and not a secret's.
        let open = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let draft = cleanup::uninterrupted(|| {
            let file = tempfile::Builder::new().prefix(".warpstep").make_in(folder, open)?;
            let path = file.path().to_owned();
            let _cleanup = Cleanup::new(move |_| _ = fs::remove_file(path));
            io::Result::Ok(Self { file, output: output.clone(), _cleanup })
        })?;
        if let Ok(old) = output.target.metadata() {
            draft.file.as_file().set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::new(draft.file.as_file());
        write(&mut out).and_then(|()| out.flush())?;
        drop(out);
        Ok(draft)
    }

    /// Puts the drafts in their targets' places. A signal finds all of them there, or none.
    pub fn commit(drafts: Vec<Self>) -> Result<(), String> {
        signals::obey();
        let commit = |Self { file, output, _cleanup }| {
            let placed = match output.purpose {
                Purpose::NewFile => file.persist_noclobber(&output.target),
                Purpose::Result | Purpose::Update | Purpose::Layout => file.persist(&output.target),
            };
            placed.map(drop).map_err(|failure| cannot_write(&output.path, &failure.error))
        };
        cleanup::uninterrupted(|| drafts.into_iter().try_for_each(commit))
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {}", path.display(), files::reason(error))
}
