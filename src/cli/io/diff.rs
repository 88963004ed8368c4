//! The difference between two texts, as a unified diff.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use crate::base::diagnostic::plural;
use crate::base::show::visible;
use crate::tools::snapshot::text;

const LINES_SHOWN: usize = 60;
const PATIENCE: Duration = Duration::from_secs(2);

pub fn of_texts(old: &str, new: &str, [old_name, new_name]: [&str; 2]) -> String {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    diff.unified_diff().context_radius(2).header(old_name, new_name).to_string()
}

/// The new one's comments do not count, but are shown: they say where each instruction stands.
pub fn of_snapshots(old: &str, new: &str, old_name: &str) -> String {
    let old: Vec<_> = text::lines(old).map(|(line, _)| line).collect();
    let (new, commented): (Vec<_>, Vec<_>) = text::lines(new).unzip();
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let mut text = format!("--- {old_name}\n+++ this run\n");
    for hunk in diff.unified_diff().context_radius(3).iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            let line = change.new_index().map_or(change.value(), |at| commented[at]);
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            text += &format!("{sign}{line}\n");
        }
    }
    visible(&text).into_owned()
}

pub fn shorten(diff: &str) -> String {
    let shown: String = diff.split_inclusive('\n').take(LINES_SHOWN).collect();
    match diff.lines().count().saturating_sub(LINES_SHOWN) {
        0 => shown,
        more => format!("{shown}... and {} more\n", plural(more, "line")),
    }
}

pub fn paint(diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.bytes().next() {
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'+') => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    diff.lines().map(line).collect()
}
