//! Findings, folded by source line.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::engine::{
    Finding, FindingKind, Launch, Memory, Pc, Target, Thread, element_bytes, show_index,
    variable_name,
};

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
}

impl Findings {
    /// Counts `count` more of a finding about two instructions; `first` describes a new one.
    pub fn add(
        &mut self,
        launch: &Launch,
        kind: FindingKind,
        pcs: [Pc; 2],
        count: u64,
        first: impl FnOnce() -> Box<Finding>,
    ) {
        self.add_ranked(launch, kind, pcs, (count, 0), first);
    }

    /// The same, but the one that is described is the first of the highest rank.
    pub fn add_ranked(
        &mut self,
        launch: &Launch,
        kind: FindingKind,
        pcs: [Pc; 2],
        (count, rank): (u64, u8),
        first: impl FnOnce() -> Box<Finding>,
    ) {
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
        self
    }
}

/// A place in memory, as the source would name it.
pub struct Element {
    array: String,
    index: i64,
    pub shown: String,
}

impl Element {
    pub fn new(launch: &Launch, memory: &Memory, target: Target, offset: u32, bytes: u32) -> Self {
        let (array, ty, start) = match target {
            Target::Buffer(id) => (memory.buffer(id).name.clone(), memory.buffer(id).element, 0),
            Target::Shared(id) => (
                variable_name(launch, id),
                launch.module.variable(id).element,
                launch.shared_start(id),
            ),
            Target::Local | Target::Parameters => {
                ("local memory".into(), warpstep_isa::Type::U8, 0)
            }
        };
        let offset = i64::from(offset - start);
        let size = element_bytes(ty, bytes);
        let shown = match target {
            Target::Local => format!("byte {offset} of local memory"),
            Target::Buffer(id) if memory.is_heap(id) => "heap memory".into(),
            _ => show_index(&array, offset, size),
        };
        Self { shown, array, index: offset / i64::from(size) }
    }
}
