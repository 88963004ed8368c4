//! `--save`, and writing files so that a failure leaves the old ones whole.

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::console::Refusal;
use crate::files;
use crate::host::Session;
use crate::host::data::{Format, Layout};
use crate::machine::BufferId;

pub struct Save {
    buffer: BufferId,
    path: PathBuf,
    format: Format,
}

impl Save {
    /// Tries the target now, so that a long run is not lost to a slip in its name.
    pub fn new(flag: &str, session: &Session) -> Result<Self, Refusal> {
        let Some((name, path)) = flag.split_once('=') else {
            return Err(format!(
                "`--save {flag}` needs a buffer and a file, as in `--save y=out.npy`"
            )
            .into());
        };
        let buffer = session.find(name.trim())?;
        let format = Format::of(path).ok_or_else(|| {
            format!("cannot write {path}: its name must end in .npy, .csv, .tsv or .txt")
        })?;
        Draft::new(Path::new(path), |_| Ok(()))?;
        Ok(Self { buffer, path: path.into(), format })
    }

    /// No target is replaced until every file is written.
    pub fn write_all(saves: &[Self], session: &Session) -> Result<(), String> {
        let draft = |save: &Self| {
            let buffer = session.memory.buffer(save.buffer);
            let layout = Layout { element: buffer.element, shape: buffer.shape.clone() };
            Draft::new(&save.path, |out| save.format.encode(&layout, &buffer.bytes, out))
        };
        saves
            .iter()
            .map(draft)
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .try_for_each(Draft::commit)
    }
}

/// A complete file beside its target, which it has not yet replaced.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn new(
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self, String> {
        Self::create(path, write).map_err(|error| cannot_write(path, &error))
    }

    fn create(
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        // A link stays a link: it is the file behind it that is replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let old = target.metadata().ok();
        if let Some(old) = &old {
            if !old.is_file() {
                return Err(io::Error::other("it is not an ordinary file"));
            } else if old.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
        }
        let folder = target.parent().unwrap_or(Path::new(""));
        // Opened by us, so that it gets a new file's usual permissions and not a secret's.
        let open = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let file = tempfile::Builder::new().prefix(".warpstep").make_in(folder, open)?;
        let mut out = BufWriter::new(file.as_file());
        write(&mut out).and_then(|()| out.flush())?;
        drop(out);
        old.map_or(Ok(()), |old| fs::set_permissions(file.path(), old.permissions()))?;
        Ok(Self { file, target })
    }

    pub fn commit(self) -> Result<(), String> {
        self.file
            .persist(&self.target)
            .map(drop)
            .map_err(|failure| cannot_write(&self.target, &failure.error))
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {}", path.display(), files::reason(error))
}
