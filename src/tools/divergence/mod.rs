//! What each branch costs: every idle lane slot of a launch, charged to its one cause.

mod code;
mod partings;
mod regroup;
mod sides;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use warpstep_isa::lanes::Mask;

use crate::base::counters::share;
use crate::device::{
    Branch, Cause, Divergence, Execution, Executor, Observed, Packing, Regrouping, Side, SourceLine,
};
use crate::engine::{Block, Change, Jobs, Launch, Memory, Observer, OnProgress, Pc, Step};
use crate::ir::flow;
use code::{Site, Way};
use partings::Partings;
use regroup::{BlockPaths, Regrouper};
use sides::Sides;

/// Carries out launches, and adds their divergence to the reports of those that finish.
pub struct Studied;

impl Executor for Studied {
    fn execute(
        &mut self,
        launch: &Launch,
        memory: &mut Memory,
        jobs: &Jobs,
        progress: &mut OnProgress<'_>,
    ) -> Execution {
        let mut study = Study::new(launch).with_regrouping();
        let execution = Observed(&mut study).execute(launch, memory, jobs, progress);
        Execution {
            divergence: execution.outcome.fault.is_none().then(|| study.finish()),
            ..execution
        }
    }
}

pub struct Study<'a> {
    launch: &'a Launch,
    sites: Vec<Site>,
    /// Those that have started and not finished.
    blocks: FxHashMap<u64, BlockState>,
    /// By [`Pc`], like `lost`.
    tallies: Vec<Tally>,
    lost: Vec<u64>,
    lost_to_partial_warps: u64,
    thread_instructions: u64,
    regrouper: Option<Regrouper>,
}

#[derive(Clone, Default)]
struct Tally {
    executions: u64,
    divergent: u64,
    sides: BTreeMap<Way, Side>,
}

struct BlockState {
    warps: Vec<(Partings, Sides)>,
    paths: BlockPaths,
}

impl<'a> Study<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        Self {
            launch,
            sites: code::sites(launch),
            blocks: FxHashMap::default(),
            tallies: vec![Tally::default(); launch.code_len()],
            lost: vec![0; launch.code_len()],
            lost_to_partial_warps: 0,
            thread_instructions: 0,
            regrouper: None,
        }
    }

    fn with_regrouping(self) -> Self {
        Self { regrouper: Some(Regrouper::new(self.launch.warp_size)), ..self }
    }

    fn issue(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) {
        let Self { launch, sites, blocks, tallies, lost, regrouper, .. } = self;
        let state = blocks.entry(block.index()).or_insert_with(|| {
            let warps = launch.warps_per_block();
            BlockState {
                warps: (0..warps).map(|_| Default::default()).collect(),
                paths: BlockPaths::new(
                    if regrouper.is_some() { warps } else { 0 },
                    launch.threads_per_block(),
                ),
            }
        });
        let (partings, sides) = &mut state.warps[warp];
        let absent = (launch.warp_size.lanes() - launch.threads_of(warp)) as u64;
        for pc in pcs {
            let site = &sites[pc as usize];
            tallies[pc as usize].executions += 1;
            self.lost_to_partial_warps += site.issues * absent;
            self.thread_instructions += site.issues * u64::from(active.count_ones());
            partings.issue(pc, active, site.issues, lost);
            sides.issue(pc, active, site.jumps_to, |open, lanes| {
                let side = tallies[open.branch as usize].sides.entry(open.way).or_default();
                side.instructions += site.issues;
                side.thread_instructions += site.issues * u64::from(lanes.count_ones());
            });
            if let Some((regrouper, length)) = regrouper.as_mut().zip(site.stretch) {
                regrouper.start(&mut state.paths, (warp, active), pc, length);
            }
        }
    }

    /// Follows the lanes of a branch, a call, a return or an exit.
    fn follow(&mut self, step: &Step<'_>) {
        let Self { sites, blocks, tallies, regrouper, .. } = self;
        let Some(BlockState { warps, paths }) = blocks.get_mut(&step.block.index()) else { return };
        let (site, tally) = (&sites[step.pc as usize], &mut tallies[step.pc as usize]);
        let sides = &mut warps[step.warp].1;
        let ways = code::ways(step, site.cause);
        tally.divergent += u64::from(ways.len() > 1);
        for &(way, lanes) in &ways {
            tally.sides.entry(way).or_default().lanes += u64::from(lanes.count_ones());
            if ways.len() > 1 {
                sides.enter(step.pc, site.join, (way, lanes));
            }
            let joins = [site.outer_join, site.join.filter(|_| site.is_choice)];
            regrouper
                .iter_mut()
                .for_each(|it| it.go(paths, step.warp, step.pc, joins, (way, lanes)));
        }
        for change in step.changes {
            match *change {
                Change::Called { lanes, .. } => {
                    sides.call(lanes);
                    regrouper.iter_mut().for_each(|it| it.call(paths, step.warp, lanes));
                }
                Change::Returned { lanes, .. } => {
                    sides.finish_call(lanes);
                    regrouper.iter_mut().for_each(|it| it.finish_call(paths, step.warp, lanes));
                }
                Change::Exited { lanes } => sides.exit(lanes),
                _ => {}
            }
        }
    }

    fn settle(&mut self, mut block: BlockState) {
        block.warps.iter_mut().for_each(|(partings, _)| partings.settle(&mut self.lost));
        self.regrouper.iter_mut().for_each(|it| it.finish(&mut block.paths));
    }

    pub fn finish(mut self) -> Divergence {
        std::mem::take(&mut self.blocks).into_values().for_each(|block| self.settle(block));
        let is_row = |&pc: &usize| {
            self.lost[pc] > 0 || (self.sites[pc].is_choice && self.tallies[pc].executions > 0)
        };
        let mut branches: Vec<_> =
            (0..self.sites.len()).filter(is_row).map(|pc| self.branch(pc as Pc)).collect();
        branches.sort_by_key(|branch| self.launch.instruction(branch.pc).span);
        let packing = |warp_instructions| Packing {
            warp_instructions,
            lane_efficiency: share(
                self.thread_instructions,
                self.launch.warp_size.times(warp_instructions),
            ),
        };
        Divergence {
            branches,
            lost_to_partial_warps: self.lost_to_partial_warps,
            lost_slots: self.lost_to_partial_warps + self.lost.iter().sum::<u64>(),
            regrouping: self.regrouper.as_ref().map(|it| Regrouping {
                compaction: packing(it.compacted),
                ideal: packing(it.packed),
                is_exact: !it.has_overflowed,
            }),
        }
    }

    fn branch(&self, pc: Pc) -> Branch {
        let (launch, site) = (self.launch, &self.sites[pc as usize]);
        let instruction = launch.instruction(pc);
        let Tally { executions, divergent, mut sides } = self.tallies[pc as usize].clone();
        // A side that no lane took is worth seeing too.
        if instruction.guard.is_some() && site.is_choice {
            let entry = pc - launch.site(pc).1;
            let target = flow::targets(instruction)
                .first()
                .map_or(Way::Out, |target| Way::To(entry + target));
            if sides.keys().all(|way| *way == Way::Next) {
                sides.entry(target).or_default();
            }
            sides.entry(Way::Next).or_default();
        }
        let side = |(way, side)| {
            let line = match way {
                Way::To(target) => Some(launch.line(target)),
                Way::Out => None,
                Way::Next => Some(launch.line(pc + 1)),
            };
            Side { line, ..side }
        };
        Branch {
            pc,
            file: launch.module.sources.file(instruction.span).name.clone(),
            line: launch.line(pc),
            origin: launch.module.origin(instruction),
            instruction: launch.module.sources.compact(instruction.span),
            kind: site.cause,
            executions,
            divergent,
            sides: sides.into_iter().map(side).collect(),
            join: site.join.map(|join| launch.line(join)),
            source: launch.module.sources.origin(instruction.span).map(|line| SourceLine {
                line: launch.shown_line(pc),
                text: launch.module.sources.compact(line),
                join: site.join.map(|join| launch.shown_line(join)),
            }),
            lost_slots: self.lost[pc as usize],
        }
    }
}

impl Observer for Study<'_> {
    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, active: Mask) -> u32 {
        self.issue(block, warp, pcs.clone(), active);
        pcs.end - pcs.start
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.issue(step.block, step.warp, step.pc..step.pc + 1, step.active);
        if self.sites[step.pc as usize].cause != Cause::Wait && step.fault.is_none() {
            self.follow(step);
        }
        for change in step.changes {
            if let Change::Missed { join, lanes } = *change
                && let Some(block) = self.blocks.get_mut(&step.block.index())
            {
                block.warps[step.warp].1.miss(join, lanes);
            }
        }
        if step.block.is_finished()
            && let Some(block) = self.blocks.remove(&step.block.index())
        {
            self.settle(block);
        }
        ControlFlow::Continue(())
    }
}
