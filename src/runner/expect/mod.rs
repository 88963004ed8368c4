//! `.expect` lines: made sense of before a run, and judged during it.

mod elements;
mod relation;

use std::ops::Range;

use serde_json::{Map, Value};

use super::Report;
use crate::base::counters::Counters;
use crate::base::diagnostic::{Diagnostic, Fallible, Sources, Span, closest};
use crate::base::number::Number::Double;
use crate::engine::{BufferId, Finding, FindingKind, Memory};
use crate::ir::script::{Claim, Expectation, Relation};
use crate::timing::Timing;
use elements::Comparison;
use relation::{holds, words};

const LETTERS_SHOWN: usize = 200;
const STEM_LETTERS: usize = 5;

/// An expectation whose names, ranges and numbers are all valid.
pub struct Check<'a> {
    span: Span,
    test: Test<'a>,
}

enum Test<'a> {
    Values(Comparison),
    Output { text: &'a str, whole: bool },
    Counter { path: &'a str, relation: Relation, bound: f64, tolerance: f64 },
    Fault(FindingKind),
}

/// What an expectation is about.
pub enum Subject {
    /// These bytes of these buffers.
    Elements(Vec<(BufferId, Range<usize>)>),
    /// All that has been printed.
    Output,
    LatestLaunch,
}

pub fn finding(why: Box<Diagnostic>, sources: &Sources) -> Finding {
    Finding::new(FindingKind::Expectation, why, sources)
}

impl<'a> Check<'a> {
    pub fn new(
        expectation: &'a Expectation,
        memory: &Memory,
        follows_launch: bool,
    ) -> Fallible<Self> {
        let span = expectation.span;
        let test = match (&expectation.claim, follows_launch) {
            (Claim::Values { tolerance, .. } | Claim::Counter { tolerance, .. }, _)
                if !(0.0..f64::INFINITY).contains(tolerance) =>
            {
                return Err(Diagnostic::at(span, "a tolerance must be finite, and zero or more"));
            }
            (&Claim::Values { ref of, relation, ref wanted, tolerance, is_unordered }, _) => {
                if of.range.is_none() && memory.find(&of.buffer).is_none() {
                    let names = counter_names();
                    // `divergence` is far from `divergent_branches` as a typo, and near in its start.
                    let stem = of.buffer.get(..STEM_LETTERS);
                    let alike =
                        names.iter().find(|name| stem.is_some_and(|stem| name.starts_with(stem)));
                    let is_slip_for_buffer =
                        closest(&of.buffer, memory.buffers.iter().map(|it| &it.name)).is_some();
                    let alike = alike.filter(|_| !is_slip_for_buffer).cloned();
                    if let Some(near) = closest(&of.buffer, &names).or(alike) {
                        return Err(Diagnostic::at(
                            span,
                            format!("there is no counter `{}`", of.buffer),
                        )
                        .did_you_mean(&of.buffer, &near));
                    }
                }
                let comparison = Comparison::new(of, relation, wanted, memory);
                let comparison = comparison.map_err(|error| error.or_at(span))?;
                Test::Values(Comparison { tolerance, is_unordered, ..comparison })
            }
            (_, false) => {
                return Err(Diagnostic::at(
                    span,
                    "this is about a launch, but there is none above it",
                ));
            }
            (Claim::Output { text, whole }, _) => Test::Output { text, whole: *whole },
            (&Claim::Counter { ref path, relation, bound, tolerance }, _) => {
                let names = counter_names();
                if !names.contains(path) {
                    return Err(Diagnostic::at(span, format!("there is no counter `{path}`"))
                        .help("`warpstep time --json` shows them all")
                        .suggest(path, names));
                }
                Test::Counter { path, relation, bound, tolerance }
            }
            (Claim::Fault(name), _) => {
                let kinds =
                    FindingKind::ALL.iter().filter(|&&kind| kind != FindingKind::Expectation);
                let names: Vec<_> = kinds.clone().map(|kind| kind.name()).collect();
                Test::Fault(kinds.copied().find(|kind| kind.name() == name).ok_or_else(|| {
                    Diagnostic::at(span, format!("`{name}` is not a kind of fault"))
                        .help(format!("the kinds are {}", names.join(", ")))
                        .suggest(name, &names)
                })?)
            }
        };
        Ok(Self { span, test })
    }

    pub fn foresees(&self, kind: FindingKind) -> bool {
        matches!(self.test, Test::Fault(foreseen) if foreseen == kind)
    }

    pub fn needs_timing(&self) -> bool {
        matches!(self.test, Test::Counter { path, .. } if path.starts_with("timing."))
    }

    pub fn needs_checker(&self) -> bool {
        use FindingKind::{BarrierDivergence, InactiveLane, Race, StaleRead, Uninitialized};
        matches!(
            self.test,
            Test::Fault(Race | Uninitialized | BarrierDivergence | InactiveLane | StaleRead)
        )
    }

    pub fn subject(&self, memory: &Memory) -> Subject {
        match &self.test {
            Test::Values(comparison) => Subject::Elements(comparison.bytes(memory)),
            Test::Output { .. } => Subject::Output,
            Test::Counter { .. } | Test::Fault(_) => Subject::LatestLaunch,
        }
    }

    pub fn judge(&self, memory: &Memory, report: &Report) -> Fallible<()> {
        let verdict = match (&self.test, report.launches.last()) {
            (Test::Values(comparison), _) => comparison.judge(memory),
            (Test::Output { text, whole }, _) => compare_output(&report.output, text, *whole),
            (&Test::Counter { path, relation, bound, tolerance }, Some(launch)) => {
                let mut known = figures(&launch.counters, launch.timing.as_ref()).into_iter();
                match known.find_map(|(name, value)| (name == path).then_some(value)) {
                    Some(value) if holds(relation, Double(value), Double(bound), tolerance) => {
                        Ok(())
                    }
                    Some(value) => Err(Diagnostic::new(format!(
                        "{path} is {value}, but should be {}{bound}",
                        words(relation)
                    ))),
                    None => Err(Diagnostic::new(format!("the launch reported no {path}"))),
                }
            }
            (Test::Fault(kind), Some(launch))
                if launch.expected_findings.iter().any(|found| found.kind == *kind) =>
            {
                Ok(())
            }
            (Test::Fault(kind), _) => {
                Err(Diagnostic::new(format!("the launch should fail with `{kind}`, but did not")))
            }
            (Test::Counter { .. }, None) => Err(Diagnostic::new("nothing was launched")),
        };
        verdict.map_err(|why| why.or_at(self.span))
    }
}

pub fn counter_names() -> Vec<String> {
    let known = figures(&Counters::default(), Some(&Timing::sample()));
    known.into_iter().map(|(name, _)| name).collect()
}

/// Every number that a launch reports, by its dotted path.
fn figures(counters: &Counters, timing: Option<&Timing>) -> Vec<(String, f64)> {
    fn walk(prefix: &str, object: &Map<String, Value>, found: &mut Vec<(String, f64)>) {
        for (key, value) in object {
            match value {
                Value::Object(inner) => walk(&format!("{prefix}{key}."), inner, found),
                _ => found.extend(value.as_f64().map(|number| (format!("{prefix}{key}"), number))),
            }
        }
    }
    let mut found = Vec::new();
    if let Ok(Value::Object(counters)) = serde_json::to_value(counters) {
        walk("", &counters, &mut found);
        walk("counters.", &counters, &mut found);
    }
    if let Ok(Value::Object(timing)) = serde_json::to_value(timing) {
        walk("timing.", &timing, &mut found);
    }
    found
}

fn compare_output(output: &str, wanted: &str, whole: bool) -> Fallible<()> {
    let quote = |text: &str| match text.char_indices().nth(LETTERS_SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    };
    if whole && output != wanted {
        let pairs = output.split_inclusive('\n').zip(wanted.split_inclusive('\n'));
        let same = pairs.take_while(|(got, wanted)| got == wanted).count();
        let line =
            |text: &str| text.split_inclusive('\n').nth(same).map_or("missing".into(), quote);
        Err(Diagnostic::new(format!(
            "line {} of the output is {}, but should be {}",
            same + 1,
            line(output),
            line(wanted)
        )))
    } else if !output.contains(wanted) {
        Err(Diagnostic::new(format!("the output does not contain {}", quote(wanted)))
            .note(format!("the output is {}", quote(output))))
    } else {
        Ok(())
    }
}
