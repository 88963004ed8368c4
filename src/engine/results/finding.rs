//! Something wrong with a kernel: a fault of a run, or what the checker found.

use std::fmt;

use serde::Serialize;

use super::place::{Target, Thread};
use crate::base::diagnostic::{Diagnostic, Sources};

macro_rules! kinds {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// What sort of mistake a [`Finding`] is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        #[non_exhaustive]
        pub enum FindingKind {
            $(#[doc = $doc] #[serde(rename = $name)] $variant,)*
        }

        impl FindingKind {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that JSON and `.expect fault` use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

kinds! {
    OutOfBounds "out-of-bounds" "An access outside every buffer or array.",
    Misaligned "misaligned" "An address that is no multiple of the access's size.",
    Uninitialized "uninitialized" "A value that nothing wrote was used.",
    Race "race" "Two threads access the same byte with nothing to order them.",
    BarrierDivergence "barrier-divergence" "Threads that must meet at a barrier or `.sync` do not.",
    InactiveLane "inactive-lane" "A shuffle reads a lane that takes no part in it.",
    Deadlock "deadlock" "Threads wait for each other for ever.",
    StepLimit "step-limit" "The launch makes no progress, or has used up its steps.",
    Assertion "assertion" "An `assert` failed.",
    Trap "trap" "A `trap` ran.",
    StackOverflow "stack-overflow" "Calls are nested too deep for a thread's stack.",
    InvalidOperand "invalid-operand" "An operand has a value that its instruction does not allow.",
    OutputLimit "output-limit" "`printf` wrote too much.",
    Expectation "expectation" "An `.expect` line does not hold.",
    HostPointer "host-pointer" "A CUDA program gives the device an address of the host's.",
    InvalidCopy "invalid-copy" "A CUDA program copies past an end, or in the wrong direction.",
    UseAfterFree "use-after-free" "A CUDA program uses memory that it has freed.",
    InvalidFree "invalid-free" "A CUDA program frees memory twice, or what it did not allocate.",
    FailedLaunch "failed-launch" "A launch is refused, and the CUDA program never asks.",
    Leak "leak" "A CUDA program never frees an allocation. It is only a warning.",
    HostCrash "host-crash" "A signal ends a CUDA program's host code.",
    MissingWait "missing-wait" "A CUDA program relies on work that it has not waited for.",
    StaleRead "stale-read" "The read-only cache is used for memory that the launch has written.",
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A source line, and the thread that was there.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The `.sasm` or PTX file.
    pub file: String,
    /// The line in it, counted from 1.
    pub line: u32,
    /// The line that a compiler made it from, such as `kernel.cu:12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The block's index in the grid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<[u32; 3]>,
    /// The thread's index in the block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<[u32; 3]>,
}

/// Something wrong with a kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of mistake it is.
    pub kind: FindingKind,
    /// What happened, in a sentence.
    pub message: String,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// The other party: the earlier access of a race, or the source of an uninitialised value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<Place>,
    /// The buffer or array concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// The element of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<i64>,
    /// How often it happened on these lines.
    pub count: u64,
    #[serde(skip)]
    pub(crate) access: Option<BadAccess>,
    /// The byte that it is about.
    #[serde(skip)]
    pub(crate) byte: Option<(Target, u32)>,
    #[serde(skip)]
    pub(crate) is_waived: bool,
    #[serde(skip)]
    pub(crate) occasion: Occasion,
    #[serde(flatten, serialize_with = "explanation")]
    pub(crate) diagnostic: Box<Diagnostic>,
}

/// When a finding happened, as far as that is known, so that a page can open that moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occasion {
    /// Counted from 0 in the run.
    pub launch: Option<usize>,
    pub thread: Option<Thread>,
    /// How many instructions that thread's warp had issued before.
    pub step: Option<u64>,
}

/// Tools know more or less of when a finding happened, and it is the same finding to all of them.
impl PartialEq for Occasion {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The access that a finding is about. It prints as `4-byte load`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BadAccess {
    pub address: u64,
    pub bytes: u32,
    pub verb: &'static str,
}

impl std::fmt::Display for BadAccess {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}-byte {}", self.bytes, self.verb)
    }
}

fn explanation<S: serde::Serializer>(of: &Diagnostic, to: S) -> Result<S::Ok, S::Error> {
    serde_json::json!({ "notes": of.notes, "help": of.help }).serialize(to)
}

impl Finding {
    /// What to try.
    pub fn help(&self) -> Option<&str> {
        self.diagnostic.help.as_deref()
    }

    /// More facts about it.
    pub fn notes(&self) -> &[String] {
        &self.diagnostic.notes
    }

    /// A finding at the diagnostic's first label.
    pub(crate) fn new(
        kind: FindingKind,
        mut diagnostic: Box<Diagnostic>,
        sources: &Sources,
    ) -> Self {
        diagnostic.code = Some(kind.name());
        let place = diagnostic.span().map_or_else(Place::default, |span| Place {
            file: sources.file(span).name.clone(),
            line: sources.line(span),
            ..Place::default()
        });
        let message = diagnostic.message.clone();
        Self {
            kind,
            message,
            place,
            other: None,
            buffer: None,
            index: None,
            count: 1,
            access: None,
            byte: None,
            is_waived: false,
            occasion: Occasion::default(),
            diagnostic,
        }
    }
}
