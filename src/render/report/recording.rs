//! Every step of the chosen warps.

use std::ops::{ControlFlow, Range};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;
use warpstep_isa::lanes::Mask;

use super::access::Touch;
use super::listing::Listing;
use super::window::Window;
use crate::engine::{Block, Change, Observer, Path, Pc, Scene, Step};

/// What all of a launch's recordings may take together, which bounds the page.
const STEPS: usize = 12_000;
const TOUCHES: usize = 1500;
/// Lanes that change from one step to the next, each an edge in the picture.
const EDGES: usize = 40_000;
const STACK_ENTRIES: usize = 20_000;
const STACK_DEPTH: usize = 64;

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
    /// The step of the first frame.
    pub first: u64,
    pub frames: Vec<Frame>,
    stacks: IndexSet<Vec<Entry>>,
    /// The frames whose instructions split their lanes.
    splits: Vec<usize>,
    /// The frames that lanes have just come together for, and those lanes.
    joins: Vec<(usize, Mask)>,
    /// Whether the warp went on after the last frame.
    is_cut: bool,
    /// SVG.
    pub picture: String,
    #[serde(skip)]
    reach: u64,
    #[serde(skip)]
    spent: Spent,
}

#[derive(Default)]
struct Spent {
    touches: usize,
    edges: usize,
    stack_entries: usize,
    is_over: bool,
}

pub struct Recorder<'a> {
    recordings: Vec<Recording>,
    /// By block and warp: how many instructions each of the chosen has issued.
    issued: FxHashMap<(u64, usize), u64>,
    listing: &'a Listing,
    /// By `Pc`.
    nodes: &'a [Option<usize>],
    stack: Vec<Entry>,
}

impl<'a> Recorder<'a> {
    pub fn new(windows: Vec<Window>, listing: &'a Listing, nodes: &'a [Option<usize>]) -> Self {
        let issued = windows.iter().map(|window| ((window.block, window.warp), 0)).collect();
        let recording = |Window { block, warp, why, first, reach }| Recording {
            block,
            warp,
            why,
            first,
            reach,
            ..Recording::default()
        };
        let recordings = windows.into_iter().map(recording).collect();
        Self { recordings, issued, listing, nodes, stack: Vec::new() }
    }

    /// The recordings of the warps that ran, as yet without their pictures.
    pub fn finish(mut self) -> Vec<Recording> {
        self.recordings.retain(|recording| !recording.frames.is_empty());
        for recording in &mut self.recordings {
            recording.joins.retain(|(frame, _)| *frame < recording.frames.len());
        }
        self.recordings
    }
}

impl Recording {
    fn is_open_for(&self, warp: (u64, usize)) -> bool {
        (self.block, self.warp) == warp && !self.spent.is_over
    }

    /// Whether it has had its part, as one of so many recordings.
    fn is_full(&self, share: usize) -> bool {
        self.first + self.frames.len() as u64 > self.reach
            && (self.frames.len() * share >= STEPS
                || self.spent.edges * share >= EDGES
                || self.spent.stack_entries * share >= STACK_ENTRIES)
    }

    /// The frame comes without its stack and its access.
    fn add(&mut self, mut frame: Frame, stack: &[Entry], step: &Step<'_>, share: usize) {
        let Self { frames, stacks, spent, .. } = self;
        let is_needed = self.first + frames.len() as u64 <= self.reach;
        if is_needed || spent.touches * share < TOUCHES {
            frame.touch = Touch::with_strays(step);
        }
        let is_new;
        (frame.stack, is_new) = stacks.insert_full(stack.into());
        let (active, executed) = frames.last().map_or((0, 0), |last| (last.active, last.executed));
        let edges = (active ^ step.active).count_ones() + (executed ^ step.executed).count_ones();
        spent.touches += usize::from(frame.touch.is_some());
        spent.edges += edges as usize;
        spent.stack_entries += if is_new { stack.len() } else { 0 };
        frames.push(frame);
    }

    fn note(&mut self, change: &Change) {
        match *change {
            Change::Diverged { .. } => self.splits.extend(self.frames.len().checked_sub(1)),
            Change::Reconverged { lanes, .. } => self.joins.push((self.frames.len(), lanes)),
            _ => {}
        }
    }
}

impl Observer for Recorder<'_> {
    fn watches(&self, block: u64) -> bool {
        self.recordings.iter().any(|recording| recording.is_open_for((block, recording.warp)))
    }

    fn absorb(&mut self, block: &Block, warp: usize, pcs: Range<Pc>, _: Mask) -> u32 {
        let warp = (block.index(), warp);
        let Some(issued) = self.issued.get_mut(&warp) else { return pcs.end - pcs.start };
        let open = self.recordings.iter().filter(|recording| recording.is_open_for(warp));
        let unwanted = open.map(|recording| recording.first.saturating_sub(*issued));
        let count = unwanted.fold(u64::from(pcs.end - pcs.start), u64::min);
        *issued += count;
        count as u32
    }

    fn before(&mut self, scene: &Scene<'_>) -> ControlFlow<()> {
        if self.issued.contains_key(&(scene.block.index(), scene.warp)) {
            let paths = scene.block.warps[scene.warp].paths();
            let entry = |path: &Path| {
                let is_join = paths.iter().any(|other| other.join == Some(path.pc));
                (scene.launch.shown_line(path.pc), path.lanes, is_join)
            };
            self.stack = paths.iter().rev().take(STACK_DEPTH).map(entry).collect();
        }
        ControlFlow::Continue(())
    }

    fn step(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let warp = (step.block.index(), step.warp);
        let Some(issued) = self.issued.get_mut(&warp) else { return ControlFlow::Continue(()) };
        let share = self.recordings.len();
        let has_exited = step.block.warps[step.warp].live == 0;
        for recording in self.recordings.iter_mut().filter(|it| it.is_open_for(warp)) {
            recording.is_cut = step.is_issued() && recording.is_full(share);
            if *issued >= recording.first && !recording.is_cut {
                if step.is_issued() {
                    let frame = Frame {
                        row: self.listing.row_of(step.pc),
                        node: self.nodes[step.pc as usize],
                        line: step.launch.shown_line(step.pc),
                        active: step.active,
                        executed: step.executed,
                        stack: 0,
                        touch: None,
                    };
                    recording.add(frame, &self.stack, step, share);
                }
                step.changes.iter().for_each(|change| recording.note(change));
            }
            recording.spent.is_over = recording.is_cut || has_exited;
        }
        *issued += u64::from(step.is_issued());
        match self.recordings.iter().all(|recording| recording.spent.is_over) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
