//! Finds the submissions under a path. Whatever else lies there is named too, so that no student is lost.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::files;
use crate::cli::commands::test::search::has_ending;

const ENDINGS: [&str; 3] = ["sasm", "ptx", "cu"];
const WANTED: &str = ".sasm, .ptx or .cu file";
const NAMES_SHOWN: usize = 5;
/// Of folders within folders.
const DEEPEST: usize = 32;

pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

pub enum Kind {
    Submission,
    /// A student's, which earns nothing for this reason.
    Refused(String),
    /// It is no submission. If it `could_be_a_student`'s, it gets a row of the marks all the same.
    PassedOver {
        why: String,
        could_be_a_student: bool,
    },
    /// The instructor's path leads nowhere.
    Unusable(String),
}

impl Entry {
    pub fn has_row(&self) -> bool {
        !matches!(self.kind, Kind::PassedOver { could_be_a_student: false, .. })
    }
}

/// `trusted` are the graders' paths: a link on the way to them is the instructor's own.
pub fn find(root: &Path, trusted: &[PathBuf]) -> Vec<Entry> {
    let only = |kind| vec![Entry { path: root.into(), kind }];
    // A shell's `class/*/hw.sasm` goes through the students' folders. `/tmp` may be a link, too.
    let is_trusted = |path: &Path| {
        path.parent() == Some(Path::new("/"))
            || trusted.iter().any(|grader| grader.starts_with(path))
    };
    let tidy: PathBuf = root.components().collect();
    if let Some(link) = tidy.ancestors().find(|path| path.is_symlink() && !is_trusted(path)) {
        return only(refuse_link(link));
    }
    match root.metadata() {
        Err(error) => only(Kind::Unusable(cannot_read(root, &error))),
        Ok(metadata) if metadata.is_file() => only(Kind::Submission),
        Ok(metadata) if !metadata.is_dir() => only(refuse_special()),
        Ok(_) => match search(root, 0) {
            entries if has_submission(&entries) => entries,
            entries => only(Kind::Unusable(nothing_in(root, &entries))),
        },
    }
}

/// In the order of their names.
fn search(folder: &Path, depth: usize) -> Vec<Entry> {
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Ok(paths) => paths,
        Err(error) => {
            return vec![Entry {
                path: folder.into(),
                kind: Kind::Unusable(cannot_read(folder, &error)),
            }];
        }
    };
    paths.sort();
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
    };
    let is_wanted =
        |path: &Path| !is_hidden(path) && ENDINGS.iter().any(|ending| has_ending(path, ending));
    // Then its other folders may be no more than a student's builds.
    let has_own = paths.iter().any(|path| is_wanted(path) && !path.is_dir());
    let is_searched =
        |path: &Path| path.is_dir() && !path.is_symlink() && !is_hidden(path) && depth < DEEPEST;
    let searches: Vec<_> =
        paths.iter().map(|path| is_searched(path).then(|| search(path, depth + 1))).collect();
    // But where students have folders, a stray file beside those does not excuse an empty one.
    let is_class = depth == 0 && searches.iter().flatten().any(|inner| has_submission(inner));
    let mut entries = Vec::new();
    for (path, inner) in paths.into_iter().zip(searches) {
        let pass_over = |why: String| Kind::PassedOver { why, could_be_a_student: depth == 0 };
        let kind = match () {
            _ if is_hidden(&path) => {
                Kind::PassedOver { why: "it is hidden".into(), could_be_a_student: false }
            }
            _ if path.is_symlink() && (is_wanted(&path) || !has_own) => refuse_link(&path),
            _ if path.is_symlink() => pass_over("it is a link".into()),
            _ if path.is_dir() && depth == DEEPEST => {
                Kind::Refused("its folders are nested too deep".into())
            }
            _ if let Some(inner) = inner => match inner {
                inner if has_submission(&inner) => {
                    entries.extend(inner);
                    continue;
                }
                _ if has_own && !is_class => pass_over(format!("it has no {WANTED}")),
                inner => Kind::Refused(nothing_in(&path, &inner)),
            },
            _ if !is_wanted(&path) => pass_over(format!("it is no {WANTED}")),
            _ if path.is_file() => Kind::Submission,
            _ => refuse_special(),
        };
        entries.push(Entry { path, kind });
    }
    entries
}

/// Or something that stands in the place of one, such as a link.
fn has_submission(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| match entry.kind {
        Kind::Submission | Kind::Unusable(_) => true,
        Kind::Refused(_) => entry.path.is_symlink() || !entry.path.is_dir(),
        Kind::PassedOver { .. } => false,
    })
}

fn nothing_in(folder: &Path, entries: &[Entry]) -> String {
    let names =
        entries.iter().filter_map(|entry| entry.path.file_name()).map(|it| it.to_string_lossy());
    let names: Vec<_> = names.take(NAMES_SHOWN).collect();
    let more = if entries.len() > NAMES_SHOWN { " and more" } else { "" };
    let found =
        if names.is_empty() { String::new() } else { format!(", only {}{more}", names.join(", ")) };
    format!("there is no {WANTED} under {}{found}", folder.display())
}

fn refuse_link(link: &Path) -> Kind {
    Kind::Refused(format!(
        "{} is a symbolic link, which could lead to anyone's file",
        link.display()
    ))
}

fn refuse_special() -> Kind {
    Kind::Refused("it is not an ordinary file".into())
}

fn cannot_read(path: &Path, error: &std::io::Error) -> String {
    format!("cannot read {}: {}", path.display(), files::reason(error))
}
