//! Which blocks, warps, lines or cycles a tool shows.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// Numbers and ranges, as in `0,4-7`. The default is every number.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<RangeInclusive<u64>>);

impl Selection {
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn last(&self) -> u64 {
        self.0.iter().map(|range| *range.end()).max().unwrap_or(u64::MAX)
    }

    /// The numbers that it names, up to a bound.
    pub fn below(&self, end: u64) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(move |range| range.clone().take_while(move |&number| number < end))
    }

    /// Its parts that do not pass a test, as they are written.
    pub fn parts_without(
        &self,
        test: impl Fn(&RangeInclusive<u64>) -> bool,
    ) -> impl Iterator<Item = String> {
        self.0.iter().filter(move |range| !test(range)).map(|range| {
            match range.clone().into_inner() {
                (first, last) if first == last => first.to_string(),
                (first, last) => format!("{first}-{last}"),
            }
        })
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.is_empty() || self.0.iter().any(|range| range.contains(&number))
    }
}

impl From<RangeInclusive<u64>> for Selection {
    fn from(range: RangeInclusive<u64>) -> Self {
        Self(vec![range])
    }
}

impl FromStr for Selection {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
                .filter(|range| !range.is_empty())
        };
        text.split(',')
            .map(range)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or("write numbers and ranges, as in `3` or `0,4-7`")
    }
}

impl FromIterator<Self> for Selection {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}
