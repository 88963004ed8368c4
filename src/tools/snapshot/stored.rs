//! A snapshot's text, read back so that a difference can be explained.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::fold::{Folded, Row};
use super::table::{NEVER, Table};
use super::text::{self, HEADER};
use super::turn::Aspect;

pub struct Stored<'a> {
    pub launches: Folded<Section<'a>>,
    pub buffers: Vec<Line<'a>>,
}

/// Its first word, and the rest.
pub type Line<'a> = (&'a str, &'a str);

/// The lines of one launch.
#[derive(PartialEq, Eq)]
pub struct Section<'a>(pub Vec<Line<'a>>);

/// One instruction of a launch.
pub struct Listed<'a> {
    /// Its opcode, and what it reached.
    pub text: &'a str,
    /// Neighbours share their `Active` table.
    pub tables: BTreeMap<Aspect, Rc<Table>>,
    /// Whether its guard let no lane through.
    pub never_passes: bool,
}

impl Listed<'_> {
    pub fn opcode(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }
}

impl<'a> Stored<'a> {
    /// `None` for what warpstep did not write, such as a merge conflict.
    pub fn parse(snapshot: &'a str) -> Option<Self> {
        let mut lines = text::lines(snapshot).map(|(line, _)| line).filter(|it| !it.is_empty());
        lines.next().filter(|first| *first == HEADER)?;
        let mut lines: Vec<_> = lines.map(text::split).collect();
        let end = lines.iter().position(|(key, _)| *key == "buffer").unwrap_or(lines.len());
        let buffers = lines.split_off(end);
        let row = |lines: &[Line<'a>]| match lines[0] {
            ("launch", _) => Some(Row::Item(Section(lines.to_vec()), 1)),
            ("repeat", how) if lines.len() == 1 => {
                let (what, count) = how.strip_prefix("the last ")?.split_once(" ×")?;
                let items = what.strip_suffix(" launches").unwrap_or("1").parse().ok()?;
                Some(Row::Repeat { items, count: count.parse().ok()? })
            }
            _ => None,
        };
        let rows = lines.chunk_by(|_, (key, _)| !["launch", "repeat"].contains(key)).map(row);
        Some(Self { launches: Folded::from_rows(rows.collect::<Option<Vec<_>>>()?)?, buffers })
    }
}

impl<'a> Section<'a> {
    pub fn title(&self) -> &'a str {
        self.0[0].1
    }

    pub fn with_key(&self, key: &str) -> Vec<&'a str> {
        self.0.iter().filter(|line| line.0 == key).map(|line| line.1).collect()
    }

    pub fn listing(&self) -> Option<Vec<Listed<'a>>> {
        let mut listing: Vec<Listed<'a>> = Vec::new();
        let mut active = None;
        for lines in self.0.chunk_by(|a, b| a.0 == b.0) {
            let key = lines[0].0;
            let rows: Vec<_> = lines.iter().map(|line| line.1).collect();
            let is_it = |aspect: &Aspect| [aspect.key(false), aspect.key(true)].contains(&key);
            match Aspect::ALL.into_iter().find(is_it) {
                Some(Aspect::Active) => active = Some(Rc::new(Table::parse(&rows)?)),
                Some(_) if rows == [NEVER] => listing.last_mut()?.never_passes = true,
                Some(aspect) => {
                    listing.last_mut()?.tables.insert(aspect, Rc::new(Table::parse(&rows)?));
                }
                None if key.is_empty() => {
                    for text in rows {
                        let tables = [(Aspect::Active, active.clone()?)].into();
                        listing.push(Listed { text, tables, never_passes: false });
                    }
                }
                None => {}
            }
        }
        Some(listing)
    }
}
