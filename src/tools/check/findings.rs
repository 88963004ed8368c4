//! Findings, folded by source line.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::engine::{Finding, FindingKind, Launch, Memory, NamedArray, Pc, Step, Target, Thread};
use crate::ir::FunctionId;

/// A compiled instruction goes by the line that it was made from.
type Line = (bool, u32, u32);

#[derive(Default)]
pub struct Findings {
    /// Each with its rank.
    found: Vec<(u8, Finding)>,
    by_lines: BTreeMap<([Line; 2], FindingKind), usize>,
    by_instructions: FxHashMap<([Pc; 2], FindingKind), usize>,
    /// Into `found`: those that the current step has described.
    undated: Vec<usize>,
    /// Where the current step is in a library: its instruction, and the user's call.
    under_call: Option<(Pc, Pc)>,
}

impl Findings {
    /// What is found in a step is put down to the user's own line.
    pub fn begin(&mut self, step: &Step<'_>) {
        self.under_call = Some((step.pc, step.user_pc())).filter(|(own, call)| own != call);
    }

    /// For what is probably a mistake. An error of the same kind on the same lines takes its place.
    pub fn warn(
        &mut self,
        launch: &Launch,
        kind: FindingKind,
        pcs: [Pc; 2],
        first: impl FnOnce() -> Box<Finding>,
    ) {
        self.add_ranked(launch, kind, pcs, (1, 0), || {
            let mut finding = first();
            finding.diagnostic.is_warning = true;
            finding
        });
    }

    /// Counts `count` more of a finding about two instructions; `first` describes a new one.
    pub fn add(
        &mut self,
        launch: &Launch,
        kind: FindingKind,
        pcs: [Pc; 2],
        count: u64,
        first: impl FnOnce() -> Box<Finding>,
    ) {
        self.add_ranked(launch, kind, pcs, (count, 1), first);
    }

    /// The same, but the one that is described is the first of the highest rank. Warnings have rank 0.
    pub fn add_ranked(
        &mut self,
        launch: &Launch,
        kind: FindingKind,
        pcs: [Pc; 2],
        (count, rank): (u64, u8),
        first: impl FnOnce() -> Box<Finding>,
    ) {
        let under_call = self.under_call;
        let pcs =
            pcs.map(|pc| under_call.filter(|(own, _)| *own == pc).map_or(pc, |(_, call)| call));
        let first = || {
            let mut finding = first();
            under_call
                .into_iter()
                .for_each(|(own, call)| launch.move_to_call(&mut finding, own, call));
            finding
        };
        let index = *self.by_instructions.entry((pcs, kind)).or_insert_with(|| {
            let mut lines = pcs.map(|pc| match launch.instruction(pc).origin {
                Some(origin) => (true, origin.file, origin.line),
                None => (false, launch.instruction(pc).span.file, launch.line(pc)),
            });
            lines.sort_unstable();
            *self.by_lines.entry((lines, kind)).or_insert(self.found.len())
        });
        match self.found.get_mut(index) {
            None => self.found.push((rank, Finding { count, ..*first() })),
            Some((shown, finding)) if *shown < rank => {
                (*shown, *finding) = (rank, Finding { count: finding.count + count, ..*first() })
            }
            Some((_, finding)) => {
                finding.count += count;
                return;
            }
        }
        self.undated.push(index);
    }

    /// Changes those that the current step has described.
    pub fn amend(&mut self, change: impl Fn(&mut Finding)) {
        self.undated.dedup();
        self.undated.iter().for_each(|&index| change(&mut self.found[index].1));
    }

    /// Ends a step. `issued` says how many instructions a thread's warp has issued so far.
    pub fn date(&mut self, issued: impl Fn(Thread) -> Option<u64>) {
        while let Some(index) = self.undated.pop() {
            let occasion = &mut self.found[index].1.occasion;
            occasion.step = occasion.thread.and_then(&issued).map(|count| count.saturating_sub(1));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.found.iter().map(|(_, finding)| finding)
    }

    /// In the order of their lines.
    pub fn finish(self) -> Vec<Finding> {
        let counted = |index: usize| {
            let mut finding = self.found[index].1.clone();
            if finding.count > 1 {
                finding
                    .diagnostic
                    .notes
                    .push(format!("this happens {} times; one is shown", finding.count));
            }
            finding
        };
        self.by_lines.values().copied().map(counted).collect()
    }
}

impl Finding {
    /// Adds the second party.
    pub(super) fn with_other(
        mut self: Box<Self>,
        launch: &Launch,
        pc: Pc,
        thread: Thread,
        did: &str,
    ) -> Box<Self> {
        let label = format!("{} {did}{}", launch.thread_name(thread), launch.origin_suffix(pc));
        self.diagnostic.labels.push((launch.instruction(pc).span, label));
        self.other = Some(launch.place(pc, thread));
        self
    }

    pub(super) fn with_help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.diagnostic.help = Some(help.into());
        self
    }

    pub(super) fn about(mut self: Box<Self>, element: &Element) -> Box<Self> {
        self.buffer = Some(element.array.clone());
        self.index = Some(element.index);
        self.byte = Some(element.byte);
        self
    }
}

/// A place in memory, as the source would name it.
pub struct Element {
    array: String,
    index: i64,
    byte: (Target, u32),
    pub shown: String,
}

impl Element {
    /// What an instruction's access of so many bytes starts at.
    pub fn new(launch: &Launch, memory: &Memory, pc: Pc, byte: (Target, u32), bytes: u32) -> Self {
        let (target, offset) = byte;
        let start = if let Target::Shared(id) = target { launch.shared_start(id) } else { 0 };
        let array = NamedArray::new(launch, memory, pc, target, 0);
        let element = Self::of(&array, i64::from(offset - start), byte, bytes);
        match target {
            Target::Local => Self { shown: format!("byte {offset} of local memory"), ..element },
            Target::Buffer(id) if memory.is_heap(id) => {
                Self { shown: "heap memory".into(), ..element }
            }
            _ => element,
        }
    }

    /// The same for the stack, in the frame of a function that starts there.
    pub fn in_frame(
        launch: &Launch,
        pc: Pc,
        (function, frame): (FunctionId, u32),
        offset: u32,
        bytes: u32,
    ) -> Option<Self> {
        let (id, byte) = launch.module.local_at(function, offset.checked_sub(frame)?)?;
        let (array, inside) = NamedArray::around(launch, pc, id, byte);
        Some(Self::of(&array, inside, (Target::Local, offset), bytes))
    }

    fn of(array: &NamedArray<'_>, offset: i64, byte: (Target, u32), bytes: u32) -> Self {
        Self {
            array: array.name(),
            index: array.index(offset),
            byte,
            shown: array.element(offset, bytes),
        }
    }
}
