//! Finds the programs that a path on the command line stands for.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::subject::COMMENT;
use crate::base::files;
use crate::cli::io::snapshots;

pub enum Found {
    Program(PathBuf),
    /// A stored snapshot that no program asks for.
    Orphan(PathBuf),
    /// With why it cannot be searched.
    Unusable(PathBuf, String),
}

pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// Those under a folder, in the order of their names. Submissions are no programs of their own, and
/// may well be broken.
pub fn files(root: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let is_visible = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || name != "submissions" && !name.starts_with('.')
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_visible);
    let files = entries.filter(|entry| !entry.as_ref().is_ok_and(|it| it.file_type().is_dir()));
    files.map(|entry| entry.map(DirEntry::into_path))
}

/// Most PTX and CUDA files are only included, so they count if they ask for a snapshot.
fn is_program(path: &Path) -> bool {
    let has_line = |start: &str| {
        let has_it = |text: String| text.lines().any(|line| line.trim_start().starts_with(start));
        path.is_file() && files::source(path).is_ok_and(has_it)
    };
    has_ending(path, "sasm")
        || has_ending(path, "ptx") && has_line(".snapshot")
        || has_ending(path, "cu") && has_line(COMMENT)
}

/// A file itself, or what lies under a folder.
pub fn programs(root: &Path) -> Vec<Found> {
    if snapshots::is_stored(root) {
        return vec![Found::Unusable(root.into(), "this is a snapshot; name its program".into())];
    } else if !root.is_dir() {
        return vec![Found::Program(root.into())];
    }
    // A program that is tested looks for its own orphans, and pytest's snapshots are not ours to judge.
    let is_owner = |path: PathBuf| is_program(&path) || has_ending(&path, "py");
    let is_orphan = |path: &Path| {
        snapshots::is_stored(path) && !snapshots::program_of(path).is_some_and(is_owner)
    };
    let found = files(root).filter_map(|entry| match entry {
        Ok(path) if is_program(&path) => Some(Found::Program(path)),
        Ok(path) => is_orphan(&path).then_some(Found::Orphan(path)),
        Err(error) => Some(Found::Unusable(root.into(), error.to_string())),
    });
    match found.collect::<Vec<_>>() {
        none if none.is_empty() => {
            let why = format!("there is no .sasm file under {}", root.display());
            vec![Found::Unusable(root.into(), why)]
        }
        found => found,
    }
}
