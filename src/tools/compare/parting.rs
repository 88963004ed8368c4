//! The first instruction that one warp issues differently in two runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Serialize;
use warpstep_isa::Opcode;
use warpstep_isa::lanes::Mask;

use crate::base::diagnostic::Span;
use crate::base::show::picture;
use crate::engine::{Launch, Observer, Step};
use crate::ir::Module;

/// Traces are compared this far, which bounds the memory.
pub const STEPS_COMPARED: usize = 1 << 20;

#[derive(Serialize)]
pub struct Parting {
    /// Counted from 0.
    pub launch: usize,
    pub block: u64,
    pub warp: usize,
    /// How many of the warp's instructions agree.
    pub after: usize,
    /// In the first run, then in this one. `None` where the warp issues no more.
    pub next: [Option<Issue>; 2],
}

#[derive(Serialize)]
pub struct Issue {
    pub line: u32,
    pub active: Mask,
    pub instruction: String,
    #[serde(skip)]
    pub picture: String,
}

/// How much of two traces could be compared.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Traces {
    #[default]
    Whole,
    Start,
    /// Their warps have different sizes.
    Nothing,
}

#[derive(Clone, Copy)]
struct Entry {
    span: Span,
    active: Mask,
    opcode: Opcode,
    issues: u32,
}

/// The start of each warp's trace. The order between warps is left out, since it means nothing.
#[derive(Default)]
pub struct Recording {
    module: Option<Arc<Module>>,
    launches: usize,
    warps: BTreeMap<(usize, u64, usize), Vec<Entry>>,
    steps: usize,
}

impl Observer for Recording {
    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if step.is_issued() {
            let instruction = step.instruction();
            let entry = Entry {
                span: instruction.span,
                active: step.active,
                opcode: instruction.form.opcode,
                issues: instruction.issues(),
            };
            self.warps
                .entry((self.launches - 1, step.block.index(), step.warp))
                .or_default()
                .push(entry);
            self.steps += 1;
        }
        if self.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Recording {
    /// Says whether there is room to record any of it.
    pub fn start_launch(&mut self, launch: &Launch) -> bool {
        self.module = Some(launch.module.clone());
        self.launches += 1;
        !self.is_full()
    }

    fn is_full(&self) -> bool {
        self.steps >= STEPS_COMPARED
    }

    /// Two texts have no lines in common, so between them only opcodes and lanes count.
    pub fn compare(&self, other: &Self) -> (Traces, Option<Parting>) {
        let modules = self.module.as_ref().zip(other.module.as_ref());
        if modules.is_some_and(|(ours, theirs)| ours.warp_size != theirs.warp_size) {
            return (Traces::Nothing, None);
        }
        let is_one_text =
            modules.is_some_and(|(a, b)| a.sources.files[0].text == b.sources.files[0].text);
        let agree = |(a, b): &(&Entry, &Entry)| {
            (a.active, a.opcode, a.issues) == (b.active, b.opcode, b.issues)
                && (!is_one_text || a.span == b.span)
        };
        let warps: BTreeSet<_> = self.warps.keys().chain(other.warps.keys()).collect();
        let parting = warps.into_iter().find_map(|key @ &(launch, block, warp)| {
            let sides =
                [self, other].map(|run| (run, run.warps.get(key).map_or(&[][..], Vec::as_slice)));
            let after = sides[0].1.iter().zip(sides[1].1).take_while(agree).count();
            let is_known =
                sides.iter().all(|(run, entries)| after < entries.len() || !run.is_full());
            let next = sides.map(|(run, entries)| run.issue(entries.get(after)?));
            (is_known && next.iter().any(Option::is_some)).then_some(Parting {
                launch,
                block,
                warp,
                after,
                next,
            })
        });
        (if self.is_full() || other.is_full() { Traces::Start } else { Traces::Whole }, parting)
    }

    fn issue(&self, &Entry { span, active, .. }: &Entry) -> Option<Issue> {
        let Module { sources, warp_size, .. } = &**self.module.as_ref()?;
        let picture = picture(active, active, *warp_size);
        Some(Issue {
            line: sources.line(span),
            active,
            instruction: sources.compact(span),
            picture,
        })
    }
}
