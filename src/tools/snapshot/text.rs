//! The lines of a snapshot. Each starts with a word that says what it is, in a column of its own.

use std::fmt::Display;

use twox_hash::XxHash64;

/// People store snapshots, so any change to the text of a run must raise this version.
pub const HEADER: &str = "warpstep snapshot 1";
/// What the header of every version starts with.
pub const SIGNATURE: &str = "warpstep snapshot ";
const KEY_WIDTH: usize = 8;
const COMMENT: &str = "//";
/// It parts a row from the warps that it is about, and an instruction from its comment.
pub const GAP: &str = "  ";

/// An instruction, or a buffer's elements, has no word.
pub fn line(key: &str, content: impl Display) -> String {
    format!("{key:KEY_WIDTH$}{content}\n")
}

/// The inverse of [`line`].
pub fn split(line: &str) -> (&str, &str) {
    let (key, content) = line.split_once(' ').unwrap_or((line, ""));
    (key, content.trim_start())
}

/// The same on every computer, and in every version.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("digest {:016x}", XxHash64::oneshot(0, bytes.as_ref()))
}

/// nvcc puts what is `static` into a namespace that it names after the file. This leaves those out.
pub fn without_file_names(names: &str) -> String {
    let mut parts = names.split("_INTERNAL_");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, part| match part.split_once("::") {
        Some((file, rest)) if file.chars().all(|it| it.is_alphanumeric() || it == '_') => {
            before + rest
        }
        _ => before + "_INTERNAL_" + part,
    })
}

pub fn commented(content: &str, comment: &str) -> String {
    format!("{content:23}{GAP}{COMMENT} {comment}")
}

/// Puts a remark above a snapshot.
pub fn with_remark(remark: &str, snapshot: &str) -> String {
    remark.lines().map(|line| format!("{COMMENT} {line}\n")).collect::<String>() + snapshot
}

/// The inverse of [`with_remark`].
pub fn remark(snapshot: &str) -> String {
    let lines = snapshot.lines().map_while(|line| line.strip_prefix(COMMENT));
    lines.map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(line))).collect()
}

/// Its lines, each as it counts and as it stands. Comments do not count, nor do line endings and
/// blank space at the ends, since editors change them.
pub fn lines(snapshot: &str) -> impl Iterator<Item = (&str, &str)> {
    let all = snapshot.trim().lines().filter(|line| !line.starts_with(COMMENT));
    all.map(|line| match line.split_once(COMMENT) {
        Some((instruction, _)) if line.starts_with(' ') => {
            (instruction.trim_end(), line.trim_end())
        }
        _ => (line.trim_end(), line.trim_end()),
    })
}

/// All that counts of a snapshot, which is what is stored.
pub fn plain(snapshot: &str) -> String {
    lines(snapshot).flat_map(|(line, _)| [line, "\n"]).collect()
}
