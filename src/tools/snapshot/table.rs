//! The table of one aspect of one instruction: its turns, for each group of warps that had the same.

use super::fold::{Folded, Row};
use super::text::{GAP, digest};
use super::turn::Turn;
use super::warps::{self, WarpAt, WarpSet};
use crate::base::show::counted;
use crate::engine::Launch;

/// Without `full`, a table spells out this many rows of turns.
const MOST_ROWS: usize = 48;
/// It then gives this many groups a digest each, and the others one together.
const MOST_DIGESTS: usize = 16;
const LONGEST_LABEL: usize = 160;
/// The table of a guard that lets no lane through. One that lets all through has none.
pub const NEVER: &str = "never";

/// The turns of one warp at one instruction.
#[derive(PartialEq, Eq, Hash)]
pub struct History {
    /// Left out if no table could show them.
    rows: Option<Vec<String>>,
    /// How many there are, and their digest.
    summary: String,
}

impl History {
    pub fn new(turns: &Folded<Turn>, is_full: bool) -> Self {
        // The turns so far, after each item. They give what a repeat adds.
        let mut totals = vec![0_u64];
        let mut rows = Vec::new();
        for row in turns.rows() {
            let total = totals[totals.len() - 1];
            match row {
                Row::Item(turn, count) => {
                    rows.push(if count == 1 {
                        turn.to_string()
                    } else {
                        format!("{turn} ×{count}")
                    });
                    totals.push(total.saturating_add(count));
                }
                Row::Repeat { items, count } => {
                    rows.push(format!("the last {items} rows ×{count}"));
                    let last = totals.len() - 1;
                    let start = totals[last - items];
                    totals[last] = start.saturating_add((total - start).saturating_mul(count));
                }
            }
        }
        let count = counted(totals[totals.len() - 1], "turn");
        let summary = format!("{count}, {}", digest(rows.join("\n")));
        Self { rows: (is_full || rows.len() <= MOST_ROWS).then_some(rows), summary }
    }
}

/// `groups` and each one's warps are in the order of the grid.
pub fn write(groups: &[(&History, Vec<WarpAt>)], launch: &Launch, is_full: bool) -> Vec<String> {
    let mut table = Vec::new();
    let mut rows_left = MOST_ROWS;
    let mut digests_left = MOST_DIGESTS;
    let mut other_warps = 0;
    let mut others = String::new();
    for (history, warps) in groups {
        let label = warps::describe(warps, launch);
        let labelled = |row: &String| format!("{row}{GAP}{label}").trim_end().to_owned();
        let has_room = label.len() <= LONGEST_LABEL;
        match &history.rows {
            Some(rows) if is_full || has_room && rows.len() <= rows_left => {
                table.push(labelled(&rows[0]));
                table.extend_from_slice(&rows[1..]);
                rows_left = rows_left.saturating_sub(rows.len());
            }
            _ if has_room && digests_left > 0 => {
                table.push(labelled(&history.summary));
                digests_left -= 1;
            }
            _ => {
                other_warps += warps.len() as u64;
                others += &labelled(&history.summary);
            }
        }
    }
    if other_warps > 0 {
        let count = counted(other_warps, "warp");
        table.push(format!("{}{GAP}the other {count}", digest(others)));
    }
    table
}

/// A table, read back.
#[derive(Default)]
pub struct Table {
    groups: Vec<Group>,
    has_others: bool,
}

pub struct Group {
    warps: WarpSet,
    /// `None` if there is only their summary.
    pub turns: Option<Folded<Turn>>,
    pub summary: String,
}

/// What a table says of one warp.
pub enum Entry<'a> {
    In(&'a Group),
    /// The warp had no turn.
    Absent,
    /// It may be among those that share a digest.
    Unknown,
}

impl Table {
    pub fn parse(rows: &[&str]) -> Option<Self> {
        let mut table = Self::default();
        for rows in rows.chunk_by(|_, next| !next.contains(GAP)) {
            let (first, label) = rows[0].split_once(GAP).unwrap_or((rows[0], ""));
            if label.starts_with("the other ") {
                table.has_others = true;
                continue;
            }
            let warps = WarpSet::parse(label)?;
            if first.contains(", digest ") {
                table.groups.push(Group { warps, turns: None, summary: first.into() });
                continue;
            }
            let rows = [first].into_iter().chain(rows[1..].iter().copied()).map(parse_row);
            let turns = Folded::from_rows(rows.collect::<Option<Vec<_>>>()?)?;
            let summary = History::new(&turns, false).summary;
            table.groups.push(Group { warps, turns: Some(turns), summary });
        }
        Some(table)
    }

    pub fn entry(&self, warp: WarpAt) -> Entry<'_> {
        match self.groups.iter().find(|group| group.warps.contains(warp)) {
            Some(group) => Entry::In(group),
            None if self.has_others => Entry::Unknown,
            None => Entry::Absent,
        }
    }
}

fn parse_row(row: &str) -> Option<Row<Turn>> {
    let (what, count) = row.rsplit_once(" ×").unwrap_or((row, "1"));
    let count = count.parse().ok()?;
    Some(match what.strip_prefix("the last ").and_then(|rest| rest.strip_suffix(" rows")) {
        Some(items) => Row::Repeat { items: items.parse().ok()?, count },
        None => Row::Item(Turn::parse(what), count),
    })
}
