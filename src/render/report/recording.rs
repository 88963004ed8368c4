//! Every step of the chosen warps.

use std::ops::ControlFlow;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use warpstep_isa::lanes::Mask;

use super::listing::Listing;
use super::sampling::Touch;
use crate::engine::{Observer, Scene, Step};

/// What all of a launch's warps may take together, which bounds the page.
const STEPS: usize = 12_000;
const TOUCHES: usize = 1500;
/// Lanes that change from one step to the next, each an edge in the picture.
const EDGES: u32 = 40_000;
const STACK_ENTRIES: usize = 20_000;

/// A line, its lanes, and whether other entries join there.
type Entry = (u32, Mask, bool);

#[derive(Serialize)]
pub struct Frame {
    /// Into the listing.
    row: Option<usize>,
    /// Of the graph.
    node: Option<usize>,
    pub line: u32,
    pub active: Mask,
    pub executed: Mask,
    /// Into [`Recording::stacks`]: as it was when the instruction issued.
    stack: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    touch: Option<Touch>,
}

#[derive(Default, Serialize)]
pub struct Recording {
    pub block: u64,
    pub warp: usize,
    why: String,
    pub frames: Vec<Frame>,
    stacks: IndexSet<Vec<Entry>>,
    /// Whether the warp went on after the last frame.
    is_cut: bool,
    /// SVG.
    pub picture: String,
    #[serde(skip)]
    spent: Spent,
}

#[derive(Default)]
struct Spent {
    touches: usize,
    edges: u32,
    stack_entries: usize,
    is_over: bool,
}

pub struct Recorder<'a> {
    recordings: IndexMap<(u64, usize), Recording>,
    listing: &'a Listing,
    /// By `Pc`.
    nodes: &'a [Option<usize>],
    stack: Vec<Entry>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        chosen: IndexMap<(u64, usize), String>,
        listing: &'a Listing,
        nodes: &'a [Option<usize>],
    ) -> Self {
        let recording = |((block, warp), why)| {
            ((block, warp), Recording { block, warp, why, ..Recording::default() })
        };
        Self {
            recordings: chosen.into_iter().map(recording).collect(),
            listing,
            nodes,
            stack: Vec::new(),
        }
    }

    /// The recordings of the warps that ran, as yet without their pictures.
    pub fn finish(self) -> Vec<Recording> {
        self.recordings.into_values().filter(|recording| !recording.frames.is_empty()).collect()
    }
}

impl Observer for Recorder<'_> {
    fn watches(&self, block: u64) -> bool {
        self.recordings
            .values()
            .any(|recording| recording.block == block && !recording.spent.is_over)
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        let paths = scene.block.warps[scene.warp].paths();
        let entry = |path: &crate::engine::Path| {
            (
                scene.launch.line(path.pc),
                path.lanes,
                paths.iter().any(|other| other.join == Some(path.pc)),
            )
        };
        self.stack = paths.iter().rev().take(64).map(entry).collect();
        ControlFlow::Continue(())
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let share = self.recordings.len();
        let recording = self.recordings.get_mut(&(step.block.index(), step.warp));
        let Some(Recording { frames, stacks, is_cut, spent, .. }) =
            recording.filter(|recording| !recording.spent.is_over)
        else {
            return ControlFlow::Continue(());
        };
        *is_cut = frames.len() * share >= STEPS
            || spent.edges * share as u32 >= EDGES
            || spent.stack_entries * share >= STACK_ENTRIES;
        if step.is_issued() && !*is_cut {
            let touch = Touch::of(step, 0).filter(|_| spent.touches * share < TOUCHES);
            let (active, executed) =
                frames.last().map_or((0, 0), |last| (last.active, last.executed));
            let (stack, is_new) = stacks.insert_full(std::mem::take(&mut self.stack));
            spent.touches += usize::from(touch.is_some());
            spent.edges +=
                (active ^ step.active).count_ones() + (executed ^ step.executed).count_ones();
            spent.stack_entries += if is_new { stacks[stack].len() } else { 0 };
            let row = self.listing.row_of(step.pc);
            let node = self.nodes[step.pc as usize];
            let line = step.launch.line(step.pc);
            frames.push(Frame {
                row,
                node,
                line,
                active: step.active,
                executed: step.executed,
                stack,
                touch,
            });
        }
        spent.is_over = *is_cut || step.block.warps[step.warp].live == 0;
        match self.recordings.values().all(|recording| recording.spent.is_over) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
