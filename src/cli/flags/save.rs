//! `--save`.

use std::path::Path;

use crate::base::files;
use crate::cli::io::console::{Console, Refusal};
use crate::cli::io::output::{Draft, Output, Purpose};
use crate::engine::BufferId;
use crate::ir::script::{Contents, Script};
use crate::runner::Session;
use crate::runner::data::{Format, Layout};

pub struct Save {
    buffer: BufferId,
    output: Output,
    format: Format,
}

impl Save {
    pub fn new(
        flag: &str,
        session: &Session,
        script: &Script,
        console: &mut Console,
    ) -> Result<Self, Refusal> {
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
        let path = Path::new(path);
        let is_update = came_from(name.trim(), path, session, script);
        let purpose = if is_update { Purpose::Update } else { Purpose::Result };
        Ok(Self { buffer, output: console.outputs.claim(path, purpose)?, format })
    }

    /// No target is replaced until every file is written.
    pub fn write_all(saves: &[Self], session: &Session) -> Result<(), String> {
        let draft = |save: &Self| {
            let buffer = session.device.memory.buffer(save.buffer);
            let layout = Layout { element: buffer.element, shape: buffer.shape.clone() };
            save.output.draft(|out| save.format.encode(&layout, &buffer.bytes, out))
        };
        Draft::commit(saves.iter().map(draft).collect::<Result<_, _>>()?)
    }
}

/// Whether a buffer was read from this very file. Saving it there is then an update in place.
fn came_from(name: &str, path: &Path, session: &Session, script: &Script) -> bool {
    let Some(spec) = script.buffers.get(name) else { return false };
    let Contents::File(written) = &spec.contents else { return false };
    let origin = files::beside(&session.module.sources.file(spec.span).name, written);
    origin.canonicalize().is_ok_and(|origin| path.canonicalize().is_ok_and(|path| path == origin))
}
