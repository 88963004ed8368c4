//! Which lanes of one warp have a value in each register. The others hold whatever they happen to.

use rustc_hash::FxHashMap;
use warpstep_isa::Action;
use warpstep_isa::lanes::{Mask, WARP, each, mask_of};

use crate::engine::{Change, Pc, Step};
use crate::ir::{FunctionId, Parameter, RegisterId};

/// A function's registers start anew in each call.
#[derive(Default)]
pub struct Written {
    /// By lane: the functions that it has called and not left, the outermost first.
    calls: [Vec<FunctionId>; WARP],
    /// By the number of those calls.
    lanes: Vec<FxHashMap<RegisterId, Mask>>,
}

/// The instructions whose destinations a step has written in its own function, and in which lanes.
/// A shuffle's come when all its lanes have arrived, and a call's only when it returns.
pub fn writers(step: &Step<'_>) -> Vec<(Pc, Mask)> {
    let mut writers = Vec::new();
    let mut is_done = step.fault.is_none() && !matches!(step.instruction().action(), Action::Call);
    for change in step.changes {
        match change {
            Change::Exchanged { parties, .. } => writers.extend(parties),
            Change::Waiting { .. } => is_done = false,
            _ => {}
        }
    }
    writers.extend(is_done.then_some((step.pc, step.executed)));
    writers
}

impl Written {
    /// How many calls deep these lanes are. They run together.
    pub fn depth(&self, lanes: Mask) -> usize {
        each(lanes).next().map_or(0, |lane| self.calls[lane].len())
    }

    fn frame(&mut self, lanes: Mask) -> &mut FxHashMap<RegisterId, Mask> {
        let depth = self.depth(lanes);
        self.lanes.resize_with(self.lanes.len().max(depth + 1), FxHashMap::default);
        &mut self.lanes[depth]
    }

    fn add(&mut self, registers: impl Iterator<Item = RegisterId>, lanes: Mask) {
        let frame = self.frame(lanes);
        registers.for_each(|id| *frame.entry(id).or_default() |= lanes);
    }

    pub fn note_writes(&mut self, step: &Step<'_>) {
        for (pc, lanes) in writers(step) {
            self.add(step.launch.instruction(pc).written_registers(), lanes);
        }
    }

    pub fn note_calls(&mut self, step: &Step<'_>) {
        for change in step.changes {
            match *change {
                Change::Called { function, lanes, .. } => {
                    each(lanes).for_each(|lane| self.calls[lane].push(function));
                    self.frame(lanes).values_mut().for_each(|written| *written &= !lanes);
                    let parameters = step.launch.module.function(function).parameters.iter();
                    let registers = parameters.filter_map(|parameter| match *parameter {
                        Parameter::Register(id) => Some(id),
                        Parameter::Memory(_) => None,
                    });
                    self.add(registers, lanes);
                }
                Change::Returned { call, lanes, .. } => {
                    each(lanes).for_each(|lane| _ = self.calls[lane].pop());
                    self.add(step.launch.instruction(call).written_registers(), lanes);
                }
                _ => {}
            }
        }
    }

    /// The lanes that have written a register in the call of `function` that `active` lanes are in.
    /// A lane that is in another call of it has that one's values.
    pub fn lanes(&self, function: FunctionId, id: RegisterId, active: Mask) -> Mask {
        let depth = self.depth(active);
        let latest = |lane: usize| self.calls[lane].iter().rposition(|&called| called == function);
        let inside = mask_of(|lane| latest(lane).map_or(0, |at| at + 1) == depth);
        self.lanes.get(depth).and_then(|frame| frame.get(&id)).map_or(0, |written| written & inside)
    }
}
