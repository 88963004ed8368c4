//! The rules that decide which threads run together, and in what order.

use std::fmt;

use serde::Serialize;

use crate::base::warp_size::WarpSize;

/// How the lanes of a warp come together again after a branch has split them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reconvergence {
    /// At the branch's post-dominator, by a stack, as before sm_70.
    Stack,
    /// Wherever they meet; lanes that spin or block let the others run, as from sm_70 on.
    Independent,
    /// Only at barriers and `.sync` instructions.
    None,
}

impl Reconvergence {
    pub(crate) const ALL: [Self; 3] = [Self::Stack, Self::Independent, Self::None];

    /// The name that `--reconvergence` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stack => "stack",
            Self::Independent => "independent",
            Self::None => "none",
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|model| model.name() == name)
    }
}

/// Which side of a divergent branch runs first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum First {
    /// The one that is earliest in the control-flow graph.
    #[default]
    Earliest,
    /// The lanes that jump.
    Taken,
    /// The lanes that go on to the next instruction.
    Fallthrough,
    /// The one with the fewest lanes.
    Fewest,
    /// The one with the most lanes.
    Most,
}

impl First {
    pub(crate) const ALL: [Self; 5] =
        [Self::Earliest, Self::Taken, Self::Fallthrough, Self::Fewest, Self::Most];

    /// The name that `--first` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Earliest => "earliest",
            Self::Taken => "taken",
            Self::Fallthrough => "fallthrough",
            Self::Fewest => "fewest",
            Self::Most => "most",
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|first| first.name() == name)
    }

    fn is_default(&self) -> bool {
        *self == Self::Earliest
    }
}

/// Those of a launch beside its model. As text and as JSON, it has only what is not the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Rules {
    #[serde(skip_serializing_if = "is_full")]
    pub warp_size: WarpSize,
    #[serde(skip_serializing_if = "First::is_default")]
    pub first: First,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shuffle: Option<u64>,
}

fn is_full(size: &WarpSize) -> bool {
    *size == WarpSize::FULL
}

/// It goes after the model's name.
impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !is_full(&self.warp_size) {
            write!(out, ", warp size: {}", self.warp_size.lanes())?;
        }
        if !self.first.is_default() {
            write!(out, ", first: {}", self.first.name())?;
        }
        self.shuffle.map_or(Ok(()), |seed| write!(out, ", shuffle: {seed}"))
    }
}
