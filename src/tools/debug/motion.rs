//! Moving through time: each motion is a search for an event, forwards or backwards.

use warpstep_isa::Action;

use super::command::Motion;
use super::replay::Direction::{Backward, Forward};
use super::replay::{Direction, Event, Position, Test};
use super::{Debugger, Patience, calls};
use crate::engine::{Change, Path, Scene, Stage};
use crate::ir::debug::prologue_end;

/// Why a search found nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Miss {
    NoMore,
    /// It had got as far as this round.
    Interrupted(usize),
}

pub type Found = Result<Position, Miss>;

/// The path whose instruction is about to be issued. A closing brace is no instruction.
fn issuing<'a>(event: Event<'a>, warp: usize) -> Option<&'a Path> {
    let Event::Before(&Scene { launch, block, warp: running, .. }) = event else { return None };
    block.warps[warp]
        .running()
        .filter(|path| running == warp && !launch.instruction(path.pc).is_end())
}

fn changes<'a>(event: Event<'a>, warp: usize) -> &'a [Change] {
    match event {
        Event::After(step) if step.warp == warp => step.changes,
        _ => &[],
    }
}

fn is_fault(event: Event<'_>) -> bool {
    matches!(event, Event::After(step) if step.fault.is_some())
}

impl Debugger {
    /// The nearest event beyond `from` that passes the test, in `only` one block or in any.
    pub(super) fn find(
        &mut self,
        way: (Position, Direction),
        only: Option<u64>,
        patience: &mut Patience<'_>,
        test: &mut Test<'_>,
    ) -> Found {
        for round in self.replay.rounds_from(way.0, way.1) {
            if round != way.0.round && !patience(round) {
                return Err(Miss::Interrupted(round));
            }
            let stage = only.map(|block| self.replay.stage(round, block));
            if self.replay.checkpoint(round).is_over
                || (way.1, stage) == (Forward, Some(Stage::Finished))
            {
                break;
            } else if let Some(found) = self.replay.search(round, way, only, test) {
                return Ok(found);
            } else if (way.1, stage) == (Backward, Some(Stage::Waiting)) {
                break;
            }
        }
        Err(Miss::NoMore)
    }

    /// The same in the current block. A fault ends it too, and so does a breakpoint that the current warp
    /// sets off, if it `minds_breakpoints`.
    fn find_here(
        &mut self,
        way: (Position, Direction),
        minds_breakpoints: bool,
        patience: &mut Patience<'_>,
        test: &mut Test<'_>,
    ) -> Found {
        let breakpoints =
            if minds_breakpoints { self.settings.breakpoints.clone() } else { Vec::new() };
        let warp = self.warp;
        let is_at_breakpoint = |event: Event<'_>| {
            event.scene().warp == warp
                && breakpoints.iter().any(|breakpoint| breakpoint.catches.lane(event).is_some())
        };
        let only = self.state.block.as_ref().map(|block| block.index());
        let mut fault = None;
        // After the launch's end, whichever warp of this number ran last will do.
        let only = only
            .filter(|_| way.0 != Position::END)
            .or(Some(way.0.block).filter(|&block| block != u64::MAX));
        let found = self.find(way, only, patience, &mut |position, event| {
            fault = Some(position).filter(|_| is_fault(event) && way.1 == Forward);
            test(position, event) || fault.is_some() || is_at_breakpoint(event)
        })?;
        Ok(fault.map_or(found, Position::before))
    }

    /// The warp's next instruction for which `is_stop` holds, or its exit. It first executes one.
    fn onward(
        &mut self,
        from: Position,
        patience: &mut Patience<'_>,
        is_stop: &dyn Fn(&Path) -> bool,
    ) -> Found {
        let warp = self.warp;
        let mut has_moved = from != self.position;
        let mut first = (from.tick.is_multiple_of(2) && self.state.warp == warp).then_some(from);
        let found =
            self.find_here((from, Forward), false, patience, &mut |position, event| match event {
                Event::After(step) if step.warp == warp => {
                    has_moved |= step.is_issued();
                    step.block.warps[warp].live == 0
                }
                _ => issuing(event, warp).is_some_and(|path| {
                    first.get_or_insert(position);
                    has_moved && is_stop(path)
                }),
            });
        self.entry = first.filter(|&first| first != from).map(|first| (first, from)).or(self.entry);
        found
    }

    /// The start of the warp's latest instruction, or run of instructions, for which `is_stop` holds.
    fn back(
        &mut self,
        from: Position,
        patience: &mut Patience<'_>,
        is_stop: &dyn Fn(&Path) -> bool,
    ) -> Found {
        let warp = self.warp;
        self.find_here((from, Backward), false, patience, &mut |_, event| {
            issuing(event, warp).is_some_and(is_stop)
        })
    }

    /// By instruction or by CUDA line, at no more than `depth` calls.
    fn step(
        &mut self,
        direction: Direction,
        by_line: bool,
        depth: usize,
        patience: &mut Patience<'_>,
    ) -> Found {
        let launch = &*self.replay.launch.clone();
        let from = self.position;
        let line = |path: &Path| {
            launch.module.sources.origin(launch.instruction(path.pc).span).filter(|_| by_line)
        };
        // A library's functions are stepped over, unless the warp is in one of its kernels.
        let is_in_library = self.path().is_some_and(|it| launch.is_library(self.shown_pc(it)));
        let is_shown = |path: &Path| {
            let (function, index) = launch.site(path.pc);
            let is_prologue =
                !path.calls.is_empty() && index < prologue_end(launch.module.function(function));
            !by_line
                || !is_prologue
                    && if is_in_library {
                        line(path).is_some()
                    } else {
                        !launch.is_library(path.pc)
                    }
        };
        let depth_of =
            |path: &Path| if by_line { calls::depth(launch, path) } else { path.calls.len() };
        let here = self.path().filter(|_| by_line).and_then(|path| {
            Some((
                launch.module.sources.origin(launch.instruction(self.shown_pc(path)).span)?,
                path.lanes,
            ))
        });
        let is_elsewhere = |path: &Path| {
            depth_of(path) <= depth
                && is_shown(path)
                && here.is_none_or(|(origin, lanes)| {
                    line(path) != Some(origin) || path.lanes & lanes == 0
                })
        };
        if direction == Forward {
            return self.onward(from, patience, &is_elsewhere);
        }
        let last = self.back(from, patience, &is_elsewhere)?;
        if !by_line {
            return Ok(last);
        }
        // That is the end of the line before; its start is where a step forward would have stopped.
        let warp = self.warp;
        let mut previous = None;
        let after = Position { tick: last.tick + 1, ..last };
        self.find_here((after, Backward), false, patience, &mut |_, event| {
            let Some(path) =
                issuing(event, warp).filter(|path| depth_of(path) <= depth && is_shown(path))
            else {
                return false;
            };
            let old = previous.replace((line(path), path.lanes));
            old.is_none_or(|(origin, lanes)| origin != line(path) || lanes & path.lanes == 0)
        })
    }

    /// To the warp's first instruction after a step that made such a change.
    fn run_to_change(
        &mut self,
        direction: Direction,
        patience: &mut Patience<'_>,
        is_wanted: &dyn Fn(&Change) -> bool,
    ) -> Found {
        let warp = self.warp;
        let mut from = self.position;
        let mut hits = Vec::new();
        if direction == Backward {
            // The change that led here has been seen.
            from = self.back(from, patience, &|_| true)?;
        }
        let found = self.find_here((from, direction), true, patience, &mut |position, event| {
            let is_hit = changes(event, warp).iter().any(is_wanted);
            hits.extend(is_hit.then_some(position));
            is_hit
        })?;
        if hits.contains(&found) {
            self.onward(found, patience, &|_| true).or(Ok(found))
        } else {
            Ok(found)
        }
    }

    pub(super) fn locate(
        &mut self,
        motion: Motion,
        direction: Direction,
        patience: &mut Patience<'_>,
    ) -> Found {
        let launch = &*self.replay.launch.clone();
        let warp = self.warp;
        let by_line = self.settings.by_origin;
        let (depth, lanes) = self.path().map_or((0, 0), |path| (path.calls.len(), path.lanes));
        let is_whole =
            self.state.block.as_ref().is_none_or(|block| block.warps[warp].live == lanes);
        let found = match motion {
            Motion::Step => self.step(direction, by_line, usize::MAX, patience),
            Motion::Next if by_line => {
                let depth = self.path().map_or(0, |path| calls::depth(launch, path));
                self.step(direction, true, depth, patience)
            }
            Motion::Next => self.step(direction, false, depth, patience),
            Motion::StepInstruction => self.step(direction, false, usize::MAX, patience),
            Motion::NextInstruction => self.step(direction, false, depth, patience),
            Motion::Finish => self.step(direction, false, depth.saturating_sub(1), patience),
            Motion::Diverge => self.run_to_change(direction, patience, &|change| {
                matches!(change, Change::Diverged { .. })
            }),
            Motion::Join => self.run_to_change(direction, patience, &|change| match *change {
                Change::Reconverged { lanes: joined, .. } if direction == Forward => {
                    joined & lanes == lanes && (joined != lanes || is_whole)
                }
                Change::Reconverged { .. } => true,
                _ => false,
            }),
            Motion::Barrier => {
                self.find_here((self.position, direction), true, patience, &mut |_, event| {
                    issuing(event, warp).is_some_and(|path| {
                        matches!(launch.instruction(path.pc).action(), Action::Barrier(_))
                    })
                })
            }
            Motion::Continue => self.resume(direction, patience),
        }?;
        Ok(self
            .entry
            .filter(|(first, _)| direction == Backward && *first == found)
            .map_or(found, |(_, from)| from))
    }

    /// To the nearest breakpoint, finding or fault in any block. A round with none runs at full speed.
    fn resume(&mut self, direction: Direction, patience: &mut Patience<'_>) -> Found {
        let from = self.position;
        for round in self.replay.rounds_from(from, direction) {
            let mut is_patient = round == from.round || patience(round);
            while is_patient && self.check_up_to(round) {
                is_patient = patience(round);
            }
            if !is_patient {
                return Err(Miss::Interrupted(round));
            } else if self.replay.checkpoint(round).is_over {
                break;
            }
            let found = self
                .look_ahead
                .iter()
                .flat_map(|look_ahead| look_ahead.found())
                .map(|(position, _)| *position);
            let (findings, breakpoints): (Vec<_>, _) =
                (found.filter(|at| at.round == round).collect(), &self.settings.breakpoints);
            let has_fault = self.replay.checkpoint(round + 1).grid.fault().is_some();
            if !has_fault && findings.is_empty() && breakpoints.is_empty() {
                continue;
            }
            // Other SMs finish the round after a fault, but that is no part of the launch.
            let mut fault = None;
            let mut has_faulted = false;
            let hit = self.replay.search(round, (from, direction), None, &mut |position, event| {
                let is_live = !std::mem::replace(&mut has_faulted, fault.is_some());
                fault = fault.or(Some(position).filter(|_| is_fault(event)));
                let is_at_breakpoint = || {
                    breakpoints.iter().any(|breakpoint| breakpoint.catches.lane(event).is_some())
                };
                is_live
                    && fault.is_none_or(|fault| fault == position)
                    && (is_fault(event) || findings.contains(&position) || is_at_breakpoint())
            });
            if let Some(hit) = hit {
                return Ok(if fault == Some(hit) { hit.before() } else { hit });
            }
        }
        Err(Miss::NoMore)
    }

    /// The first step of a block, or its first in this round if it is running now.
    pub(super) fn find_block(&mut self, block: u64, patience: &mut Patience<'_>) -> Found {
        let mut round =
            self.position.round.min(self.replay.rounds.map_or(usize::MAX, |rounds| rounds - 1));
        if self.replay.stage(round, block) == Stage::Finished {
            while round > 0 && self.replay.stage(round, block) != Stage::Waiting {
                round -= 1;
                if !patience(round) {
                    return Err(Miss::Interrupted(round));
                }
            }
        }
        self.find((Position::start_of(round), Forward), Some(block), patience, &mut |_, _| true)
    }

    /// The first event from the start of a round on.
    pub(super) fn first_from(&mut self, round: usize) -> Position {
        let first =
            self.find((Position::start_of(round), Forward), None, &mut |_| true, &mut |_, _| true);
        first.unwrap_or(Position::END)
    }
}
