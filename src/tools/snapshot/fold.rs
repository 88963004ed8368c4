//! A sequence with its repeats written once: `a a b a a b` becomes `(a×2 b)×2`.

use std::rc::Rc;

/// The most runs in a pattern that is recognised. Stored snapshots depend on it.
const LONGEST_PATTERN: usize = 12;
/// Of groups within groups. Each level at least doubles a length, which has 64 bits.
const DEEPEST: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Folded<T>(Vec<Run<T>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Run<T> {
    what: Repeated<T>,
    count: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repeated<T> {
    One(T),
    Group(Rc<[Run<T>]>),
}

/// How a folded sequence is written down.
pub enum Row<T> {
    /// An item, and how often it comes in a row.
    Item(T, u64),
    /// What the last so many `Item`s say happens `count` times in all.
    Repeat { items: usize, count: u64 },
}

impl<T> Default for Folded<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Eq> Folded<T> {
    pub fn push(&mut self, item: T) {
        match self.0.last_mut() {
            Some(Run { what: Repeated::One(last), count }) if *last == item => *count += 1,
            _ => {
                self.close();
                self.0.push(Run { what: Repeated::One(item), count: 1 });
            }
        }
    }

    /// Folds the end, once the last run can grow no longer.
    pub fn close(&mut self) {
        while (2..=LONGEST_PATTERN.min(self.0.len())).any(|length| self.fold_last(length)) {}
    }

    /// Folds the last `length` runs into what comes before, if they repeat it.
    fn fold_last(&mut self, length: usize) -> bool {
        let start = self.0.len() - length;
        let (before, last) = self.0.split_at_mut(start);
        if let Some(Run { what: Repeated::Group(body), count }) = before.last_mut()
            && **body == *last
        {
            *count += 1;
            self.0.truncate(start);
            return true;
        }
        let repeats = before.ends_with(last);
        if repeats {
            let body = self.0.drain(start..).collect();
            self.0.truncate(start - length);
            self.0.push(Run { what: Repeated::Group(body), count: 2 });
        }
        repeats
    }

    /// The runs at its top level, which is about the memory that it takes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn rows(&self) -> Vec<Row<&T>> {
        let mut rows = Vec::new();
        add_rows(&self.0, &mut rows);
        rows
    }

    /// The inverse of [`Self::rows`], or `None` if no sequence has these.
    pub fn from_rows(rows: impl IntoIterator<Item = Row<T>>) -> Option<Self> {
        // Each run, with its number of items and its depth.
        let mut runs: Vec<(Run<T>, usize, usize)> = Vec::new();
        for row in rows {
            match row {
                Row::Item(_, 0) | Row::Repeat { items: 0, .. } | Row::Repeat { count: 0, .. } => {
                    return None;
                }
                Row::Item(item, count) => {
                    runs.push((Run { what: Repeated::One(item), count }, 1, 0))
                }
                Row::Repeat { items, count } => {
                    let mut body = Vec::new();
                    let mut missing = items;
                    let mut depth = 0;
                    while missing > 0 {
                        let (run, its_items, its_depth) = runs.pop()?;
                        missing = missing.checked_sub(its_items)?;
                        depth = depth.max(its_depth + 1);
                        body.push(run);
                    }
                    let what = Repeated::Group(body.into_iter().rev().collect());
                    runs.push((depth <= DEEPEST).then_some((Run { what, count }, items, depth))?);
                }
            }
        }
        Some(Self(runs.into_iter().map(|(run, ..)| run).collect()))
    }

    /// The items as they were pushed.
    pub fn unfold(&self) -> Box<dyn Iterator<Item = &T> + '_> {
        unfold(&self.0)
    }
}

/// Returns how many items it has added.
fn add_rows<'a, T>(runs: &'a [Run<T>], rows: &mut Vec<Row<&'a T>>) -> usize {
    let mut all_items = 0;
    for Run { what, count } in runs {
        let (row, items) = match what {
            Repeated::One(item) => (Row::Item(item, *count), 1),
            Repeated::Group(body) => {
                let items = add_rows(body, rows);
                (Row::Repeat { items, count: *count }, items)
            }
        };
        rows.push(row);
        all_items += items;
    }
    all_items
}

fn unfold<T>(runs: &[Run<T>]) -> Box<dyn Iterator<Item = &T> + '_> {
    Box::new(runs.iter().flat_map(|Run { what, count }| -> Box<dyn Iterator<Item = &T>> {
        match what {
            Repeated::One(item) => Box::new((0..*count).map(move |_| item)),
            Repeated::Group(body) => Box::new((0..*count).flat_map(|_| unfold(body))),
        }
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Folded, Row};

    fn fold(items: impl IntoIterator<Item = u8>) -> Folded<u8> {
        let mut folded = Folded::default();
        items.into_iter().for_each(|item| folded.push(item));
        folded.close();
        folded
    }

    #[test]
    fn loops_within_loops_are_written_once() {
        let folded = fold(["aaab".repeat(5), "c".into()].concat().repeat(7).bytes());
        let show = |row| match row {
            Row::Item(&item, count) => format!("{}{count}", char::from(item)),
            Row::Repeat { items, count } => format!("({items})×{count}"),
        };
        let rows: Vec<_> = folded.rows().into_iter().map(show).collect();
        assert_eq!(rows, ["a3", "b1", "(2)×5", "c1", "(3)×7"]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn rows_give_back_the_sequence(items in prop::collection::vec(0..3_u8, 0..200)) {
            let folded = fold(items.clone());
            let read = Folded::from_rows(folded.rows()).unwrap();
            prop_assert_eq!(read.unfold().map(|item| **item).collect::<Vec<_>>(), items);
        }
    }
}
