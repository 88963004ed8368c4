//! Random rules to run a program under: a warp size, an order, and joins of its own.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::{collection, option};

use super::generate::Program;
use crate::harness::Run;

#[derive(Clone, Debug)]
pub struct Rules {
    pub warp_size: u64,
    first: &'static str,
    shuffle: Option<u64>,
    /// For each branch in turn, round and round: which of the labels that it leads to is its join.
    joins: Vec<Option<Index>>,
}

pub fn rules() -> impl Strategy<Value = Rules> {
    let first = select(&["earliest", "taken", "fallthrough", "fewest", "most"][..]);
    let joins = collection::vec(option::of(any::<Index>()), 0..6);
    (select(&[4, 8, 16, 32][..]), first, option::of(any::<u64>()), joins)
        .prop_map(|(warp_size, first, shuffle, joins)| Rules { warp_size, first, shuffle, joins })
}

impl Rules {
    pub fn without_joins(self) -> Self {
        Self { joins: Vec::new(), ..self }
    }

    pub fn prepare(&self, program: &Program, model: &str) -> Run {
        let run = Run::sasm(&self.with_joins(&program.source())).model(model).save("out");
        let run = run.flag("warp-size", self.warp_size).flag("first", self.first);
        self.shuffle.into_iter().fold(run, |run, seed| run.flag("shuffle", seed))
    }

    fn with_joins(&self, source: &str) -> String {
        let lines: Vec<_> = source.lines().map(str::trim).collect();
        let mut choices = self.joins.iter().cycle();
        let line = |at: usize| {
            let line = lines[at];
            let can_split =
                line.contains("brx.idx") || (line.starts_with('@') && line.contains(" bra "));
            match can_split.then(|| choices.next()) {
                Some(Some(Some(choice))) => {
                    let labels = labels_after(&lines, at);
                    format!("{}, join({});\n", line.trim_end_matches(';'), choice.get(&labels))
                }
                _ => format!("{line}\n"),
            }
        };
        (0..lines.len()).map(line).collect()
    }
}

/// Those that control can get to from a branch.
fn labels_after<'a>(lines: &[&'a str], branch: usize) -> Vec<&'a str> {
    let start = lines[..branch].iter().rposition(|line| line.ends_with('{')).unwrap();
    let find =
        |label: &str| (start..).find(|&at| lines[at].strip_suffix(':') == Some(label)).unwrap();
    let next = |at: usize| {
        let line = lines[at];
        let jumps = line.contains("bra ") || line.contains("brx.idx");
        let words = line
            .split([' ', ',', '{', '}', ';'])
            .filter(|word| jumps && word.starts_with(['L', 'a']));
        let falls = line != "}" && (line.starts_with('@') || !jumps);
        Vec::from_iter(words.map(find).chain(falls.then_some(at + 1)))
    };
    let mut seen = BTreeSet::new();
    let mut pending = next(branch);
    while let Some(at) = pending.pop() {
        if seen.insert(at) {
            pending.extend(next(at));
        }
    }
    seen.into_iter().filter_map(|at| lines[at].strip_suffix(':')).collect()
}
