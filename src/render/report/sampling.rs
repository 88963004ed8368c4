//! One look at every warp, to find those that are worth a closer one, and the step of each finding.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Mask;

use super::access::Touch;
use super::window::{LEAD_IN, Window};
use crate::engine::{Block, Change, Finding, FindingKind, Launch, Observer, Pc, Step};
use crate::tools::Selection;

const DIVERGENT_WARPS: usize = 4;
pub const WARPS_ASKED_FOR: usize = 16;

pub struct SamplingPass<'a> {
    launch: &'a Launch,
    /// For each memory instruction: the first of its costliest accesses.
    pub costliest: BTreeMap<Pc, Touch>,
    /// By `Pc`: the first block and warp to run it.
    pub firsts: Vec<Option<(u64, usize)>>,
    /// For each branch: how often it split a warp, and the first that it did.
    splits: BTreeMap<Pc, (u64, (u64, usize))>,
    /// By block and warp.
    culprits: FxHashMap<(u64, usize), Culprit>,
}

/// A warp that findings are about.
#[derive(Default)]
struct Culprit {
    issued: u64,
    searches: Vec<Search>,
}

/// For the last step on a finding's line, up to the one at which it was found.
struct Search {
    /// Among the findings.
    index: usize,
    line: u32,
    until: u64,
    found: Option<u64>,
}

impl<'a> SamplingPass<'a> {
    /// A launch that `is_endless` has no last step, so its fault is shown at an early one.
    pub fn new(launch: &'a Launch, findings: &[&mut Finding], is_endless: bool) -> Self {
        let mut culprits = FxHashMap::<_, Culprit>::default();
        for (index, finding) in findings.iter().enumerate() {
            let Some(thread) = finding.occasion.thread else { continue };
            let is_spinning = is_endless && finding.kind == FindingKind::StepLimit;
            let until =
                finding.occasion.step.unwrap_or(if is_spinning { LEAD_IN } else { u64::MAX });
            let search = Search { index, line: finding.place.line, until, found: None };
            culprits.entry((thread.block, thread.warp)).or_default().searches.push(search);
        }
        let firsts = vec![None; launch.code_len()];
        Self { launch, costliest: BTreeMap::new(), firsts, splits: BTreeMap::new(), culprits }
    }

    fn issue(&mut self, warp: (u64, usize), pcs: Range<Pc>) {
        for first in &mut self.firsts[pcs.start as usize..pcs.end as usize] {
            first.get_or_insert(warp);
        }
        let Some(Culprit { issued, searches }) = self.culprits.get_mut(&warp) else { return };
        for pc in pcs {
            let line = self.launch.line(pc);
            for search in searches.iter_mut().filter(|search| search.line == line) {
                if *issued <= search.until || search.found.is_none() {
                    search.found = Some(*issued);
                }
            }
            *issued += 1;
        }
    }

    /// Tells each of the findings that it was made with its step. A warp that only waits to issue a
    /// finding's line is shown at its last one.
    pub fn date(&self, findings: &mut [&mut Finding]) {
        for Culprit { issued, searches } in self.culprits.values() {
            for search in searches {
                findings[search.index].occasion.step = search.found.or(issued.checked_sub(1));
            }
        }
    }

    /// The warps that flags ask for, or else the first to diverge at the worst branches, the first
    /// and the last.
    pub fn choose(&self, blocks: &Selection, warps: &Selection) -> Vec<Window> {
        let launch = self.launch;
        if !blocks.is_all() || !warps.is_all() {
            let blocks = blocks.below(launch.blocks()).chain(blocks.is_all().then_some(0));
            let warps =
                || (0..launch.warps_per_block()).filter(|&warp| warps.contains(warp as u64));
            let pairs = blocks
                .take(WARPS_ASKED_FOR)
                .flat_map(|block| warps().map(move |warp| (block, warp)));
            return pairs
                .take(WARPS_ASKED_FOR)
                .map(|warp| Window::new(warp, "asked for"))
                .collect();
        }
        let mut splits: Vec<_> = self.splits.iter().collect();
        splits.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
        let mut chosen = Vec::new();
        for (&pc, &(_, warp)) in splits {
            if chosen.len() < DIVERGENT_WARPS {
                Window::new(warp, format!("diverges at line {}", launch.shown_line(pc)))
                    .add_to(&mut chosen);
            }
        }
        Window::new((0, 0), "the first").add_to(&mut chosen);
        let last = (launch.blocks() - 1, launch.warps_per_block() - 1);
        Window::new(last, "the last").add_to(&mut chosen);
        chosen
    }
}

impl Observer for SamplingPass<'_> {
    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        self.issue((block.index(), warp), pcs.clone());
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if step.is_issued() {
            self.issue((step.block.index(), step.warp), step.pc..step.pc + 1);
        }
        if !step.accesses.is_empty() {
            let known = self.costliest.get(&step.pc).map_or(0, |touch| touch.cost);
            self.costliest.extend(Touch::of(step, known).map(|touch| (step.pc, touch)));
        }
        if step.changes.iter().any(|change| matches!(change, Change::Diverged { .. })) {
            self.splits.entry(step.pc).or_insert((0, (step.block.index(), step.warp))).0 += 1;
        }
        ControlFlow::Continue(())
    }
}
