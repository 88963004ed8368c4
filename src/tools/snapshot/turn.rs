//! What a snapshot notes of one turn: one time that a warp issues an instruction.

use std::fmt;
use std::rc::Rc;

use warpstep_isa::Action;
use warpstep_isa::lanes::{Mask, WARP, each};

use super::text::without_file_names;
use crate::base::show::picture;
use crate::base::warp_size::WarpSize;
use crate::engine::{Change, Step, lane_list};
use crate::ir::script::SnapshotSpec;
use crate::ir::{Callee, Detail, Instruction};
use crate::tools::trace::{accessed, values};

/// An instruction has a table for each aspect that applies to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Aspect {
    /// The lanes that it is issued for.
    Active,
    /// Those that its guard lets through.
    Guard,
    /// Where `brx.idx` or a call through a pointer goes.
    Target,
    Offset,
    Value,
}

impl Aspect {
    pub const ALL: [Self; 5] = [Self::Active, Self::Guard, Self::Target, Self::Offset, Self::Value];

    /// The word at the start of its rows.
    pub fn key(self, is_branch: bool) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Guard if is_branch => "jump",
            Self::Guard => "guard",
            Self::Target => "target",
            Self::Offset => "offset",
            Self::Value => "value",
        }
    }
}

pub fn is_branch(instruction: &Instruction) -> bool {
    matches!(instruction.action(), Action::Branch | Action::Switch)
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Turn {
    Lanes { active: Mask, executed: Mask, size: WarpSize },
    Text(Rc<str>),
}

impl fmt::Display for Turn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            &Self::Lanes { active, executed, size } => {
                out.write_str(&picture(active, executed, size))
            }
            Self::Text(text) => out.write_str(text),
        }
    }
}

impl Turn {
    pub fn parse(text: &str) -> Self {
        let lanes_with = |cells: &str| {
            let cells = text.chars().take(WARP).map(|cell| cells.contains(cell));
            (0..).zip(cells).map(|(lane, is_set)| Mask::from(is_set) << lane).sum()
        };
        let size = WarpSize::new(text.chars().count() as u64).unwrap_or_default();
        let lanes = Self::Lanes { active: lanes_with("█░"), executed: lanes_with("█"), size };
        if lanes.to_string() == text { lanes } else { Self::Text(text.into()) }
    }

    /// `None` if the aspect does not apply, or is not kept.
    #[inline]
    pub fn of(step: &Step<'_>, aspect: Aspect, spec: &SnapshotSpec) -> Option<Self> {
        let Step { active, executed, .. } = *step;
        let size = step.launch.warp_size;
        let parts: Vec<_> = match aspect {
            Aspect::Active => return Some(Self::Lanes { active, executed: active, size }),
            Aspect::Guard => {
                return step.instruction().guard.map(|_| Self::Lanes { active, executed, size });
            }
            Aspect::Target => targets(step),
            Aspect::Offset if spec.has_addresses => {
                let accesses = step.accesses.iter().map(|access| accessed(access, step));
                let base = |buffer: Option<String>, space: &str| buffer.unwrap_or(space.into());
                accesses
                    .map(|it| format!("{} + {}", base(it.buffer, it.space), list(&it.offsets)))
                    .collect()
            }
            Aspect::Value if spec.has_values && executed != 0 && step.fault.is_none() => {
                values(step).iter().map(|written| list(&written.values)).collect()
            }
            Aspect::Offset | Aspect::Value => return None,
        };
        (!parts.is_empty()).then(|| Self::Text(without_file_names(&parts.join(" | ")).into()))
    }
}

fn targets(step: &Step<'_>) -> Vec<String> {
    let instruction = step.instruction();
    let module = &step.launch.module;
    match (instruction.action(), &instruction.detail) {
        (Action::Switch, _) if step.executed != 0 => {
            vec![list(&each(step.executed).map(|lane| step.reads[0][lane]).collect::<Vec<_>>())]
        }
        (_, Detail::Call(call)) if call.callee == Callee::Indirect => {
            let called = |change: &Change| match *change {
                Change::Called { function, lanes, .. } => Some(format!(
                    "{} in {}",
                    module.function(function).display_name(),
                    lane_list(lanes)
                )),
                _ => None,
            };
            step.changes.iter().filter_map(called).collect()
        }
        _ => Vec::new(),
    }
}

/// One item for each lane. Equal ones, and whole numbers at equal distances, are shortened.
fn list(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    let number = |text: &String| match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let distance = |pair: &[String]| Some(number(&pair[1])? - number(&pair[0])?);
    let is_even = || {
        let first = distance(&items);
        first.is_some() && items.windows(2).all(|pair| distance(pair) == first)
    };
    match &items[..] {
        [first, _, ..] if items.iter().all(|item| item == first) => {
            format!("{first} in every lane")
        }
        [first, second, _, _, .., last] if is_even() => format!("{first} {second} … {last}"),
        _ => items.join(" "),
    }
}
