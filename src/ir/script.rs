//! A file's host side, as plain data: its buffers, launches and expectations.

use indexmap::IndexMap;
use warpstep_isa::Type;

use crate::base::diagnostic::Span;
use crate::base::number::Number;

#[derive(Clone, Default)]
pub struct Script {
    pub buffers: IndexMap<String, BufferSpec>,
    /// In order: an expectation is about the launches above it.
    pub steps: Vec<Step>,
    /// `.reconvergence` and `.machine`, by name.
    pub settings: IndexMap<String, (String, Span)>,
    /// Whether flags replaced inputs that the file's expectations were written for.
    pub expectations_skipped: bool,
}

impl Script {
    pub fn launches(&self) -> impl Iterator<Item = &LaunchSpec> {
        self.steps.iter().filter_map(|step| match step {
            Step::Launch(launch) => Some(launch),
            Step::Expect(_) => None,
        })
    }

    /// Whether an expectation is about cycles.
    pub fn expects_timing(&self) -> bool {
        self.expectations().any(|expectation| {
            matches!(&expectation.claim, Claim::Counter { path, .. } if path.starts_with("timing."))
        })
    }

    pub fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        self.steps.iter().filter_map(|step| match step {
            Step::Launch(_) => None,
            Step::Expect(expectation) => Some(expectation),
        })
    }
}

#[derive(Clone)]
pub enum Step {
    Launch(LaunchSpec),
    Expect(Expectation),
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

#[derive(Clone)]
pub enum Argument {
    /// With the type of a cast such as `u64(5)`.
    Number(Number, Option<Type>),
    Buffer(String),
    /// A struct passed by value.
    Fields(Vec<(Argument, Span)>),
}

#[derive(Clone)]
pub struct Expectation {
    pub span: Span,
    pub claim: Claim,
}

#[derive(Clone)]
pub enum Claim {
    Values {
        of: Slice,
        wanted: Wanted,
        tolerance: f64,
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
    pub range: Option<std::ops::Range<u64>>,
}

#[derive(Clone)]
pub enum Wanted {
    List(Vec<(Number, Span)>),
    All(Number, Span),
    Buffer(Slice),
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
