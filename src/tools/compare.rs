//! One program under several reconvergence models, side by side.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;
use warpstep_isa::lanes::Mask;

use crate::base::counters::Counters;
use crate::base::diagnostic::Span;
use crate::engine::{FindingKind, Memory, Observer, Reconvergence, Step, show_index};
use crate::runner::Report;

/// Traces are compared this far, which bounds the memory.
pub const STEPS_COMPARED: usize = 1 << 20;

/// One model's run.
#[derive(Serialize)]
pub struct Row {
    pub model: Reconvergence,
    pub counters: Counters,
    /// What stopped it.
    pub fault: Option<FindingKind>,
    /// Where its results first differ from those of the first model that finished.
    pub differs_at: Option<String>,
    /// Where its trace first parts from the first model's.
    pub parting: Option<Parting>,
}

impl Row {
    pub fn new(model: Reconvergence, report: &Report) -> Self {
        let mut counters = Counters::default();
        report.launches.iter().for_each(|launch| counters.add(&launch.counters));
        let fault = report.findings.first().map(|finding| finding.kind);
        Self { model, counters, fault, differs_at: None, parting: None }
    }
}

/// What a run leaves behind.
pub struct Results {
    pub memory: Memory,
    pub output: String,
}

impl Results {
    /// A GPU promises no order for `printf` lines, so only the lines themselves count.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let in_memory = self.memory.buffers.iter().zip(&other.memory.buffers).find_map(|(a, b)| {
            let at = a.bytes.iter().zip(b.bytes.iter()).position(|(a, b)| a != b)?;
            let size = a.element.bytes();
            Some(show_index(&a.name, (at - at % size as usize) as i64, size))
        });
        let [mut ours, mut theirs] =
            [self, other].map(|run| run.output.lines().collect::<Vec<_>>());
        ours.sort_unstable();
        theirs.sort_unstable();
        in_memory.or_else(|| (ours != theirs).then(|| "the printf text".into()))
    }
}

/// The first instruction that one warp issues differently in two runs.
#[derive(Serialize)]
pub struct Parting {
    /// Counted from 0.
    pub launch: usize,
    pub block: u64,
    pub warp: usize,
    /// How many of the warp's instructions agree.
    pub after: usize,
    /// In the first model's run, then in this one.
    pub next: [Issue; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Issue {
    pub line: u32,
    pub active: Mask,
    #[serde(skip)]
    pub span: Span,
}

impl Issue {
    pub fn picture(&self) -> String {
        crate::base::show::picture(self.active, self.active)
    }
}

/// The start of each warp's trace. The order between warps is left out, since it means nothing.
#[derive(Default)]
pub struct Recording {
    pub launch: usize,
    warps: BTreeMap<(usize, u64, usize), Vec<Issue>>,
    steps: usize,
}

impl Observer for Recording {
    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if step.is_issued() {
            let issue = Issue {
                line: step.launch.line(step.pc),
                active: step.active,
                span: step.instruction().span,
            };
            self.warps.entry((self.launch, step.block.index(), step.warp)).or_default().push(issue);
            self.steps += 1;
        }
        if self.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Recording {
    pub fn is_full(&self) -> bool {
        self.steps >= STEPS_COMPARED
    }

    pub fn parting(&self, other: &Self) -> Option<Parting> {
        self.warps.iter().find_map(|(key @ &(launch, block, warp), ours)| {
            let pairs = ours.iter().zip(other.warps.get(key)?);
            let (after, (ours, theirs)) =
                pairs.enumerate().find(|(_, (ours, theirs))| ours != theirs)?;
            Some(Parting { launch, block, warp, after, next: [*ours, *theirs] })
        })
    }
}
