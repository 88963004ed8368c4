//! All that can be looked at in one moment.

use std::ops::ControlFlow;

use warpstep_isa::lanes::Mask;

use super::replay::{Event, Position, Replay};
use crate::engine::{Access, Block, Finding, Memory, Pc, Stage, Step, StoreBuffer};

/// What a warp did last.
#[derive(Clone, Default)]
pub struct Trail {
    /// Its last instruction, and the lanes that executed it.
    pub step: Option<(Pc, Mask)>,
    /// Its last access to memory.
    pub access: Option<(Pc, Vec<Access>)>,
}

impl Trail {
    fn note(&mut self, step: &Step<'_>) {
        if step.is_issued() {
            self.step = Some((step.pc, step.executed));
        }
        if !step.accesses.is_empty() {
            self.access = Some((step.pc, step.accesses.to_vec()));
        }
    }
}

#[derive(Default)]
pub struct State {
    /// `None` after a launch that ended well.
    pub block: Option<Block>,
    /// The warp whose step is next, or was last.
    pub warp: usize,
    /// As this block sees it.
    pub memory: Memory,
    /// Empty, since they are all in that.
    pub writes: StoreBuffer,
    pub output: Vec<u8>,
    /// By warp.
    pub trails: Vec<Trail>,
    /// That of the next step, or the one that ended the launch.
    pub fault: Option<Finding>,
}

impl State {
    pub fn at(position: Position, replay: &mut Replay) -> Self {
        let trails = vec![Trail::default(); replay.launch.warps_per_block()];
        let Position { round, block, tick } = position;
        let checkpoint = replay.checkpoint(position.round);
        let mut state = Self { output: checkpoint.grid.output().into(), trails, ..Self::default() };
        if position == Position::END {
            state.memory = checkpoint.memory.clone();
            state.fault = checkpoint.grid.fault().cloned();
            let is_culprit = |block: &&Block| {
                let index = replay.launch.block_index(block.index());
                state
                    .fault
                    .as_ref()
                    .is_some_and(|fault| fault.place.block.is_none_or(|at| at == index))
            };
            state.block = checkpoint.grid.resident().find(is_culprit).cloned();
            let warps = state.block.iter().flat_map(|block| &block.warps);
            state.warp = warps.clone().position(|warp| warp.live != 0).unwrap_or(0);
            return state;
        }
        if round > 0 && checkpoint.grid.stage(&replay.launch, block) == Stage::Resident {
            replay.scan(round - 1, Some(block), &mut |_, event| state.note(event));
        }
        replay.scan(round, Some(block), &mut |here, event| {
            if here.tick <= tick {
                state.note(event)?;
            }
            if here.tick == tick {
                let scene = event.scene();
                state.block = Some(scene.block.clone());
                state.warp = scene.warp;
                state.memory = scene.memory.clone();
                scene.writes.commit(&mut state.memory);
                state.output.extend(scene.output);
            }
            match event {
                Event::After(step) if here.tick >= tick => {
                    state.fault = step.fault.cloned();
                    ControlFlow::Break(())
                }
                _ => ControlFlow::Continue(()),
            }
        });
        state
    }

    fn note(&mut self, event: Event<'_>) -> ControlFlow<()> {
        if let Event::After(step) = event {
            self.trails[step.warp].note(step);
        }
        ControlFlow::Continue(())
    }
}
