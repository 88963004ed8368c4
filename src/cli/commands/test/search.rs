//! Finds the files that a path on the command line stands for.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// A file, or a path and why it cannot be searched.
pub type Found = Result<PathBuf, (PathBuf, String)>;

/// Submissions are no programs of their own, and may well be broken.
pub fn programs(root: &Path) -> Vec<Found> {
    search(root, &["sasm"], |entry| entry.file_name() != "submissions")
}

pub fn submissions(root: &Path) -> Vec<Found> {
    match root.metadata() {
        Ok(_) => search(root, &["sasm", "ptx"], |_| true),
        Err(error) => {
            let why =
                format!("cannot read {}: {}", root.display(), crate::base::files::reason(&error));
            vec![Err((root.into(), why))]
        }
    }
}

/// A file itself, or those under a folder in the order of their names.
fn search(root: &Path, endings: &[&str], admits: fn(&DirEntry) -> bool) -> Vec<Found> {
    if !root.is_dir() {
        return vec![Ok(root.into())];
    }
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || admits(entry) && !entry.file_name().to_string_lossy().starts_with('.')
    };
    let is_wanted = |entry: &DirEntry| {
        let ending = entry.path().extension().unwrap_or_default();
        !entry.file_type().is_dir() && endings.iter().any(|one| ending.eq_ignore_ascii_case(one))
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_visible);
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) => is_wanted(&entry).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err((root.into(), error.to_string()))),
    });
    match found.collect::<Vec<_>>() {
        none if none.is_empty() => {
            let why =
                format!("there is no .{} file under {}", endings.join(" or ."), root.display());
            vec![Err((root.into(), why))]
        }
        found => found,
    }
}
