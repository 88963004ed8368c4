//! Where snapshots are stored: `k.sasm.snapshot` or `k.sasm.NAME.snapshot`, beside `k.sasm`.

use std::fs;
use std::path::{Path, PathBuf};

use super::output::{Output, Purpose};
use crate::base::files;
use crate::tools::snapshot::text::{self, HEADER, SIGNATURE};

const ENDING: &str = "snapshot";
/// Added to the name of one that waits to be reviewed.
const WAITING: &str = "new";

pub fn path(program: &Path, name: Option<&str>) -> PathBuf {
    program.with_added_extension(name.unwrap_or_default()).with_added_extension(ENDING)
}

pub fn waiting(stored: &Path) -> PathBuf {
    stored.with_added_extension(WAITING)
}

/// Other tools use the ending too, so its first line must be ours.
pub fn is_stored(path: &Path) -> bool {
    let is_ours =
        |text: String| text::lines(&text).next().is_some_and(|it| it.0.starts_with(SIGNATURE));
    path.extension().is_some_and(|ending| ending == ENDING)
        && path.is_file()
        && files::source(path).is_ok_and(is_ours)
}

/// The one that a waiting snapshot would replace.
pub fn awaited_by(path: &Path) -> Option<PathBuf> {
    let stored = path.with_extension("");
    (path.extension()? == WAITING && stored.extension()? == ENDING).then_some(stored)
}

/// A stored snapshot's program is one of these, depending on whether the snapshot has a name.
pub fn possible_programs(stored: &Path) -> Vec<PathBuf> {
    let unnamed = stored.with_extension("");
    let named = unnamed.with_extension("");
    if stored.extension().is_some_and(|ending| ending == ENDING) {
        vec![unnamed, named]
    } else {
        Vec::new()
    }
}

/// The program that a stored snapshot belongs to, if it is still there.
pub fn program_of(stored: &Path) -> Option<PathBuf> {
    possible_programs(stored).into_iter().find(|program| program.is_file())
}

/// The files beside one whose names start with its name, in order.
pub fn beside(file: &Path) -> Vec<PathBuf> {
    let Some(name) = file.file_name() else { return Vec::new() };
    let entries = fs::read_dir(Path::new(".").join(file.with_file_name(""))).into_iter().flatten();
    let names = entries.flatten().map(|entry| entry.file_name());
    let near = names.filter(|other| other.as_encoded_bytes().starts_with(name.as_encoded_bytes()));
    let mut all: Vec<_> = near.map(|name| file.with_file_name(name)).collect();
    all.sort();
    all
}

pub fn stored_for(program: &Path) -> Vec<PathBuf> {
    let is_its = |path: &PathBuf| is_stored(path) && program_of(path).as_deref() == Some(program);
    beside(program).into_iter().filter(is_its).collect()
}

/// `None` if there is no such file. One of a later version is refused, so that it is not replaced.
pub fn read(path: &Path) -> Result<Option<String>, String> {
    let text = path.exists().then(|| files::source(path)).transpose()?;
    let first = text.as_deref().and_then(|text| text::lines(text).next());
    match first {
        Some((header, _)) if header.starts_with(SIGNATURE) && header != HEADER => Err(format!(
            "{} starts with `{header}`, and this warpstep reads only `{HEADER}`",
            path.display()
        )),
        _ => Ok(text),
    }
}

/// Stores a snapshot. What waited is then out of date.
pub fn accept(stored: &Path, snapshot: &str) -> Result<(), String> {
    Output::new(stored, Purpose::Update)?.write(text::plain(snapshot).as_bytes())?;
    discard(stored)
}

pub fn set_aside(stored: &Path, snapshot: &str) -> Result<(), String> {
    Output::new(&waiting(stored), Purpose::Update)?.write(snapshot.as_bytes())
}

/// Removes what waits for a stored snapshot, if anything does.
pub fn discard(stored: &Path) -> Result<(), String> {
    let path = waiting(stored);
    let removed = if path.exists() { fs::remove_file(&path) } else { Ok(()) };
    removed.map_err(|error| format!("cannot remove {}: {}", path.display(), files::reason(&error)))
}
