//! How far a launch has got, and how it ended.

use crate::base::diagnostic::Diagnostic;
use crate::engine::compile::launch::Launch;
use crate::engine::exec::counting::Profile;
use crate::engine::results::event::BufferId;
use crate::engine::results::finding::{Finding, FindingKind};

/// How a launch ended.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub profile: Profile,
    pub output: Vec<u8>,
    pub fault: Option<Finding>,
    /// Whether the observer abandoned it.
    pub abandoned: bool,
    /// The buffers that it wrote to.
    pub written: std::collections::BTreeSet<BufferId>,
}

impl Outcome {
    /// Whether it was stopped because it would not end.
    pub fn has_stalled(&self) -> bool {
        let kind = self.fault.as_ref().map(|fault| fault.kind);
        matches!(kind, Some(FindingKind::StepLimit | FindingKind::Deadlock))
    }
}

/// How far a launch has got.
pub struct Progress<'a> {
    pub launch: &'a Launch,
    pub finished_blocks: u64,
    /// Says where the warps are.
    pub whereabouts: &'a dyn Fn() -> Box<Diagnostic>,
}

/// Called often while a launch runs.
pub type OnProgress<'a> = dyn FnMut(&Progress<'_>) + 'a;
