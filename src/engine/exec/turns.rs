//! The order in which a block's warps take turns.

use super::context::{Context, Pause, Slice};
use super::deadlock::explain_deadlock;
use super::inner_loop::Turn;
use crate::engine::compile::launch::Launch;
use crate::engine::costs;
use crate::engine::results::finding::Finding;
use crate::engine::results::place::{Pc, Thread};
use crate::engine::warp::block::Block;

/// Since a warp last got anywhere: how many have had a turn, and what stopped them.
#[derive(Clone, Copy, Default)]
struct Stuck {
    warps: usize,
    any_spinning: bool,
    /// This stays set.
    any_parked: bool,
}

impl Stuck {
    fn note(&mut self, slice: Slice, has_moved: bool) {
        self.warps += 1;
        match slice {
            Slice::Spinning => self.any_spinning = true,
            _ if has_moved => (self.warps, self.any_spinning) = (0, false),
            _ => {}
        }
        self.any_parked |= slice == Slice::Parked;
    }
}

impl Block {
    /// Gives each warp a slice in turn, for as long as there is fuel. `None` means that it finished.
    pub fn run(&mut self, context: &mut Context<'_, '_>) -> Option<Pause> {
        self.give_head_start(context);
        let mut pause = self.take_turns(context).err();
        if let Some(Pause::Fault(fault)) = &mut pause {
            self.blame_caller(context.launch, fault);
        }
        context.head_start.settle(&mut self.file, &self.plan, context.counters);
        pause
    }

    fn take_turns(&mut self, context: &mut Context<'_, '_>) -> Result<(), Pause> {
        let plan = context.launch.plan(self.plan.is_plain);
        let is_stepped = plan.is_plain
            && (context.watches(self.index) || context.launch.config.shuffle.is_some());
        self.run_out(plan, context)?;
        let mut stuck = Stuck::default();
        while !self.is_finished() {
            if stuck.warps == self.warps.len() || context.fuel <= 0 {
                return Err(self.pause(stuck, context.launch));
            }
            let first = self.next_warp;
            let mut turn = Turn { warp: first, end: context.fuel - costs::SLICE };
            self.next_warp = self.after(first);
            let slice = match is_stepped {
                true => self.stepped_slice(first, context)?,
                false => self.slice(plan, &mut turn, context)?,
            };
            if turn.warp != first {
                self.next_warp = self.after(turn.warp);
                stuck.note(Slice::Ran, true);
            }
            stuck.note(slice, context.fuel != turn.end + costs::SLICE);
        }
        Ok(())
    }

    /// Moves a fault in a library's function to the user's call.
    #[cold]
    fn blame_caller(&self, launch: &Launch, fault: &mut Finding) {
        let span = fault.diagnostic.span();
        let is_its = |&pc: &Pc| launch.is_library(pc) && Some(launch.instruction(pc).span) == span;
        if let Some(pc) = (0..launch.code_len() as Pc).find(is_its)
            && let Some(Thread { warp, lane, .. }) = fault.occasion.thread
            && let Some(path) = self.warps[warp].path_of(1 << lane)
        {
            let call = launch.user_pc(pc, path.calls.iter().map(|frame| frame.call));
            launch.move_to_call(fault, pc, call);
        }
    }

    fn after(&self, warp: usize) -> usize {
        if warp + 1 == self.warps.len() { 0 } else { warp + 1 }
    }

    fn pause(&self, stuck: Stuck, launch: &Launch) -> Pause {
        match stuck {
            Stuck { any_parked: true, .. } => Pause::Parked,
            Stuck { any_spinning: false, warps, .. } if warps == self.warps.len() => {
                self.deadlock(launch).into()
            }
            _ => Pause::Later,
        }
    }

    /// The fault of a block in which every warp waits.
    #[cold]
    pub fn deadlock(&self, launch: &Launch) -> Box<Finding> {
        explain_deadlock(launch, self)
    }
}
