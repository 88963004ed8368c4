//! Expectations on the elements of buffers.

use std::cmp::Ordering;
use std::ops::Range;

use warpstep_isa::Type;

use super::relation::{holds, words};
use crate::base::diagnostic::{Diagnostic, Fallible, Span, plural};
use crate::base::host_memory;
use crate::base::number::{Number, from_bytes, show};
use crate::engine::{BufferId, Memory};
use crate::ir::script::{Bound, Relation, Slice, Wanted};
use crate::runner::data;

const MISMATCHES_SHOWN: usize = 5;

pub struct Comparison {
    pub got: Elements,
    pub relation: Relation,
    pub wanted: Reference,
    pub tolerance: f64,
    pub is_unordered: bool,
}

pub struct Elements {
    buffer: BufferId,
    ends: [End; 2],
}

enum End {
    Fixed(u64),
    Element(Box<Elements>),
}

/// Literals are bits of the tested buffer's type.
pub enum Reference {
    All(u64),
    List(Vec<u64>),
    Elements(Elements),
}

/// One side of a comparison, as it is at the time.
struct Side<'a> {
    element: Type,
    length: usize,
    bits: Box<dyn Fn(usize) -> u64 + 'a>,
}

impl Comparison {
    /// In order, and with no tolerance.
    pub fn new(of: &Slice, relation: Relation, wanted: &Wanted, memory: &Memory) -> Fallible<Self> {
        let got = Elements::new(of, memory)?;
        let element = memory.buffer(got.buffer).element;
        let bits = |&(number, span): &(Number, Span)| {
            number.to_element(element).map_err(|why| Diagnostic::at(span, why))
        };
        let wanted = match wanted {
            Wanted::All(number, span) => Reference::All(bits(&(*number, *span))?),
            Wanted::List(list) => Reference::List(list.iter().map(bits).collect::<Fallible<_>>()?),
            Wanted::Buffer(slice) => Reference::Elements(Elements::new(slice, memory)?),
        };
        let comparison = Self { got, relation, wanted, tolerance: 0.0, is_unordered: false };
        if comparison.named().iter().all(|elements| elements.is_fixed()) {
            let note = "a range such as `0..3` leaves out its end";
            comparison.sides(memory).map_err(|error| error.note(note))?;
        }
        Ok(comparison)
    }

    /// The elements on both sides, and those that give their ends.
    fn named(&self) -> Vec<&Elements> {
        let mut all = vec![&self.got];
        if let Reference::Elements(other) = &self.wanted {
            all.push(other);
        }
        for side in all.clone() {
            all.extend(side.ends.iter().filter_map(|end| match end {
                End::Fixed(_) => None,
                End::Element(element) => Some(&**element),
            }));
        }
        all
    }

    /// All that its outcome depends on.
    pub fn bytes(&self, memory: &Memory) -> Vec<(BufferId, Range<usize>)> {
        let bytes = |elements: &Elements| {
            let size = memory.buffer(elements.buffer).element.bytes() as usize;
            let range = elements.range(memory).unwrap_or_default();
            (elements.buffer, range.start * size..range.end * size)
        };
        self.named().into_iter().map(bytes).collect()
    }

    fn sides<'a>(&'a self, memory: &'a Memory) -> Fallible<[Side<'a>; 2]> {
        let got = self.got.side(memory)?;
        let element = got.element;
        let wanted = match &self.wanted {
            Reference::All(bits) => Side { element, length: got.length, bits: Box::new(|_| *bits) },
            Reference::List(bits) => {
                Side { element, length: bits.len(), bits: Box::new(|at| bits[at]) }
            }
            Reference::Elements(other) => other.side(memory)?,
        };
        if wanted.length != got.length {
            let left = plural(got.length, "element");
            let right = wanted.length;
            let message = format!("the left side has {left}, but the right side has {right}");
            return Err(Diagnostic::new(message));
        }
        Ok([got, wanted])
    }

    pub fn judge(&self, memory: &Memory) -> Fallible<()> {
        let [got, wanted] = self.sides(memory)?;
        let name = &memory.buffer(self.got.buffer).name;
        if self.is_unordered {
            return self.judge_unordered(name, &got.sorted(), &wanted.sorted());
        }
        let start = self.got.range(memory)?.start;
        let differs =
            |&at: &usize| !holds(self.relation, got.number(at), wanted.number(at), self.tolerance);
        let describe = |at: usize| {
            let should = format!("{}{}", words(self.relation), wanted.show(at));
            format!("{name}[{}] is {}, but should be {should}", start + at, got.show(at))
        };
        let mut wrong = (0..got.length).filter(differs);
        let shown: Vec<_> = wrong.by_ref().take(MISMATCHES_SHOWN).map(describe).collect();
        match shown.split_first() {
            None => Ok(()),
            Some((only, [])) => Err(Diagnostic::new(only)),
            Some((first, next)) => {
                let count = shown.len() + wrong.count();
                let verb = if self.relation == Relation::Equal { "differ" } else { "fail" };
                Err(Diagnostic::new(first).note(format!(
                    "{count} of {} elements {verb}; next:\n{}",
                    got.length,
                    next.join("\n")
                )))
            }
        }
    }

    /// Both sides are sorted, so the smaller of the first pair that differs has no partner.
    fn judge_unordered(&self, name: &str, got: &Side<'_>, wanted: &Side<'_>) -> Fallible<()> {
        let is_paired =
            |at: usize| holds(Relation::Equal, got.number(at), wanted.number(at), self.tolerance);
        let Some(at) = (0..got.length).find(|&at| !is_paired(at)) else { return Ok(()) };
        let side = if order(got.number(at), wanted.number(at)).is_lt() { got } else { wanted };
        let times = |among: &Side<'_>| {
            let is_it = |&other: &usize| {
                holds(Relation::Equal, among.number(other), side.number(at), self.tolerance)
            };
            plural((0..among.length).filter(is_it).count(), "time")
        };
        let message = format!(
            "{name} has the value {} {}, but should have it {}",
            side.show(at),
            times(got),
            times(wanted)
        );
        Err(Diagnostic::new(message).note("the order of the elements does not count"))
    }
}

impl Elements {
    fn new(slice: &Slice, memory: &Memory) -> Fallible<Self> {
        let buffer = data::find(memory, &slice.buffer).map_err(|error| error.or_at(slice.span))?;
        let length = length(memory, buffer);
        let end = |bound: &Bound| match bound {
            Bound::Fixed(at) => Ok(End::Fixed(*at)),
            Bound::Element(slice) => match Self::new(slice, memory)? {
                one @ Self { ends: [End::Fixed(from), End::Fixed(to)], .. } if to == from + 1 => {
                    Ok(End::Element(Box::new(one)))
                }
                _ => Err(Diagnostic::at(slice.span, "an end of a range is one element")),
            },
        };
        let ends = match &slice.range {
            Some([from, to]) => [end(from)?, end(to)?],
            None => [End::Fixed(0), End::Fixed(length)],
        };
        let why = match ends {
            [End::Fixed(from), End::Fixed(to)] if from >= to => {
                "this holds no elements, so nothing would be compared".into()
            }
            [End::Fixed(at), _] | [_, End::Fixed(at)] if at > length => {
                format!("`{}` has only {}", slice.buffer, plural(length, "element"))
            }
            _ => return Ok(Self { buffer, ends }),
        };
        Err(Diagnostic::at(slice.span, why))
    }

    fn is_fixed(&self) -> bool {
        matches!(self.ends, [End::Fixed(_), End::Fixed(_)])
    }

    fn range(&self, memory: &Memory) -> Fallible<Range<usize>> {
        let value = |end: &End| match end {
            End::Fixed(at) => Fallible::Ok(*at as f64),
            End::Element(element) => Ok(element.side(memory)?.number(0).to_f64()),
        };
        let from = value(&self.ends[0])?;
        let to = value(&self.ends[1])?;
        let length = length(memory, self.buffer);
        if [from, to].iter().all(|end| end.fract() == 0.0 && (0.0..=length as f64).contains(end))
            && from <= to
        {
            return Ok(from as usize..to as usize);
        }
        let name = &memory.buffer(self.buffer).name;
        let size = plural(length, "element");
        Err(Diagnostic::new(format!("the range is {from}..{to}, but `{name}` has {size}")))
    }

    fn side<'a>(&self, memory: &'a Memory) -> Fallible<Side<'a>> {
        let range = self.range(memory)?;
        let buffer = memory.buffer(self.buffer);
        let size = buffer.element.bytes() as usize;
        let bytes = &buffer.bytes[range.start * size..];
        let bits = Box::new(move |at| from_bytes(&bytes[at * size..][..size]));
        Ok(Side { element: buffer.element, length: range.len(), bits })
    }
}

fn length(memory: &Memory, id: BufferId) -> u64 {
    let buffer = memory.buffer(id);
    buffer.bytes.len() as u64 / u64::from(buffer.element.bytes())
}

impl Side<'_> {
    fn number(&self, at: usize) -> Number {
        Number::from_bits((self.bits)(at), self.element)
    }

    fn show(&self, at: usize) -> String {
        show((self.bits)(at), self.element)
    }

    fn sorted(&self) -> Side<'static> {
        let mut all = Vec::new();
        host_memory::reserve(&mut all, self.length);
        all.extend((0..self.length).map(&self.bits));
        let number = |bits: &u64| Number::from_bits(*bits, self.element);
        all.sort_unstable_by(|a, b| order(number(a), number(b)));
        Side { element: self.element, length: self.length, bits: Box::new(move |at| all[at]) }
    }
}

/// Every NaN comes last, whatever its sign.
fn order(a: Number, b: Number) -> Ordering {
    if let (Number::Integer(a), Number::Integer(b)) = (a, b) {
        return a.cmp(&b);
    }
    let a = a.to_f64();
    let b = b.to_f64();
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}
