//! A file's host side, as plain data: its buffers, launches, expectations and snapshots.

use std::ops::Range;

use indexmap::IndexMap;
use warpstep_isa::Type;

use crate::base::diagnostic::{Diagnostic, Span};
use crate::base::number::Number;

#[derive(Clone, Default)]
pub struct Script {
    pub buffers: IndexMap<String, BufferSpec>,
    /// In order: an expectation is about the launches above it.
    pub steps: Vec<Step>,
    /// `.reconvergence`, `.first` and `.machine`, by name.
    pub settings: IndexMap<String, (String, Span)>,
    pub shuffle: Option<u64>,
    /// The `.const` names that flags have set.
    pub constants_set: Vec<String>,
    /// About what assembles, and is hardly ever meant.
    pub warnings: Vec<Diagnostic>,
    pub snapshots: Vec<SnapshotSpec>,
    /// `.seeds`: a test runs once for each.
    pub seeds: Option<(Vec<u64>, Span)>,
    /// Whether flags replace the file's launches or one of its buffers.
    pub has_other_inputs: bool,
    /// How many of the file's expectations were left out for that reason.
    pub expectations_skipped: usize,
    /// The same for its snapshots.
    pub snapshots_skipped: usize,
}

impl Script {
    pub fn launches(&self) -> impl Iterator<Item = &LaunchSpec> {
        self.steps.iter().filter_map(|step| match step {
            Step::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// The same with `seed` added to that of each `random` buffer. Equal buffers stay equal.
    pub fn seeded(&self, seed: u64) -> Self {
        let mut script = self.clone();
        for buffer in script.buffers.values_mut() {
            if let Contents::Random { seed: own, .. } = &mut buffer.contents {
                *own = own.wrapping_add(seed);
            }
        }
        script
    }

    /// The seeds that a test runs on.
    pub fn seeds(&self) -> &[u64] {
        self.seeds.as_ref().map_or(&[0], |(seeds, _)| seeds)
    }

    /// Whether an expectation is about cycles.
    pub fn expects_timing(&self) -> bool {
        self.expectations().any(|expectation| {
            matches!(&expectation.claim, Claim::Counter { path, .. } if path.starts_with("timing."))
        })
    }

    pub fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        self.steps.iter().filter_map(|step| match step {
            Step::Expect(expectation) => Some(expectation),
            _ => None,
        })
    }
}

#[derive(Clone)]
pub enum Step {
    Launch(LaunchSpec),
    Expect(Expectation),
    /// A buffer's name.
    Print(String, Span),
    /// The steps up to the matching [`Step::EndRepeat`] are taken again and again.
    Repeat(Passes),
    /// With its `.until`.
    EndRepeat(Option<Expectation>),
}

#[derive(Clone)]
pub struct Passes {
    pub span: Span,
    /// The values of its counter. Without them, only an `.until` ends it.
    pub range: Option<Range<u64>>,
}

#[derive(Clone)]
pub struct BufferSpec {
    pub span: Span,
    pub name: Span,
    /// A file may say it instead.
    pub element: Option<Type>,
    /// Empty where the contents say it.
    pub shape: Vec<u64>,
    pub contents: Contents,
}

#[derive(Clone)]
pub enum Contents {
    Uninitialized,
    List(Vec<(Number, Span)>),
    Iota { start: Number, step: Number },
    Fill(Number),
    Random { seed: u64, range: Option<(Number, Number)> },
    File(String),
}

#[derive(Clone)]
pub struct LaunchSpec {
    pub span: Span,
    pub kernel: (String, Span),
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Vec<(Argument, Span)>,
}

impl LaunchSpec {
    /// The names among its arguments, those in structs too.
    pub fn buffers(&self) -> Vec<(&str, Span)> {
        let mut names = Vec::new();
        let mut arguments: Vec<_> = self.arguments.iter().collect();
        while let Some((argument, at)) = arguments.pop() {
            match argument {
                Argument::Buffer(name) => names.push((name.as_str(), *at)),
                Argument::Fields(fields) => arguments.extend(fields),
                Argument::Number(..) | Argument::Counter(_) => {}
            }
        }
        names
    }

    /// Calls `visit` on each argument, and on each field of a struct.
    pub fn visit_arguments(&mut self, mut visit: impl FnMut(&mut Argument)) {
        let mut arguments: Vec<_> = self.arguments.iter_mut().collect();
        while let Some((argument, _)) = arguments.pop() {
            match argument {
                Argument::Fields(fields) => arguments.extend(fields),
                other => visit(other),
            }
        }
    }

    /// The same with a number for each counter. `values` has one for each `.repeat` around it.
    pub fn with_counters(&self, values: &[u64]) -> Self {
        let mut launch = self.clone();
        launch.visit_arguments(|argument| {
            if let Argument::Counter(depth) = *argument {
                *argument = Argument::Number(Number::Integer(values[depth].into()), None);
            }
        });
        launch
    }
}

#[derive(Clone)]
pub enum Argument {
    /// With the type of a cast such as `u64(5)`.
    Number(Number, Option<Type>),
    Buffer(String),
    /// That of one of the `.repeat` blocks around the launch, where 0 is the outermost.
    Counter(usize),
    /// A struct passed by value.
    Fields(Vec<(Argument, Span)>),
}

#[derive(Clone)]
pub struct Expectation {
    pub span: Span,
    pub claim: Claim,
    /// Of the mark that it counts towards.
    pub name: Option<String>,
    pub points: Option<f64>,
    /// From a student's feedback.
    pub is_hidden: bool,
}

#[derive(Clone)]
pub enum Claim {
    Values {
        of: Slice,
        relation: Relation,
        wanted: Wanted,
        tolerance: f64,
        is_unordered: bool,
    },
    Output {
        text: String,
        whole: bool,
    },
    /// A dotted path into the launch's JSON.
    Counter {
        path: String,
        relation: Relation,
        bound: f64,
        tolerance: f64,
    },
    Fault(String),
}

#[derive(Clone)]
pub struct Slice {
    pub buffer: String,
    pub span: Span,
    /// `None` for the whole buffer.
    pub range: Option<[Bound; 2]>,
}

/// An end of a range of elements.
#[derive(Clone)]
pub enum Bound {
    Fixed(u64),
    /// What one element holds when the expectation is judged, as in `out[0..count[0]]`.
    Element(Box<Slice>),
}

impl Slice {
    /// Itself, and the elements that give its ends.
    pub fn parts(&self) -> Vec<&Self> {
        let ends = self.range.iter().flatten().flat_map(|end| match end {
            Bound::Fixed(_) => Vec::new(),
            Bound::Element(element) => element.parts(),
        });
        std::iter::once(self).chain(ends).collect()
    }
}

#[derive(Clone)]
pub enum Wanted {
    List(Vec<(Number, Span)>),
    All(Number, Span),
    Buffer(Slice),
}

/// What a `.snapshot` keeps. An empty list chooses everything.
#[derive(Clone, Default)]
pub struct SnapshotSpec {
    pub span: Span,
    pub name: Option<String>,
    pub launches: Vec<(LaunchChoice, Span)>,
    pub blocks: Vec<(BlockChoice, Span)>,
    pub warps: Vec<(Range<u64>, Span)>,
    pub buffers: Vec<(String, Span)>,
    pub parts: Vec<Part>,
    pub model: Option<(String, Span)>,
    pub has_values: bool,
    pub has_addresses: bool,
    /// Whether nothing is shortened to a digest.
    pub is_full: bool,
}

impl SnapshotSpec {
    pub fn keeps(&self, part: Part) -> bool {
        self.parts.is_empty() || self.parts.contains(&part)
    }
}

#[derive(Clone)]
pub enum LaunchChoice {
    /// Counted from 1.
    Numbers(Range<u64>),
    Kernel(String),
}

#[derive(Clone)]
pub enum BlockChoice {
    /// By linear index.
    Numbers(Range<u64>),
    At([u32; 3]),
}

/// Of a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Flow,
    Counters,
    Output,
    Buffers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Relation {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "=" | "==" => Self::Equal,
            "!=" => Self::NotEqual,
            "<" => Self::Less,
            "<=" => Self::AtMost,
            ">" => Self::Greater,
            ">=" => Self::AtLeast,
            _ => return None,
        })
    }

    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::AtMost => left <= right,
            Self::Greater => left > right,
            Self::AtLeast => left >= right,
        }
    }
}
