//! One look at every warp, to find those that are worth a closer one.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use indexmap::IndexMap;
use serde::Serialize;
use warpstep_isa::Space;
use warpstep_isa::lanes::{Mask, each};

use crate::engine::{
    Access, Block, Change, Finding, Launch, Observer, Pc, Step, Target, coalesce, variable_name,
};
use crate::tools::Selection;

const WARPS_CHOSEN: usize = 6;
pub const WARPS_ASKED_FOR: usize = 16;

/// One warp's access to one array of global or shared memory.
#[derive(Clone, Serialize)]
pub struct Touch {
    block: u64,
    warp: usize,
    kind: &'static str,
    space: &'static str,
    array: String,
    bytes: u32,
    lanes: Mask,
    /// For each of those lanes.
    offsets: Vec<u32>,
    /// Transactions, or wavefronts.
    cost: u64,
}

fn cost(Access { space, offsets, lanes, bytes, kind, .. }: &Access) -> u64 {
    match space {
        Space::Global => coalesce::global(offsets, *lanes, *bytes).transactions,
        Space::Shared => coalesce::shared(offsets, *lanes, *bytes, *kind).wavefronts,
        _ => 0,
    }
}

impl Touch {
    /// The costliest of a step's accesses, if it costs more than `least`.
    pub fn of(step: &Step<'_>, least: u64) -> Option<Self> {
        let (access, cost) = step
            .accesses
            .iter()
            .map(|access| (access, cost(access)))
            .max_by_key(|(_, cost)| *cost)?;
        let array = match access.target {
            _ if cost <= least => return None,
            Target::Buffer(id) => step.memory.buffer(id).name.clone(),
            Target::Shared(id) => variable_name(step.launch, id),
            _ => return None,
        };
        Some(Self {
            block: step.block.index(),
            warp: step.warp,
            kind: access.kind.name(),
            space: access.space.name(),
            array,
            bytes: access.bytes,
            lanes: access.lanes,
            offsets: each(access.lanes).map(|lane| access.offsets[lane]).collect(),
            cost,
        })
    }
}

#[derive(Default)]
pub struct SamplingPass {
    /// For each memory instruction: the first of its costliest accesses.
    pub costliest: BTreeMap<Pc, Touch>,
    /// For each branch: how often it split a warp, and the first that it did.
    splits: BTreeMap<Pc, (u64, (u64, usize))>,
}

impl Observer for SamplingPass {
    fn absorb(&mut self, _: &Block, _: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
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

impl SamplingPass {
    /// Blocks and warps, each with why it is shown.
    pub fn choose<'a>(
        &self,
        launch: &Launch,
        findings: impl Iterator<Item = &'a Finding>,
        (blocks, warps): (&Selection, &Selection),
    ) -> IndexMap<(u64, usize), String> {
        if !blocks.is_all() || !warps.is_all() {
            let blocks: Vec<_> = if blocks.is_all() {
                vec![0]
            } else {
                blocks.below(launch.blocks()).take(WARPS_ASKED_FOR).collect()
            };
            let warps =
                || (0..launch.warps_per_block()).filter(|&warp| warps.contains(warp as u64));
            let pairs = blocks
                .into_iter()
                .flat_map(|block| warps().map(move |warp| ((block, warp), "asked for".into())));
            return pairs.take(WARPS_ASKED_FOR).collect();
        }
        let flat = |[x, y, z]: [u32; 3], [width, height, _]: [u32; 3]| {
            u64::from(x) + u64::from(width) * (u64::from(y) + u64::from(height) * u64::from(z))
        };
        let culprits = findings.filter_map(|finding| {
            let (block, thread) = finding.place.block.zip(finding.place.thread)?;
            let warp = flat(thread, launch.config.block) as usize / launch.warp_size.lanes();
            Some((
                (flat(block, launch.config.grid), warp),
                format!("{} at line {}", finding.kind, finding.place.line),
            ))
        });
        let mut splits: Vec<_> = self.splits.iter().collect();
        splits.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
        let divergent = splits
            .into_iter()
            .map(|(&pc, &(_, warp))| (warp, format!("diverges at line {}", launch.line(pc))));
        let ends = [
            ((0, 0), "the first".into()),
            ((launch.blocks() - 1, launch.warps_per_block() - 1), "the last".into()),
        ];
        let mut chosen = IndexMap::new();
        for (warp, why) in culprits.take(2).chain(divergent) {
            if chosen.len() < WARPS_CHOSEN - ends.len() {
                chosen.entry(warp).or_insert(why);
            }
        }
        ends.into_iter().for_each(|(warp, why)| _ = chosen.entry(warp).or_insert(why));
        chosen
    }
}
