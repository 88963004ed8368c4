//! `.expect` lines: made sense of before a run, and judged during it.

use std::ops::Range;

use serde_json::{Map, Value};

use super::{Report, Session};
use crate::base::counters::Counters;
use crate::base::diagnostic::{Diagnostic, Fallible, Sources, Span, plural};
use crate::base::number::{Number, from_bytes, show};
use crate::engine::{BufferId, Finding, FindingKind, Memory};
use crate::ir::script::{Claim, Expectation, Relation, Slice, Wanted};
use crate::timing::Timing;

const MISMATCHES_SHOWN: usize = 5;
const LETTERS_SHOWN: usize = 200;

/// An expectation whose names, ranges and numbers are all valid.
pub struct Check<'a> {
    span: Span,
    test: Test<'a>,
}

enum Test<'a> {
    Values { got: Elements, wanted: Reference, tolerance: f64 },
    Output { text: &'a str, whole: bool },
    Counter { path: &'a str, relation: Relation, bound: f64, tolerance: f64 },
    Fault(FindingKind),
}

struct Elements {
    buffer: BufferId,
    range: Range<usize>,
}

enum Reference {
    /// Bits of the tested buffer's type, repeated for as long as needed.
    Literals(Vec<u64>),
    Elements(Elements),
}

pub fn finding(why: Box<Diagnostic>, sources: &Sources) -> Finding {
    Finding::new(FindingKind::Expectation, why, sources)
}

impl<'a> Check<'a> {
    pub fn new(
        expectation: &'a Expectation,
        session: &Session,
        follows_launch: bool,
    ) -> Fallible<Self> {
        let span = expectation.span;
        let test = match (&expectation.claim, follows_launch) {
            (Claim::Values { tolerance, .. } | Claim::Counter { tolerance, .. }, _)
                if !(0.0..f64::INFINITY).contains(tolerance) =>
            {
                return Err(Diagnostic::at(span, "a tolerance must be finite, and zero or more"));
            }
            (Claim::Values { of, wanted, tolerance }, _) => {
                let got = Elements::new(of, session)?;
                let wanted =
                    Reference::new(wanted, &got, session).map_err(|error| error.or_at(span))?;
                Test::Values { got, wanted, tolerance: *tolerance }
            }
            (_, false) => {
                return Err(Diagnostic::at(
                    span,
                    "this is about a launch, but there is none above it",
                ));
            }
            (Claim::Output { text, whole }, _) => Test::Output { text, whole: *whole },
            (&Claim::Counter { ref path, relation, bound, tolerance }, _) => {
                let known = figures(&Counters::default(), Some(&Timing::sample()));
                if !known.iter().any(|(name, _)| name == path) {
                    let names = known.iter().map(|(name, _)| name.as_str());
                    let unknown = Diagnostic::at(span, format!("there is no counter `{path}`"));
                    return Err(match session.device.memory.find(path) {
                        Some(_) => unknown.help("a buffer can only be compared with `=`"),
                        None => unknown
                            .help("`warpstep time --json` shows them all")
                            .suggest(path, names),
                    });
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
        use FindingKind::{BarrierDivergence, InactiveLane, Race, Uninitialized};
        matches!(self.test, Test::Fault(Race | Uninitialized | BarrierDivergence | InactiveLane))
    }

    pub fn judge(&self, memory: &Memory, report: &Report) -> Fallible<()> {
        let verdict = match (&self.test, report.launches.last()) {
            (Test::Values { got, wanted, tolerance }, _) => {
                compare(got, wanted, *tolerance, memory)
            }
            (Test::Output { text, whole }, _) => compare_output(&report.output, text, *whole),
            (&Test::Counter { path, relation, bound, tolerance }, Some(launch)) => {
                let mut known = figures(&launch.counters, launch.timing.as_ref()).into_iter();
                match known.find_map(|(name, value)| (name == path).then_some(value)) {
                    Some(value)
                        if relation.holds(
                            if is_close(value, bound, tolerance) { bound } else { value },
                            bound,
                        ) =>
                    {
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

fn words(relation: Relation) -> &'static str {
    match relation {
        Relation::Equal => "",
        Relation::NotEqual => "other than ",
        Relation::Less => "under ",
        Relation::AtMost => "at most ",
        Relation::Greater => "over ",
        Relation::AtLeast => "at least ",
    }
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

impl Elements {
    fn new(slice: &Slice, session: &Session) -> Fallible<Self> {
        let id = session.find(&slice.buffer).map_err(|error| error.or_at(slice.span))?;
        let buffer = session.device.memory.buffer(id);
        let length = buffer.bytes.len() as u64 / u64::from(buffer.element.bytes());
        let range = slice.range.clone().unwrap_or(0..length);
        if range.is_empty() {
            Err(Diagnostic::at(slice.span, "this holds no elements, so nothing would be compared"))
        } else if range.end > length {
            Err(Diagnostic::at(
                slice.span,
                format!("`{}` has only {}", slice.buffer, plural(length, "element")),
            ))
        } else {
            Ok(Self { buffer: id, range: range.start as usize..range.end as usize })
        }
    }

    fn bits(&self, at: usize, memory: &Memory) -> u64 {
        let buffer = memory.buffer(self.buffer);
        let size = buffer.element.bytes() as usize;
        from_bytes(&buffer.bytes[(self.range.start + at) * size..][..size])
    }
}

impl Reference {
    fn new(wanted: &Wanted, got: &Elements, session: &Session) -> Fallible<Self> {
        let element = session.device.memory.buffer(got.buffer).element;
        let bits = |&(number, span): &(Number, Span)| {
            number.to_element(element).map_err(|why| Diagnostic::at(span, why))
        };
        let (length, reference) = match wanted {
            Wanted::All(number, span) => {
                (got.range.len(), Self::Literals(vec![bits(&(*number, *span))?]))
            }
            Wanted::List(list) => {
                (list.len(), Self::Literals(list.iter().map(bits).collect::<Fallible<_>>()?))
            }
            Wanted::Buffer(slice) => Elements::new(slice, session)
                .map(|other| (other.range.len(), Self::Elements(other)))?,
        };
        if length != got.range.len() {
            let message = format!(
                "the left side has {}, but the right side has {length}",
                plural(got.range.len(), "element")
            );
            return Err(Diagnostic::new(message).note("a range such as `0..3` leaves out its end"));
        }
        Ok(reference)
    }
}

fn is_close(got: f64, wanted: f64, tolerance: f64) -> bool {
    got == wanted
        || got.is_nan() && wanted.is_nan()
        || wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs().max(1.0)
}

fn compare(got: &Elements, wanted: &Reference, tolerance: f64, memory: &Memory) -> Fallible<()> {
    let buffer = memory.buffer(got.buffer);
    let wanted_at = |at: usize| match wanted {
        Reference::Literals(bits) => (bits[at % bits.len()], buffer.element),
        Reference::Elements(other) => (other.bits(at, memory), memory.buffer(other.buffer).element),
    };
    let differs = |&at: &usize| {
        let (bits, element) = wanted_at(at);
        match (
            Number::from_bits(got.bits(at, memory), buffer.element),
            Number::from_bits(bits, element),
        ) {
            // An f64 cannot tell neighbouring 64-bit integers apart.
            (Number::Integer(got), Number::Integer(wanted)) => {
                got.abs_diff(wanted) as f64 > tolerance * wanted.abs().max(1) as f64
            }
            (got, wanted) => !is_close(got.to_f64(), wanted.to_f64(), tolerance),
        }
    };
    let describe = |at: usize| {
        let index = got.range.start + at;
        let (bits, element) = wanted_at(at);
        let value = show(got.bits(at, memory), buffer.element);
        format!("{}[{index}] is {value}, but should be {}", buffer.name, show(bits, element))
    };
    let mut wrong = (0..got.range.len()).filter(differs);
    let shown: Vec<_> = wrong.by_ref().take(MISMATCHES_SHOWN).map(describe).collect();
    match shown.split_first() {
        None => Ok(()),
        Some((only, [])) => Err(Diagnostic::new(only)),
        Some((first, next)) => {
            let count = shown.len() + wrong.count();
            Err(Diagnostic::new(first).note(format!(
                "{count} of {} elements differ; next:\n{}",
                got.range.len(),
                next.join("\n")
            )))
        }
    }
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
