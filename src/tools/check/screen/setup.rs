//! What the screens of all blocks go by. None of it changes while the launch runs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_isa::{Action, Space};

use super::footprint::Grain;
use crate::engine::{BufferId, Launch, Pc};
use crate::tools::check::roles::{Usage, usages};
use crate::tools::check::sync::guessed_masks;
use crate::tools::check::undefined::Code;
use crate::tools::check::written::Written;

/// In bytes.
const WIDEST_CELL: u32 = 32;

pub struct Setup<'a> {
    pub launch: &'a Launch,
    /// As it was before the launch.
    pub written: &'a Written,
    pub code: Arc<Code>,
    pub usages: Vec<Usage>,
    pub guessed_masks: FxHashMap<Pc, Pc>,
    pub global_grain: Grain,
    pub shared_grain: Grain,
    /// The buffers in which reads and atomics are followed cell by cell. Plain writes always are.
    pub followed: FxHashSet<BufferId>,
}

impl<'a> Setup<'a> {
    pub fn new(launch: &'a Launch, written: &'a Written) -> Self {
        Self {
            launch,
            written,
            code: Arc::new(Code::new(launch)),
            usages: usages(launch),
            guessed_masks: guessed_masks(launch),
            global_grain: grain(launch, Space::Global),
            shared_grain: grain(launch, Space::Shared),
            followed: FxHashSet::default(),
        }
    }
}

/// The narrowest write that may go to a space.
fn grain(launch: &Launch, space: Space) -> Grain {
    let instructions = launch.code();
    let reaching = instructions.filter(|instruction| {
        instruction.addresses.iter().any(|at| at.space == space || at.space == Space::Generic)
    });
    let widths = reaching.filter_map(|it| match (it.action(), &it.writes[..]) {
        (Action::Atomic(_), [first, ..]) => Some(first.ty.bytes()),
        (Action::Store(_) | Action::Atomic(_), _) => {
            Some(it.reads[0].ty.bytes() * it.reads.len() as u32)
        }
        (Action::Fragment(layout), []) => Some(layout.element_bytes),
        (Action::MatrixRows(_), []) => Some(16),
        (Action::AsyncCopy, _) if space == Space::Shared => Some(4),
        _ => None,
    });
    Grain(widths.fold(WIDEST_CELL, u32::min).max(1).ilog2())
}
